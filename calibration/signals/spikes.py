"""Removes single-sample spikes, such as a digit lost from a line of text or relay interference.

Features are extremes, so one spike would decide them. No sensor can jump and return within one
sample, so a reading far outside both its neighbours is replaced by the nearer one. (Their mean
could fall between a converter's steps, which `Health` uses to estimate noise.) Other readings pass
unchanged. A jump in a block's last sample is held back until the next sample arrives.
"""

import numpy as np
from numpy.typing import NDArray

from calibration.jit import kernel
from calibration.signals.samples import Floats, Samples

Marked = tuple[Samples, NDArray[np.uint8] | None]

_SLOWEST_HZ = 0.5  # any slower, and one sample may be a whole response
_MEMORY = 16  # samples over which the usual step is averaged
_LAST, _USUAL, _SMALLEST = range(3)  # state rows: last reading, mean step and smallest step


class SpikeFilter:
    def __init__(self, channels: int, rate_hz: float, threshold: float) -> None:
        self._share = threshold if rate_hz >= _SLOWEST_HZ else None
        self._state = np.zeros((3, channels))
        self._state[_SMALLEST] = np.inf
        self._seen = 0
        self._pending: list[Marked] = []

    def filter(self, samples: Samples, marks: NDArray[np.uint8] | None) -> list[Marked]:
        """The samples that are now decided, in order. Their values are corrected in place."""
        if self._share is None:
            return [(samples, marks)]
        decided = self.release()
        for held, _ in decided:
            pair = np.vstack([held.values, samples.values[0]])
            self._seen += _despike(pair, 1, self._state, self._seen, self._share)
            held.values[0] = pair[0]
        count = _despike(samples.values, len(samples), self._state, self._seen, self._share)
        self._seen += count
        if count < len(samples):
            self._pending = [(samples[count:], None if marks is None else marks[count:].copy())]
            samples, marks = samples[:count], None if marks is None else marks[:count]
        return [*decided, (samples, marks)] if count else decided

    def release(self) -> list[Marked]:
        """Hand over the sample that is held back, if there is one."""
        waiting, self._pending = self._pending, []
        return waiting


@kernel
def _despike(values: Floats, rows: int, state: Floats, seen: int, share: float) -> int:
    """Correct the first `rows` samples. Returns how many could be decided."""
    last, usual, smallest = state[_LAST], state[_USUAL], state[_SMALLEST]
    for i in range(rows):
        if i == len(values) - 1:
            for c in range(len(last)):
                if abs(values[i, c] - last[c]) > _max_step(last[c], usual[c], smallest[c], share):
                    return i
        for c in range(len(last)):
            step = abs(values[i, c] - last[c]) if seen + i else 0.0
            max_step = _max_step(last[c], usual[c], smallest[c], share)
            if step > max_step and seen + i > _MEMORY:
                after = values[i + 1, c]
                back = abs(values[i, c] - after)
                if min(step, back) > max(max_step, 3 * abs(after - last[c])):
                    values[i, c] = last[c] if step < back else after
            # Spikes are clipped but counted, so the filter soon lets a noisy sensor's noise pass.
            usual[c] += (min(step, max_step) - usual[c]) / _MEMORY
            smallest[c] = min(smallest[c], step if step else np.inf)
            last[c] = values[i, c]
    return rows


@kernel
def _max_step(reading: float, usual: float, smallest: float, share: float) -> float:
    """The largest step that noise, the converter's step or a weak response can explain."""
    return max(8 * usual, 4 * smallest, share * abs(reading))
