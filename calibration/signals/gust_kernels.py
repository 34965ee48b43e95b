"""Tells the gusts of a plume from sniffs, by the shape of the amount of gas over time.

A sniff's slope has one maximum and one minimum. It has a plateau or falls abruptly from its peak,
the array recovers after it, and the next sniff is usually as long. Gusts have none of this.

The first gust of a plume can pass for a sniff. So one that leaves any doubt is *held*: its result
waits to see what comes next. If that is gusty, the held sniffs become the start of its episode.
"""

import math
from typing import Any

from calibration.jit import subroutine
from calibration.signals.exposure import BASELINE
from calibration.signals.pattern_kernels import (
    CLEAN,
    FIRST,
    HELD_SNIFF,
    LEVEL,
    LIKE,
    OFFSET,
    SCRATCH,
    SHIFT,
    TAIL,
    WEIGHT,
    approach,
    copy,
    cosine,
    fill,
    fold,
    size,
    way_to,
)
from calibration.signals.samples import Floats

# The values below are empirical.

# The shape.
_SLOPE_SECONDS = 2
_TURN_SHARE = 0.08  # of the steepest slope: a smaller turn is ripple
_TURN_NOISE = 6  # in standard deviations of the slope
FLAT_SECONDS, _FLAT_SHARE, _FLAT_LEVEL = 25, 0.05, 0.75  # a plateau, which gusts do not have
GUSTY_TURNS = 5  # a sniff's slope has two turning points, or up to four if it is held by hand
_SNIFF_PLATEAU_SECONDS, _ABRUPT_SECONDS = 12, 7  # a sniff has one or the other
_BRIEF_SECONDS = 25  # gas that comes, goes and comes back within this is gusty
LINGERING_SHARE = 0.25  # of the peak: with this much left, the gas may not have gone
RECOVERED_SHARE = 0.12  # and with this little, it has
_ON_TAIL_SECONDS = 60  # after the last exposure, within which a like one may be its next gust
_WINDY_TURNS, _WINDY_SHARE = 20, 0.15  # gusts this many and this deep make more gusts likely,
_WINDY_SNIFFS = 5  # until this many plain sniffs have passed

# Held sniffs. Lengths and strengths are compared as the larger divided by the smaller.
_HOLD_SECONDS = 75  # the longest wait for the next gust
_MAX_HELD_SECONDS = 150  # no sniff that begins this long after the oldest held one is held
_ALIKE_FACTOR, _TRUSTED_REPEATS = 1.3, 2  # after this many of like length, sniffs are not held
_UNLIKE_LENGTH, _UNLIKE_DOSE = 2.2, 2.5  # a gust differs by this in length, or length x strength
_SHORT_PAUSE_SECONDS = 15  # nobody takes the next sniff this soon


@subroutine
def follow_shape(sensors: Any, air: Any, gas: Any, vectors: Floats, seconds: float) -> None:
    """Count the turning points of the slope of the amount, and time its plateau and its fall."""
    amount, peak, time_constant = gas.amount, gas.peak, max(_SLOPE_SECONDS, seconds)
    noise = _amount_noise(sensors, vectors) * (1 + abs(amount))
    slope = (amount - air.lagged) / time_constant
    air.lagged = approach(air.lagged, amount, seconds, time_constant)
    air.steepest = max(air.steepest, abs(slope))
    margin = max(_TURN_SHARE * air.steepest, _TURN_NOISE * noise / time_constant)
    flat = abs(amount - air.flat_at) < max(_FLAT_SHARE * amount, _TURN_NOISE / 2 * noise)
    air.flat_at, air.flat_for = (air.flat_at, air.flat_for + seconds) if flat else (amount, 0.0)
    if amount > (1 - _FLAT_SHARE / 2) * peak:
        air.peak_at, air.fastest_fall, air.lowest = air.clock, 0.0, amount
    elif slope < (1 + _FLAT_SHARE) * air.fastest_fall:
        air.fall_at, air.fastest_fall = air.clock, slope
    air.lowest = min(air.lowest, amount)
    air.plateau = max(air.plateau, air.flat_for * (amount > _FLAT_LEVEL * peak))
    if air.flat_for >= FLAT_SECONDS and not air.gusty and amount > _FLAT_LEVEL * peak:
        air.turns, air.extreme = 1, slope  # a rise in stages, and then a plateau
    heading = -1 if air.turns % 2 else 1
    if heading * (slope - air.extreme) > 0:
        air.extreme = slope
    elif abs(slope - air.extreme) > margin:
        air.turns, air.extreme = air.turns + 1, slope
    if air.turns >= GUSTY_TURNS and air.episode:
        air.gusty, air.sniff_like = 1, 0
        if air.turns >= _WINDY_TURNS and air.unrest > _WINDY_SHARE * gas.top:
            air.windy = _WINDY_SNIFFS


@subroutine
def _amount_noise(sensors: Any, vectors: Floats) -> float:
    """Roughly the standard deviation of an amount, from one tick to the next."""
    total = 0.0
    for c in range(len(sensors)):
        reading = max(abs(sensors[c].baseline), sensors[c].threshold)
        total += (vectors[WEIGHT, c] * max(sensors[c].jitter, sensors[c].floor / 5) / reading) ** 2
    return math.sqrt(total / len(sensors) / 2)


@subroutine
def _factor(a: float, b: float) -> float:
    return max(a, b) / min(a, b)


@subroutine
def _length(air: Any, gas: Any) -> float:
    """For how long the gas was there."""
    return float(max(air.fall_at, air.peak_at) - gas.start)


@subroutine
def _length_factor(air: Any, gas: Any) -> float:
    """How much that differs from the last sniff's. Both are known to about two seconds."""
    return _factor(_length(air, gas) + 2, air.sniff_seconds + 2)


@subroutine
def _is_shaped_like_a_sniff(state: Any, air: Any) -> bool:
    abrupt = air.fall_at - air.peak_at <= _ABRUPT_SECONDS + state.tick_seconds
    return bool(abrupt or air.plateau >= _SNIFF_PLATEAU_SECONDS)


@subroutine
def is_gust(state: Any, air: Any, gases: Any, vectors: Floats) -> bool:
    """Whether an exposure that the sniff rules have ended is only one gust of more."""
    first = gases[0]
    came_back = state.rising_again >= state.confirm_ticks
    if air.turns - came_back >= GUSTY_TURNS:
        return True
    if came_back and air.clock - first.start < _BRIEF_SECONDS:
        return True
    if air.windy and (air.turns > 2 or not state.under_end):
        return True
    if air.lowest > LINGERING_SHARE * first.peak and not _is_shaped_like_a_sniff(state, air):
        return True
    if not air.holding:
        return False
    length, strength = _length_factor(air, first), _factor(air.total_peak, gases[2].peak)
    return bool(
        length > _UNLIKE_LENGTH
        or (length > _ALIKE_FACTOR and length * strength > _UNLIKE_DOSE)
        or first.peak < size(vectors, TAIL) / 2
        or first.start - air.sniff_ended < _SHORT_PAUSE_SECONDS
    )


@subroutine
def is_unlike_held(air: Any, gas: Any, vectors: Floats) -> bool:
    """Whether the exposure that follows the held sniffs has turned out to be another gas."""
    if gas.amount >= gas.peak:
        for c in range(vectors.shape[1]):
            vectors[SCRATCH, c] = fold(vectors[LEVEL, c] - vectors[CLEAN, c])
        air.total_peak = size(vectors, SCRATCH)
        air.like_held = cosine(vectors, HELD_SNIFF, SCRATCH)
    return bool(air.rose_in and air.like_held < LIKE)


@subroutine
def end_sniff(state: Any, air: Any, gases: Any, vectors: Floats, broken: bool) -> None:
    """Note a sniff that is over, and hold it if it may have been a gust."""
    first, oldest = gases[0], gases[2]
    air.repeats = air.repeats + 1 if _length_factor(air, first) < _ALIKE_FACTOR else 0
    shaped, recovered = _is_shaped_like_a_sniff(state, air), state.under_end > 0
    hold = air.repeats < _TRUSTED_REPEATS and not broken
    if air.holding:
        recovered = recovered and way_to(vectors, LEVEL, OFFSET) <= air.release_level
        hold = hold and first.start - oldest.start <= _MAX_HELD_SECONDS
        oldest.peak = max(oldest.peak, first.peak)
    else:
        gases[2] = first
        copy(vectors, FIRST, HELD_SNIFF, 1.0)
    air.holding = hold and not (shaped and recovered)
    air.release_level = shaped * RECOVERED_SHARE * oldest.peak
    air.hold_until = air.clock + _HOLD_SECONDS
    air.sniff_seconds = _length(air, first)
    air.sniff_ended = first.start + air.sniff_seconds
    air.windy = max(0, air.windy - 1)


@subroutine
def hold_is_over(state: Any, air: Any, vectors: Floats) -> bool:
    """Whether the array has recovered, no gust has followed in time, or gas has come slowly."""
    if state.mark != BASELINE:
        return bool(air.episode)
    return bool(size(vectors, TAIL) <= air.release_level or air.clock > air.hold_until)


@subroutine
def begin_episode(air: Any, gases: Any, vectors: Floats) -> bool:
    """If the new episode is gusty, its first gusts may be past. Returns whether they were held."""
    first, oldest = gases[0], gases[2]
    joined = air.holding > 0 and air.gusty > 0
    air.holding = air.repeats = 0
    soon_after = first.start - air.ended_at < _ON_TAIL_SECONDS
    if joined or (air.gusty and soon_after and cosine(vectors, TAIL, FIRST) > LIKE):
        fill(vectors, TAIL, 0.0)
    if joined:
        first.start, first.weight, first.size = oldest.start, oldest.weight, oldest.size
        first.peak, first.top = max(first.peak, oldest.peak), max(first.top, oldest.top)
        copy(vectors, HELD_SNIFF, FIRST, 1.0)
        fill(vectors, SHIFT, 0.0)
    return bool(joined)
