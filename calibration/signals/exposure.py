"""What the segmenter reports: an exposure begins, its rise is over, it has ended."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

# What `transients.Extractor` measures of each sensor. The first five need no purge.
TRANSIENT_NAMES = (
    *("change", "ratio"),
    *("rise_slow", "rise_middle", "rise_fast"),
    *("decay_slow", "decay_middle", "decay_fast"),
)
RISE_TRANSIENTS = 5

BASELINE, SAMPLE, PURGE = 0, 1, 2  # the valve marks
EPISODE = "episode"  # the flag on an exposure of which only the steady pattern means anything
SECOND_GAS = "second_gas"  # the flag on an episode that came on top of another

# The transients are defined at 100 Hz, by these smoothing factors: slow, middle and fast.
REFERENCE_HZ = 100.0
ALPHAS = (0.001, 0.01, 0.1)


def ema_decays(rate_hz: float) -> list[float]:
    """The share of each EMA that one sample leaves, so that its memory in seconds is fixed."""
    return [(1 - alpha) ** (REFERENCE_HZ / rate_hz) for alpha in ALPHAS]


def ema_gain(decay: float, rate_hz: float) -> float:
    """The weight of a step in an EMA, so that a slope reads the same at any rate."""
    return (1 - decay) * rate_hz / REFERENCE_HZ


@dataclass(frozen=True)
class Onset:
    """An exposure has begun."""


@dataclass(frozen=True)
class Exposure:
    """One finished exposure of the array to a sample."""

    transients: NDArray[np.float64]  # (channels, len(TRANSIENT_NAMES)), always finite
    baseline: NDArray[np.float64]  # (channels,)
    sample_seconds: float = 0.0
    purge_seconds: float = 0.0
    polarity: tuple[int, ...] = ()  # for each channel: +1 rises with gas, -1 falls
    responded: bool = True  # False: a blank
    flags: tuple[str, ...] = ()  # "gap" (never learn from it), "unrecovered_baseline", ...
    faults: dict[int, str] = field(default_factory=dict)  # "dead", "stuck", "saturated", "noisy"
    # The baseline, then evenly spaced samples.
    trace: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 0)))  # (<=64, channels)
    trace_time: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))  # s from onset
    trace_phase: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    temperature: float | None = None
    humidity: float | None = None
    baseline_seconds: float = 0.0  # of readings that the baseline was taken from
    onset_time: float = 0.0  # of its first sample, on the board's clock
    row: NDArray[np.float64] | None = None  # its features, if they came ready-made from a table
    serial: int = 0  # the same in every report of one exposure; 0 if no segmenter made it
    found: bool = False  # in the signal, rather than marked by a valve or a command
    sampling: bool = False  # this is an early report, and more of the sample is to come
    age_seconds: float = 0.0  # from its onset to this report
    intensity: float | None = None  # the largest response, as a share of that sensor's baseline

    @classmethod
    def from_features(cls, row: ArrayLike) -> Self:
        """An exposure of which only the features are known, as in a replay."""
        return cls(
            np.empty((0, len(TRANSIENT_NAMES))), np.empty(0), row=np.asarray(row, np.float64)
        )


@dataclass(frozen=True)
class Rise:
    """The rise is over, which is enough for an early answer."""

    so_far: Exposure  # with no purge, and with its decay transients 0


@dataclass(frozen=True)
class Update:
    """More is known about an exposure that is still running."""

    present: tuple[Exposure, ...]  # one for each gas, oldest first, with its intensity at present
