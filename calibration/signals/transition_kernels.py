"""The Finder's passages between clean air and an exposure, and the events that it stops for."""

import math
from typing import Any

from calibration.jit import subroutine
from calibration.signals import clean_air_kernels as clean_air
from calibration.signals import gas_kernels
from calibration.signals import leaving_kernels as leaving
from calibration.signals import sniff_kernels as sniffs
from calibration.signals.clean_air_kernels import NOW, ONSET, TERMS
from calibration.signals.pattern_kernels import (
    CLEAN,
    FIRST,
    HELD,
    LEVEL,
    OFFSET,
    ONSET_WEATHER,
    RECENT,
    SCALE,
    SETTLING,
    SHIFT,
    TAIL,
    TAUGHT,
    USUAL,
    WEATHER,
    copy,
    fill,
    size,
)
from calibration.signals.samples import Floats

(
    NOTHING,
    ENDED,
    CANCELLED,  # the exposure was no gas
    CHANGED,  # more is known about it
    SECOND_ENDED,
    FIRST_ENDED,  # the second gas stays, and becomes the first
    RELEASED,  # the sniffs that were held back were sniffs
    JOINED,  # they were the first gusts of the episode that is now running
) = range(8)

# The values below are empirical.
SETTLING_SECONDS = 1800  # for which sensors may creep after a start or an exposure
UNDERSHOOT_SHARE = 0.3  # of a response: a decay that passes the clean level by less has moved it
_REMAINDER_SECONDS = 60  # an onset on the tail of a sniff broken this recently is the rest of it


@subroutine
def begin(sensors: Any, state: Any, air: Any, gases: Any, vectors: Floats, weather: Floats) -> None:
    sniffs.begin_exposure(sensors, state)
    unrecovered = size(vectors, TAIL) > UNDERSHOOT_SHARE * min(gases[0].peak, 1.0)
    is_remainder = unrecovered and air.clock < air.cut_at + _REMAINDER_SECONDS
    start = air.clock - (state.confirm_ticks + 1) * state.tick_seconds
    gas_kernels.begin_gas(gases[0], air, start)
    gases[1].serial = 0
    air.broken = is_remainder or air.clock < air.broken_until
    air.episode = air.gusty = air.sniff_like = air.doubtful = air.resuming = 0
    air.turns = air.extreme = air.steepest = air.lagged = air.rose_in = 0.0
    air.flat_at = air.flat_for = air.plateau = 0.0
    air.trailing = air.unrest = air.aftermath = 0.0
    air.other = air.before = air.suspected = air.over_limit = air.paused = 0.0
    clean_air.forget_minutes(air, vectors, weather)
    copy(vectors, WEATHER, ONSET_WEATHER, 1.0)
    for k in range(TERMS):
        weather[ONSET, k] = weather[NOW, k]


@subroutine
def end(sensors: Any, state: Any, air: Any, vectors: Floats, jumped: bool, event: int) -> int:
    """Go back to clean air, and return `event`. The exposure's records stay, to be reported."""
    if air.episode:
        state.trough, state.rising_again = 1.0, 0
        for c in range(len(sensors)):  # the sniff rules' baseline may be hours old
            sensor = sensors[c]
            sensor.baseline = vectors[SCALE, c] * math.sinh(vectors[HELD, c])
            sensor.peak = vectors[FIRST, c] * abs(sensor.baseline)
    sniffs.end_exposure(sensors, state, jumped)
    for c in range(len(sensors)):
        if event == ENDED and vectors[SHIFT, c] * vectors[FIRST, c] <= 0:  # or it may be the gas
            vectors[OFFSET, c] += vectors[SHIFT, c]
            vectors[CLEAN, c] += vectors[SHIFT, c]
        level = math.asinh(sensors[c].baseline / vectors[SCALE, c])
        vectors[TAIL, c] = level - vectors[CLEAN, c]
        if jumped and event == ENDED:
            vectors[LEVEL, c] = level
        if event == ENDED and not (air.confirmed or jumped):
            vectors[USUAL, c] = vectors[OFFSET, c]
    came_and_went = event == ENDED and not jumped
    if came_and_went and math.isnan(vectors[TAUGHT, 0]):
        # On this array, such a movement has now been seen to be a gas.
        air.unproven_until *= not leaving.against_habit(air, vectors, FIRST)
    for row in (SHIFT, RECENT):
        fill(vectors, row, 0.0)
    copy(vectors, FIRST, SETTLING, -1.0)
    air.was_episode, air.episode, air.sniff_like = air.episode, 0, 0
    air.confirmed = air.confirmed or not jumped
    air.quiet_at = air.ended_at = air.clock
    air.settled_at = air.clock + SETTLING_SECONDS
    return event


@subroutine
def accept_as_clean(sensors: Any, state: Any, air: Any, vectors: Floats, weather: Floats) -> int:
    """The exposure was a gas leaving. The rest of its movement is recovery."""
    for sensor in sensors:
        sensor.peak = -sensor.peak
    copy(vectors, FIRST, FIRST, -1.0)
    state.trough, state.rising_again, confirmed = 1.0, 0, air.confirmed
    end(sensors, state, air, vectors, False, CANCELLED)
    fill(vectors, TAIL, 0.0)
    clean_air.rebase(air, vectors, weather)
    for c in range(len(sensors)):
        sensors[c].spread = sensors[c].jitter
        vectors[USUAL, c] = vectors[USUAL if confirmed else OFFSET, c]
    return CANCELLED
