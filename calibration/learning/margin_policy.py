"""The default label policy: ask when the errors that a label would save are worth its price.

The saving is the chance that the guess is wrong, times the number of exposures that the label would
settle. So a short budget goes to doubtful clusters. A lone doubtful exposure is asked about only
while the budget is nearly full. A full budget that goes unspent keeps lowering the price, so the
model is never trusted for good.

It does not ask twice about much the same thing while the first answer is on its way. How long to
wait is learned from the answers: a prompt operator who has not answered is not going to.
"""

import math

import numpy as np

from calibration.learning.arrays import State
from calibration.learning.confidence import SURE_ENOUGH
from calibration.learning.interfaces import Evidence
from calibration.learning.options import Options

PRICE = 0.14  # errors that a label must be expected to save, when the budget is full
MOST_INFLUENCE = 10.0  # exposures
FEW_EXAMPLES = 5
SPARE_SHARE = 0.9  # of the budget, above which it is spent on any exposure left without a name
DOUBTED = 0.9  # the estimated accuracy under which a spare budget is spent on checks too

PENDING = 32  # latest requests that are remembered
ALIKE = 0.6  # mean squared difference of inputs, for each unit of leverage
ALIKE_LEVERAGE = 0.5  # up to this much, or one strange exposure would stand for all
FIRST_DELAY = 100.0  # exposures that an answer is taken to need, until one has come
DELAY_MEMORY = 3  # answers
PATIENCE = 1.25  # times the usual delay


class MarginPolicy:
    def __init__(self, n_features: int, options: Options) -> None:
        self._pending = np.zeros((PENDING, n_features))
        self._ids = np.zeros(PENDING, np.int64)
        self._asked_at = np.full(PENDING, -np.inf)
        self._now, self._delay = 0.0, FIRST_DELAY

    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        self._now += 1
        reason = _reason(evidence, budget_share) if budget_share else None
        if not reason or self._awaits_its_like(evidence):
            return None
        oldest = self._asked_at.argmin()
        self._pending[oldest], self._asked_at[oldest] = evidence.inputs, self._now
        self._ids[oldest] = evidence.exposure_id
        return reason

    def answered(self, exposure_id: int, guessed_right: bool) -> None:
        for slot in np.flatnonzero((self._ids == exposure_id) & (self._asked_at > 0)):
            self._delay += (self._now - float(self._asked_at[slot]) - self._delay) / DELAY_MEMORY
            self._asked_at[slot] = -np.inf

    def state(self) -> State:
        return {
            "pending": self._pending.copy(),
            "ids": self._ids.copy(),
            "asked_at": self._asked_at.copy(),
            "clock": np.array([self._now, self._delay]),
        }

    def restore(self, state: State) -> None:
        self._pending[:], self._ids[:] = state["pending"], state["ids"]
        self._asked_at[:] = state["asked_at"]
        self._now, self._delay = state["clock"].tolist()

    def _awaits_its_like(self, evidence: Evidence) -> bool:
        awaited = self._pending[self._now - self._asked_at <= PATIENCE * self._delay]
        differences = np.square(awaited - evidence.inputs).mean(axis=1)
        return bool((differences < ALIKE * min(evidence.assessment.leverage, ALIKE_LEVERAGE)).any())


def _reason(evidence: Evidence, share: float) -> str | None:
    risk = evidence.risk
    # The influence is costly to work out, so a bound on it is tried first.
    price = PRICE / math.sqrt(share)
    if risk * share**2 > PRICE or (
        risk * MOST_INFLUENCE > price and risk * evidence.assessment.influence() > price
    ):
        is_idle = share > 1 and risk < PRICE / 2
        return "unknown" if evidence.unknown else "spot_check" if is_idle else "uncertain"
    if evidence.examples < FEW_EXAMPLES:
        return "few_examples"
    if evidence.unknown and share > SPARE_SHARE:
        return "unknown"
    # Confidence falls while a model goes unchecked, and only answers can raise it again.
    doubted = evidence.confidence < SURE_ENOUGH or evidence.confidence < evidence.accuracy < DOUBTED
    return "spot_check" if doubted and share > SPARE_SHARE else None
