"""What each sensor would read in clean air, given the weather.

On the logarithmic scale, the clean reading is an offset plus a quadratic in temperature and the
log of humidity. Recursive least squares learns both from one-minute means of clean air, written as
a Kalman filter, in which the offset may wander quickly and the coefficients slowly. All sensors
have the same inputs, so they share one covariance, which also says how far the prediction can be
trusted in weather that has not been seen yet.

A minute is learned only after `DELAY_MINUTES` more have passed with no gas. So a slow leak is
found before any of it has become part of the baseline.
"""

import math
from typing import Any

import numpy as np

from calibration.jit import subroutine
from calibration.signals.pattern_kernels import (
    CLEAN,
    LEVEL,
    MINUTE,
    OFFSET,
    RECENT,
    SCRATCH,
    TAIL,
    USUAL,
    WEATHER,
    approach,
    fill,
    size,
)
from calibration.signals.samples import Floats

# 1, T, H, T², TH and H², where T and H are measured from their first readings, and then how far
# T and H have moved in the last `_LAG_SECONDS`, since each sensor follows them with its own lag.
TERMS = 8
DELAY_MINUTES = 20
_TEMPERATURE_UNIT, _HUMIDITY_UNIT = 10.0, 0.5  # °C, and the log of the relative humidity
_MIN_HUMIDITY = 5.0  # %
# How far a metal-oxide sensor may move for one unit of each term, before any is learned.
PRIOR = np.array([0.0, 0.15, 0.12, 0.02, 0.03, 0.02, 0.1, 0.1])
_CLIMATE_SECONDS = 10  # sensors follow the weather about this slowly
_LAG_SECONDS = 30
_REBASE_ERROR = 0.02  # of an offset that was taken from one reading
_NOISE = 0.003  # of a minute's mean about the prediction
_OFFSET_MINUTES = 20  # the offset's time constant
_COEFFICIENT_MINUTES = 100_000  # after which the coefficients are as uncertain as at first
_USUAL_MINUTES = 3 * 1440
_DEVIATION_MINUTES = 360
_DRIFT_POWER = 1.3  # of the time with nothing learned; a pure random walk would have 1
_UNCERTAINTY_SIGMAS = 2.5
_LIMIT_THRESHOLDS = 1.5  # the least limit of error, in units of the `threshold` setting
_LIMIT_DEVIATIONS = 5  # and in units of the usual error
_WEATHER_ERROR = 0.2  # of the weather's effect since the last minutes that were learned

# The rows of `weather`: the covariance, then the terms.
NOW, LEARNED, SUM, GAIN, ONSET, WEATHER_ROWS = range(TERMS, TERMS + 6)


@subroutine
def read_weather(climate: Floats, air: Any, weather: Floats, seconds: float) -> None:
    """Update the terms. A reading that is missing or impossible counts as the last one."""
    last_t, last_h = weather[NOW, 1], weather[NOW, 2]
    if -60 < climate[0] < 150:
        if math.isnan(air.first_temperature):
            air.first_temperature = climate[0]
        change = (climate[0] - air.first_temperature) / _TEMPERATURE_UNIT
        weather[NOW, 1] = approach(weather[NOW, 1], change, seconds, _CLIMATE_SECONDS)
    if 0 < climate[1] <= 100:
        humidity = math.log(max(climate[1], _MIN_HUMIDITY))
        if math.isnan(air.first_humidity):
            air.first_humidity = humidity
        change = (humidity - air.first_humidity) / _HUMIDITY_UNIT
        weather[NOW, 2] = approach(weather[NOW, 2], change, seconds, _CLIMATE_SECONDS)
    t, h = weather[NOW, 1], weather[NOW, 2]
    weather[NOW, 0], weather[NOW, 3], weather[NOW, 4], weather[NOW, 5] = 1.0, t * t, t * h, h * h
    weather[NOW, 6] = approach(weather[NOW, 6] + t - last_t, 0.0, seconds, _LAG_SECONDS)
    weather[NOW, 7] = approach(weather[NOW, 7] + h - last_h, 0.0, seconds, _LAG_SECONDS)


@subroutine
def weather_effect(coefficients: Floats, weather: Floats, row: int, c: int) -> float:
    effect = 0.0
    for k in range(1, TERMS):
        effect += coefficients[k, c] * weather[row, k]
    return effect


@subroutine
def uncertainty(weather: Floats, since: int) -> float:
    """How far the prediction may be out because of the weather's change since that row."""
    variance = 0.0
    for j in range(1, TERMS):
        change = weather[NOW, j] - weather[since, j]
        row = weather[j, j] * change
        for k in range(1, j):  # the covariance is symmetric
            row += 2 * weather[j, k] * (weather[NOW, k] - weather[since, k])
        variance += row * change
    return _UNCERTAINTY_SIGMAS * math.sqrt(max(variance, 0.0))


@subroutine
def error_limit(state: Any, air: Any, weather: Floats, held_seconds: float) -> float:
    """The largest response that an error in the clean level can explain."""
    drift = air.deviation * (_LIMIT_DEVIATIONS + math.sqrt(held_seconds / 3600))
    unknown = uncertainty(weather, LEARNED) + _WEATHER_ERROR * air.weather_change
    return float(max(_LIMIT_THRESHOLDS * state.min_share, math.hypot(drift, unknown)))


@subroutine
def forget_minutes(air: Any, vectors: Floats, weather: Floats) -> None:
    """Drop the minutes that are waiting to be learned, since they may hold gas."""
    air.waiting = air.minute_ticks = air.minute_seconds = 0
    fill(vectors, MINUTE, 0.0)
    for k in range(TERMS):
        weather[SUM, k] = 0.0


@subroutine
def rebase(air: Any, vectors: Floats, weather: Floats) -> None:
    """Take the present reading, less its tail, as clean air."""
    for c in range(vectors.shape[1]):
        vectors[CLEAN, c] = vectors[LEVEL, c] - vectors[TAIL, c]
        vectors[OFFSET, c] = vectors[CLEAN, c] - vectors[WEATHER, c]
    fill(vectors, RECENT, 0.0)
    weather[0, 0] += _REBASE_ERROR**2
    forget_minutes(air, vectors, weather)
    for k in range(TERMS):
        weather[LEARNED, k] = weather[NOW, k]


@subroutine
def collect(
    air: Any,
    vectors: Floats,
    weather: Floats,
    coefficients: Floats,
    minutes: Floats,
    seconds: float,
) -> None:
    """Add a tick of clean air to this minute, and learn the minute that has waited long enough."""
    channels = vectors.shape[1]
    for c in range(channels):
        vectors[MINUTE, c] += vectors[LEVEL, c] - vectors[TAIL, c]
    for k in range(TERMS):
        weather[SUM, k] += weather[NOW, k]
    air.minute_ticks += 1
    air.minute_seconds += seconds
    if air.minute_seconds < 60:
        return
    minute = minutes[int(air.next_minute)]
    if air.waiting >= DELAY_MINUTES:
        _learn(air, vectors, weather, coefficients, minute)
    for c in range(channels):
        minute[c] = vectors[MINUTE, c] / air.minute_ticks
    for k in range(TERMS):
        minute[channels + k] = weather[SUM, k] / air.minute_ticks
    waiting, air.next_minute = air.waiting + 1, (air.next_minute + 1) % DELAY_MINUTES
    forget_minutes(air, vectors, weather)
    air.waiting = waiting


@subroutine
def _learn(
    air: Any, vectors: Floats, weather: Floats, coefficients: Floats, minute: Floats
) -> None:
    channels = vectors.shape[1]
    terms = minute[channels:]
    # The offset also drifts while nothing is learned, and that is no effect of the weather.
    elapsed, air.learned_at = (air.clock - air.learned_at) / 60, air.clock
    weather[0, 0] += (_NOISE / _OFFSET_MINUTES) ** 2 * elapsed**_DRIFT_POWER
    for k in range(1, TERMS):
        if weather[k, k] < PRIOR[k] ** 2:
            weather[k, k] += PRIOR[k] ** 2 / _COEFFICIENT_MINUTES
    variance = _NOISE**2
    for j in range(TERMS):
        weather[GAIN, j] = 0.0
        for k in range(TERMS):
            weather[GAIN, j] += weather[j, k] * terms[k]
        variance += terms[j] * weather[GAIN, j]
        weather[LEARNED, j] = approach(weather[LEARNED, j], terms[j], 1, _OFFSET_MINUTES)
    for c in range(channels):
        error = minute[c] - vectors[OFFSET, c]
        for k in range(1, TERMS):
            error -= coefficients[k, c] * terms[k]
        vectors[OFFSET, c] += weather[GAIN, 0] / variance * error
        for k in range(1, TERMS):
            coefficients[k, c] += weather[GAIN, k] / variance * error
        usual, offset = vectors[USUAL, c], vectors[OFFSET, c]
        vectors[USUAL, c] = approach(usual, offset, 1, _USUAL_MINUTES) if air.confirmed else usual
        vectors[SCRATCH, c] = error
        vectors[TAIL, c] *= 1 - 1 / _USUAL_MINUTES
    for j in range(TERMS):
        for k in range(TERMS):
            weather[j, k] -= weather[GAIN, j] * weather[GAIN, k] / variance
    air.deviation = approach(air.deviation, size(vectors, SCRATCH), 1, _DEVIATION_MINUTES)
