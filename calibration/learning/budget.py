"""How many labels may be asked for: a token bucket.

It fills with each exposure and, since sensors drift by the calendar, with the time that passes,
whichever gives more. A clock that jumps forward fills it once; one that jumps back adds nothing.
"""

import math

import numpy as np

from calibration.learning.arrays import State
from calibration.learning.options import Options

DAY = 86_400.0


class Budget:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._time = math.nan
        self._spilled = 0.0
        self.tokens = float(options.label_burst)

    @property
    def share(self) -> float:
        """How full the bucket is: 0 below one label, and over 1 by what has spilled unspent."""
        return (
            (self.tokens + self._spilled) / self._options.label_burst if self.tokens >= 1 else 0.0
        )

    def earn(self, time: float | None) -> None:
        """Count one exposure, made at `time` seconds."""
        earned = self._options.labels_per_exposure
        if time is not None:
            if time > self._time:
                earned = max(earned, (time - self._time) / DAY * self._options.labels_per_day)
            self._time = time
        self.tokens += earned
        if self.tokens > (burst := self._options.label_burst):
            self._spilled += self.tokens - burst
            self.tokens = float(burst)

    def spend(self) -> None:
        self.tokens, self._spilled = self.tokens - 1, 0.0

    def refill(self) -> None:
        self.tokens = float(self._options.label_burst)

    def state(self) -> State:
        return {"bucket": np.array([self.tokens, self._spilled, self._time])}

    def restore(self, state: State) -> None:
        tokens, self._spilled, self._time = state["bucket"].tolist()
        self.tokens = min(tokens, float(self._options.label_burst))
