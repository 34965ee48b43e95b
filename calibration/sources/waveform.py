"""Synthesises a raw signal with the features of a given row, since the UCI files hold no signals.

The baseline is the change divided by (ratio - 1). On the rise, each step is the largest that keeps
all three EMAs at or under their targets, so they reach them in turn, the slowest last; the signal
then climbs on to its peak. The decay mirrors that, and stops as soon as its EMAs are reached.

A weak or negative response has EMAs that need a larger rise than its peak allows. Its signal leaves
the baseline just before the onset and starts lower, as a sensor still recovering would.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibration.errors import InputError
from calibration.jit import kernel
from calibration.signals.exposure import ALPHAS, BASELINE, PURGE, SAMPLE, TRANSIENT_NAMES
from calibration.signals.samples import Floats

_BEFORE, _AFTER = 100, 10  # baseline samples; those after tell a reader that the purge is over
_MAX_SAMPLES = 8000  # samples in the rise or the decay; a slower rise starts above the baseline


def signal_for(row: ArrayLike) -> tuple[Floats, NDArray[np.uint8]]:
    """(n, channels) readings at 100 Hz and (n,) valve marks, for 8 features a channel."""
    features = np.asarray(row, np.float64)
    if not features.size or features.size % len(TRANSIENT_NAMES):
        raise InputError(
            f"a row needs 8 features for each sensor to be played, not {features.size}"
        )
    table = features.reshape(-1, len(TRANSIENT_NAMES))
    change, ratio = table[:, 0], table[:, 1]
    baseline = np.abs(change / np.where(ratio == 1, np.inf, ratio - 1))
    baseline[baseline == 0] = baseline.mean() or 1  # with no change, any baseline will do
    # A sensor that falls with gas has negative rise EMAs: build its mirror image.
    sign = np.where(table[:, 2] < 0, -1.0, 1.0)
    targets = np.maximum(table[:, 2:] * sign[:, None] * [1, 1, 1, -1, -1, -1], 0)
    emas = np.zeros((len(table), 3))
    rise = _ramp(_reachable(targets[:, :3]), emas, sign * change, np.array(ALPHAS))
    decay = _ramp(_reachable(targets[:, 3:]), -emas, 0 * change, np.array(ALPHAS))

    counts = [_BEFORE, len(rise), len(decay), _AFTER]
    values = np.empty((sum(counts), len(table)))
    before, sample, purge, after = np.split(values, np.cumsum(counts[:-1]))
    peak = baseline + change
    before[:] = after[:] = baseline
    before[-2:] = peak - sign * rise[-1]  # one sample alone would be taken for a spike
    sample[:] = before[-1] + sign * rise
    purge[:] = peak - sign * decay
    return values, np.repeat(np.array([BASELINE, SAMPLE, PURGE, BASELINE], np.uint8), counts)


def _reachable(targets: Floats) -> Floats:
    """No signal makes a slower EMA exceed a faster one, so raise the targets of noisy rows."""
    return np.maximum.accumulate(targets, axis=1)


@kernel
def _ramp(targets: Floats, emas: Floats, distance: Floats, alphas: Floats) -> Floats:
    """(n, channels) heights of a ramp of at least `distance` that takes each EMA to its target.

    `targets` and `emas` are (channels, 3), slowest first; `emas` is updated.
    """
    channels = len(targets)
    heights = np.empty((_MAX_SAMPLES, channels))
    height = np.zeros(channels)
    reached = np.zeros(channels, np.bool_)
    for k in range(_MAX_SAMPLES):
        done = True
        for c in range(channels):
            step = np.inf
            for e in range(3):
                step = min(step, emas[c, e] + (targets[c, e] - emas[c, e]) / alphas[e])
            if reached[c]:
                step = min(step, distance[c] - height[c])
            step = max(step, 0.0)
            for e in range(3):
                emas[c, e] += alphas[e] * (step - emas[c, e])
                if abs(emas[c, e]) < 1e-200:  # denormal numbers are very slow
                    emas[c, e] = 0.0
            height[c] += step
            heights[k, c] = height[c]
            reached[c] |= emas[c, 0] >= targets[c, 0] * (1 - 1e-9)
            arrived = reached[c] and height[c] >= distance[c] - 1e-9 * abs(distance[c])
            # A target of zero allows no step. Waiting for it would look like a stalled board.
            done &= arrived or (step == 0 and targets[c, 0] == 0)
        if done:
            return heights[: k + 1]
    return heights
