"""Everything that is learned from the journal, kept in step with it.

A new label is one cheap update. Any other change to the journal, a scale that the examples have
outgrown, and a learner that has lost its numerical health are all met the same way: by rebuilding.
"""

import logging
import math

import numpy as np

from calibration.errors import InputError
from calibration.learning import checks
from calibration.learning.arrays import Bools, Floats, Ints, State, nest, part
from calibration.learning.certainty import weigh
from calibration.learning.choices import LEARNERS
from calibration.learning.concentration import Concentration
from calibration.learning.drift import DriftGauge
from calibration.learning.gaps import GapFiller
from calibration.learning.interfaces import Evidence, Examples
from calibration.learning.journal import Journal
from calibration.learning.novelty import UNKNOWN_ABOVE, WINDOW, Novelty, strangeness
from calibration.learning.options import Options
from calibration.learning.scaling import Scaler

RESCALE_GROWTH = 0.5  # the scale is taken again when the examples have grown by this share
HEALTH_INTERVAL = 4096  # unlabelled exposures

log = logging.getLogger(__name__)


class Model:
    def __init__(self, journal: Journal, options: Options) -> None:
        n_features = journal.features.shape[1]
        self._journal = journal
        self._scaler = Scaler(n_features)
        self._learner = LEARNERS[options.learner](n_features, options)
        self._novelty = Novelty()
        self._gaps = GapFiller()
        self.concentration = Concentration(journal)
        self._gauge: DriftGauge | None = None
        self._inputs = np.empty((1, n_features))
        self._row: Floats = self._inputs[0]
        self._rescale_at = self._noticed = 0
        self._journal_changed()

    def scale(self, features: Floats, missing: Bools | None = None) -> Floats:
        """The inputs for `features` (d,), whose missing ones are overwritten with estimates."""
        if missing is not None:
            features[missing] = 0.0
        inputs = self._row
        if not self._scaler.scale(features[None], self._inputs):
            raise InputError(checks.bad_feature(features))
        if missing is not None and len(self._journal):
            self._gaps.fill(inputs, missing, self._journal.inputs)
            features[missing] = self._scaler.unscale(inputs)[missing]
            self._scaler.scale(features[None], self._inputs)
        return inputs

    def judge(self, inputs: Floats) -> Evidence | None:
        """None until there are examples of two gases."""
        return self._judge(inputs) if len(self._examples_of) >= 2 else None

    def _judge(self, inputs: Floats) -> Evidence:
        leverage = self._learner.assess(inputs, self._scores)
        best, certainty, misfit = weigh(self._scores, self._known, leverage)
        if math.isnan(certainty):
            self._recover()
            leverage = self._learner.assess(inputs, self._scores)
            best, certainty, misfit = weigh(self._scores, self._known, leverage)
        strange = strangeness(leverage, misfit)
        novelty = self._novelty.of(strange)
        return Evidence(
            inputs,
            self._scores.tolist(),
            best,
            leverage,
            certainty,
            strange,
            novelty,
            novelty > UNKNOWN_ABOVE,
            self._examples_of[best],
            self._learner.unchecked(best),
        )

    def accustom(self, evidence: Evidence) -> None:
        """Count an exposure towards what is typical."""
        if not evidence.unknown:
            self._novelty.add(evidence.strangeness)

    def notice(self, evidence: Evidence, exposure_id: int, asked: bool) -> None:
        """Let the learner have the exposure just judged, unlabelled."""
        try:
            self._learner.notice(evidence, exposure_id, asked)
        except np.linalg.LinAlgError:
            self._recover()
        self._noticed += 1
        if self._noticed % HEALTH_INTERVAL == 0:
            self.repair()

    def learn(self, exposure_id: int, features: Floats, gas: int, ppm: float) -> None:
        """Add a label to the journal, and take it in."""
        journal = self._journal
        made_room = journal.add(exposure_id, features, gas, ppm)
        if made_room or len(self._examples_of) < 2 or len(journal) >= self._rescale_at:
            self.rebuild()
            return
        self._scaler.scale(journal.features[-1:], journal.inputs[-1:])
        self._journal_changed(gas)
        try:
            self._learner.learn(journal.examples(), exposure_id)
        except np.linalg.LinAlgError:
            self._recover()

    def calibrate(self) -> None:
        """Rebuild, and find what strangeness is typical from examples held out of a trial fit."""
        self._rescale()
        inputs, gases, source = self._journal.examples()
        held_out = np.zeros(len(gases), bool)
        for gas in self._examples_of:
            held_out[np.flatnonzero(gases == gas)[1::8]] = True
        self._novelty.reset([])
        if len(self._examples_of) >= 2:
            kept = ~held_out
            self._learner.rebuild(Examples(inputs[kept], gases[kept], int(kept[:source].sum())))
            trials = inputs[held_out][:: 1 + held_out.sum() // WINDOW]
            self._novelty.reset([self._judge(each).strangeness for each in trials])
            self._learner.rebuild(self._journal.examples())

    def rebuild(self) -> None:
        self._rescale()
        if len(self._examples_of) >= 2:
            self._learner.rebuild(self._journal.examples())

    def repair(self) -> bool:
        if len(self._examples_of) < 2 or self._learner.healthy(self._journal.examples()):
            return False
        self._recover()
        return True

    def drift(self, features: Floats, gases: Ints) -> float:
        if not len(self._journal):
            return 0.0
        self._gauge = self._gauge or DriftGauge(self._journal)
        return self._gauge.read(features, gases)

    def state(self) -> State:
        return {"counts": np.array([self._rescale_at, self._noticed])} | nest(
            scaler=self._scaler.state(),
            novelty=self._novelty.state(),
            learner=self._learner.state() if len(self._examples_of) >= 2 else {},
        )

    def restore(self, state: State) -> None:
        self._rescale_at, self._noticed = state["counts"].tolist()
        self._scaler.restore(part(state, "scaler"))
        self._novelty.restore(part(state, "novelty"))
        self._scaler.scale(self._journal.features, self._journal.inputs)
        self._journal_changed()
        if len(self._examples_of) >= 2:
            self._learner.restore(part(state, "learner"))

    def _recover(self) -> None:
        log.warning("the model had lost its numerical accuracy; rebuilding it from its labels")
        self._learner.rebuild(self._journal.examples())

    def _rescale(self) -> None:
        journal = self._journal
        if len(journal):
            self._scaler.fit(journal.features)
        self._scaler.scale(journal.features, journal.inputs)
        self._rescale_at = int((1 + RESCALE_GROWTH) * len(journal))
        self._journal_changed()

    def _journal_changed(self, gas: int | None = None) -> None:
        counts = np.bincount(self._journal.gases).tolist()
        self._examples_of = {gas: count for gas, count in enumerate(counts) if count}
        self._known, self._scores = np.flatnonzero(counts), np.empty(len(counts))
        self._gauge = None
        self._gaps.reset()
        self.concentration.reset(gas)
