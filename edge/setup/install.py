"""Putting a calibrated model into a state folder, and reading one from it."""

from collections.abc import Sequence
from pathlib import Path

from calibration.learning.recognizer import Recognizer
from calibration.signals.exposure import Exposure
from edge import clock
from edge.device.conditions import conditions_of
from edge.device.durable_model import DurableModel
from edge.device.labels import Author
from edge.device.pipeline import Pipeline
from edge.device.rebuilding import copy_of
from edge.device.rig import Rig
from edge.device.standards import Standards
from edge.errors import RefusalError
from edge.protocol.messages import LabelEvent
from edge.store.folder import owning, viewing
from edge.store.records import LabelRecord, Measurement
from edge.store.store import Store

AUTHOR = Author("calibrate")


def install(
    state_dir: Path,
    recognizer: Recognizer,
    rig: Rig,
    replace: bool = False,
    exposures: Sequence[Exposure] = (),
    field_rows: Sequence[int] = (),
    unlabelled: Sequence[Measurement] = (),
) -> None:
    """Make this the folder's model. History, unsent results and exposure ids carry on."""
    with owning(state_dir) as store:
        if (labels := store.ledger.model.labels) and not replace:
            raise RefusalError(
                f"the model in {state_dir} has learned from {labels} labels; "
                "pass --replace to replace it, which keeps it as a checkpoint"
            )
        model = put_model(store, recognizer, rig, exposures, field_rows, unlabelled)
        Standards(store.ledger.standards).restart(verified=True)
        model.commit()
        store.ensure_saved()


def put_model(
    store: Store,
    recognizer: Recognizer,
    rig: Rig,
    exposures: Sequence[Exposure],
    field_rows: Sequence[int],
    unlabelled: Sequence[Measurement] = (),
) -> DurableModel:
    """`exposures` are those that it was calibrated on, in order, for its examples' conditions.

    The examples at `field_rows` were labels in the field, oldest first. They become labels again,
    under new exposure ids: a learner weighs those by their age, which is how it follows drift.
    It also learns from the `unlabelled` exposures that came with them.
    """
    conditions = [conditions_of(exposure) for exposure in exposures]
    copy = copy_of(recognizer, rig, conditions, clock.now())
    if field_rows := field_rows[-recognizer.options.max_labels :]:
        for number, at in enumerate(field_rows, store.next_exposure_id):
            row = copy.calibration[at]
            event = LabelEvent(
                exposure_id=number,
                time=clock.now(),
                action="learned",
                gas=row.gas,
                ppm=row.ppm,
                by=AUTHOR.cause,
                model_revision=store.ledger.model.revision + 1,
                cause=AUTHOR.cause,
            )
            copy.labels[number] = LabelRecord(event, row.measurement)
        store.skip_ids_to(max(copy.labels) + 1)
        moved = set(field_rows)
        copy.calibration = [row for at, row in enumerate(copy.calibration) if at not in moved]
        copy.info.calibration_rows, copy.info.label_rows = len(copy.calibration), len(moved)
        copy.cache = None
    if recent := dict(enumerate(unlabelled, store.next_exposure_id)):
        store.skip_ids_to(max(recent) + 1)
        copy.cache = None
    model = DurableModel(store)
    model.replace(copy, AUTHOR, unlabelled=recent)
    return model


def open_readonly(state_dir: Path) -> Pipeline:
    """The folder's model as it is now, for `Pipeline.preview`."""
    with viewing(state_dir) as store:
        model = DurableModel(store)
    if not model.gases:
        raise RefusalError(f"{state_dir} holds no model; make one with `enose calibrate`")
    return Pipeline(model)
