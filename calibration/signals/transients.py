"""The eight features of each sensor, computed as the samples arrive.

They are those of the UCI drift data: the peak less the baseline; the peak over the baseline; the
extreme of an EMA of the signal's steps during the rise, for three smoothing factors; and its
opposite extreme during the decay, for the same three. At 100 Hz the EMA is

    y[k] = (1 - α) y[k-1] + α (x[k] - x[k-1]),  y = 0 at the onset

and at other rates it keeps its memory in seconds and its unit, the change in 10 ms. Extremes are
taken over the whole exposure, because a sensor lags its valve, a person lags a command, and a
purge that is found is found late: the features must not depend on which of those marked it.

The features are signed. A sensor that falls with gas has a negative change, a ratio under 1,
negative rise EMAs and positive decay EMAs. Which way a sensor went is read from each exposure
alone, so nothing that was learned about polarity can change what a feature means.
"""

import numpy as np

from calibration.jit import kernel, subroutine
from calibration.signals.exposure import (
    REFERENCE_HZ,
    RISE_TRANSIENTS,
    TRANSIENT_NAMES,
    ema_decays,
)
from calibration.signals.samples import Floats

_MAX_RATIO = 1000.0  # what a baseline of zero gives


class Extractor:
    """Follows one exposure, from the last reading before its onset and that reading's time."""

    def __init__(self, start: Floats, time: float, rate_hz: float, direction: int = 0) -> None:
        self._start = start.copy()
        self.longest_step = 0.0  # seconds between two samples
        self._time, self._rate_hz = time, rate_hz
        self._decays = np.array(ema_decays(rate_hz))
        # (4, channels): the reading and its three EMAs; now, at their highest and at their lowest.
        self._now = np.zeros((4, len(start)))
        self._now[0] = start
        self._high, self._low = self._now.copy(), self._now.copy()
        self._rising = np.full(len(start), direction > 0) if direction else None

    def add(self, values: Floats, time: Floats) -> None:
        step = _follow(
            values, time, self._time, self._rate_hz, self._decays, self._now, self._high, self._low
        )
        self._time, self.longest_step = float(time[-1]), max(self.longest_step, step)

    def end_rise(self) -> None:
        """Settle which way each sensor went: its decay may well go further the other way."""
        self._rising = self.rising

    @property
    def extremes(self) -> tuple[Floats, Floats]:
        """The highest and the lowest reading of each sensor."""
        return self._high[0], self._low[0]

    @property
    def rising(self) -> np.ndarray:
        """(channels,) bool: whether each sensor went up, rather than down."""
        if self._rising is not None:
            return self._rising
        return np.asarray(self._high[0] - self._start >= self._start - self._low[0])

    def features(self, baseline: Floats) -> Floats:
        """(channels, 8), always finite."""
        rising = self.rising
        rise = np.where(rising, self._high, self._low)
        change = rise[0] - baseline
        scale = np.maximum(np.abs(baseline), np.abs(change) / _MAX_RATIO)
        table = np.empty((len(baseline), len(TRANSIENT_NAMES)))
        table[:, 0] = change
        table[:, 1] = 1 + change / np.where(scale > 0, scale, 1)
        table[:, 2:RISE_TRANSIENTS] = rise[1:].T
        table[:, RISE_TRANSIENTS:] = np.where(rising, self._low[1:], self._high[1:]).T
        return table


@kernel
def _follow(
    values: Floats,
    time: Floats,
    before: float,
    rate_hz: float,
    decays: Floats,
    now: Floats,
    high: Floats,
    low: Floats,
) -> float:
    longest, kept, gains = 0.0, np.empty((len(time), 3)), np.empty((len(time), 3))
    for i in range(len(time)):
        seconds, before = time[i] - before, time[i]
        longest = max(longest, abs(seconds))
        # Lost samples are taken to lie on a straight line, so that a gap makes no spike.
        periods = max(1.0, np.rint(seconds * rate_hz))
        for e in range(3):
            kept[i, e] = decays[e] if periods == 1 else decays[e] ** periods
            gains[i, e] = (1 - kept[i, e]) * rate_hz / (REFERENCE_HZ * periods)
    # One sensor at a time, so that all that is known of it stays in registers.
    for c in range(values.shape[1]):
        x, top, bottom = _column(now, c), _column(high, c), _column(low, c)
        for i in range(len(time)):
            step = values[i, c] - x[0]
            x = (
                values[i, c],
                _flushed(kept[i, 0] * x[1] + gains[i, 0] * step),
                _flushed(kept[i, 1] * x[2] + gains[i, 1] * step),
                _flushed(kept[i, 2] * x[3] + gains[i, 2] * step),
            )
            top = max(top[0], x[0]), max(top[1], x[1]), max(top[2], x[2]), max(top[3], x[3])
            bottom = (
                min(bottom[0], x[0]),
                min(bottom[1], x[1]),
                min(bottom[2], x[2]),
                min(bottom[3], x[3]),
            )
        for e in range(4):
            now[e, c], high[e, c], low[e, c] = x[e], top[e], bottom[e]
    return longest


@subroutine
def _column(state: Floats, c: int) -> tuple[float, float, float, float]:
    return state[0, c], state[1, c], state[2, c], state[3, c]


@subroutine
def _flushed(ema: float) -> float:
    """Denormal numbers are very slow."""
    return ema if abs(ema) > 1e-200 else 0.0
