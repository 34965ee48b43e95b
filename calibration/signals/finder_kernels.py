"""The Finder's rules, one tick at a time. `finder.py` explains them and their fields."""

import math
from typing import Any

import numpy as np

from calibration.jit import kernel
from calibration.signals.exposure import BASELINE, PURGE, SAMPLE
from calibration.signals.samples import Floats

LEVELLED = 3  # a mark of the Finder's own: still the sample, but its rise is over


@kernel
def find(values: Floats, marks: Any, sensors: Any, states: Any, points: Floats) -> None:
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
        sensor.wander *= max(0, 1 - state.seconds / 3600)
        usual = max(sensor.spread, sensor.wander)
        sensor.threshold = max(6 * usual, state.share * abs(sensor.level), floor)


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
    # Neither tails nor onsets may count, or a busy rig would slowly go blind.
    if state.calm >= state.ready and not sensor.run and not _is_recovery(sensor, state, away):
        sensor.wander += 1.5 * abs(away) * min(1, state.seconds / 3600)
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
