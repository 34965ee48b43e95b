"""Whether an exposure is unlike anything taught.

Its strangeness adds two signs: leverage, for inputs far from those learned, and misfit, for scores
that name no gas cleanly. Its novelty is that over the median of recent known exposures. Unknown
ones stay out of the median, so a new gas stays unknown however long it lasts; and the median has a
floor, so that a monotonous stretch does not make every other gas look strange.
"""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterable

import numpy as np

from calibration.learning.arrays import State

WINDOW = 300
MISFIT_WEIGHT = 3.0
LEAST_TYPICAL = 0.05
UNKNOWN_ABOVE = 8.0


def strangeness(leverage: float, misfit: float) -> float:
    return leverage + MISFIT_WEIGHT * misfit**2


class Novelty:
    def __init__(self) -> None:
        self.reset([])

    def reset(self, typical: Iterable[float]) -> None:
        self._recent = deque(typical, WINDOW)
        self._sorted = sorted(self._recent)

    def of(self, strangeness: float) -> float:
        if not self._sorted:
            return 1.0
        return strangeness / max(self._sorted[len(self._sorted) // 2], LEAST_TYPICAL)

    def add(self, strangeness: float) -> None:
        if len(self._recent) == WINDOW:
            del self._sorted[bisect_left(self._sorted, self._recent[0])]
        self._recent.append(strangeness)
        insort(self._sorted, strangeness)

    def state(self) -> State:
        return {"recent": np.array(self._recent, float)}

    def restore(self, state: State) -> None:
        self.reset(state["recent"].tolist())
