"""The default label policy: ask about the exposures that the model is least certain of.

The bar for certainty is higher the fuller the budget is, and higher again after a burst of unknown
exposures: the array has jumped, and some of its confident answers will be wrong too. A full budget
that goes unspent raises the bar without end, so that the model is never trusted for good.

It does not ask twice about much the same thing while the first answer is on its way. How long to
wait is learned from the answers: a prompt operator who has not answered is not going to.
"""

import numpy as np

from calibration.learning.arrays import Floats, State
from calibration.learning.interfaces import Evidence
from calibration.learning.options import Options

# The bar: its least, and what a full budget, a jump and each unspent budget add to it.
BAR, BAR_BUDGET, BAR_JUMP, BAR_IDLE = 0.25, 0.42, 0.7, 3.0
UNREST_MEMORY = 50  # exposures
CALM, JUMP = 0.02, 0.1  # shares of them that were unknown
FEW_EXAMPLES = 5
# The share of the budget that must be left to ask for each of these reasons alone.
UNKNOWN_RESERVE, CHECK_RESERVE = 0.98, 0.1

PENDING = 32  # latest requests that are remembered
ALIKE = 0.6  # mean squared difference of inputs, for each unit of leverage
ALIKE_LEVERAGE = 0.5  # up to this much, or one strange exposure would stand for all
FIRST_DELAY = 100.0  # exposures that an answer is taken to need, until one has come
DELAY_MEMORY = 3  # answers
PATIENCE = 1.25  # times the usual delay


class MarginPolicy:
    def __init__(self, n_features: int, options: Options) -> None:
        self._pending = np.zeros((PENDING, n_features))
        self._asked_at = np.full(PENDING, -np.inf)
        self._now, self._delay, self._unrest = 0.0, FIRST_DELAY, 0.0

    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        self._now += 1
        self._unrest += (evidence.unknown - self._unrest) / UNREST_MEMORY
        reason = self._reason(evidence, budget_share)
        if not (reason and budget_share) or self._awaits_its_like(evidence):
            return None
        oldest = self._asked_at.argmin()
        self._pending[oldest], self._asked_at[oldest] = evidence.inputs, self._now
        return reason

    def answered(self, inputs: Floats, guessed_right: bool) -> None:
        answered = (self._pending == inputs).all(axis=1) & (self._asked_at > 0)
        if answered.any():
            delay = self._now - float(self._asked_at[answered].max())
            self._delay += (delay - self._delay) / DELAY_MEMORY
            self._asked_at[answered] = -np.inf

    def state(self) -> State:
        return {
            "pending": self._pending.copy(),
            "asked_at": self._asked_at.copy(),
            "averages": np.array([self._now, self._delay, self._unrest]),
        }

    def restore(self, state: State) -> None:
        self._pending[:], self._asked_at[:] = state["pending"], state["asked_at"]
        self._now, self._delay, self._unrest = state["averages"].tolist()

    def _reason(self, evidence: Evidence, share: float) -> str | None:
        bar = BAR + BAR_BUDGET * min(share, 1)
        if self._unrest > CALM:
            bar += BAR_JUMP * min((self._unrest - CALM) / (JUMP - CALM), 1)
        if evidence.unknown and (evidence.certainty < bar or share >= UNKNOWN_RESERVE):
            return "unknown"
        if evidence.certainty < bar:
            return "uncertain"
        if evidence.examples < FEW_EXAMPLES:
            return "few_examples"
        idle = evidence.certainty < bar + BAR_IDLE * (share - 1)
        return "spot_check" if idle or (evidence.unchecked and share >= CHECK_RESERVE) else None

    def _awaits_its_like(self, evidence: Evidence) -> bool:
        awaited = self._pending[self._now - self._asked_at <= PATIENCE * self._delay]
        differences = np.square(awaited - evidence.inputs).mean(axis=1)
        return bool((differences < ALIKE * min(evidence.leverage, ALIKE_LEVERAGE)).any())
