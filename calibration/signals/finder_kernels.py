"""The Finder's rules, one tick at a time. `finder.py` explains them and their fields."""

import math
from typing import Any

import numpy as np

from calibration.jit import kernel
from calibration.signals.exposure import BASELINE, PURGE, SAMPLE
from calibration.signals.samples import Floats

RISE_OVER = 3  # an extra mark that no valve gives: still the sample, but the peaks have levelled

# The values below are empirical. They stay in this file because Numba compiles them in, and its
# cache would not notice a change in another file. "Thresholds" are each sensor's own.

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
_STEP_ARRAY_SHARE = 0.5  # a step in fewer sensors than this is a fault in them, not a join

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

# Polarity and recovery.
MAX_VOTE = 30  # in thresholds, so that one huge response cannot fix the polarity for long
_VOTE_DECAY = 0.8  # per exposure: the polarity reflects about the last five
_REVERSAL_WEIGHT = -2  # cancels the previous vote, and casts the opposite one
_TAIL_MASK = 0.1  # of what is left of a response: the threshold needed while it recovers


@kernel
def find(values: Floats, marks: Any, sensors: Any, states: Any, points: Floats) -> None:
    state = states[0]
    for i in range(values.shape[0]):
        for c in range(len(sensors)):
            sensors[c].total += values[i, c]
        state.filled += 1
        if state.filled == state.tick_samples:
            _close_tick(values[i], sensors, state, points)
            jumped = _count_steps(sensors, points)
            if state.mark == BASELINE:
                _detect_onset(sensors, state, points, jumped > 0)
            else:
                _follow_exposure(sensors, state, jumped >= _STEP_ARRAY_SHARE * len(sensors))
        marks[i] = state.mark


@kernel
def _close_tick(sample: Floats, sensors: Any, state: Any, points: Floats) -> None:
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
        floor = min(_MIN_THRESHOLD_STEPS * sensor.resolution, _MAX_FLOOR_SHARE * largest)
        sensor.wander *= max(0, 1 - state.tick_seconds / _WANDER_SECONDS)
        usual = max(sensor.spread, sensor.wander)
        configured = state.min_share * abs(sensor.baseline)
        sensor.threshold = max(_THRESHOLD_SPREADS * usual, configured, floor, _TINY)


@kernel
def _step(points: Floats, c: int) -> float:
    middle = len(points) // 2
    return float(points[middle, c] - points[middle - 1, c])


@kernel
def _count_steps(sensors: Any, points: Floats) -> int:
    """How many sensors show an isolated step in the middle of the recent ticks."""
    middle = len(points) // 2
    count, size, before, after = 0, 0.0, 0.0, 0.0
    for c in range(len(sensors)):
        step = _step(points, c)
        if abs(step) > max(sensors[c].threshold, _STEP_JITTERS * sensors[c].jitter):
            count += 1
            weight = step / sensors[c].threshold ** 2
            size += weight * step
            before += weight * (points[middle - 1, c] - points[0, c])
            after += weight * (points[-1, c] - points[middle, c])
    no_spike = min(before, after) > -_STEP_MAX_REVERSAL * size
    no_gas = max(before, after) < _STEP_MAX_CONTINUATION * size
    return count if no_spike and no_gas else 0


@kernel
def _is_recovery(sensor: Any, state: Any, movement: float) -> bool:
    recent = state.recovery > 0 and (sensor.value - sensor.recovery_limit) * sensor.votes > 0
    return bool(movement * sensor.votes < 0 and (state.direction or (recent and not state.either)))


@kernel
def _detect_onset(sensors: Any, state: Any, points: Floats, jumped: bool) -> None:
    ready = state.age > state.ready_ticks
    past_threshold, far, settled = 0, False, 0
    state.recovery -= state.tick_seconds
    for c in range(len(sensors)):
        sensor = sensors[c]
        offset = sensor.value - sensor.baseline
        noise = sensor.threshold / _NOISE_DIVISOR
        stepped = jumped and abs(_step(points, c)) > noise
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
    if past_threshold >= needed or (far and warm):
        state.mark, state.settled, state.trough = SAMPLE, state.ready_ticks, 1.0
        state.ticks = state.grew_at = 0
        state.falling = state.under_half = state.under_end = state.rising_again = 0
        for sensor in sensors:
            sensor.peak = sensor.noted_peak = sensor.run = 0
            sensor.response = sensor.value - sensor.baseline


@kernel
def _gain(state: Any, time_constant: float) -> float:
    """The weight of this tick in a moving average. Just after a start it gives a plain mean."""
    early = 1 / max(1, state.age - _START_TICKS)
    return float(min(1, max(early, state.tick_seconds / time_constant)))


@kernel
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


@kernel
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


@kernel
def _follow_exposure(sensors: Any, state: Any, jumped: bool) -> None:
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
    if (
        (jumped and (state.mark != SAMPLE or remaining < _PURGE_LEVEL))
        or state.rising_again >= state.confirm_ticks
        or state.under_end >= _END_CONFIRMS * state.confirm_ticks
        or state.under_half * state.tick_seconds >= state.purge_seconds
        or falling_seconds >= _SLOW_DECAY_PURGES * state.purge_seconds
        or state.ticks * state.tick_seconds >= state.max_seconds
    ):
        _end_exposure(sensors, state, jumped)


@kernel
def _end_exposure(sensors: Any, state: Any, jumped: bool) -> None:
    timed_out = state.mark != PURGE and not jumped
    # Two timeouts in a row suggest a start in gas, with clean air mistaken for the sample.
    weight = _REVERSAL_WEIGHT if timed_out and state.timed_out else 1
    recent = state.recovery > 0
    state.mark, state.timed_out = BASELINE, timed_out
    state.recovery = np.inf if timed_out else state.max_seconds
    for sensor in sensors:
        # Votes are weighted by response size, so that a draught counts for less than a gas.
        if abs(sensor.peak) > sensor.threshold and not state.direction:
            vote = max(-MAX_VOTE, min(sensor.peak / sensor.threshold, MAX_VOTE))
            sensor.votes = _VOTE_DECAY * sensor.votes + weight * vote
        # The old baseline may itself have been unrecovered, so recovery may pass it by a peak.
        limit = sensor.baseline - math.copysign(sensor.peak, sensor.votes)
        if not recent or (limit - sensor.recovery_limit) * sensor.votes < 0:
            sensor.recovery_limit = limit
        # The new baseline is the trough, so that a rise which has already begun is still detected.
        left = sensor.trough if state.trough < 1 and not jumped else sensor.value - sensor.baseline
        sensor.baseline += left
        # Raise the threshold over the tail: fully, unless the tail will be recognised as recovery.
        masked = 0 if jumped else _TAIL_MASK if _is_recovery(sensor, state, -left) else 1
        sensor.spread = max(sensor.spread, masked * abs(left) / _THRESHOLD_SPREADS)
        if state.rising_again >= state.confirm_ticks:
            sensor.run = math.copysign(state.confirm_ticks, sensor.peak)
