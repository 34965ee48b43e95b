"""The Finder's rules for a sniff, which `finder.py` explains."""

import math
from typing import Any

import numpy as np

from calibration.jit import subroutine
from calibration.signals.exposure import BASELINE, PURGE, SAMPLE
from calibration.signals.samples import Floats

# Two marks that no valve gives: the sample once its peaks have levelled, and an episode.
RISE_OVER, EPISODE = 3, 4

# The values below are empirical. "Thresholds" are each sensor's own.

# Thresholds.
_THRESHOLD_SPREADS = 6  # in mean deviations: about 5 sigma, which noise alone seldom reaches
_MIN_THRESHOLD_STEPS = 2.5  # converter steps, so that a flicker of one or two counts is no onset
_MAX_FLOOR_SHARE = 0.05  # of the largest baseline: a sensor's first step may not be its smallest
_NOISE_GROWTH = 1.3  # per tick in sudden noise, to which the moving average adapts too slowly
_TINY = 1e-30  # keeps thresholds and weights above zero, since they are divisors

# Moving averages in clean air, as time constants in seconds.
_BASELINE_SECONDS = 30  # follows daily drift, and is slower than a response
_JITTER_SECONDS = 60  # enough ticks for a steady estimate of noise
_SPREAD_RISE_SECONDS = 300  # slow, so that a gradual onset does not raise its own threshold
_SPREAD_FALL_SECONDS = 60  # faster, so that sensitivity soon returns after a disturbance
_WANDER_SECONDS = 3600  # spans many of the slow swings of room air
_WANDER_MARGIN = 1.5  # slow swings have heavier tails than noise
_CHANGE_TO_DEVIATION = 0.7  # 1/√2: a difference of two noisy ticks is √2 times as noisy as one
_NOISE_DIVISOR = 3  # a movement under threshold / 3, or two mean deviations, is ordinary noise

# Warm-up and onset.
_START_TICKS = 2  # a board's first reading is often wrong, so the second tick also starts afresh
_MIN_WARM_UP_SECONDS = 30  # settling is checked for at least this long: a slow slope shows late
_SETTLED_SHARE = 0.5  # of the smallest response: a sensor this near its baseline has settled
_SETTLED_JITTERS = 1.5  # so has a noisy one that is within its noise
_ONSET_SENSORS = 2  # gas moves several sensors, while a fault usually moves one
_COLD_ONSET_SHARE = 0.25  # of the array, during warm-up: cold sensors settle one after another
_LONE_ONSET_THRESHOLDS = 10  # one sensor is enough this far out, for a very selective sensor

# Steps. Movement before and after a step is measured as a share of the step.
_STEP_JITTERS = 4  # a step must stand out from the usual tick-to-tick noise
_STEP_MAX_REVERSAL = 0.5  # a signal that goes this far back was a spike
_STEP_MAX_CONTINUATION = 0.15  # a signal that carries on this much is responding to gas
STEP_ARRAY_SHARE = 0.5  # a step in fewer sensors than this is a fault in them, not a join

# Following an exposure. Levels are values of `remaining`.
_RESPONSE_SECONDS = 0.5  # smooths the response, so that noise does not set the peak
_MAX_RESPONSE_GAIN = 0.6  # keeps some smoothing when a tick is longer than that
_MAX_WEIGHT = 10.0  # in thresholds, so that one strong sensor does not decide for the array
_MIN_GROWTH = 0.03  # peaks that grow by less than this share have levelled off
_PLATEAU_SHARE = 0.5  # of the rise time, without growth: a slow rise needs a longer wait
_PURGE_LEVEL = 0.8  # lower than a plateau's ripple, and still early in the decay
_HALF_LEVEL = 0.5  # `purge_seconds` below this, the steep part of the decay is past
_END_LEVEL = 0.1  # the array has all but recovered
_END_CONFIRMS = 2  # marks are delayed, so the end waits twice as long to keep the decay whole
_SLOW_DECAY_PURGES = 4  # times `purge_seconds`: ends a decay that never gets down to half
_TROUGH_LEVEL, _TROUGH_SECONDS = 0.6, 5  # a shallower or shorter dip is part of one exposure
_NEW_RISE = 0.05  # a climb this far above the trough is the next exposure, not noise

# Recovery.
_TAIL_MASK = 0.1  # of what is left of a response: the threshold needed while it recovers
_FADING_SECONDS = 10  # a decay is still under way while it moves this much in this long:
_FADING_THRESHOLDS = 0.15


@subroutine
def close_tick(sample: Floats, sensors: Any, state: Any, points: Floats) -> None:
    state.filled = 0
    state.age += 1
    starting = state.age <= _START_TICKS
    largest = 0.0
    for c in range(len(sensors)):
        sensor = sensors[c]
        mean = sensor.total / state.tick_samples
        change = 0.0 if starting else mean - sensor.value
        zigzag = min(abs(change), abs(sensor.change)) if change * sensor.change < 0 else 0.0
        if state.mark == BASELINE and zigzag > sensor.threshold:  # sudden noise
            sensor.spread = _NOISE_GROWTH * sensor.threshold / _THRESHOLD_SPREADS
        sensor.value, sensor.change, sensor.total = mean, change, 0.0
        if starting:
            sensor.baseline = mean
        for k in range(len(points) - 1):
            points[k, c] = sample[c] if starting else points[k + 1, c]
        points[-1, c] = sample[c]
        if sample[c] != points[-2, c]:
            sensor.resolution = min(sensor.resolution, abs(sample[c] - points[-2, c]))
        largest = max(largest, abs(sensor.baseline))
    for sensor in sensors:
        sensor.floor = min(_MIN_THRESHOLD_STEPS * sensor.resolution, _MAX_FLOOR_SHARE * largest)
        sensor.wander *= max(0, 1 - state.tick_seconds / _WANDER_SECONDS)
        usual = max(sensor.spread, sensor.wander)
        configured = state.min_share * abs(sensor.baseline)
        sensor.threshold = max(_THRESHOLD_SPREADS * usual, configured, sensor.floor, _TINY)


@subroutine
def middle_step(points: Floats, c: int) -> float:
    middle = len(points) // 2
    return float(points[middle, c] - points[middle - 1, c])


@subroutine
def count_steps(sensors: Any, points: Floats) -> int:
    """How many sensors show an isolated step in the middle of the recent ticks."""
    middle = len(points) // 2
    count, size, before, after = 0, 0.0, 0.0, 0.0
    for c in range(len(sensors)):
        step = middle_step(points, c)
        if abs(step) > max(sensors[c].threshold, _STEP_JITTERS * sensors[c].jitter):
            count += 1
            weight = step / sensors[c].threshold ** 2
            size += weight * step
            before += weight * (points[middle - 1, c] - points[0, c])
            after += weight * (points[-1, c] - points[middle, c])
    no_spike = min(before, after) > -_STEP_MAX_REVERSAL * size
    no_gas = max(before, after) < _STEP_MAX_CONTINUATION * size
    return count if no_spike and no_gas else 0


@subroutine
def _is_recovery(sensor: Any, state: Any, movement: float) -> bool:
    """Whether a movement is a return to clean air, or the last decay carrying on past it."""
    if state.direction:
        return bool(movement * state.direction < 0)
    returning = movement * sensor.tail < 0 < (sensor.value - sensor.clean) * sensor.tail
    return bool(returning or (state.fading > 0 and movement * sensor.last_peak < 0))


@subroutine
def _follow_decay(sensors: Any, state: Any) -> None:
    """Count `fading` down once the last exposure's decay has come to rest."""
    speed, count = 0.0, 0
    for sensor in sensors:
        if abs(sensor.last_peak) > 0:
            noise_free = max(state.min_share * abs(sensor.baseline), sensor.jitter, _TINY)
            speed += np.sign(sensor.last_peak) * (sensor.earlier - sensor.value) / noise_free
            count += 1
        gain = min(1, state.tick_seconds / _FADING_SECONDS)
        sensor.earlier += (sensor.value - sensor.earlier) * gain
    if state.fading > 0:
        moving = speed > _FADING_THRESHOLDS * count
        state.fading = state.confirm_ticks if moving else state.fading - 1


@subroutine
def detect_onset(sensors: Any, state: Any, points: Floats, jumped: bool) -> bool:
    """Follow clean air for one tick. Returns whether an exposure has begun."""
    ready = state.age > state.ready_ticks
    past_threshold, far, settled = 0, False, 0
    _follow_decay(sensors, state)
    for c in range(len(sensors)):
        sensor = sensors[c]
        offset = sensor.value - sensor.baseline
        noise = sensor.threshold / _NOISE_DIVISOR
        stepped = jumped and abs(middle_step(points, c)) > noise
        tail = ready and abs(offset) > noise and _is_recovery(sensor, state, offset)
        near = _SETTLED_SHARE * (state.min_share * abs(sensor.baseline))
        settled += abs(offset) <= max(near, _SETTLED_JITTERS * sensor.jitter)
        if stepped or tail:
            sensor.baseline, offset = sensor.value, 0.0
        turned_back = sensor.change * np.sign(offset) < -sensor.threshold
        if ready and abs(offset) > sensor.threshold and not turned_back:
            ticks_before = abs(sensor.run) if sensor.run * offset > 0 else 0
            sensor.run = math.copysign(1 + ticks_before, offset)
        else:
            sensor.run = 0
        if abs(sensor.run) >= state.confirm_ticks:
            past_threshold += 1
            far |= abs(offset) > _LONE_ONSET_THRESHOLDS * sensor.threshold
        _update_averages(sensor, state, offset, abs(points[-1, c] - points[-2, c]))
    if state.settled < state.ready_ticks or state.age * state.tick_seconds < _MIN_WARM_UP_SECONDS:
        most_settled = 2 * settled > len(sensors) and state.age > _START_TICKS
        state.settled = state.settled + 1 if most_settled else 0
    warm = state.settled >= state.ready_ticks
    needed = max(min(_ONSET_SENSORS, len(sensors)), 0 if warm else _COLD_ONSET_SHARE * len(sensors))
    return bool(past_threshold >= needed or (far and warm))


@subroutine
def begin_exposure(sensors: Any, state: Any) -> None:
    state.mark, state.settled, state.trough = SAMPLE, state.ready_ticks, 1.0
    state.ticks = state.grew_at = state.fading = 0
    state.falling = state.under_half = state.under_end = state.rising_again = 0
    for sensor in sensors:
        sensor.peak = sensor.noted_peak = sensor.run = 0
        sensor.response = sensor.value - sensor.baseline


@subroutine
def _gain(state: Any, time_constant: float) -> float:
    """The weight of this tick in a moving average. Just after a start it gives a plain mean."""
    early = 1 / max(1, state.age - _START_TICKS)
    return float(min(1, max(early, state.tick_seconds / time_constant)))


@subroutine
def _update_averages(sensor: Any, state: Any, offset: float, step: float) -> None:
    # The offset alone understates the noise when the baseline is following the readings closely.
    distance = max(abs(offset), _CHANGE_TO_DEVIATION * abs(sensor.change))
    if state.age > state.ready_ticks:  # clip, so that an onset does not raise its own threshold
        distance = min(distance, sensor.threshold / _NOISE_DIVISOR)
        step = min(step, sensor.threshold)
        offset = max(-sensor.threshold, min(offset, sensor.threshold))
    # Onsets and recovery are left out, or frequent exposures would keep raising the threshold.
    warm = state.settled >= state.ready_ticks
    if warm and not sensor.run and not _is_recovery(sensor, state, offset):
        sensor.wander += _WANDER_MARGIN * abs(offset) * min(1, state.tick_seconds / _WANDER_SECONDS)
    memory = _SPREAD_RISE_SECONDS if distance > sensor.spread else _SPREAD_FALL_SECONDS
    sensor.spread += (distance - sensor.spread) * _gain(state, memory)
    sensor.jitter += (step - sensor.jitter) * _gain(state, _JITTER_SECONDS)
    sensor.baseline += offset * _gain(state, _BASELINE_SECONDS)


@subroutine
def _measure_response(sensors: Any, state: Any) -> tuple[float, float]:
    """The response as a share of its peak, and the peaks' growth since they were last noted."""
    weights, remaining, growth = _TINY, 0.0, 0.0
    gain = min(_MAX_RESPONSE_GAIN, state.tick_seconds / _RESPONSE_SECONDS)
    for sensor in sensors:
        sensor.response += (sensor.value - sensor.baseline - sensor.response) * gain
        recovering = _is_recovery(sensor, state, sensor.response)
        if abs(sensor.response) > abs(sensor.peak) and not recovering:
            sensor.peak = sensor.response
        if abs(sensor.peak) > sensor.threshold:
            weight = min(abs(sensor.peak) / sensor.threshold, _MAX_WEIGHT)
            weights += weight
            remaining += weight * sensor.response / sensor.peak
            growth += weight * (1 - abs(sensor.noted_peak / sensor.peak))
    return remaining / weights, growth / weights


@subroutine
def follow_exposure(sensors: Any, state: Any, jumped: bool) -> bool:
    """Follow an exposure for one tick. Returns whether it is over, if it is a sniff."""
    remaining, growth = _measure_response(sensors, state)
    state.ticks += 1
    state.falling = state.falling + 1 if remaining < _PURGE_LEVEL else 0
    state.under_half = state.under_half + 1 if remaining < _HALF_LEVEL else 0
    state.under_end = state.under_end + 1 if remaining < _END_LEVEL else 0
    state.rising_again = state.rising_again + 1 if remaining > state.trough + _NEW_RISE else 0
    if growth > _MIN_GROWTH:
        state.grew_at = state.ticks
        for sensor in sensors:
            sensor.noted_peak = sensor.peak
    falling_seconds = state.falling * state.tick_seconds
    if falling_seconds >= _TROUGH_SECONDS and remaining < min(_TROUGH_LEVEL, state.trough):
        state.trough = remaining
        for sensor in sensors:
            sensor.trough = sensor.response

    plateau_ticks = max(state.confirm_ticks, _PLATEAU_SHARE * state.grew_at)
    if state.falling >= state.confirm_ticks:
        state.mark = PURGE
    elif state.mark == SAMPLE and state.ticks - state.grew_at >= plateau_ticks:
        state.mark = RISE_OVER
    return bool(
        (jumped and (state.mark != SAMPLE or remaining < _PURGE_LEVEL))
        or state.rising_again >= state.confirm_ticks
        or state.under_end >= _END_CONFIRMS * state.confirm_ticks
        or state.under_half * state.tick_seconds >= state.purge_seconds
        or falling_seconds >= _SLOW_DECAY_PURGES * state.purge_seconds
    )


@subroutine
def end_exposure(sensors: Any, state: Any, jumped: bool) -> None:
    state.mark, state.fading = BASELINE, 0 if jumped else 2 * state.confirm_ticks
    for sensor in sensors:
        sensor.last_peak = sensor.peak if abs(sensor.peak) > sensor.threshold else 0.0
        sensor.earlier = sensor.value
        # The new baseline is the trough, so that a rise which has already begun is still detected.
        left = sensor.trough if state.trough < 1 and not jumped else sensor.value - sensor.baseline
        sensor.baseline += left
        # Raise the threshold over the tail: fully, unless the tail will be recognised as recovery.
        masked = 0 if jumped else _TAIL_MASK if _is_recovery(sensor, state, -left) else 1
        sensor.spread = max(sensor.spread, masked * abs(left) / _THRESHOLD_SPREADS)
        if state.rising_again >= state.confirm_ticks:
            sensor.run = math.copysign(state.confirm_ticks, sensor.peak)
