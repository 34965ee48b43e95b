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
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibration.jit import kernel
from calibration.signals.exposure import BASELINE, PURGE, SAMPLE
from calibration.signals.samples import Floats
from calibration.signals.settings import SignalSettings

LEVELLED = 3  # still the sample, but its rise is over

_SENSOR_FIELDS = (
    "total",  # of the samples in this tick
    "value",  # the last tick's mean
    "change",  # since the tick before
    "level",  # the baseline
    "spread",  # the usual distance from the level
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
        _find(values, marks, self._sensors, self._state, self._points)
        return marks


@kernel
def _find(values: Floats, marks: Any, sensors: Any, states: Any, points: Floats) -> None:
    state = states[0]
    for i in range(values.shape[0]):
        for c in range(len(sensors)):
            sensors[c].total += values[i, c]
        state.filled += 1
        if state.filled == state.size:
            _close_tick(values[i], sensors, state, points)
            jumped = _jumped(sensors, points)
            if state.mark == BASELINE:
                _wait(sensors, state, points, jumped > 0)
            else:
                _follow(sensors, state, 2 * jumped >= len(sensors))
        marks[i] = state.mark


@kernel
def _close_tick(sample: Floats, sensors: Any, state: Any, points: Floats) -> None:
    state.filled = 0
    state.age += 1
    fresh = state.age <= 2  # the very first tick is often rubbish, so the second starts afresh too
    largest = 0.0
    for c in range(len(sensors)):
        sensor = sensors[c]
        mean = sensor.total / state.size
        change = 0.0 if fresh else mean - sensor.value
        zigzag = min(abs(change), abs(sensor.change)) if change * sensor.change < 0 else 0.0
        if state.mark == BASELINE and zigzag > sensor.threshold:  # noise has set in: catch up
            sensor.spread = 1.3 * sensor.threshold / 6
        sensor.value, sensor.change, sensor.total = mean, change, 0.0
        if fresh:
            sensor.level = mean
        for k in range(len(points) - 1):
            points[k, c] = sample[c] if fresh else points[k + 1, c]
        points[-1, c] = sample[c]
        if sample[c] != points[-2, c]:
            sensor.resolution = min(sensor.resolution, abs(sample[c] - points[-2, c]))
        largest = max(largest, abs(sensor.level))
    for sensor in sensors:
        floor = max(min(2.5 * sensor.resolution, 0.05 * largest), 1e-30)
        sensor.threshold = max(6 * sensor.spread, state.share * abs(sensor.level), floor)


@kernel
def _step(points: Floats, c: int) -> float:
    middle = len(points) // 2
    return float(points[middle, c] - points[middle - 1, c])


@kernel
def _jumped(sensors: Any, points: Floats) -> int:
    """How many sensors took a lone step in the middle of the recent ticks."""
    middle = len(points) // 2
    count, size, before, after = 0, 0.0, 0.0, 0.0
    for c in range(len(sensors)):
        step = _step(points, c)
        if abs(step) > max(sensors[c].threshold, 4 * sensors[c].jitter):
            count += 1
            weight = step / sensors[c].threshold ** 2
            size += weight * step
            before += weight * (points[middle - 1, c] - points[0, c])
            after += weight * (points[-1, c] - points[middle, c])
    # Gas would carry on the same way, and a spike would undo itself.
    return count if min(before, after) > -0.5 * size and max(before, after) < 0.15 * size else 0


@kernel
def _is_recovery(sensor: Any, state: Any, movement: float) -> bool:
    lately = state.recovery > 0 and (sensor.value - sensor.rest) * sensor.votes > 0
    return bool(movement * sensor.votes < 0 and (state.direction or (lately and not state.either)))


@kernel
def _wait(sensors: Any, state: Any, points: Floats, jumped: bool) -> None:
    ready = state.age > state.ready
    departed, far, settled = 0, False, 0
    state.recovery -= state.seconds
    for c in range(len(sensors)):
        sensor = sensors[c]
        away = sensor.value - sensor.level
        stepped = jumped and abs(_step(points, c)) > sensor.threshold / 3
        tail = ready and abs(away) > sensor.threshold / 3 and _is_recovery(sensor, state, away)
        settled += abs(away) <= max(state.share * abs(sensor.level) / 2, 1.5 * sensor.jitter)
        if stepped or tail:
            sensor.level, away = sensor.value, 0.0
        faltered = sensor.change * np.sign(away) < -sensor.threshold
        if ready and abs(away) > sensor.threshold and not faltered:
            sensor.run = math.copysign(1 + (abs(sensor.run) if sensor.run * away > 0 else 0), away)
        else:
            sensor.run = 0
        if abs(sensor.run) >= state.confirm:
            departed += 1
            far |= abs(away) > 10 * sensor.threshold
        _track(sensor, state, away, abs(points[-1, c] - points[-2, c]))
    if state.calm < state.ready or state.age * state.seconds < 30:  # a slow slope shows late
        state.calm = state.calm + 1 if 2 * settled > len(sensors) and state.age > 2 else 0
    # Cold sensors settle one after another, so until they have, an onset takes more of them.
    warm = state.calm >= state.ready
    needed = max(min(2, len(sensors)), 0 if warm else len(sensors) / 4)
    if departed >= needed or (far and warm):
        state.mark, state.calm, state.trough = SAMPLE, state.ready, 1.0
        state.ticks = state.grew = state.falling = state.half = state.low = state.again = 0
        for sensor in sensors:
            sensor.peak = sensor.noted_peak = sensor.run = 0
            sensor.response = sensor.value - sensor.level


@kernel
def _track(sensor: Any, state: Any, away: float, step: float) -> None:
    """Move a sensor's running averages. Early on, each is the plain mean of what was seen."""
    early = 1 / max(1, state.age - 2)
    distance = max(abs(away), 0.7 * abs(sensor.change))  # the level may be following closely
    if state.age > state.ready:  # what may be the start of an onset must not hide the rest of it
        distance, step = min(distance, sensor.threshold / 3), min(step, sensor.threshold)
        away = max(-sensor.threshold, min(away, sensor.threshold))
    memory = 300 if distance > sensor.spread else 60
    sensor.spread += (distance - sensor.spread) * min(1, max(early, state.seconds / memory))
    sensor.jitter += (step - sensor.jitter) * min(1, max(early, state.seconds / 60))
    sensor.level += away * min(1, max(early, state.seconds / 30))


@kernel
def _measure(sensors: Any, state: Any) -> tuple[float, float]:
    """`held`, and the share by which the peaks have grown since they were noted."""
    weights, held, growth = 1e-30, 0.0, 0.0
    for sensor in sensors:
        distance = sensor.value - sensor.level - sensor.response
        sensor.response += distance * min(0.6, 2 * state.seconds)
        recovering = _is_recovery(sensor, state, sensor.response)
        if abs(sensor.response) > abs(sensor.peak) and not recovering:
            sensor.peak = sensor.response
        if abs(sensor.peak) > sensor.threshold:
            weight = min(abs(sensor.peak) / sensor.threshold, 10.0)
            weights += weight
            held += weight * sensor.response / sensor.peak
            growth += weight * (1 - abs(sensor.noted_peak / sensor.peak))
    return held / weights, growth / weights


@kernel
def _follow(sensors: Any, state: Any, jumped: bool) -> None:
    held, growth = _measure(sensors, state)
    state.ticks += 1
    state.falling = state.falling + 1 if held < 0.8 else 0
    state.half = state.half + 1 if held < 0.5 else 0
    state.low = state.low + 1 if held < 0.1 else 0
    state.again = state.again + 1 if held > state.trough + 0.05 else 0
    if growth > 0.03:
        state.grew = state.ticks
        for sensor in sensors:
            sensor.noted_peak = sensor.peak
    if state.falling * state.seconds >= 5 and held < min(0.6, state.trough):
        state.trough = held
        for sensor in sensors:
            sensor.trough = sensor.response

    if state.falling >= state.confirm:
        state.mark = PURGE
    elif state.mark == SAMPLE and state.ticks - state.grew >= max(state.confirm, state.grew / 2):
        state.mark = LEVELLED
    if (
        (jumped and (state.mark != SAMPLE or held < 0.8))
        or state.again >= state.confirm
        or state.low >= 2 * state.confirm
        or state.half * state.seconds >= state.purge
        or state.falling * state.seconds >= 4 * state.purge
        or state.ticks * state.seconds >= state.longest
    ):
        _end(sensors, state, jumped)


@kernel
def _end(sensors: Any, state: Any, jumped: bool) -> None:
    endless = state.mark != PURGE and not jumped
    # After a start in gas it is clean air that looks like a sample, so two in a row never end.
    weight = -2 if endless and state.endless else 1
    lately = state.recovery > 0
    state.mark, state.endless = BASELINE, endless
    state.recovery = np.inf if endless else state.longest
    for sensor in sensors:
        # Votes go by size, so that a draught cannot outvote a gas.
        if abs(sensor.peak) > sensor.threshold and not state.direction:
            vote = max(-30, min(sensor.peak / sensor.threshold, 30))
            sensor.votes = 0.8 * sensor.votes + weight * vote
        # The level before the exposure may itself have been unrecovered, so allow for more.
        rest = sensor.level - math.copysign(sensor.peak, sensor.votes)
        if not lately or (rest - sensor.rest) * sensor.votes < 0:
            sensor.rest = rest
        # From the trough, so that a rise which has already begun is not lost.
        left = sensor.trough if state.trough < 1 and not jumped else sensor.value - sensor.level
        sensor.level += left
        # A tail wanders, and one that will not be known for recovery must be masked outright.
        masked = 0 if jumped else 0.1 if _is_recovery(sensor, state, -left) else 1
        sensor.spread = max(sensor.spread, masked * abs(left) / 6)
        if state.again >= state.confirm:
            sensor.run = math.copysign(state.confirm, sensor.peak)
