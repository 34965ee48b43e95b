"""Putting a calibrated model into a state folder, and reading one from it."""

from pathlib import Path

from calibration.learning.recognizer import Recognizer
from edge.device.durable_model import DurableModel
from edge.device.pipeline import Pipeline
from edge.device.rig import Rig
from edge.errors import RefusalError
from edge.store.folder import owning, viewing


def install(state_dir: Path, recognizer: Recognizer, rig: Rig, replace: bool = False) -> None:
    """Make this the folder's model. History, unsent results and exposure ids carry on."""
    with owning(state_dir) as store:
        model = DurableModel(store)
        if model.recognizer and model.recognizer.labels and not replace:
            raise RefusalError(
                f"the model in {state_dir} has learned from {model.recognizer.labels} labels; "
                "pass --replace to replace it, which keeps it as a checkpoint"
            )
        model.checkpoint_before("calibrate")
        model.replace(recognizer, rig)
        store.ledger.standards, store.ledger.standards_to_pass = [], 0
        model.commit()
        store.ensure_saved()


def open_readonly(state_dir: Path) -> Pipeline:
    """The folder's model as it is now, for `Pipeline.preview`, with ids that count from 1."""
    with viewing(state_dir) as store:
        model = DurableModel(store)
    if not model.gases:
        raise RefusalError(f"{state_dir} holds no model; make one with `enose calibrate`")
    store.ledger.next_exposure_id = 1
    return Pipeline(model)
