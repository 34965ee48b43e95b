"""The default label policy: ask about doubtful guesses, and about clusters with no label.

A guess is doubtful if its lead is small, if it lies far from any example, or if the way there leads
to another gas. A label for a lone exposure settles nothing else, so as the budget runs low it is
kept for those with close neighbours. A nearly full budget is also spent on whatever is strange or
unchecked, so the model is never trusted for good.

It does not ask twice about much the same thing while the first answer is on its way. How long to
wait is learned from the answers: a prompt operator who has not answered is not going to.
"""

import math

import numpy as np

from calibration.learning.arrays import State, nest, part
from calibration.learning.confidence import SURE_ENOUGH
from calibration.learning.interfaces import Evidence
from calibration.learning.options import Options
from calibration.learning.suspicion import Suspicion

BAR = 0.42  # the asinh(certainty) under which a guess is worth a label
GAP_COST, CONTESTED_COST = 0.32, 0.75  # raise the bar; the first times log(1 + gap)
LONE, THRIFT = 0.16, 0.42  # lower it, times log(1 + link); the second also times -log(budget share)
FEW_EXAMPLES = 5
SPARE_SHARE = 0.88  # of the budget, above which it is spent on checks too
RESERVE = 0.7  # of the budget, which is not spent on second opinions and unknown runs
SURPRISING = 0.35  # the score under which a label's gas was not expected
DOUBTED = 0.9  # the estimated accuracy under which checks are needed

PENDING = 32  # latest requests that are remembered
ALIKE = 0.6  # mean squared difference of inputs, for each unit of leverage
ALIKE_LEVERAGE = 0.5  # up to this much, or one strange exposure would stand for all
FIRST_DELAY = 100.0  # exposures that an answer is taken to need, until one has come
DELAY_MEMORY = 3  # answers
PATIENCE = 1.25  # times the usual delay


class MarginPolicy:
    def __init__(self, n_features: int, options: Options) -> None:
        self._pending = np.zeros((PENDING, n_features))
        self._scores = np.zeros((PENDING, options.max_gases))
        self._ids = np.zeros(PENDING, np.int64)
        self._asked_at = np.full(PENDING, -np.inf)
        self._now, self._delay = 0.0, FIRST_DELAY
        self._suspicion = Suspicion(options.max_gases)

    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        self._now += 1
        in_novel_run = self._suspicion.follow(evidence)
        reason = self._reason(evidence, budget_share, in_novel_run) if budget_share else None
        if not reason or self._awaits_its_like(evidence):
            return None
        self._suspicion.asked(evidence)
        oldest = self._asked_at.argmin()
        self._pending[oldest], self._asked_at[oldest] = evidence.inputs, self._now
        self._ids[oldest], self._scores[oldest] = evidence.exposure_id, 1.0
        self._scores[oldest, : len(evidence.scores)] = evidence.scores
        return reason

    def answered(self, exposure_id: int, gas: int, guessed_right: bool) -> None:
        for slot in np.flatnonzero((self._ids == exposure_id) & (self._asked_at > 0)):
            self._delay += (self._now - float(self._asked_at[slot]) - self._delay) / DELAY_MEMORY
            self._asked_at[slot] = -np.inf
            if not guessed_right and self._scores[slot, gas] < SURPRISING:
                self._suspicion.surprised(gas, self._pending[slot])

    def state(self) -> State:
        return {
            "pending": self._pending.copy(),
            "scores": self._scores.copy(),
            "ids": self._ids.copy(),
            "asked_at": self._asked_at.copy(),
            "clock": np.array([self._now, self._delay]),
        } | nest(suspicion=self._suspicion.state())

    def restore(self, state: State) -> None:
        self._pending[:], self._scores[:] = state["pending"], state["scores"]
        self._ids[:], self._asked_at[:] = state["ids"], state["asked_at"]
        self._now, self._delay = state["clock"].tolist()
        self._suspicion.restore(part(state, "suspicion"))

    def _reason(self, evidence: Evidence, share: float, in_novel_run: bool) -> str | None:
        spare, ample = share > SPARE_SHARE, share > RESERVE
        # Each sign alone waits for a spare budget. Together they are a cluster left without a name.
        signs = evidence.unknown + in_novel_run
        if (spare and signs) or (ample and signs == 2) or _is_doubtful(evidence, share):
            return "unknown" if evidence.unknown else "uncertain"
        if evidence.examples < FEW_EXAMPLES:
            return "few_examples"
        # Confidence falls while a model goes unchecked, and only answers can raise it again.
        sure = evidence.confidence
        doubted = sure < SURE_ENOUGH or sure < evidence.accuracy < DOUBTED
        idle = share > 2  # a whole budget has overflowed unspent
        if idle or (spare and doubted) or (ample and self._suspicion.would_confirm(evidence)):
            return "spot_check"
        return None

    def _awaits_its_like(self, evidence: Evidence) -> bool:
        awaited = self._pending[self._now - self._asked_at <= PATIENCE * self._delay]
        differences = np.square(awaited - evidence.inputs).mean(axis=1)
        return bool((differences < ALIKE * min(evidence.assessment.leverage, ALIKE_LEVERAGE)).any())


def _is_doubtful(evidence: Evidence, share: float) -> bool:
    seen = evidence.assessment
    doubt = GAP_COST * math.log1p(seen.gap) + CONTESTED_COST * evidence.contested
    lone = (LONE - THRIFT * math.log(min(share, 1.0))) * math.log1p(seen.link)
    return math.asinh(evidence.certainty) < BAR + doubt - lone
