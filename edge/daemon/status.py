"""The messages that show the device as it is now: `status` and `live`."""

from datetime import datetime

import numpy as np

from calibration.gas_names import same_gas
from edge import __version__, clock
from edge.daemon.acquisition import Acquisition
from edge.device.pipeline import Pipeline
from edge.device.verdict import significant
from edge.protocol.messages import BACKGROUND, Classification, Live, Status
from firmware_bridge.samples import Block


def status_of(
    pipeline: Pipeline,
    source: Acquisition,
    latest: Classification | None,
    problems: list[str],
    time: datetime,
) -> Status:
    ledger, model, sensing = pipeline.store.ledger, pipeline.model, source.sensing
    recognizer, segmenter = model.recognizer, sensing.segmenter
    described, announced = pipeline.hello or model.rig, pipeline.standards.announced
    faults = model.taught.abnormal(segmenter.faults) if segmenter else {}
    passed = pipeline.standards.passed
    measuring = segmenter.state if segmenter and source.link == "connected" else "idle"
    info = ledger.model.info
    accuracy = recognizer.estimated_accuracy if recognizer else None
    return Status(
        version=__version__,
        time=time,
        clock_synchronised=clock.synchronised(),
        exposures=ledger.progress.exposures,
        labels=ledger.model.labels,
        link="wrong_array" if pipeline.mismatch and source.link == "connected" else source.link,
        state="paused" if ledger.modes.paused else measuring,
        trained=len(model.gases) >= 2,
        learning=not ledger.modes.frozen,
        verified=pipeline.standards.verified,
        gases=[gas for gas in model.gases if not same_gas(gas, BACKGROUND)],
        model_revision=model.revision,
        label_budget=round(recognizer.budget, 1) if recognizer else 0.0,
        open_requests=sorted(model.requests),
        drift=round(recognizer.drift, 2) if recognizer else 0.0,
        field_accuracy=sum(passed) / len(passed) if passed else None,
        standards=len(passed),
        channels=list(pipeline.channels),
        units=described.units if described else "",
        rate_hz=described.rate_hz if described else None,
        sensor_health={name: faults.get(c, "ok") for c, name in enumerate(pipeline.channels)},
        lost_frames=source.latest.lost_frames,
        outbox=len(pipeline.store.outbox),
        outbox_dropped=ledger.progress.outbox_dropped,
        checkpoints=model.checkpoints.names,
        announced_sample_id=announced.sample_id if announced else None,
        latest=latest,
        problems=problems,
        estimated_accuracy=None if accuracy is None else round(accuracy, 2),
        unanswered=recognizer.unanswered if recognizer else 0,
        rollout=info.rollout.digest if info and info.rollout else None,
    )


def live_of(block: Block, phase: str) -> Live:
    """The block's last sample. A reading that the board could not take is given as 0."""
    values = np.nan_to_num(block.values[-1], posinf=0, neginf=0)
    return Live(
        time=clock.now(),
        phase=phase,
        values=[significant(value) for value in values.tolist()],
        temperature=None if block.temperature is None else float(block.temperature[-1]),
        humidity=None if block.humidity is None else float(block.humidity[-1]),
    )
