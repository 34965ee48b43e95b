"""The Finder's rules while no exposure runs: the first clean level, onsets, steps and restarts.

Shares and limits are in the units of `pattern_kernels.size`.
"""

import math
from typing import Any

from calibration.jit import subroutine
from calibration.signals import clean_air_kernels as clean_air
from calibration.signals import leaving_kernels as leaving
from calibration.signals import sniff_kernels as sniffs
from calibration.signals import transition_kernels as transitions
from calibration.signals.pattern_kernels import (
    CLEAN,
    HELD,
    LEVEL,
    LIKE,
    RECENT,
    RESPONSE,
    SCALE,
    SCRATCH,
    SETTLING,
    SHIFT,
    TAIL,
    TAUGHT,
    USUAL,
    VERY_LIKE,
    WEIGHT,
    cosine,
    fill,
    fold,
    likeness,
    size,
    within,
)
from calibration.signals.samples import Floats
from calibration.signals.transition_kernels import CHANGED, NOTHING, SETTLING_SECONDS

# The values below are empirical.

# The first clean level.
_ARM_SECONDS = 30  # of readings before it is taken
_MIN_SCALE = 1e-12
_NOISE_JITTERS = 3  # a sensor's weight falls once this much of its noise exceeds `threshold`
_FIRST_DEVIATION = 0.004, 0.02  # its error until that is learned: with the weather, and without
_STILL_THRESHOLDS = 0.25  # an array that starts by moving less than this needs no settling
_UNPROVEN_SECONDS = 86400  # for which the air at the first start may turn out to have been gas

# A slow onset.
_SLOW_SECONDS = 20  # for which the response must last
_UNTAUGHT_FACTOR = 3  # how much larger it must be if it is like no taught gas
_CREEP_SHARE = 0.05  # of the last response: how far settling sensors may creep
_ONWARD = 0.3  # the least cosine between that creep and the movement that came before it
_DECIDE_SECONDS = 60  # before settling ends, a doubtful response is taken for creep or for gas

# A restart.
_RESUME_SECONDS = 60, 150  # before a tail that has not decayed is judged: if warm, and at most
_UNDECAYED_SHARE = 0.8


@subroutine
def weight_of(sensor: Any, state: Any, scale: float) -> float:
    """1 for a sensor that is quiet enough to show the smallest response, and less for others."""
    least = state.min_share * max(abs(sensor.baseline), scale)
    return float(least / max(_NOISE_JITTERS * sensor.jitter, sensor.floor, least))


@subroutine
def arm(sensors: Any, state: Any, air: Any, vectors: Floats, weather: Floats) -> None:
    """Take the first clean level, once the array has settled or gas has come."""
    air.armed, air.quiet_at, air.unproven_until = 1, air.clock, air.clock + _UNPROVEN_SECONDS
    air.deviation = _FIRST_DEVIATION[1 if math.isnan(air.first_temperature) else 0]
    taught = False
    for sensor in sensors:
        taught = taught or not math.isnan(sensor.taught)
    for c in range(len(sensors)):
        sensor = sensors[c]
        vectors[SCALE, c] = scale = max(sensor.threshold, _MIN_SCALE)
        vectors[LEVEL, c] = level = math.asinh(sensor.baseline / scale)
        vectors[SETTLING, c] = level - math.asinh(sensor.first / scale)
        # The examples say nothing about the level of a sensor that never responded.
        unknown = taught and math.isnan(sensor.taught)
        vectors[TAUGHT, c] = level if unknown else math.asinh(sensor.taught / scale)
        vectors[USUAL, c] = vectors[TAUGHT, c]
        vectors[WEIGHT, c] = weight_of(sensor, state, scale)
    moving = size(vectors, SETTLING) > _STILL_THRESHOLDS * state.min_share
    air.settled_at = air.clock + moving * SETTLING_SECONDS
    fill(vectors, SETTLING, 0.0)
    clean_air.rebase(air, vectors, weather)


@subroutine
def watch(
    sensors: Any,
    state: Any,
    points: Floats,
    steps: int,
    air: Any,
    gases: Any,
    vectors: Floats,
    weather: Floats,
    patterns: Floats,
) -> int:
    """One tick with no exposure running. Returns the event."""
    if state.age <= 2:
        for sensor in sensors:
            sensor.first = sensor.value
    sharp = sniffs.detect_onset(sensors, state, points, steps > 0)
    age, warm = state.age * state.tick_seconds, state.settled >= state.ready_ticks
    if not air.armed:
        if not (sharp or (warm and age >= _ARM_SECONDS)):
            return NOTHING
        arm(sensors, state, air, vectors, weather)
    if sharp:
        _hold_level_before_onset(sensors, air, vectors)
        transitions.begin(sensors, state, air, gases, vectors, weather)
    elif air.resuming:
        _resume(state, air, vectors, weather, patterns)
    elif steps:
        _take_step(sensors, points, steps, air, vectors, weather)
    elif _slow_onset(state, air, vectors, weather, patterns):
        transitions.begin(sensors, state, air, gases, vectors, weather)
        air.episode, gases[0].start = 1, air.quiet_at
        return CHANGED
    return NOTHING


@subroutine
def _hold_level_before_onset(sensors: Any, air: Any, vectors: Floats) -> None:
    """An onset is found a few ticks late, so the sniff rules' baseline says where it began."""
    for c in range(len(sensors)):
        before = math.asinh(sensors[c].baseline / vectors[SCALE, c]) - vectors[CLEAN, c]
        vectors[TAIL, c] = before if air.resuming else within(before, vectors[TAIL, c])
        vectors[SHIFT, c] = 0.0 if air.resuming else vectors[RECENT, c]


@subroutine
def _slow_onset(state: Any, air: Any, vectors: Floats, weather: Floats, patterns: Floats) -> bool:
    """Whether gas has built up. A lasting response that is no gas moves the clean level."""
    settling = air.settled_at - air.clock
    limit = clean_air.error_limit(state, air, weather, 0.0)
    limit += _CREEP_SHARE * size(vectors, SETTLING) * max(settling, 0.0) / SETTLING_SECONDS
    response = size(vectors, RESPONSE)
    if 3 * response < limit:
        air.quiet_at = air.clock
    air.over_limit = air.over_limit + state.tick_seconds if response > limit else 0.0
    if air.over_limit < max(_SLOW_SECONDS, 2 * state.confirm_ticks * state.tick_seconds):
        return False
    like = likeness(vectors, RESPONSE, patterns, 1.0)
    onward = cosine(vectors, RESPONSE, SETTLING) > _ONWARD or not size(vectors, SETTLING)
    creep = onward and like < VERY_LIKE
    if (creep or like < LIKE) and settling > _DECIDE_SECONDS:
        return False  # if it is gas, its pattern will become clearer
    if (
        (creep and settling > 0)
        or _against_polarity(state, vectors)
        or leaving.has_left(air, vectors, patterns, RESPONSE)
    ):
        clean_air.rebase(air, vectors, weather)
        air.quiet_at = air.clock
        return False
    return like >= LIKE or response > _UNTAUGHT_FACTOR * limit


@subroutine
def _against_polarity(state: Any, vectors: Floats) -> bool:
    total = 0.0
    for c in range(vectors.shape[1]):
        total += vectors[WEIGHT, c] * vectors[RESPONSE, c]
    return bool(total * state.direction < 0)


@subroutine
def _take_step(
    sensors: Any, points: Floats, steps: int, air: Any, vectors: Floats, weather: Floats
) -> None:
    """A step in clean air moves the clean level, as it does the sniff rules' baseline."""
    whole_array = steps >= sniffs.STEP_ARRAY_SHARE * len(sensors)
    air.confirmed = air.confirmed and not whole_array
    for c in range(len(sensors)):
        if whole_array or abs(sniffs.middle_step(points, c)) > sensors[c].threshold:
            vectors[LEVEL, c] = level = math.asinh(sensors[c].value / vectors[SCALE, c])
            if not whole_array and abs(level - vectors[HELD, c]) < abs(vectors[TAIL, c]):
                vectors[TAIL, c] = level - vectors[CLEAN, c]  # a fast sensor recovering
            else:
                vectors[USUAL, c] += math.nan if whole_array else level - vectors[CLEAN, c]
                vectors[TAIL, c] = 0.0
    clean_air.rebase(air, vectors, weather)


@subroutine
def _resume(state: Any, air: Any, vectors: Floats, weather: Floats, patterns: Floats) -> None:
    """After a restart, the distance from the clean level is a tail, unless it stays and is gas."""
    age, distance = air.clock - air.resumed_at, size(vectors, TAIL)
    shortest, longest = _RESUME_SECONDS
    if age <= shortest / 3:
        air.resumed_tail = distance
    if age < (shortest if state.settled >= state.ready_ticks else longest):
        return
    air.resuming, air.quiet_at = 0, air.clock - age
    limit = clean_air.error_limit(state, air, weather, 0.0)
    undecayed = distance > _UNDECAYED_SHARE * air.resumed_tail
    for c in range(vectors.shape[1]):
        vectors[SCRATCH, c] = fold(vectors[TAIL, c])
    if (
        undecayed
        and distance > 2 * limit
        and likeness(vectors, SCRATCH, patterns, 1.0) >= VERY_LIKE
    ):
        fill(vectors, TAIL, 0.0)  # which leaves it to be found as a slow onset
        return
    fill(vectors, SETTLING, 0.0)
    air.settled_at = air.clock + (distance > limit) * SETTLING_SECONDS
    if undecayed and distance < limit:  # drift
        fill(vectors, TAIL, 0.0)
        clean_air.rebase(air, vectors, weather)
