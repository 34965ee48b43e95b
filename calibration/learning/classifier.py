"""Everything that is learned from the examples, kept in step with them.

A new label is one cheap update. Any other change to the examples, a scale that the examples have
outgrown, and a learner that has lost its numerical health are all met the same way: by rebuilding.
"""

import logging
import math
from copy import deepcopy

import numpy as np

from calibration.errors import InputError
from calibration.learning import checks
from calibration.learning.arrays import Bools, Floats, Ints, State, nest, part
from calibration.learning.certainty import weigh
from calibration.learning.choices import LEARNERS
from calibration.learning.concentration import Concentration
from calibration.learning.drift import DriftGauge
from calibration.learning.examples import ExampleSet
from calibration.learning.gaps import GapFiller
from calibration.learning.interfaces import Evidence, Examples, Revision
from calibration.learning.novelty import UNKNOWN_ABOVE, WINDOW, Novelty, strangeness
from calibration.learning.options import Options
from calibration.learning.scaling import Scaler

RESCALE_GROWTH = 0.5  # the scale is taken again when the examples have grown by this share
HEALTH_INTERVAL = 4096  # unlabelled exposures

log = logging.getLogger(__name__)


class Classifier:
    def __init__(self, examples: ExampleSet, options: Options) -> None:
        n_features = examples.features.shape[1]
        self._examples = examples
        self._scaler = Scaler(n_features)
        self._learner = LEARNERS[options.learner](n_features, options)
        self._novelty = Novelty()
        self._gaps = GapFiller()
        self.concentration = Concentration(examples)
        self._gauge: DriftGauge | None = None
        self._inputs = np.empty((1, n_features))
        self._row: Floats = self._inputs[0]
        self._rescale_at = self._noticed = 0
        self._examples_changed()

    def scale(self, features: Floats, missing: Bools | None = None) -> Floats:
        """The inputs for `features` (d,), whose missing ones are overwritten with estimates."""
        if missing is not None:
            features[missing] = 0.0
        inputs = self._row
        if not self._scaler.scale(features[None], self._inputs):
            raise InputError(checks.bad_feature(features))
        if missing is not None and len(self._examples):
            self._gaps.fill(inputs, missing, self._examples.inputs)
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

    def note_typical(self, evidence: Evidence) -> None:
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
        """Add a label to the examples, and take it in."""
        examples = self._examples
        made_room = examples.add(exposure_id, features, gas, ppm)
        if made_room or len(self._examples_of) < 2:
            self.rebuild(examples.features[:-1], examples.gases[:-1])
            return
        self._scaler.scale(examples.features[-1:], examples.inputs[-1:])
        self._examples_changed(gas)
        try:
            self._learner.learn(examples.scaled(), exposure_id)
        except np.linalg.LinAlgError:
            self._recover()
        if len(examples) >= self._rescale_at:
            earlier = slice(round(self._rescale_at / (1 + RESCALE_GROWTH)))  # at the last scaling
            self.rebuild(examples.features[earlier], examples.gases[earlier])

    def calibrate(self) -> None:
        """Rebuild, and find what strangeness is typical from examples held out of a trial fit."""
        self._rescale()
        inputs, gases, source = self._examples.scaled()
        held_out = np.zeros(len(gases), bool)
        for gas in self._examples_of:
            held_out[np.flatnonzero(gases == gas)[1::8]] = True
        self._novelty.reset([])
        if len(self._examples_of) >= 2:
            kept = ~held_out
            self._learner.rebuild(Examples(inputs[kept], gases[kept], int(kept[:source].sum())))
            trials = inputs[held_out][:: 1 + held_out.sum() // WINDOW]
            self._novelty.reset([self._judge(each).strangeness for each in trials])
            self._learner.rebuild(self._examples.scaled())

    def rebuild(self, features_before: Floats, gases_before: Ints) -> None:
        """Learn the examples afresh after an edit, given what they were before it."""
        trained, old_scaler = len(self._examples_of) >= 2, deepcopy(self._scaler)
        self._rescale()
        if len(self._examples_of) < 2:
            return
        if not trained:
            self._learner.rebuild(self._examples.scaled())
            return
        source = min(self._examples.source, len(gases_before))
        revision = Revision(
            Examples(self._scaler.scaled(features_before), gases_before, source),
            lambda inputs: self._scaler.scaled(old_scaler.unscale(inputs)),
        )
        self._learner.revise(self._examples.scaled(), revision)

    def merge(self, gas: int, into: int) -> None:
        examples = self._examples
        examples.gases[examples.gases == gas] = into
        self._learner.merge(gas, into)
        self.rebuild(examples.features, examples.gases)

    def repair(self) -> bool:
        if len(self._examples_of) < 2 or self._learner.healthy(self._examples.scaled()):
            return False
        self._recover()
        return True

    def drift(self, features: Floats, gases: Ints) -> float:
        if not len(self._examples):
            return 0.0
        self._gauge = self._gauge or DriftGauge(self._examples)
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
        self._scaler.scale(self._examples.features, self._examples.inputs)
        self._examples_changed()
        if len(self._examples_of) >= 2:
            self._learner.restore(part(state, "learner"))

    def _recover(self) -> None:
        log.warning("the model had lost its numerical accuracy; rebuilding it from its labels")
        self._learner.rebuild(self._examples.scaled())

    def _rescale(self) -> None:
        examples = self._examples
        if len(examples):
            self._scaler.fit(examples.features)
        self._scaler.scale(examples.features, examples.inputs)
        self._rescale_at = int((1 + RESCALE_GROWTH) * len(examples))
        self._examples_changed()

    def _examples_changed(self, gas: int | None = None) -> None:
        counts = np.bincount(self._examples.gases).tolist()
        self._examples_of = {gas: count for gas, count in enumerate(counts) if count}
        self._known, self._scores = np.flatnonzero(counts), np.empty(len(counts))
        self._gauge = None
        self._gaps.reset()
        self.concentration.reset(gas)
