"""Reading a model from a model file, a backup or a state folder, and putting one in a folder."""

from pathlib import Path

from edge.config import Config
from edge.device import model_file
from edge.device.durable_model import DurableModel
from edge.device.handlers import Handlers
from edge.device.pipeline import Pipeline
from edge.device.sensing import Sensing
from edge.errors import RefusalError
from edge.store.database import DamageError
from edge.store.folder import owning, viewing
from edge.store.reading import reading
from edge.store.records import ModelCopy
from edge.store.store import Store

SUFFIX = ".model"


def is_model_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(model_file.MAGIC)).startswith(model_file.MAGIC.split()[0])


def read_model(path: Path) -> bytes:
    """The contents of a model file. A daemon may be running in a folder."""
    if path.is_dir():
        with viewing(path) as store:
            return _model_of(store, path)
    if is_model_file(path):
        model_file.check_size(path.stat().st_size)
        model_file.decode(data := path.read_bytes())
        return data
    with reading(path) as backup:
        try:
            backup.verify()
        except DamageError as damage:
            raise RefusalError(
                f"{path} is not a whole enose model or backup ({damage})"
            ) from damage
        return _model_of(backup, path)


def import_model(path: Path, config: Config, replace: bool) -> tuple[str, ...]:
    """Install it as a rollout would, and return its gases. The folder keeps its own past."""
    data = read_model(path)
    with owning(config.state_folder) as store:
        model = DurableModel(store)
        if model.gases and not replace:
            raise RefusalError(
                f"{config.state_folder} has a model already; pass --replace to replace it, "
                "which keeps it as a checkpoint"
            )
        Handlers(Pipeline(model), Sensing(config.signal)).rollout.install(data, None)
        model.commit()
        store.ensure_saved()
        return model.gases


def _model_of(store: Store, path: Path) -> bytes:
    if (info := store.ledger.model.info) is None:
        raise RefusalError(f"{path} holds no model; make one with `enose calibrate`")
    calibration = [row for _, row in store.calibration.after()]
    return model_file.encode(ModelCopy(info, calibration, dict(store.labels.after())))
