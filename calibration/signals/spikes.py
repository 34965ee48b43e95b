"""Removes spikes of up to three samples, such as digits lost from text or relay interference.

Features are extremes, so one spike would decide them. No sensor can jump and then return within one
sample, so readings far outside those on both sides are replaced: one by the nearer side, and more
by a line. Neither falls between a converter's steps, which `Health` uses to estimate noise. Other
readings pass unchanged. A jump at the end of a block is held back until enough have followed it.
"""

import numpy as np
from numpy.typing import NDArray

from calibration.jit import kernel
from calibration.signals.samples import Floats, Samples

Marks = NDArray[np.uint8] | None
Marked = tuple[Samples, Marks]

_MAX_SAMPLES, _MAX_SECONDS = 3, 3.0  # anything longer may be a whole response
_MEMORY = 16  # samples over which the usual step is averaged
_LAST, _USUAL, _SMALLEST = range(3)  # state rows: last reading, mean step and smallest step


class SpikeFilter:
    def __init__(self, channels: int, rate_hz: float, threshold: float) -> None:
        self._share, self._longest = threshold, min(_MAX_SAMPLES, int(_MAX_SECONDS * rate_hz))
        self._state = np.zeros((3, channels))
        self._state[_SMALLEST] = np.inf
        self._seen = 0
        self._pending: list[Marked] = []

    def filter(self, samples: Samples, marks: Marks) -> list[Marked]:
        """The samples that are now decided, in order. Their values are corrected in place."""
        if not self._longest:
            return [(samples, marks)]
        decided = []
        for held, held_marks in self.release():
            if (marks is None) != (held_marks is None):
                decided.append((held, held_marks))
                continue
            samples = held.then(samples)
            if marks is not None and held_marks is not None:
                marks = np.concatenate([held_marks, marks])
        count = _despike(samples.values, self._state, self._seen, self._share, self._longest)
        self._seen += count
        if count < len(samples):
            self._pending = [(samples[count:], None if marks is None else marks[count:].copy())]
            samples, marks = samples[:count], None if marks is None else marks[:count]
        return [*decided, (samples, marks)] if count else decided

    def release(self) -> list[Marked]:
        """Hand over the samples that are held back, if there are any."""
        waiting, self._pending = self._pending, []
        return waiting


@kernel
def _despike(values: Floats, state: Floats, seen: int, share: float, longest: int) -> int:
    """Correct the samples. Returns how many could be decided."""
    last, usual, smallest = state[_LAST], state[_USUAL], state[_SMALLEST]
    for i in range(len(values)):
        if i + longest >= len(values) and seen + i > _MEMORY:
            for c in range(len(last)):
                if abs(values[i, c] - last[c]) > _max_step(last[c], usual[c], smallest[c], share):
                    return i
        for c in range(len(last)):
            step = abs(values[i, c] - last[c]) if seen + i else 0.0
            max_step = _max_step(last[c], usual[c], smallest[c], share)
            if step > max_step and seen + i > _MEMORY:
                _replace_spike(values, i, c, last[c], max_step, smallest[c], longest)
            # Spikes are clipped but counted, so the filter soon lets a noisy sensor's noise pass.
            usual[c] += (min(step, max_step) - usual[c]) / _MEMORY
            smallest[c] = min(smallest[c], step if step else np.inf)
            last[c] = values[i, c]
    return len(values)


@kernel
def _replace_spike(
    values: Floats, start: int, c: int, before: float, max_step: float, unit: float, longest: int
) -> None:
    """Replace the shortest run from `start` that lies far outside the readings on both sides."""
    for stop in range(start + 1, start + longest + 1):
        after, nearest = values[stop, c], np.inf
        for i in range(start, stop):
            nearest = min(nearest, abs(values[i, c] - before), abs(values[i, c] - after))
        if nearest > max(max_step, (1 + 2 * (stop - start)) * abs(after - before)):
            if stop == start + 1:
                nearer_before = abs(values[start, c] - before) < abs(values[start, c] - after)
                values[start, c] = before if nearer_before else after
                return
            for i in range(start, stop):
                change = (after - before) * (i - start + 1) / (stop - start + 1)
                values[i, c] = before + np.rint(change / unit) * unit
            return


@kernel
def _max_step(reading: float, usual: float, smallest: float, share: float) -> float:
    """The largest step that noise, the converter's step or a weak response can explain."""
    return max(8 * usual, 4 * smallest, share * abs(reading))
