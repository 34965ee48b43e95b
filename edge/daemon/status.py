"""The messages that show the device as it is now: `status` and `live`."""

from datetime import datetime

import numpy as np

from calibration.gas_names import same_gas
from edge import __version__, clock
from edge.daemon.port import Port
from edge.device.pipeline import Pipeline
from edge.device.verdict import significant
from edge.protocol.messages import BACKGROUND, Classification, Live, Status
from firmware_bridge.samples import Block


def status_of(
    pipeline: Pipeline,
    port: Port,
    latest: Classification | None,
    problems: list[str],
    time: datetime,
) -> Status:
    ledger, model, sensing = pipeline.ledger, pipeline.model, port.sensing
    recognizer, segmenter = model.recognizer, sensing.segmenter
    described, announced = pipeline.hello or ledger.rig, pipeline.announced
    faults = segmenter.faults if segmenter else {}
    if ledger.rig:
        faults = ledger.rig.abnormal(faults)
    measuring = segmenter.state if segmenter and port.link == "connected" else "idle"
    return Status(
        version=__version__,
        time=time,
        clock_synchronised=clock.synchronised(),
        exposures=ledger.exposures,
        labels=ledger.labels,
        link="wrong_array" if pipeline.mismatch and port.link == "connected" else port.link,
        state="paused" if ledger.paused else measuring,
        trained=len(model.gases) >= 2,
        learning=not ledger.frozen,
        verified=not ledger.standards_to_pass,
        gases=[gas for gas in model.gases if not same_gas(gas, BACKGROUND)],
        model_revision=ledger.edits,
        label_budget=round(recognizer.budget, 1) if recognizer else 0.0,
        open_requests=sorted(model.requests),
        drift=round(recognizer.drift, 2) if recognizer else 0.0,
        field_accuracy=sum(ledger.standards) / len(ledger.standards) if ledger.standards else None,
        standards=len(ledger.standards),
        channels=list(pipeline.channels),
        units=described.units if described else "",
        rate_hz=described.rate_hz if described else None,
        sensor_health={name: faults.get(c, "ok") for c, name in enumerate(pipeline.channels)},
        lost_frames=sensing.decoder.lost_frames,
        outbox=len(pipeline.store.outbox),
        outbox_dropped=ledger.outbox_dropped,
        checkpoints=list(ledger.checkpoints),
        announced_sample_id=announced.sample_id if announced else None,
        latest=latest,
        problems=problems,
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
