"""The default label policy: ask where the model is least certain, and less as the budget runs low.

It also asks about an unknown exposure, about a gas that has few examples, and for a spot check. It
does not ask twice about much the same thing while the first answer is on its way. How long to wait
for that is learned from the answers: a prompt operator who has not answered is not going to.
"""

import numpy as np

from calibration.learning.arrays import Floats, State
from calibration.learning.interfaces import Evidence
from calibration.learning.options import Options

ASK_BELOW, ASK_BELOW_EXTRA = 0.25, 0.45  # certainty: with an empty budget, and more with a full one
IDLE_RISE = (
    10.0  # and more for each whole budget that goes unspent: it never trusts itself for good
)
FEW_EXAMPLES = 5
# The share of the budget that must be left to ask for each of these reasons.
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
        self._now, self._delay = 0.0, FIRST_DELAY

    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        self._now += 1
        reason = _reason(evidence, budget_share)
        if not (reason and budget_share):
            return None
        awaited = self._pending[self._now - self._asked_at <= PATIENCE * self._delay]
        if (
            np.square(awaited - evidence.inputs).mean(axis=1)
            < ALIKE * min(evidence.leverage, ALIKE_LEVERAGE)
        ).any():
            return None
        oldest = self._asked_at.argmin()
        self._pending[oldest], self._asked_at[oldest] = evidence.inputs, self._now
        return reason

    def answered(self, inputs: Floats, guessed_right: bool) -> None:
        answered = (self._pending == inputs).all(axis=1) & (self._asked_at > 0)
        if answered.any():
            self._delay += (self._now - self._asked_at[answered].max() - self._delay) / DELAY_MEMORY
            self._asked_at[answered] = -np.inf

    def state(self) -> State:
        return {
            "pending": self._pending.copy(),
            "asked_at": self._asked_at.copy(),
            "clock": np.array([self._now, self._delay]),
        }

    def restore(self, state: State) -> None:
        self._pending[:], self._asked_at[:] = state["pending"], state["asked_at"]
        self._now, self._delay = state["clock"].tolist()


def _reason(evidence: Evidence, budget_share: float) -> str | None:
    uncertain = evidence.certainty < ASK_BELOW + ASK_BELOW_EXTRA * min(budget_share, 1)
    if evidence.unknown and (uncertain or budget_share >= UNKNOWN_RESERVE):
        return "unknown"
    if uncertain:
        return "uncertain"
    if evidence.examples < FEW_EXAMPLES:
        return "few_examples"
    if (
        evidence.certainty < ASK_BELOW + ASK_BELOW_EXTRA + IDLE_RISE * (budget_share - 1)
        and budget_share > 1
    ):
        return "spot_check"
    if evidence.unchecked and budget_share >= CHECK_RESERVE:
        return "spot_check"
    return None
