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
from edge.store.folder import owning, viewing


def install(
    state_dir: Path,
    recognizer: Recognizer,
    rig: Rig,
    replace: bool = False,
    exposures: Sequence[Exposure] = (),
) -> None:
    """Make this the folder's model. History, unsent results and exposure ids carry on.

    `exposures` are those that it was calibrated on, in order, for the conditions of its examples.
    """
    with owning(state_dir) as store:
        if (labels := store.ledger.model.labels) and not replace:
            raise RefusalError(
                f"the model in {state_dir} has learned from {labels} labels; "
                "pass --replace to replace it, which keeps it as a checkpoint"
            )
        conditions = [conditions_of(exposure) for exposure in exposures]
        model = DurableModel(store)
        model.replace(copy_of(recognizer, rig, conditions, clock.now()), Author("calibrate"))
        Standards(store.ledger.standards).restart(verified=True)
        model.commit()
        store.ensure_saved()


def open_readonly(state_dir: Path) -> Pipeline:
    """The folder's model as it is now, for `Pipeline.preview`."""
    with viewing(state_dir) as store:
        model = DurableModel(store)
    if not model.gases:
        raise RefusalError(f"{state_dir} holds no model; make one with `enose calibrate`")
    return Pipeline(model)
