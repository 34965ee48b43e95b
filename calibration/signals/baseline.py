"""Each sensor's level, slope and noise, from the readings just before an exposure."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibration.signals.samples import Floats

WINDOW_SECONDS = 10.0
MIN_READINGS = 8  # the fewest from which noise can be estimated
_SLOPE_SIGMAS = 6  # a smaller slope may be noise
# For white noise: the median absolute value is 0.6745 sigma, and a second difference has √6 sigma.
_MEDIAN_PER_SIGMA = 0.6745 * 6**0.5
_MOST_SORTED = 128  # for more rows, it is quicker to select the middle one than to sort
_MIN_DIVISOR = 1e-200  # readings are under 1e30, so no quotient overflows


def window(rate_hz: float) -> int:
    """The most readings that a baseline is taken from."""
    return max(3, round(WINDOW_SECONDS * rate_hz))


def median(rows: Floats) -> Floats:
    """The median along the first axis. On arrays this small, NumPy's own is ten times slower."""
    columns, middle = rows.T.copy(), len(rows) // 2
    if len(rows) <= _MOST_SORTED:
        columns.sort()
        return np.asarray((columns.T[(len(rows) - 1) // 2] + columns.T[middle]) / 2)
    columns.partition(middle)
    lower = columns.T[middle] if len(rows) % 2 else columns[..., :middle].max(axis=-1)
    return np.asarray((lower + columns.T[middle]) / 2)


def safe_ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, kept finite where the denominator is zero or nearly so."""
    return numerator / np.copysign(np.maximum(np.abs(denominator), _MIN_DIVISOR), denominator)


def noise_of(recent: Floats) -> Floats:
    """Each sensor's noise, as a standard deviation. Second differences ignore smooth change."""
    if len(recent) < MIN_READINGS:
        return np.zeros(recent.shape[1])
    second = recent[1:-1] * -2
    second += recent[2:]
    second += recent[:-2]
    return median(np.abs(second, out=second)) / _MEDIAN_PER_SIGMA


@dataclass(frozen=True)
class Baseline:
    """Each array is (channels,). `seconds` is how much signal the level was taken from."""

    seconds: float
    level: Floats
    slope: Floats  # per second; 0 unless it stands out from the noise
    noise: Floats
    clean_air_noise: Floats  # without any readings from the previous exposure

    @classmethod
    def measure(cls, recent: Floats, clean: int, rate_hz: float) -> Self:
        """Measure the newest readings, of which the last `clean` are clean air."""
        # With no clean air, use the end of the purge: a second for the level, more for the slope.
        quiet = recent[-min(clean or round(rate_hz) or 1, window(rate_hz)) :]
        trend = quiet if clean else recent[-max(MIN_READINGS, window(rate_hz) // 2) :]
        noise = noise_of(recent)
        half = max(1, len(trend) // 2)
        moved = median(trend[-half:]) - median(trend[:half])
        moved[
            (np.abs(moved) < _SLOPE_SIGMAS * noise / half**0.5) | (len(recent) < MIN_READINGS)
        ] = 0
        slope = moved * rate_hz / max(1, len(trend) - half)
        clean_air_noise = noise if len(quiet) == len(recent) else noise_of(quiet)
        return cls(len(quiet) / rate_hz, median(quiet), slope, noise, clean_air_noise)
