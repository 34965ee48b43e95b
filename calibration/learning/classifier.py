"""Everything that is learned from the examples, kept in step with them.

A new label is one cheap update. Any other change to the examples, a scale that the examples have
outgrown, and a learner that has lost its numerical health are all met the same way: by rebuilding.
"""

import logging
import math
from functools import partial

import numpy as np

from calibration.errors import InputError
from calibration.learning import checks
from calibration.learning.arrays import (
    Bools,
    Floats,
    Ints,
    State,
    nest,
    newer_of_same_gas,
    newest_of_each_gas,
    originals,
    part,
)
from calibration.learning.certainty import misfit, weigh
from calibration.learning.choices import LEARNERS
from calibration.learning.concentration import Concentration
from calibration.learning.confidence import Confidence, log_odds
from calibration.learning.drift import DriftGauge
from calibration.learning.examples import ExampleSet
from calibration.learning.gaps import GapFiller
from calibration.learning.interfaces import Evidence, Examples, Guesses, Learner
from calibration.learning.novelty import UNKNOWN_ABOVE, Novelty, strangeness
from calibration.learning.options import Options
from calibration.learning.scaling import Scaler

RESCALE_GROWTH = 0.5  # the scale is taken again when the examples have grown by this share
SCALED_FROM = 4096  # examples at most
HEALTH_INTERVAL = 4096  # unlabelled exposures
ESTABLISHED = 10  # examples of a gas, from which it is followed beyond what they cover
FOLDS = 3
HELD_OUT = 100  # examples that are enough to test on

log = logging.getLogger(__name__)


class Classifier:
    def __init__(self, examples: ExampleSet, options: Options) -> None:
        n_features = examples.features.shape[1]
        self._examples = examples
        self._scaler = Scaler(n_features)
        self._new_learner = partial(LEARNERS[options.learner], n_features, options)
        self._learner = self._new_learner()
        self.confidence = Confidence()
        self._novelty = Novelty()
        self._gaps = GapFiller()
        self.concentration = Concentration(examples)
        self._gauge: DriftGauge | None = None
        self._inputs = np.empty(n_features)
        self._rescale_at = self._noticed = 0
        self._examples_changed()

    def scale(self, features: Floats, missing: Bools | None = None) -> Floats:
        """The inputs for `features` (d,), whose missing ones are overwritten with estimates."""
        if missing is not None:
            features[missing] = 0.0
        inputs = self._inputs
        if not self._scaler.scale_one(features, inputs):
            raise InputError(checks.bad_feature(features))
        if missing is not None and len(self._examples):
            self._gaps.fill(inputs, missing, self._examples.inputs)
            features[missing] = self._scaler.unscale(inputs)[missing]
            self._scaler.scale_one(features, inputs)
        return inputs

    def judge(self, features: Floats, inputs: Floats, exposure_id: int = -1) -> Evidence | None:
        """None until there are examples of two gases."""
        if not self._trained:
            return None
        evidence = self._judge(self._learner, features, inputs, exposure_id)
        if math.isnan(evidence.certainty):
            self._recover()
            evidence = self._judge(self._learner, features, inputs, exposure_id)
        evidence.confidence = self.confidence.of(evidence, len(self._known))
        evidence.accuracy = self.confidence.accuracy or 1.0
        return evidence

    def note(self, evidence: Evidence, confidence: float, asked: bool) -> None:
        """Count an exposure towards what is typical, and towards the estimate of accuracy."""
        self.confidence.unanswered += asked
        if not _is_foreign(evidence):
            self.confidence.note(evidence.log_odds, confidence)
        if evidence.examples >= ESTABLISHED and not evidence.unknown:
            self._novelty.add(evidence.strangeness)

    def notice(self, evidence: Evidence, asked: bool) -> None:
        """Let the learner have the exposure just judged, unlabelled."""
        if evidence.examples < ESTABLISHED:  # or other gases would creep in
            return
        try:
            self._learner.notice(self._scaled, evidence, asked)
        except np.linalg.LinAlgError:
            self._recover()
        self._noticed += 1
        if self._noticed % HEALTH_INTERVAL == 0:
            self.repair()

    def learn(self, exposure_id: int, features: Floats, gas: int, ppm: float) -> None:
        """Add a label to the examples, and take it in."""
        examples = self._examples
        if gas in self._examples_of and (before := self.judge(features, self.scale(features))):
            self.confidence.check(exposure_id, before, before.gas == gas)
        self.confidence.answered()
        made_room = examples.add(exposure_id, features, gas, ppm)
        if made_room or not self._trained:
            self.rebuild()
            return
        self._scaler.scale(examples.features[-1:], examples.inputs[-1:])
        self._examples_changed(gas)
        try:
            self._learner.learn(self._scaled, exposure_id)
        except np.linalg.LinAlgError:
            self._recover()
        if len(examples) >= self._rescale_at:
            self.rebuild()

    def calibrate(self, guesses: Guesses | None = None) -> None:
        """Learn from nothing but the examples, and any exposures that an earlier model saw."""
        self._rescale()
        if self._trained:
            self._learner.rebuild(self._scaled, guesses)
            self._hold_out()

    def rebuild(self) -> None:
        """Learn the examples afresh after an edit."""
        if not self._trained:
            self.calibrate()
            return
        self._rescale()
        if self._trained:
            self._learner.revise(self._scaled)
            if len(self._examples) <= HELD_OUT:
                self._hold_out()

    def merge(self, gas: int, into: int) -> None:
        """`rebuild` must follow."""
        self._examples.gases[self._examples.gases == gas] = into
        self._learner.merge(gas, into)

    def adapt(self) -> None:
        if self._trained:
            self._learner.adapt(self._scaled)

    def repair(self) -> bool:
        if not self._trained or self._learner.healthy(self._scaled):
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
            confidence=self.confidence.state(),
            learner=self._learner.state() if self._trained else {},
        )

    def restore(self, state: State) -> None:
        self._rescale_at, self._noticed = state["counts"].tolist()
        self._scaler.restore(part(state, "scaler"))
        self._novelty.restore(part(state, "novelty"))
        self.confidence.restore(part(state, "confidence"))
        self._scaler.scale(self._examples.features, self._examples.inputs)
        self._examples_changed()
        if self._trained:
            self._learner.restore(part(state, "learner"))

    def _judge(self, learner: Learner, features: Floats, inputs: Floats, number: int) -> Evidence:
        seen = learner.assess(features, inputs, self._scores)
        best, lead, certainty = weigh(self._scores, self._known, seen.leverage)
        contested = seen.linked_gas not in (best, None)
        strange = strangeness(seen, misfit(self._scores) if seen.misfit is None else seen.misfit)
        novelty = self._novelty.of(strange)
        # Learning from unknown exposures makes them familiar, but only a label makes them known.
        if seen.nearby_novelty > UNKNOWN_ABOVE:
            novelty = max(novelty, seen.nearby_novelty)
        return Evidence(
            number,
            features,
            inputs,
            seen,
            self._scores.tolist(),
            best,
            lead,
            certainty,
            contested,
            log_odds(seen.gap, novelty, contested),
            strange,
            novelty,
            novelty > UNKNOWN_ABOVE,
            self._examples_of[best],
        )

    def _hold_out(self) -> None:
        """Start novelty and confidence from examples that a trial model was not shown."""
        features, inputs, gases, source = self._scaled
        folds = _folds(features, gases)
        trial, tested, right = self._new_learner(), list[Evidence](), []
        for fold in range(FOLDS):
            shown = folds != fold
            if len(tested) >= HELD_OUT or shown.all():
                continue
            trial.rebuild(
                Examples(features[shown], inputs[shown], gases[shown], int(shown[:source].sum()))
            )
            rows = np.flatnonzero(~shown)
            for row in rows[newest_of_each_gas(gases[rows], 2 * HELD_OUT)]:
                tested.append(self._judge(trial, features[row], inputs[row], -1))
                right.append(tested[-1].gas == gases[row])
        self._novelty.reset(each.strangeness for each in tested)
        self.confidence.start([each.log_odds for each in tested], right)

    def _recover(self) -> None:
        log.warning("the model had lost its numerical accuracy; rebuilding it from its labels")
        self._learner.revise(self._scaled)

    def _rescale(self) -> None:
        examples = self._examples
        if len(examples):
            self._scaler.fit(examples.features[:: len(examples) // SCALED_FROM + 1])
        self._scaler.scale(examples.features, examples.inputs)
        self._rescale_at = int((1 + RESCALE_GROWTH) * len(examples))
        self._examples_changed()

    def _examples_changed(self, gas: int | None = None) -> None:
        counts = np.bincount(self._examples.gases).tolist()
        self._examples_of = {gas: count for gas, count in enumerate(counts) if count}
        self._trained, self._scaled = len(self._examples_of) >= 2, self._examples.scaled()
        self._known, self._scores = np.flatnonzero(counts), np.empty(len(counts))
        self._gauge = None
        self._gaps.reset()
        self.concentration.reset(gas)


def _folds(features: Floats, gases: Ints) -> Ints:
    """Each example's fold, or -1 for a gas's only example, which is always shown.

    A fold is a run of a gas's examples, since those next in time are too much alike. Copies of an
    example count as one, unless they were given another gas.
    """
    distinct, original_of = np.unique(originals(features, gases), return_inverse=True)
    gases = gases[distinct]
    counts = np.bincount(gases)[gases]
    return np.where(counts > 1, newer_of_same_gas(gases) * FOLDS // counts, -1)[original_of]


def _is_foreign(evidence: Evidence) -> bool:
    """With few examples, an unknown exposure is likelier to be another gas than to be drift."""
    return evidence.unknown and evidence.examples < ESTABLISHED
