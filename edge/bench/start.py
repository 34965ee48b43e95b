"""The model that a bench test starts from: one calibrated for it, or a copy of a deployed one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from calibration.learning.options import Options
from calibration.sources.rows import Rows
from edge.device.durable_model import DurableModel
from edge.device.rig import Rig
from edge.errors import RefusalError
from edge.setup.backup import opened_backup
from edge.setup.install import put_model
from edge.setup.training import TrainingSet, fit
from edge.store.folder import viewing
from edge.store.records import Modes, StandardsSection
from edge.store.store import Store


@dataclass(frozen=True)
class Start:
    """The model is never taught. Each run works on a copy of its store."""

    model: DurableModel

    @classmethod
    def calibrated(cls, training: TrainingSet, store: Store) -> Self:
        recognizer = fit(training.rows, training.config.learner)
        examples = training.exposures, training.field_rows, training.unlabelled
        model = put_model(store, recognizer, training.rig, *examples)
        model.commit()
        return cls(model)

    @classmethod
    def deployed(cls, path: Path, options: Options | None, store: Store) -> Self:
        """From a state folder or a backup. As in the daemon, `options` win over the model's."""
        with viewing(path) if path.is_dir() else opened_backup(path) as original:
            store.take_model(original)
        ledger = store.ledger
        ledger.modes, ledger.standards, ledger.checkpoints = Modes(), StandardsSection(), {}
        store.commit()
        model = DurableModel(store, options)
        if not model.gases:
            raise RefusalError(f"{path} holds no model; make one with `enose calibrate`")
        model.commit(save_cache=True)
        ledger.checkpoints = {}  # which no copy of the store has
        return cls(model)

    @property
    def rig(self) -> Rig:
        assert self.model.rig
        return self.model.rig

    @property
    def options(self) -> Options:
        return self.model.existing().options

    @property
    def examples(self) -> Rows:
        examples = self.model.existing().examples()
        return Rows(
            np.array([each.features for each in examples]),
            np.array([each.gas for each in examples]),
            np.array([each.ppm or np.nan for each in examples]),
        )

    def copy_to(self, store: Store) -> None:
        store.take_model(self.model.store)
        store.commit()
