"""Finds exposures in a signal that has no valve marks, and marks it as valves would have.

Samples are averaged into ticks of about a quarter of a second. On each tick:

Waiting. Each sensor's level follows its readings slowly, which absorbs daily drift. Its threshold
is a share of that level, or six times its usual distance from it, so noise, wander and warm-up
all raise the bar. An onset is two sensors past their thresholds for over a second, or one far
past. Each sensor learns which way it responds, and for a while after an exposure, movement the
other way is recovery, which the level follows at once.

Following. `held` is the share of its peak response that the array still shows. The rise is over
when the peaks stop growing, the purge begins when `held` falls, and the exposure ends when the
steepest part of the decay is surely past, or when a new rise begins on its tail.

A step with stillness on both sides is no gas, since sensors take time. It is a wire, a reset or
a join between recordings: it moves the level, and ends an exposure if the whole array took it.

A decision takes a few ticks, so each mark belongs to the sample `delay` samples earlier.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from calibration.signals.exposure import BASELINE
from calibration.signals.finder_kernels import find
from calibration.signals.samples import Floats
from calibration.signals.settings import SignalSettings

_SENSOR_FIELDS = (
    "total",  # of the samples in this tick
    "value",  # the last tick's mean
    "change",  # since the tick before
    "level",  # the baseline
    "spread",  # the usual distance from the level
    "wander",  # the same over an hour, for air that is never still
    "jitter",  # the usual step between the ticks' last samples
    "resolution",  # the smallest such step
    "threshold",
    "run",  # ticks in a row past the threshold, with their sign
    "votes",  # positive if it usually rises with gas, negative if it falls
    "rest",  # the furthest reading that recovery can explain
    "response",  # smoothed, from the level
    "peak",
    "noted_peak",  # when the peaks last grew
    "trough",  # the response when `held` was lowest
)
_STATE_FIELDS = (
    # Fixed: a tick's samples and seconds, ticks to confirm a change and to be ready, the settings.
    *("size", "seconds", "confirm", "ready", "share", "purge", "longest", "direction", "either"),
    *("filled", "mark", "trough"),
    "calm",  # ticks in a row with most sensors settled; past `ready`, the array is warm
    "recovery",  # seconds for which movement against the votes is still recovery
    "endless",  # whether the last exposure never ended
    *("age", "ticks", "grew"),  # ticks since the start, since the onset, and at the last growth
    *("falling", "half", "low", "again"),  # in a row with `held` under 0.8, 0.5, 0.1, or rising
)


class Finder:
    def __init__(self, channels: int, rate_hz: float, settings: SignalSettings) -> None:
        size = max(1, round(rate_hz / 4))
        seconds = size / rate_hz
        confirm = max(3, math.ceil(1.25 / seconds))
        self.delay = (confirm + 2) * size
        self._points = np.zeros((2 * confirm, channels))  # each tick's last sample, oldest first
        self._sensors = np.zeros(channels, [(name, "f8") for name in _SENSOR_FIELDS])
        self._sensors["resolution"], self._sensors["votes"] = np.inf, settings.direction
        self._state = state = np.zeros(1, [(name, "f8") for name in _STATE_FIELDS])
        state["size"], state["seconds"], state["confirm"] = size, seconds, confirm
        state["ready"], state["share"] = max(5, 3 / seconds), settings.threshold
        state["purge"], state["longest"] = settings.purge_seconds, settings.max_seconds
        state["direction"], state["either"] = settings.direction, settings.polarity == "either"

    @property
    def steady(self) -> bool:
        """Whether the array has settled since it was switched on."""
        return bool(self._state["calm"][0] >= self._state["ready"][0])

    def expect(self, polarity: Sequence[float]) -> None:
        """Until the next exposure, take movement against `polarity` for recovery."""
        if not self._state["direction"][0]:
            self._sensors["votes"], self._state["recovery"] = 30 * np.sign(polarity), np.inf
            self._sensors["rest"] = np.copysign(np.inf, -self._sensors["votes"])

    def restart(self) -> None:
        """Learn the levels and thresholds afresh. What is left of an exposure is recovery."""
        sensors, state = self._sensors, self._state
        if state["mark"][0] != BASELINE:
            self.expect(np.where(sensors["votes"], sensors["votes"], sensors["peak"]).tolist())
        sensors["total"] = state["filled"] = state["age"] = state["calm"] = 0
        state["mark"] = BASELINE

    def marks(self, values: Floats) -> NDArray[np.uint8]:
        marks = np.empty(len(values), np.uint8)
        find(values, marks, self._sensors, self._state, self._points)
        return marks
