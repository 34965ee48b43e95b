"""How strange an exposure is: its leverage, over the median of recent exposures' leverages."""

from bisect import bisect_left, insort
from collections import deque

import numpy as np

from calibration.learning.arrays import State

WINDOW = 300
UNKNOWN_ABOVE = 5.0


class Novelty:
    def __init__(self) -> None:
        self._recent: deque[float] = deque()
        self._sorted: list[float] = []

    def of(self, leverage: float) -> float:
        return leverage / self._sorted[len(self._sorted) // 2] if self._sorted else 1.0

    def add(self, leverage: float) -> None:
        if len(self._recent) == WINDOW:
            del self._sorted[bisect_left(self._sorted, self._recent.popleft())]
        self._recent.append(leverage)
        insort(self._sorted, leverage)

    def state(self) -> State:
        return {"recent": np.array(self._recent, float)}

    def restore(self, state: State) -> None:
        self._recent = deque(state["recent"].tolist())
        self._sorted = sorted(self._recent)
