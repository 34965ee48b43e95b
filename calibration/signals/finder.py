"""Finds exposures in a signal that has no valve marks, and marks it as valves would have.

Samples are averaged into ticks of about a quarter of a second. On each tick:

Waiting. Each sensor's level follows its readings slowly, which absorbs daily drift. Its threshold
is a share of that level, or eight times its usual distance from it, so noise, wander and warm-up
all raise the bar. An onset is two sensors past their thresholds for over a second, or one far
past. After an exposure, movement back towards the old level is recovery, however long it takes.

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

_SENSOR = np.dtype(
    [
        (name, "f8")
        for name in (
            "total",  # of the samples in this tick
            "value",  # the last tick's mean
            "level",  # the baseline
            "rest",  # how far recovery may carry the level
            "spread",  # the usual distance from the level
            "jitter",  # the usual step between ticks
            "resolution",  # the smallest step
            "threshold",
            "run",  # ticks in a row past the threshold, with their sign
            "polarity",  # 0 when unknown
            "smooth",  # the response, smoothed
            "peak",
            "noted_peak",  # when the peaks last grew
        )
    ]
)
_STATE = np.dtype(
    [(name, "f8") for name in ("seconds", "share", "purge", "longest", "polarity", "trough")]
    + [(name, "i8") for name in ("size", "confirm", "ready", "filled", "mark", "steady")]
    # Counts of ticks: since the start, since the onset, at the last growth, and in a row with
    # `held` under 0.8, 0.5 and 0.1, and above its trough.
    + [(name, "i8") for name in ("age", "ticks", "grew", "falling", "half", "low", "again")]
)


class Finder:
    def __init__(self, channels: int, rate_hz: float, settings: SignalSettings) -> None:
        size = max(1, round(rate_hz / 4))
        seconds = size / rate_hz
        confirm = max(3, math.ceil(1.25 / seconds))
        self.delay = (confirm + 2) * size
        self._sensors = np.zeros(channels, _SENSOR)
        self._sensors["resolution"] = np.inf
        self._sensors["polarity"] = settings.direction
        self._points = np.zeros((2 * confirm, channels))  # each tick's last sample, oldest first
        self._state = state = np.zeros(1, _STATE)
        state["size"], state["seconds"], state["confirm"] = size, seconds, confirm
        state["ready"] = max(5, 3 / seconds)
        state["share"], state["polarity"] = settings.threshold, settings.direction
        state["purge"], state["longest"] = settings.purge_seconds, settings.max_seconds

    @property
    def steady(self) -> bool:
        """Whether the array has settled since it was switched on."""
        return bool(self._state["steady"][0])

    def expect(self, polarity: Sequence[int]) -> None:
        """Until the next onset, take movement against `polarity` for recovery."""
        if not self._state["polarity"][0]:
            self._sensors["polarity"] = polarity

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
                _wait(sensors, state, points, jumped)
            else:
                _follow(sensors, state, points, jumped)
        marks[i] = state.mark


@kernel
def _close_tick(sample: Floats, sensors: Any, state: Any, points: Floats) -> None:
    state.filled = 0
    state.age += 1
    largest = 0.0
    for c in range(len(sensors)):
        sensor = sensors[c]
        sensor.value, sensor.total = sensor.total / state.size, 0.0
        # The very first tick is often rubbish, so the second starts afresh too.
        fresh = state.age <= 2
        if fresh:
            sensor.level = sensor.rest = sensor.value
        for k in range(len(points) - 1):
            points[k, c] = sample[c] if fresh else points[k + 1, c]
        points[-1, c] = sample[c]
        if sample[c] != points[-2, c]:
            sensor.resolution = min(sensor.resolution, abs(sample[c] - points[-2, c]))
        largest = max(largest, abs(sensor.level))
    for sensor in sensors:
        floor = max(min(2.5 * sensor.resolution, 0.05 * largest), 1e-30)
        sensor.threshold = max(8 * sensor.spread, state.share * abs(sensor.level), floor)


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
        if abs(step) > max(sensors[c].threshold, 6 * sensors[c].jitter):
            count += 1
            weight = step / sensors[c].threshold ** 2
            size += weight * step
            before += weight * (points[middle - 1, c] - points[0, c])
            after += weight * (points[-1, c] - points[middle, c])
    return count if max(abs(before), abs(after)) < 0.1 * size else 0


@kernel
def _wait(sensors: Any, state: Any, points: Floats, jumped: int) -> None:
    ready = state.age > state.ready
    departed, far, settled = 0, False, 0
    for c in range(len(sensors)):
        sensor = sensors[c]
        if jumped and abs(_step(points, c)) > sensor.threshold / 3:
            sensor.level = sensor.rest = sensor.value
        away = sensor.value - sensor.level
        recovering = away * (sensor.rest - sensor.level) > 0 or away * sensor.polarity < 0
        if ready and recovering and abs(away) > sensor.threshold / 3:
            if not away * sensor.polarity < 0:
                away = math.copysign(min(abs(away), abs(sensor.rest - sensor.level)), away)
            sensor.level += away
            away = sensor.value - sensor.level
        if ready and abs(away) > sensor.threshold:
            sensor.run = math.copysign(1 + (abs(sensor.run) if sensor.run * away > 0 else 0), away)
        else:
            sensor.run = 0
        if abs(sensor.run) >= state.confirm:
            departed += 1
            far |= abs(away) > 5 * sensor.threshold
        settled += abs(away) <= max(state.share * abs(sensor.level) / 2, 2 * sensor.jitter)
        _track(sensor, state, away, abs(points[-1, c] - points[-2, c]))
    state.steady |= ready and 4 * settled >= 3 * len(sensors)
    if far or departed >= min(2, len(sensors)):
        state.mark, state.steady, state.trough = SAMPLE, 1, 1.0
        state.ticks = state.grew = state.falling = state.half = state.low = state.again = 0
        for sensor in sensors:
            sensor.peak = sensor.noted_peak = sensor.run = 0
            sensor.smooth = sensor.value - sensor.level
            sensor.polarity = state.polarity


@kernel
def _track(sensor: Any, state: Any, away: float, step: float) -> None:
    """Move a sensor's running averages. Early on, each is the plain mean of what was seen."""
    early = 1 / max(1, state.age - 2)
    distance = abs(away)
    if state.age > state.ready:  # what may be the start of an onset must not hide the rest of it
        distance, step = min(distance, sensor.threshold / 4), min(step, sensor.threshold)
    memory = 300 if distance > sensor.spread else 60
    sensor.spread += (distance - sensor.spread) * min(1, max(early, state.seconds / memory))
    sensor.jitter += (step - sensor.jitter) * min(1, max(early, state.seconds / 60))
    if abs(sensor.run) < state.confirm:
        away = math.copysign(min(abs(away), sensor.threshold), away) if sensor.run else away
    moved = away * min(1, max(early, state.seconds / 30))
    remaining = sensor.rest - sensor.level
    remaining = (
        remaining - moved if moved * remaining > 0 and abs(moved) < abs(remaining) else remaining
    )
    sensor.level += moved
    sensor.rest = sensor.level + remaining * (1 - state.seconds / 10_000)


@kernel
def _follow(sensors: Any, state: Any, points: Floats, jumped: int) -> None:
    state.ticks += 1
    weights, held, growth = 1e-30, 0.0, 0.0
    for sensor in sensors:
        response = sensor.value - sensor.level
        sensor.smooth += (response - sensor.smooth) * min(0.6, 2 * state.seconds)
        if abs(sensor.smooth) > abs(sensor.peak):
            sensor.peak = sensor.smooth
        if abs(sensor.peak) > sensor.threshold:
            weight = min(abs(sensor.peak) / sensor.threshold, 10.0)
            weights += weight
            held += weight * sensor.smooth / sensor.peak
            growth += weight * (1 - abs(sensor.noted_peak / sensor.peak))
    held /= weights
    if growth > 0.03 * weights:
        state.grew = state.ticks
        for sensor in sensors:
            sensor.noted_peak = sensor.peak
    state.falling = state.falling + 1 if held < 0.8 else 0
    state.half = state.half + 1 if held < 0.5 else 0
    state.low = state.low + 1 if held < 0.1 else 0
    state.again = state.again + 1 if held > state.trough + 0.1 else 0
    if state.falling * state.seconds >= 5 and held < 0.6:
        state.trough = min(state.trough, held)

    if state.falling >= state.confirm:
        state.mark = PURGE
    elif state.mark == SAMPLE and state.ticks - state.grew >= max(state.confirm, state.grew / 4):
        state.mark = LEVELLED
    if 2 * jumped >= len(sensors) and (state.mark != SAMPLE or held < 0.8):
        _end(sensors, state, points[-1], False)
    elif state.again >= state.confirm:
        _end(sensors, state, points[0], True)
        for sensor in sensors:
            sensor.run = math.copysign(state.confirm, sensor.peak)
    elif (
        state.low >= 2 * state.confirm
        or state.half * state.seconds >= state.purge
        or state.falling * state.seconds >= 4 * state.purge
        or state.ticks * state.seconds >= state.longest
    ):
        _end(sensors, state, points[-1], True)


@kernel
def _end(sensors: Any, state: Any, level: Floats, recovering: bool) -> None:
    state.mark = BASELINE
    for c in range(len(sensors)):
        sensor = sensors[c]
        # The level before the exposure may itself have been unrecovered, so allow for more.
        beyond = sensor.level - 0.2 * sensor.peak
        if (beyond - sensor.rest) * sensor.peak < 0:
            sensor.rest = beyond
        sensor.level = level[c]
        if not recovering:
            sensor.rest = sensor.level
