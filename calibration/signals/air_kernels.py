"""The Finder's loop: each tick goes to the rules for a sniff and to those for open air.

`finder.py` explains how they fit together, and lists the fields of the records.
"""

import math
from typing import Any

from calibration.jit import kernel, subroutine
from calibration.signals import clean_air_kernels as clean_air
from calibration.signals import episode_kernels as episodes
from calibration.signals import finder_kernels as sniffs
from calibration.signals.clean_air_kernels import LEARNED, NOW, ONSET, TERMS
from calibration.signals.exposure import BASELINE, SAMPLE
from calibration.signals.pattern_kernels import (
    CLEAN,
    FIRST,
    HELD,
    LEVEL,
    MUTED,
    OFFSET,
    ONSET_WEATHER,
    RECENT,
    RESPONSE,
    SCALE,
    SCRATCH,
    SETTLING,
    SHIFT,
    TAIL,
    UNCHANGED,
    USUAL,
    WEATHER,
    WEIGHT,
    approach,
    copy,
    cosine,
    fill,
    fold,
    likeness,
    size,
)
from calibration.signals.samples import Floats

# What `find` stops for. With `FIRST_ENDED`, a second gas stays and becomes the first.
NOTHING, ENDED, CANCELLED, CHANGED, SECOND_ENDED, FIRST_ENDED = range(6)

# The values below are empirical. Shares and limits are in the units of `size`.

_MIN_SCALE = 1e-12
_LEVEL_SECONDS = 2  # smooths the readings
_RECENT_SECONDS = 60
_NOISE_JITTERS = 3  # a sensor's weight falls once this much of its noise exceeds `threshold`
_FROZEN_SECONDS = 120  # a sensor that dithers, and then holds one value this long, has failed

# A slow onset.
_ARM_SECONDS = 30  # of readings before the clean level is first taken
_SLOW_THRESHOLDS = 1.5  # the least response, in units of the `threshold` setting
_SLOW_DEVIATIONS = 5  # and in units of the usual error of the clean level
FIRST_DEVIATION = 0.004, 0.02  # until that is learned: with the weather known, and without
_WEATHER_ERROR = 0.2  # of the weather's effect since the last minutes that were learned
_SLOW_SECONDS = 20  # for which the response must last
_UNTAUGHT_FACTOR = 3  # how much larger it must be if it is like no taught gas
_LIKE, _VERY_LIKE = 0.93, 0.98  # cosines between patterns
_UNDERSHOOT_SHARE = 0.3  # of a response: a decay that passes the clean level by less has moved it
_CREEP_SHARE = 0.05  # of the last response: how far they may creep
_ONWARD = 0.3  # the least cosine between that creep and the movement that came before it
_WINDY_TURNS, _WINDY_SHARE = 20, 0.15  # gusts this many and this deep make more gusts likely,
_WINDY_SNIFFS = 5  # until this many plain sniffs have passed
_SETTLING_SECONDS = 1800  # for which sensors may creep after a start or an exposure
_STILL_THRESHOLDS = 0.25  # an array that starts by moving less than this needs no settling
_RESUME_SECONDS = 60  # after a restart, before a tail that has not decayed is taken for gas
_UNDECAYED_SHARE = 0.8
_LONG_GAP_SECONDS = 5  # a gap in which gas could have come unseen
_AFTERMATH_SECONDS = 60  # an onset on the tail of a sniff broken this recently is the rest of it

# From a sniff to an episode.
_EPISODE_SECONDS = 150  # a sample that lasts longer is an episode
_SHARP_SECONDS = 120  # an episode whose rise was over by then may still end as a sniff
_GUSTY_TURNS = 5  # a sniff's slope has two turning points, or up to four if it is held by hand
_BRIEF_SECONDS = 25  # gas that comes, goes and comes back within this is gusty
# A sniff has a plateau, or falls abruptly from its peak. A gust has neither, and then lingers.
_SNIFF_PLATEAU_SECONDS, _ABRUPT_SECONDS, _LINGERING_SHARE = 12, 7, 0.25
_RECOVERED_SHARE = 0.12  # of the peak
_UPDATE_SECONDS = 20  # the age of the first update; each later one comes at twice the age
_MAX_EPISODE_SECONDS = 48 * 3600
_FLOOR_SHARE = 0.5  # of the limit for an onset: a gas ends at a lower level than it begins
_JUMP_SHARE = 0.3  # of the response: a smaller step may be a gust
_FAILURE_SHARE = 0.2  # a sensor has failed if it steps by this much, and is otherwise this still

# A change that is not gas.
_MIRROR_MARGIN = 0.02  # a gas must match this much better than a gas leaving, to be believed
_NEARER_SHARE = 0.6  # of the distance to the usual clean level: any nearer is a return to it
_WEATHER_SHARE = 0.7  # of the weather's known effect, which sensors follow early or late


@kernel
def find(
    values: Floats,
    time: Floats,
    climate: Floats,
    marks: Any,
    sensors: Any,
    states: Any,
    points: Floats,
    airs: Any,
    gases: Any,
    vectors: Floats,
    weather: Floats,
    coefficients: Floats,
    minutes: Floats,
    patterns: Floats,
) -> tuple[int, int]:
    """Mark samples up to the first event or new mark. Returns how many, and the event."""
    state, air = states[0], airs[0]
    mark = _mark(state, air)
    for i in range(values.shape[0]):
        if abs(time[i] - air.time) > state.max_gap:
            if not air.armed and state.settled >= state.ready_ticks:
                _arm(sensors, state, air, vectors, weather)
            skip(state, air, time[i] - air.time)
        air.time = time[i]
        for c in range(len(sensors)):
            sensors[c].total += values[i, c]
        state.filled += 1
        event = NOTHING
        if state.filled == state.tick_samples:
            sniffs.close_tick(values[i], sensors, state, points)
            steps = sniffs.count_steps(sensors, points)
            air.clock += state.tick_seconds
            clean_air.read_weather(climate[i], air, weather, state.tick_seconds)
            if air.armed:
                _read(sensors, state, air, vectors, weather, coefficients)
            if state.mark == BASELINE:
                event = _watch(
                    sensors, state, points, steps, air, gases, vectors, weather, patterns
                )
                if air.armed and state.mark == BASELINE and not air.resuming:
                    seconds = state.tick_seconds
                    clean_air.collect(air, vectors, weather, coefficients, minutes, seconds)
            else:
                event = _follow(
                    sensors, state, points, steps, air, gases, vectors, weather, patterns
                )
        marks[i] = _mark(state, air)
        if event != NOTHING or marks[i] != mark:
            return i + 1, event
    return len(values), NOTHING


@subroutine
def _mark(state: Any, air: Any) -> int:
    return sniffs.EPISODE if air.episode and not air.sniff_like else int(state.mark)


@subroutine
def skip(state: Any, air: Any, seconds: float) -> None:
    """Samples are missing. `seconds` is negative if the board's clock has started again."""
    air.clock += max(seconds, 0.0)
    in_sniff = state.mark != BASELINE and not air.episode
    hidden = (2 * state.confirm_ticks + 2) * state.tick_seconds
    air.broken_until = air.clock + hidden
    air.cut_at = air.clock if in_sniff else air.cut_at
    if state.mark != BASELINE:
        air.broken, air.sniff_like = 1, 0
    elif air.armed and not 0 <= seconds < _LONG_GAP_SECONDS:
        air.resuming, air.resumed_at = 1, air.clock


@subroutine
def _read(
    sensors: Any, state: Any, air: Any, vectors: Floats, weather: Floats, coefficients: Floats
) -> None:
    """Bring the levels up to date, and move the sniff rules' baselines with the weather."""
    seconds, in_gas = state.tick_seconds, state.mark != BASELINE
    for c in range(len(sensors)):
        sensor, scale = sensors[c], vectors[SCALE, c]
        level = math.asinh(sensor.value / scale)
        memory = _LEVEL_SECONDS if state.age > 2 else seconds
        vectors[LEVEL, c] = level = approach(vectors[LEVEL, c], level, seconds, memory)
        effect = clean_air.weather_effect(coefficients, weather, NOW, c)
        clean = vectors[OFFSET, c] + effect
        # Just after a minute is learned, the effect jumps with the coefficients, not the weather.
        if air.minute_ticks or not air.waiting:
            sensor.baseline += abs(sensor.baseline) * (effect - vectors[WEATHER, c])
        vectors[WEATHER, c], vectors[CLEAN, c] = effect, clean
        vectors[SCRATCH, c] = effect - clean_air.weather_effect(coefficients, weather, LEARNED, c)
        vectors[UNCHANGED, c] = 0.0 if sensor.change else vectors[UNCHANGED, c] + seconds
        if not in_gas:
            tail, distance, creep = vectors[TAIL, c], level - clean, vectors[SETTLING, c]
            if state.fading > 0 or air.resuming:
                tail = distance
            elif not air.was_episode and 0 < tail / (creep or math.inf) < _UNDERSHOOT_SHARE:
                vectors[OFFSET, c] += tail
                clean, distance, tail = clean + tail, distance - tail, 0.0
            else:  # it only shrinks
                tail = min(max(distance, min(tail, 0.0)), max(tail, 0.0))
            vectors[TAIL, c], vectors[MUTED, c] = tail, 0.0
            vectors[RECENT, c] = approach(
                vectors[RECENT, c], distance - tail, seconds, _RECENT_SECONDS
            )
        if not in_gas or air.episode:
            frozen = vectors[UNCHANGED, c] > _FROZEN_SECONDS and sensor.jitter > sensor.resolution
            least = state.min_share * max(abs(sensor.baseline), scale)
            noise = max(_NOISE_JITTERS * sensor.jitter, sensor.floor, least)
            vectors[WEIGHT, c] = 0.0 if frozen or vectors[MUTED, c] else least / noise
        sensor.tail = vectors[TAIL, c] if abs(vectors[TAIL, c]) > state.min_share / 2 else 0.0
        if sensor.tail:
            sensor.clean = scale * math.sinh(clean)
        vectors[HELD, c] = clean + vectors[TAIL, c] + vectors[SHIFT, c]
        vectors[RESPONSE, c] = fold(level - vectors[HELD, c])
    air.weather_change = size(vectors, SCRATCH)


@subroutine
def _arm(sensors: Any, state: Any, air: Any, vectors: Floats, weather: Floats) -> None:
    """Take the first clean level, once the array has settled or gas has come."""
    air.armed, air.quiet_at = 1, air.clock
    air.deviation = FIRST_DEVIATION[1 if math.isnan(air.first_temperature) else 0]
    for c in range(len(sensors)):
        sensor = sensors[c]
        vectors[SCALE, c] = scale = max(sensor.threshold, _MIN_SCALE)
        vectors[LEVEL, c] = level = math.asinh(sensor.baseline / scale)
        vectors[SETTLING, c] = level - math.asinh(sensor.first / scale)
        vectors[USUAL, c] = math.asinh(sensor.taught / scale)
        least = state.min_share * max(abs(sensor.baseline), scale)
        vectors[WEIGHT, c] = least / max(_NOISE_JITTERS * sensor.jitter, sensor.floor, least)
    moving = size(vectors, SETTLING) > _STILL_THRESHOLDS * state.min_share
    air.settled_at = air.clock + moving * _SETTLING_SECONDS
    fill(vectors, SETTLING, 0.0)
    clean_air.rebase(air, vectors, weather)


@subroutine
def _limit(state: Any, air: Any, weather: Floats, held_seconds: float) -> float:
    """The largest response that an error in the clean level can explain."""
    drift = air.deviation * (_SLOW_DEVIATIONS + math.sqrt(held_seconds / 3600))
    unknown = clean_air.uncertainty(weather, LEARNED) + _WEATHER_ERROR * air.weather_change
    return float(max(_SLOW_THRESHOLDS * state.min_share, math.hypot(drift, unknown)))


@subroutine
def _watch(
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
    """One tick with no exposure running."""
    if state.age <= 2:
        for sensor in sensors:
            sensor.first = sensor.value
    sharp = sniffs.detect_onset(sensors, state, points, steps > 0)
    age, warm = state.age * state.tick_seconds, state.settled >= state.ready_ticks
    if not air.armed:
        if not (sharp or (warm and age >= _ARM_SECONDS)):
            return NOTHING
        _arm(sensors, state, air, vectors, weather)
    if sharp:
        for c in range(len(sensors)):
            vectors[SHIFT, c] = vectors[RECENT, c]
            if air.resuming:
                baseline = math.asinh(sensors[c].baseline / vectors[SCALE, c])
                vectors[TAIL, c], vectors[SHIFT, c] = baseline - vectors[CLEAN, c], 0.0
        _begin(sensors, state, air, gases, vectors, weather)
        return NOTHING
    if steps and not air.resuming:
        _take_step(sensors, points, steps, air, vectors, weather)
        return NOTHING
    limit = _limit(state, air, weather, 0.0)
    if air.resuming:
        _resume(state, air, vectors, weather, patterns, limit)
        return NOTHING
    settling = air.settled_at - air.clock
    limit += _CREEP_SHARE * size(vectors, SETTLING) * max(settling, 0.0) / _SETTLING_SECONDS
    response = size(vectors, RESPONSE)
    if 3 * response < limit:
        air.quiet_at = air.clock
    air.over_limit = air.over_limit + state.tick_seconds if response > limit else 0.0
    if air.over_limit < max(_SLOW_SECONDS, 2 * state.confirm_ticks * state.tick_seconds):
        return NOTHING
    like = likeness(vectors, RESPONSE, patterns, 1.0)
    onward = cosine(vectors, RESPONSE, SETTLING) > _ONWARD or not size(vectors, SETTLING)
    onward = onward and like < _VERY_LIKE
    if (onward or like < _LIKE) and settling > _RECENT_SECONDS:
        return NOTHING  # if it is gas, its pattern will become clearer
    if (
        (onward and settling > 0)
        or _against_polarity(state, vectors)
        or _returned(air, vectors, patterns, RESPONSE)
    ):
        clean_air.rebase(air, vectors, weather)
        air.quiet_at = air.clock
    elif like >= _LIKE or response > _UNTAUGHT_FACTOR * limit:
        _begin(sensors, state, air, gases, vectors, weather)
        air.episode, gases[0].start = 1, air.quiet_at
        return CHANGED
    return NOTHING


@subroutine
def _take_step(
    sensors: Any, points: Floats, steps: int, air: Any, vectors: Floats, weather: Floats
) -> None:
    """A step in clean air moves the clean level, as it does the sniff rules' baseline."""
    whole_array = steps >= sniffs.STEP_ARRAY_SHARE * len(sensors)
    air.confirmed = air.confirmed and not whole_array
    for c in range(len(sensors)):
        if whole_array or abs(sniffs.middle_step(points, c)) > sensors[c].threshold:
            level = math.asinh(sensors[c].value / vectors[SCALE, c])
            vectors[USUAL, c] += math.nan if whole_array else level - vectors[CLEAN, c]
            vectors[LEVEL, c], vectors[TAIL, c] = level, 0.0
    clean_air.rebase(air, vectors, weather)


@subroutine
def _resume(
    state: Any, air: Any, vectors: Floats, weather: Floats, patterns: Floats, limit: float
) -> None:
    """After a restart, the distance from the clean level is a tail, unless it stays and is gas."""
    age, distance = air.clock - air.resumed_at, size(vectors, TAIL)
    if age <= _RESUME_SECONDS / 3:
        air.before = distance
    if age < _RESUME_SECONDS or (state.settled < state.ready_ticks and age < _EPISODE_SECONDS):
        return
    air.resuming, air.quiet_at = 0, air.clock - age
    for c in range(vectors.shape[1]):
        vectors[SCRATCH, c] = fold(vectors[TAIL, c])
    stays = distance > max(2 * limit, _UNDECAYED_SHARE * air.before)
    if stays and likeness(vectors, SCRATCH, patterns, 1.0) >= _VERY_LIKE:
        fill(vectors, TAIL, 0.0)
        return
    fill(vectors, SETTLING, 0.0)
    air.settled_at = air.clock + (distance > limit) * _SETTLING_SECONDS
    if _UNDECAYED_SHARE * air.before < distance < limit:  # drift
        fill(vectors, TAIL, 0.0)
        clean_air.rebase(air, vectors, weather)


@subroutine
def _against_polarity(state: Any, vectors: Floats) -> bool:
    total = 0.0
    for c in range(vectors.shape[1]):
        total += vectors[WEIGHT, c] * vectors[RESPONSE, c]
    return bool(total * state.direction < 0)


@subroutine
def _may_be_leaving(air: Any, vectors: Floats, patterns: Floats, row: int) -> bool:
    """Whether a response looks like a taught gas going, and heads for the usual clean level."""
    leaving, coming = likeness(vectors, row, patterns, -1.0), likeness(vectors, row, patterns, 1.0)
    if not len(patterns):
        if not _against_habit(air, vectors, row):
            return False
    elif leaving < coming - _MIRROR_MARGIN or (leaving < _LIKE and not air.confirmed):
        return False
    for c in range(vectors.shape[1]):
        vectors[SCRATCH, c] = vectors[USUAL, c] + vectors[WEATHER, c] - vectors[HELD, c]
    if math.isnan(size(vectors, SCRATCH)):
        return bool(len(patterns) and not air.confirmed)
    return cosine(vectors, row, SCRATCH) > _NEARER_SHARE


@subroutine
def _returned(air: Any, vectors: Floats, patterns: Floats, row: int) -> bool:
    """Whether what was taken for clean air was gas, which has now left."""
    if not _may_be_leaving(air, vectors, patterns, row):
        return False
    before = size(vectors, SCRATCH)
    if math.isnan(before):
        return True
    for c in range(vectors.shape[1]):
        vectors[SCRATCH, c] = vectors[USUAL, c] + vectors[WEATHER, c] - vectors[LEVEL, c]
    return size(vectors, SCRATCH) < (_NEARER_SHARE if row == FIRST else 1.0) * before


@subroutine
def _begin(
    sensors: Any, state: Any, air: Any, gases: Any, vectors: Floats, weather: Floats
) -> None:
    sniffs.begin_exposure(sensors, state)
    unrecovered = size(vectors, TAIL) > _UNDERSHOOT_SHARE * min(gases[0].peak, 1.0)
    is_remainder = unrecovered and air.clock < air.cut_at + _AFTERMATH_SECONDS
    start = air.clock - (state.confirm_ticks + 1) * state.tick_seconds
    episodes.begin_gas(gases[0], air, start)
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
def _follow(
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
    """One tick of a running exposure."""
    seconds, first, second = state.tick_seconds, gases[0], gases[1]
    if air.paused > 0:
        air.paused -= seconds
        return NOTHING
    age = air.clock - first.start
    jumped = steps >= sniffs.STEP_ARRAY_SHARE * len(sensors)
    if steps:
        for c in range(len(sensors)):
            reading = max(abs(sensors[c].baseline), vectors[SCALE, c])
            vectors[SCRATCH, c] = sniffs.middle_step(points, c) / reading
        jumped = jumped and size(vectors, SCRATCH) > _JUMP_SHARE * min(first.amount, 1.0)
        _mute_failures(sensors, points, vectors)
    was_rising = state.mark == SAMPLE
    sniff_over = sniffs.follow_exposure(sensors, state, jumped)
    if was_rising and state.mark != SAMPLE:
        air.rose_in = age
    floor = _FLOOR_SHARE * _limit(state, air, weather, age)
    if air.episode:
        floor = min(floor, max(_FLOOR_SHARE * first.top, state.min_share))
    else:
        floor = min(floor, _FLOOR_SHARE * state.min_share)

    if second.serial:
        episodes.follow_two(air, gases, vectors, patterns, floor, seconds)
        if episodes.has_gone(second, air):
            return SECOND_ENDED
        if episodes.has_gone(first, air) and not second.gone:
            return FIRST_ENDED
    elif episodes.follow_one(air, gases, vectors, patterns, floor, seconds):
        air.sniff_like = 0
        return CHANGED
    if not second.serial and not air.suspected:
        episodes.count_turns(
            air, first.amount, first.peak, episodes.amount_noise(sensors, vectors), seconds
        )
        if air.turns >= _GUSTY_TURNS and air.episode:
            air.gusty, air.sniff_like = 1, 0
            if air.turns >= _WINDY_TURNS and air.unrest > _WINDY_SHARE * first.top:
                air.windy = _WINDY_SNIFFS

    if not air.episode:
        return _follow_sniff(
            sensors, state, air, gases, vectors, weather, patterns, sniff_over, jumped
        )
    if air.sniff_like and sniff_over and (jumped or not air.suspected):
        recovered = first.amount < _RECOVERED_SHARE * first.peak
        next_sniff = state.rising_again >= state.confirm_ticks
        if jumped or recovered or next_sniff or state.falling * seconds >= _SHARP_SECONDS:
            air.episode = 0
            return _end(sensors, state, air, vectors, jumped, ENDED)
        air.sniff_like = air.flat_for < episodes.FLAT_SECONDS  # or less of the gas has stayed
    jumped = jumped and not (air.gusty and air.windy)
    if jumped and (age < state.max_seconds or likeness(vectors, FIRST, patterns, 1.0) < _LIKE):
        return _end(sensors, state, air, vectors, True, ENDED)
    if not second.serial and first.measured > _RESUME_SECONDS and not air.suspected:
        unlike = likeness(vectors, FIRST, patterns, 1.0) < _LIKE
        if unlike and not first.gone and air.confirmed and _returned(air, vectors, patterns, FIRST):
            return _accept_as_clean(sensors, state, air, vectors, weather)
    if age > state.max_seconds:
        air.sniff_like = 0
        if not (air.confirmed or len(patterns)) and _against_habit(air, vectors, FIRST):
            return _accept_as_clean(sensors, state, air, vectors, weather)
    if (episodes.has_gone(first, air) or age > _MAX_EPISODE_SECONDS) and not second.serial:
        return _end(sensors, state, air, vectors, False, ENDED)
    if age > _MAX_EPISODE_SECONDS:
        return SECOND_ENDED
    return _update_due(air, gases)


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
    """Decide whether an exposure that began sharply is a sniff, an episode or no gas at all."""
    first = gases[0]
    age = air.clock - first.start
    lasting = age >= _EPISODE_SECONDS and not (state.falling and air.turns < _GUSTY_TURNS)
    leaving = _may_be_leaving(air, vectors, patterns, FIRST)
    if leaving and (air.rose_in or lasting) and not state.falling:
        if _returned(air, vectors, patterns, FIRST):
            return _accept_as_clean(sensors, state, air, vectors, weather)
        leaving = False
    for c in range(len(sensors)):
        vectors[SCRATCH, c] = vectors[WEATHER, c] - vectors[ONSET_WEATHER, c]
    known = _WEATHER_SHARE * size(vectors, SCRATCH)
    unknown = clean_air.uncertainty(weather, ONSET)
    weather_like = first.peak < known + unknown
    weather_like = weather_like and likeness(vectors, FIRST, patterns, 1.0) < _VERY_LIKE
    air.doubtful = weather_like or (leaving and not air.rose_in)
    if (weather_like and lasting) or (over and first.peak < known):
        _end(sensors, state, air, vectors, True, CANCELLED)
        fill(vectors, TAIL, 0.0)
        return CANCELLED

    came_back = state.rising_again >= state.confirm_ticks
    gusty = air.turns - came_back >= _GUSTY_TURNS or (came_back and age < _BRIEF_SECONDS)
    lingers = air.lowest > _LINGERING_SHARE * first.peak
    since_last = first.start - air.settled_at + _SETTLING_SECONDS
    on_tail = since_last < _RECENT_SECONDS and cosine(vectors, TAIL, FIRST) > _LIKE
    riding = on_tail and size(vectors, TAIL) > _LINGERING_SHARE * first.peak
    if air.plateau < _SNIFF_PLATEAU_SECONDS:
        abrupt = air.fall_at - air.peak_at <= _ABRUPT_SECONDS + state.tick_seconds
        brief = air.peak_at - first.start < _BRIEF_SECONDS
        gusty = gusty or (not abrupt and (lingers or (riding and brief)))
    gusty = gusty or (air.windy > 0 and (air.turns > 2 or not state.under_end))
    if over and (jumped or not gusty):
        air.windy = max(0, air.windy - 1)
        air.broken = air.broken or (jumped and state.falling <= state.confirm_ticks + 1)
        return _end(sensors, state, air, vectors, jumped, ENDED)
    if not (over or lasting):
        return _update_due(air, gases) if not air.rose_in else NOTHING
    air.episode, air.gusty, air.doubtful = 1, over or air.turns >= _GUSTY_TURNS, 0
    air.sniff_like = not (air.gusty or air.windy) and 0 < air.rose_in < _SHARP_SECONDS
    if not air.sniff_like and cosine(vectors, SHIFT, FIRST) > _LIKE:  # the gas had been building
        fill(vectors, SHIFT, 0.0)
    if air.gusty and on_tail:
        fill(vectors, TAIL, 0.0)  # the last exposure was its first gust
    return CHANGED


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
def _against_habit(air: Any, vectors: Floats, row: int) -> bool:
    """Whether every sensor moved as such sensors usually do when gas leaves."""
    fill(vectors, SCRATCH, air.habit)
    for c in range(vectors.shape[1]):
        if air.habit * vectors[WEIGHT, c] * vectors[row, c] > size(vectors, row) / 10:
            return False
    return cosine(vectors, row, SCRATCH) < 0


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


@subroutine
def _accept_as_clean(sensors: Any, state: Any, air: Any, vectors: Floats, weather: Floats) -> int:
    """The exposure was a gas leaving. The rest of its movement is recovery."""
    for sensor in sensors:
        sensor.peak = -sensor.peak
    copy(vectors, FIRST, FIRST, -1.0)
    state.trough, state.rising_again, confirmed = 1.0, 0, air.confirmed
    _end(sensors, state, air, vectors, False, CANCELLED)
    fill(vectors, TAIL, 0.0)
    clean_air.rebase(air, vectors, weather)
    for c in range(len(sensors)):
        sensors[c].spread = sensors[c].jitter
        vectors[USUAL, c] = vectors[USUAL if confirmed else OFFSET, c]
    return CANCELLED


@subroutine
def _end(sensors: Any, state: Any, air: Any, vectors: Floats, jumped: bool, event: int) -> int:
    """Go back to clean air. The exposure's records stay as they are, to be reported."""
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
    for row in (SHIFT, RECENT):
        fill(vectors, row, 0.0)
    copy(vectors, FIRST, SETTLING, -1.0)
    air.was_episode, air.episode, air.sniff_like = air.episode, 0, 0
    air.confirmed, air.quiet_at = air.confirmed or not jumped, air.clock
    air.settled_at = air.clock + _SETTLING_SECONDS
    return event
