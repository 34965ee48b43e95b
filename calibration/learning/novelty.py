"""Whether an exposure is unlike anything taught.

Its strangeness joins three signs: leverage, for inputs far from those learned; misfit, for scores
that name no gas cleanly; and its distance from the examples, which only a label can close. It is
compared with the median of recent known exposures. Unknown ones stay out of the median, so a new
gas stays unknown however long it lasts. The median has a floor, so that a monotonous stretch does
not make every other gas look strange.

A young model has seen too little to know how far a gas can stray, so its limit starts close to the
median and widens as exposures come.
"""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterable

import numpy as np

from calibration.learning.arrays import Floats, Ints, State
from calibration.learning.interfaces import Assessment

WINDOW = 300  # exposures
MISFIT_WEIGHT = 3.0
LEAST_TYPICAL = 0.04
WIDEST_LIMIT = 30.0  # times the median
YOUNG = 9  # exposures after which the limit's logarithm is half-way there
UNKNOWN_ABOVE = 8.0  # the novelty at the limit
SHIFT_WINDOW = 48  # exposures
MOVED_SHARE, MOVED_LEAST = 0.8, 4  # of those taken for a gas, which are unknown if it has moved
_POWER = math.log(UNKNOWN_ABOVE, WIDEST_LIMIT)


def strangeness(seen: Assessment, misfit: float) -> float:
    leverage = abs(seen.leverage)  # negative only in a damaged model, which is then rebuilt
    return (leverage + MISFIT_WEIGHT * misfit**2) * math.sqrt(leverage) * (1 + seen.gap)


def has_shifted(gases: Ints, novelty: Floats) -> bool:
    """Whether the latest of these guesses (n,) show that the array itself has changed.

    Several gases then leave their places. Beside a new gas, the known ones stay where they were.
    """
    gases = gases[-SHIFT_WINDOW:]
    unknown = np.bincount(gases, novelty[-SHIFT_WINDOW:] > UNKNOWN_ABOVE)
    return bool(np.sum(unknown >= np.maximum(MOVED_SHARE * np.bincount(gases), MOVED_LEAST)) > 1)


class Novelty:
    def __init__(self) -> None:
        self.reset([])

    def reset(self, typical: Iterable[float]) -> None:
        self._recent = deque(typical, WINDOW)
        self._sorted = sorted(self._recent)

    def of(self, strangeness: float) -> float:
        """The novelty: 1 at the median, and UNKNOWN_ABOVE at the limit."""
        count = len(self._sorted)
        if count < 2:
            return 1.0
        ratio = strangeness / max(self._sorted[count // 2], LEAST_TYPICAL)
        return math.pow(min(ratio, 1e12), _POWER * (1 + YOUNG / count))

    def add(self, strangeness: float) -> None:
        if len(self._recent) == WINDOW:
            del self._sorted[bisect_left(self._sorted, self._recent[0])]
        self._recent.append(strangeness)
        insort(self._sorted, strangeness)

    def state(self) -> State:
        return {"recent": np.array(self._recent, float)}

    def restore(self, state: State) -> None:
        self.reset(state["recent"].tolist())
