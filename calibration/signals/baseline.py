"""What the readings just before an exposure say about each sensor."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibration.signals.samples import Floats

WINDOW_SECONDS = 10.0
ENOUGH = 8  # readings from which to judge noise
_MIN_DIVISOR = 1e-200  # readings are under 1e30, so no quotient overflows


def window(rate_hz: float) -> int:
    """The most readings that a baseline is taken from."""
    return max(3, round(WINDOW_SECONDS * rate_hz))


def median(rows: Floats) -> Floats:
    """The median along the first axis. On arrays this small, NumPy's own is ten times slower."""
    ordered = np.sort(rows, axis=0)
    return np.asarray((ordered[(len(rows) - 1) // 2] + ordered[len(rows) // 2]) / 2)


def safe_ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, kept finite where the denominator is zero or nearly so."""
    return numerator / np.copysign(np.maximum(np.abs(denominator), _MIN_DIVISOR), denominator)


def noise_of(recent: Floats) -> Floats:
    """Each sensor's noise, as a standard deviation. Second differences ignore smooth change."""
    if len(recent) < ENOUGH:
        return np.zeros(recent.shape[1])
    return median(np.abs(recent[2:] - 2 * recent[1:-1] + recent[:-2])) / (0.6745 * 6**0.5)


@dataclass(frozen=True)
class Baseline:
    """Each array is (channels,)."""

    seconds: float
    level: Floats
    slope: Floats  # a second; 0 unless it stands out from the noise
    noise: Floats
    flicker: Floats  # the noise in the clean-air readings alone

    @classmethod
    def measure(cls, recent: Floats, clean: int, rate_hz: float) -> Self:
        """From the newest readings, of which the last `clean` came after any exposure."""
        # With none, the end of the purge must do: a second for its level, and more for its slope.
        quiet = recent[-min(clean or round(rate_hz) or 1, window(rate_hz)) :]
        trend = quiet if clean else recent[-max(ENOUGH, window(rate_hz) // 2) :]
        noise = noise_of(recent)
        half = max(1, len(trend) // 2)
        moved = median(trend[-half:]) - median(trend[:half])
        moved[(np.abs(moved) < 6 * noise / half**0.5) | (len(recent) < ENOUGH)] = 0
        slope = moved * rate_hz / max(1, len(trend) - half)
        return cls(len(quiet) / rate_hz, median(quiet), slope, noise, noise_of(quiet))
