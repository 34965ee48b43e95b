"""Mends lone wild readings, such as a digit lost from a line of text or a relay's kick.

Features are extremes, so one such reading would decide them. No sensor can leap and be back one
sample later: a reading that lies far outside both its neighbours is replaced by the nearer. (Their
mean could fall between a converter's steps, from which `Health` judges noise.) All others pass
unchanged. A leap in a block's last sample waits for the next sample to tell.
"""

import numpy as np
from numpy.typing import NDArray

from calibration.jit import kernel
from calibration.signals.samples import Floats, Samples

Marked = tuple[Samples, NDArray[np.uint8] | None]

_SLOWEST_HZ = 0.5  # any slower, and one sample may be a whole response
_MEMORY = 16  # samples over which the usual step is averaged
_LAST, _USUAL, _SMALLEST = range(3)  # the rows of the state: a reading, and two steps


class Spikes:
    def __init__(self, channels: int, rate_hz: float, threshold: float) -> None:
        self._share = threshold if rate_hz >= _SLOWEST_HZ else None
        self._state = np.zeros((3, channels))
        self._state[_SMALLEST] = np.inf
        self._seen = 0
        self._waiting: list[Marked] = []

    def mend(self, samples: Samples, marks: NDArray[np.uint8] | None) -> list[Marked]:
        """The samples that are now decided, in order. Their values are mended in place."""
        if self._share is None:
            return [(samples, marks)]
        decided = self.release()
        for leap, _ in decided:
            pair = np.vstack([leap.values, samples.values[0]])
            self._seen += _mend(pair, 1, self._state, self._seen, self._share)
            leap.values[0] = pair[0]
        count = _mend(samples.values, len(samples), self._state, self._seen, self._share)
        self._seen += count
        if count < len(samples):
            self._waiting = [(samples[count:], None if marks is None else marks[count:].copy())]
            samples, marks = samples[:count], None if marks is None else marks[:count]
        return [*decided, (samples, marks)] if count else decided

    def release(self) -> list[Marked]:
        """The sample that is waiting, if there is one."""
        waiting, self._waiting = self._waiting, []
        return waiting


@kernel
def _mend(values: Floats, rows: int, state: Floats, seen: int, share: float) -> int:
    """Mend the first `rows` samples. Returns how many could be decided."""
    last, usual, smallest = state[_LAST], state[_USUAL], state[_SMALLEST]
    for i in range(rows):
        if i == len(values) - 1:
            for c in range(len(last)):
                if abs(values[i, c] - last[c]) > _leap(last[c], usual[c], smallest[c], share):
                    return i
        for c in range(len(last)):
            step = abs(values[i, c] - last[c]) if seen + i else 0.0
            leap = _leap(last[c], usual[c], smallest[c], share)
            if step > leap and seen + i > _MEMORY:
                after = values[i + 1, c]
                back = abs(values[i, c] - after)
                if min(step, back) > max(leap, 3 * abs(after - last[c])):
                    values[i, c] = last[c] if step < back else after
            # Spikes count too, up to a point, so that a sensor that turns noisy soon shows it.
            usual[c] += (min(step, leap) - usual[c]) / _MEMORY
            smallest[c] = min(smallest[c], step if step else np.inf)
            last[c] = values[i, c]
    return rows


@kernel
def _leap(reading: float, usual: float, smallest: float, share: float) -> float:
    """The largest step that noise, the converter's step or a faint response can explain."""
    return max(8 * usual, 4 * smallest, share * abs(reading))
