"""The Finder's rules for a running exposure: whether it is a sniff, an episode or no gas at all,
and when it is over. Shares and limits are in the units of `pattern_kernels.size`.
"""

from typing import Any

from calibration.jit import subroutine
from calibration.signals import clean_air_kernels as clean_air
from calibration.signals import gas_kernels
from calibration.signals import gust_kernels as gusts
from calibration.signals import leaving_kernels as leaving
from calibration.signals import sniff_kernels as sniffs
from calibration.signals.clean_air_kernels import ONSET
from calibration.signals.exposure import SAMPLE
from calibration.signals.gust_kernels import GUSTY_TURNS, LINGERING_SHARE
from calibration.signals.pattern_kernels import (
    FIRST,
    LEVEL,
    LIKE,
    MUTED,
    OFFSET,
    ONSET_WEATHER,
    SCALE,
    SCRATCH,
    SHIFT,
    TAIL,
    VERY_LIKE,
    WEATHER,
    WEIGHT,
    cosine,
    fill,
    fold,
    is_like,
    size,
    way_to,
)
from calibration.signals.samples import Floats
from calibration.signals.transition_kernels import (
    CANCELLED,
    CHANGED,
    ENDED,
    FIRST_ENDED,
    JOINED,
    NOTHING,
    RELEASED,
    SECOND_ENDED,
    accept_as_clean,
    end,
)

# The values below are empirical.
_EPISODE_SECONDS = 150  # a sample that lasts longer is an episode
_SUSPECTED_SECONDS = 15  # and so is one in which a second gas has been suspected for this long
_SHARP_SECONDS = 120  # an episode whose rise was over by then may still end as a sniff
_PURGE_LAG_SECONDS = 20  # a purge is at its steepest within this
_FADING_SHARE = 0.035  # lost in 15 s: a slower fall, of time constant over 7 minutes, is the gas
_MAX_EPISODE_SECONDS = 48 * 3600
_UPDATE_SECONDS = 20  # the age of the first update; each later one comes at twice the age
_PATTERN_SECONDS = 60  # of an episode, before its pattern can show that it is a gas leaving
_FLOOR_SHARE = 0.5  # of the limit for an onset: a gas ends at a lower level than it begins
_JUMP_SHARE = 0.3  # of the response: a smaller step may be a gust
_FAILURE_SHARE = 0.2  # a sensor has failed if it steps by this much, and is otherwise this still
_WEATHER_SHARE = 0.7  # of the weather's known effect, which sensors follow early or late


@subroutine
def follow(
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
    """One tick of a running exposure. Returns the event."""
    seconds, first, second = state.tick_seconds, gases[0], gases[1]
    if air.paused > 0:
        air.paused -= seconds
        return NOTHING
    jumped = steps >= sniffs.STEP_ARRAY_SHARE * len(sensors)
    if steps:
        jumped = jumped and _step_size(sensors, points, vectors) > _JUMP_SHARE * min(
            first.amount, 1
        )
        _mute_failures(sensors, points, vectors)
    was_rising, age = state.mark == SAMPLE, air.clock - first.start
    over = sniffs.follow_exposure(sensors, state, jumped)
    if was_rising and state.mark != SAMPLE:
        air.rose_in = age
    floor = _FLOOR_SHARE * clean_air.error_limit(state, air, weather, age)
    if air.episode:
        floor = min(floor, max(_FLOOR_SHARE * first.top, state.min_share))
    else:
        floor = min(floor, _FLOOR_SHARE * state.min_share)

    if second.serial:
        gas_kernels.follow_two(air, gases, vectors, patterns, floor, seconds)
        if gas_kernels.has_gone(second, air):
            return SECOND_ENDED
        if gas_kernels.has_gone(first, air) and not second.gone:
            return FIRST_ENDED
    elif gas_kernels.follow_one(air, gases, vectors, patterns, floor, seconds):
        air.sniff_like = 0
        return CHANGED
    elif not air.suspected:
        gusts.follow_shape(sensors, air, first, vectors, seconds)
    over = over and (jumped or not air.opposed)
    if air.episode:
        return _follow_episode(sensors, state, air, gases, vectors, weather, patterns, over, jumped)
    return _follow_sniff(sensors, state, air, gases, vectors, weather, patterns, over, jumped)


@subroutine
def _follow_sniff(
    sensors: Any,
    state: Any,
    air: Any,
    gases: Any,
    vectors: Floats,
    weather: Floats,
    patterns: Floats,
    over: bool,
    jumped: bool,
) -> int:
    """An exposure that began sharply. `over` is whether the sniff rules would end it."""
    first = gases[0]
    lasting = air.clock - first.start >= _EPISODE_SECONDS
    lasting = lasting and not (state.falling and air.turns < GUSTY_TURNS)
    lasting = lasting or air.suspected >= _SUSPECTED_SECONDS
    may_be_leaving = leaving.may_be_leaving(air, vectors, patterns, FIRST)
    if may_be_leaving and (air.rose_in or lasting) and not state.falling:
        if leaving.has_left(air, vectors, patterns, FIRST):
            return accept_as_clean(sensors, state, air, vectors, weather)
        may_be_leaving = False
    for c in range(len(sensors)):
        vectors[SCRATCH, c] = vectors[WEATHER, c] - vectors[ONSET_WEATHER, c]
    by_weather = _WEATHER_SHARE * size(vectors, SCRATCH)
    weather_like = first.peak < by_weather + clean_air.uncertainty(weather, ONSET)
    weather_like = weather_like and not is_like(vectors, FIRST, patterns, VERY_LIKE)
    air.doubtful = weather_like or (may_be_leaving and not air.rose_in)
    if (weather_like and lasting) or (over and first.peak < by_weather):
        end(sensors, state, air, vectors, True, CANCELLED)
        fill(vectors, TAIL, 0.0)
        return CANCELLED

    if air.holding and gusts.is_unlike_held(air, first, vectors):
        air.holding = 0
        if not over:
            return RELEASED
    if over and (jumped or not gusts.is_gust(state, air, gases, vectors)):
        gusts.end_sniff(state, air, gases, vectors, jumped or air.broken > 0)
        air.broken = air.broken or (jumped and state.falling <= state.confirm_ticks + 1)
        return end(sensors, state, air, vectors, jumped, ENDED)
    if not (over or lasting):
        return _update_due(air, gases) if not air.rose_in else NOTHING
    if not over and size(vectors, TAIL) > LINGERING_SHARE * first.peak:
        if _is_back_at_clean_level(vectors) and air.turns < GUSTY_TURNS:
            return end(sensors, state, air, vectors, True, CANCELLED)  # it was the tail going
        _drop_tail_if_it_was_this_gas(first, vectors, patterns)
    air.episode, air.gusty, air.doubtful = 1, over or air.turns >= GUSTY_TURNS, 0
    air.sniff_like = not (air.gusty or air.windy) and 0 < air.rose_in < _SHARP_SECONDS
    if not air.sniff_like and cosine(vectors, SHIFT, FIRST) > LIKE:  # the gas had been building
        fill(vectors, SHIFT, 0.0)
    return JOINED if gusts.begin_episode(air, gases, vectors) else CHANGED


@subroutine
def _follow_episode(
    sensors: Any,
    state: Any,
    air: Any,
    gases: Any,
    vectors: Floats,
    weather: Floats,
    patterns: Floats,
    over: bool,
    jumped: bool,
) -> int:
    first, alone = gases[0], not gases[1].serial
    if air.sniff_like and over and (jumped or not air.suspected):
        recovered = first.amount < gusts.RECOVERED_SHARE * first.peak
        next_sniff = state.rising_again >= state.confirm_ticks
        timed_out = state.falling * state.tick_seconds >= _SHARP_SECONDS
        stayed = _has_stayed(state, air, first, timed_out)
        if jumped or recovered or next_sniff or (timed_out and not stayed):
            air.episode = 0
            return end(sensors, state, air, vectors, jumped, ENDED)
        air.sniff_like = not stayed
    if _is_back_at_clean_level(vectors):
        fill(vectors, TAIL, 0.0)
    age, untaught = air.clock - first.start, not is_like(vectors, FIRST, patterns, LIKE)
    if jumped and not (air.gusty and air.windy) and (age < state.max_seconds or untaught):
        return end(sensors, state, air, vectors, True, ENDED)
    settled = alone and first.measured > _PATTERN_SECONDS and not (air.suspected or first.gone)
    if settled and untaught and air.confirmed and leaving.has_left(air, vectors, patterns, FIRST):
        return accept_as_clean(sensors, state, air, vectors, weather)
    if age > state.max_seconds:
        air.sniff_like = 0
        if untaught and leaving.left_by_habit(air, vectors, first.start):
            air.confirmed = air.unproven_until = 0
            return accept_as_clean(sensors, state, air, vectors, weather)
    if alone and (gas_kernels.has_gone(first, air) or age > _MAX_EPISODE_SECONDS):
        return end(sensors, state, air, vectors, False, ENDED)
    return SECOND_ENDED if age > _MAX_EPISODE_SECONDS else _update_due(air, gases)


@subroutine
def _has_stayed(state: Any, air: Any, gas: Any, timed_out: bool) -> bool:
    """Whether a fall is only less of the gas. A purge is steepest at its start, and goes on."""
    fall_began = air.clock - state.falling * state.tick_seconds
    slow = air.trailing - gas.amount < _FADING_SHARE * gas.amount
    gradual = slow or air.fall_at > fall_began + _PURGE_LAG_SECONDS
    return bool(air.flat_for >= gusts.FLAT_SECONDS or (timed_out and gradual))


@subroutine
def _is_back_at_clean_level(vectors: Floats) -> bool:
    """Whether the tail that the exposure is measured from has gone, with nothing in its place."""
    tail = size(vectors, TAIL)
    return tail > 0 and way_to(vectors, LEVEL, OFFSET) < LINGERING_SHARE * tail


@subroutine
def _drop_tail_if_it_was_this_gas(gas: Any, vectors: Floats, patterns: Floats) -> None:
    """Measure afresh from the clean level, if only that gives a taught pattern."""
    way_to(vectors, LEVEL, OFFSET)
    for c in range(vectors.shape[1]):
        vectors[SCRATCH, c] = fold(-vectors[SCRATCH, c])
    from_tail = is_like(vectors, FIRST, patterns, VERY_LIKE)
    if not from_tail and is_like(vectors, SCRATCH, patterns, VERY_LIKE):
        fill(vectors, TAIL, 0.0)
        gas.weight = gas.peak = gas.top = gas.recent = gas.measured = 0.0


@subroutine
def _update_due(air: Any, gases: Any) -> int:
    newest = gases[1] if gases[1].serial else gases[0]
    if newest.serial != air.updated:
        air.updated, air.next_update = newest.serial, _UPDATE_SECONDS * (2 - air.episode)
    if newest.measured < air.next_update:
        return NOTHING
    air.next_update = 2 * newest.measured
    return CHANGED


@subroutine
def _step_size(sensors: Any, points: Floats, vectors: Floats) -> float:
    for c in range(len(sensors)):
        reading = max(abs(sensors[c].baseline), vectors[SCALE, c])
        vectors[SCRATCH, c] = sniffs.middle_step(points, c) / reading
    return size(vectors, SCRATCH)


@subroutine
def _mute_failures(sensors: Any, points: Floats, vectors: Floats) -> None:
    """Leave out a few sensors that have stepped by themselves."""
    count = 0
    for c in range(len(sensors)):
        step = abs(sniffs.middle_step(points, c))
        reading = min(abs(points[0, c]), abs(points[-1, c]))
        large = step > max(sensors[c].threshold, _FAILURE_SHARE * reading)
        travel = -step
        for k in range(1, len(points)):
            travel += abs(points[k, c] - points[k - 1, c])
        vectors[SCRATCH, c] = large and travel < _FAILURE_SHARE * step
        count += vectors[SCRATCH, c] > 0 or vectors[MUTED, c] > 0
    if count < sniffs.STEP_ARRAY_SHARE * len(sensors):
        for c in range(len(sensors)):
            if vectors[SCRATCH, c]:
                vectors[MUTED, c], vectors[WEIGHT, c] = 1.0, 0.0
