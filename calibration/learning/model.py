"""Everything that is learned from the journal, kept in step with it.

A new label is one cheap update. Any other change to the journal, a scale that the examples have
outgrown, and a learner that has lost its numerical health are all met the same way: by rebuilding.
"""

import math

import numpy as np

from calibration.learning import checks
from calibration.learning.arrays import Bools, Floats, State, nest, part
from calibration.learning.choices import LEARNERS
from calibration.learning.gaps import GapFiller
from calibration.learning.journal import Journal
from calibration.learning.options import Options
from calibration.learning.scaling import Scaler

RESCALE_GROWTH = 0.25  # the scale is taken again once this share of the examples is new


class Model:
    def __init__(self, journal: Journal, options: Options) -> None:
        n_features = journal.features.shape[1]
        self._journal = journal
        self._scaler = Scaler(n_features)
        self._learner = LEARNERS[options.learner](n_features, options)
        self._gaps = GapFiller()
        self._inputs = np.empty((1, n_features))
        self._scores = np.empty(0)
        self._labels_to_rescale = 0
        self._noticed_from = math.inf

    @property
    def trained(self) -> bool:
        return len(self._scores) > 0

    def scale(self, features: Floats, missing: Bools | None = None) -> Floats:
        """The inputs for `features` (d,), whose missing ones are overwritten with estimates."""
        if missing is not None:
            features[missing] = 0.0
        inputs = self._inputs[0]
        if not self._scaler.scale(features[None], self._inputs):
            raise ValueError(checks.bad_feature(features))
        if missing is not None and len(self._journal):
            self._gaps.fill(inputs, missing, self._journal.inputs)
            features[missing] = self._scaler.unscale(inputs)[missing]
            self._scaler.scale(features[None], self._inputs)
        return inputs

    def assess(self, inputs: Floats) -> tuple[list[float], float]:
        leverage = self._learner.assess(inputs, self._scores)
        return self._scores.tolist(), leverage

    def notice(self, inputs: Floats, exposure_id: int, asked: bool) -> None:
        self._noticed_from = min(self._noticed_from, exposure_id)
        self._learner.notice(inputs, exposure_id, asked)

    def learn(self) -> None:
        """Take in the journal's newest label."""
        journal = self._journal
        self._labels_to_rescale -= 1
        if not self.trained or self._labels_to_rescale <= 0:
            return self.rebuild()
        self._scaler.scale(journal.features[-1:], journal.inputs[-1:])
        self._journal_changed()
        self._learner.learn(journal.examples(), journal.exposure_ids[-1] >= self._noticed_from)

    def rebuild(self) -> None:
        journal = self._journal
        if len(journal):
            self._scaler.fit(journal.features)
        self._scaler.scale(journal.features, journal.inputs)
        self._labels_to_rescale = int(RESCALE_GROWTH * len(journal))
        self._noticed_from = math.inf
        self._journal_changed()
        if self.trained:
            self._learner.rebuild(journal.examples())

    def healthy(self) -> bool:
        return not self.trained or self._learner.healthy(self._journal.examples())

    def state(self) -> State:
        counts = {
            "labels_to_rescale": np.array(self._labels_to_rescale),
            "noticed_from": np.array(self._noticed_from),
        }
        return counts | nest(scaler=self._scaler.state(), learner=self._learner.state())

    def restore(self, state: State) -> None:
        self._scaler.restore(part(state, "scaler"))
        self._scaler.scale(self._journal.features, self._journal.inputs)
        self._learner.restore(part(state, "learner"))
        self._labels_to_rescale = int(state["labels_to_rescale"])
        self._noticed_from = float(state["noticed_from"])
        self._journal_changed()

    def _journal_changed(self) -> None:
        self._gaps.reset()
        counts = np.bincount(self._journal.gases)
        self._scores = np.empty(len(counts) if np.count_nonzero(counts) >= 2 else 0)
