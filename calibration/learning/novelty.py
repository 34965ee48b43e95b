"""How strange an exposure is: its leverage, over the median leverage of recent known exposures.

Unknown exposures stay out of that median, so a new gas stays unknown however long it lasts. The
median has a floor, so that a monotonous stretch does not make every other gas look strange.
"""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterable

import numpy as np

from calibration.learning.arrays import State

WINDOW = 300
LEAST_TYPICAL = 0.02
UNKNOWN_ABOVE = 5.0


class Novelty:
    def __init__(self) -> None:
        self.reset([])

    def reset(self, leverages: Iterable[float]) -> None:
        self._recent = deque(leverages, WINDOW)
        self._sorted = sorted(self._recent)

    def of(self, leverage: float) -> float:
        if not self._sorted:
            return 1.0
        return leverage / max(self._sorted[len(self._sorted) // 2], LEAST_TYPICAL)

    def add(self, leverage: float) -> None:
        if len(self._recent) == WINDOW:
            del self._sorted[bisect_left(self._sorted, self._recent[0])]
        self._recent.append(leverage)
        insort(self._sorted, leverage)

    def state(self) -> State:
        return {"recent": np.array(self._recent, float)}

    def restore(self, state: State) -> None:
        self.reset(state["recent"].tolist())
