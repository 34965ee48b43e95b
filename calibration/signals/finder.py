"""Finds exposures in a signal that has no valve marks, and marks it as valves would have.

Samples are averaged into ticks of about a quarter of a second. Each tick is in one of two states.

In clean air, each sensor's baseline is a slow moving average, which absorbs daily drift. Its
threshold is a share of that baseline, or six times its mean deviation from it, so noise, wander
and warm-up all raise the threshold. An onset is two sensors past their thresholds for over a
second, or one far past. Each sensor learns its polarity. For a while after an exposure, movement
against that polarity counts as recovery, and the baseline follows it at once.

In an exposure, `remaining` is the array's response as a share of its peak. The rise is over when
the peaks stop growing, and the purge begins when `remaining` falls. The exposure ends when the
steepest part of the decay is past, or when a new rise begins on its tail.

A step with a flat signal on both sides is not gas, since sensors respond gradually. It is a loose
wire, a reset or a join between recordings. It moves the baseline, and ends an exposure if at least
half of the sensors show it.

A decision takes a few ticks, so each mark belongs to the sample `delay` samples earlier.
The rules and their constants are in `finder_kernels.py`.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from calibration.signals.exposure import BASELINE
from calibration.signals.finder_kernels import MAX_VOTE, find
from calibration.signals.samples import Floats
from calibration.signals.settings import SignalSettings

_TICK_HZ = 4  # averages noise away, and is still faster than a sensor responds
_CONFIRM_TICKS, _CONFIRM_SECONDS = 3, 1.25  # a change must last both, to rule out a glitch
_READY_TICKS, _READY_SECONDS = 5, 3  # the least clean air that gives a usable threshold

_SENSOR_FIELDS = (
    "total",  # the sum of the samples in this tick
    "value",  # the last tick's mean
    "change",  # in `value`, since the tick before
    "baseline",
    "spread",  # the mean absolute deviation from the baseline, over minutes
    "wander",  # the same over an hour, for air that changes slowly
    "jitter",  # the mean absolute step between the last samples of successive ticks
    "resolution",  # the smallest such step
    "threshold",
    "run",  # consecutive ticks past the threshold, negative when below the baseline
    "votes",  # the learned polarity: positive if it usually rises with gas, negative if it falls
    "recovery_limit",  # the furthest reading that recovery can explain
    "response",  # smoothed, and relative to the baseline
    "peak",
    "noted_peak",  # `peak` when the array's peaks last grew
    "trough",  # `response` when `remaining` was lowest
)
_STATE_FIELDS = (
    # Constant:
    "tick_samples",
    "tick_seconds",
    "confirm_ticks",  # how long a change must last
    "ready_ticks",  # how long after a start the thresholds become usable
    "min_share",  # the `threshold` setting
    "purge_seconds",
    "max_seconds",
    "direction",  # the configured polarity: +1, -1, or 0 for none
    "either",  # whether the polarity is set to "either"
    # Changing:
    "filled",  # samples so far in this tick
    "mark",
    "trough",  # the lowest `remaining` in the decay, or 1 before that
    "settled",  # consecutive ticks with most sensors settled; from `ready_ticks`, the array is warm
    "recovery",  # seconds left in which movement against the polarity counts as recovery
    "timed_out",  # whether the last exposure ended without a purge
    "age",  # ticks since the start
    "ticks",  # since the onset
    "grew_at",  # `ticks` when the peaks last grew
    # Consecutive ticks with `remaining` under its purge, half and end levels, or above its trough:
    *("falling", "under_half", "under_end", "rising_again"),
)


class Finder:
    def __init__(self, channels: int, rate_hz: float, settings: SignalSettings) -> None:
        samples = max(1, round(rate_hz / _TICK_HZ))
        seconds = samples / rate_hz
        confirm = max(_CONFIRM_TICKS, math.ceil(_CONFIRM_SECONDS / seconds))
        self.delay = (
            confirm + 2
        ) * samples  # two more, to reach back before the threshold crossing
        self._points = np.zeros((2 * confirm, channels))  # each tick's last sample, oldest first
        self._sensors = np.zeros(channels, [(name, "f8") for name in _SENSOR_FIELDS])
        self._sensors["resolution"], self._sensors["votes"] = np.inf, settings.direction
        self._state = state = np.zeros(1, [(name, "f8") for name in _STATE_FIELDS])
        state["tick_samples"], state["tick_seconds"] = samples, seconds
        state["confirm_ticks"] = confirm
        state["ready_ticks"] = max(_READY_TICKS, _READY_SECONDS / seconds)
        state["min_share"] = settings.threshold
        state["purge_seconds"], state["max_seconds"] = settings.purge_seconds, settings.max_seconds
        state["direction"], state["either"] = settings.direction, settings.polarity == "either"

    @property
    def steady(self) -> bool:
        """Whether the array has settled since it was switched on."""
        return bool(self._state["settled"][0] >= self._state["ready_ticks"][0])

    def expect(self, polarity: Sequence[float]) -> None:
        """Until the next exposure, treat movement against `polarity` as recovery."""
        if not self._state["direction"][0]:
            self._sensors["votes"], self._state["recovery"] = MAX_VOTE * np.sign(polarity), np.inf
            self._sensors["recovery_limit"] = np.copysign(np.inf, -self._sensors["votes"])

    def restart(self) -> None:
        """Relearn the baselines and thresholds. The rest of a running exposure is recovery."""
        sensors, state = self._sensors, self._state
        if state["mark"][0] != BASELINE:
            self.expect(np.where(sensors["votes"], sensors["votes"], sensors["peak"]).tolist())
        sensors["total"] = state["filled"] = state["age"] = state["settled"] = 0
        state["mark"] = BASELINE

    def marks(self, values: Floats) -> NDArray[np.uint8]:
        marks = np.empty(len(values), np.uint8)
        find(values, marks, self._sensors, self._state, self._points)
        return marks
