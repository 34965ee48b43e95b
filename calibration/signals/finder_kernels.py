"""The Finder's loop, which brings the levels up to date and gives each tick to the rules.

`finder.py` explains how the rules fit together, and `finder_records.py` lists their fields.
"""

import math
from typing import Any

from calibration.jit import in_place_kernel, subroutine
from calibration.signals import clean_air_kernels as clean_air
from calibration.signals import exposure_kernels as exposures
from calibration.signals import gust_kernels as gusts
from calibration.signals import onset_kernels as onsets
from calibration.signals import sniff_kernels as sniffs
from calibration.signals.clean_air_kernels import LEARNED, NOW
from calibration.signals.exposure import BASELINE
from calibration.signals.pattern_kernels import (
    CLEAN,
    HELD,
    LEVEL,
    MUTED,
    OFFSET,
    RECENT,
    RESPONSE,
    SCALE,
    SCRATCH,
    SETTLING,
    SHIFT,
    TAIL,
    UNCHANGED,
    WEATHER,
    WEIGHT,
    approach,
    fold,
    size,
    within,
)
from calibration.signals.samples import Floats
from calibration.signals.transition_kernels import NOTHING, RELEASED, UNDERSHOOT_SHARE

# The values below are empirical.
_LEVEL_SECONDS = 2  # smooths the readings
_RECENT_SECONDS = 60
_FROZEN_SECONDS = 120  # a sensor that dithers, and then holds one value this long, has failed
_LONG_GAP_SECONDS = 5  # a gap in which gas could have come unseen


@in_place_kernel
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
    mark, seconds = _mark(state, air), state.tick_seconds
    for i in range(values.shape[0]):
        if abs(time[i] - air.time) > state.max_gap:
            if not air.armed and state.settled >= state.ready_ticks:
                onsets.arm(sensors, state, air, vectors, weather)
            skip(state, air, time[i] - air.time)
        air.time = time[i]
        for c in range(len(sensors)):
            sensors[c].total += values[i, c]
        state.filled += 1
        event = NOTHING
        if state.filled == state.tick_samples:
            sniffs.close_tick(values[i], sensors, state, points)
            steps = sniffs.count_steps(sensors, points)
            air.clock += seconds
            clean_air.read_weather(climate[i], air, weather, seconds)
            if air.armed:
                _read(sensors, state, air, vectors, weather, coefficients)
            if state.mark == BASELINE:
                event = onsets.watch(
                    sensors, state, points, steps, air, gases, vectors, weather, patterns
                )
                if air.holding and gusts.hold_is_over(state, air, vectors):
                    air.holding, event = 0, event or RELEASED
                if air.armed and state.mark == BASELINE and not air.resuming:
                    clean_air.collect(air, vectors, weather, coefficients, minutes, seconds)
            else:
                event = exposures.follow(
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
            elif not air.was_episode and 0 < tail / (creep or math.inf) < UNDERSHOOT_SHARE:
                vectors[OFFSET, c] += tail
                clean, distance, tail = clean + tail, distance - tail, 0.0
            else:  # it only shrinks
                tail = within(distance, tail)
            vectors[TAIL, c], vectors[MUTED, c] = tail, 0.0
            vectors[RECENT, c] = approach(
                vectors[RECENT, c], distance - tail, seconds, _RECENT_SECONDS
            )
        if not in_gas or air.episode:
            frozen = vectors[UNCHANGED, c] > _FROZEN_SECONDS and sensor.jitter > sensor.resolution
            failed = frozen or vectors[MUTED, c] > 0
            vectors[WEIGHT, c] = 0.0 if failed else onsets.weight_of(sensor, state, scale)
        sensor.tail = vectors[TAIL, c] if abs(vectors[TAIL, c]) > state.min_share / 2 else 0.0
        if sensor.tail:
            sensor.clean = scale * math.sinh(clean)
        vectors[HELD, c] = clean + vectors[TAIL, c] + vectors[SHIFT, c]
        vectors[RESPONSE, c] = fold(level - vectors[HELD, c])
    air.weather_change = size(vectors, SCRATCH)
