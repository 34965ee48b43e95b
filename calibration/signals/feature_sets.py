"""Feature sets: which numbers describe an exposure to the learner.

A model records the name of its set, so a released set must never change: add another. Only a set
knows how many features a sensor has, and in what order.
"""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from calibration.errors import InputError
from calibration.signals.exposure import PURGE, RISE_TRANSIENTS, SAMPLE, TRANSIENT_NAMES, Exposure

Floats = NDArray[np.float64]


class Feature(NamedTuple):
    name: str
    sensor: int  # the index of the channel that it is computed from
    part: Literal["rise", "sample", "decay"]  # it is not known until this part is over


class FeatureSet(Protocol):
    name: str

    def layout(self, channels: Sequence[str]) -> list[Feature]:
        """The features of an array with these channels, in the order that `extract` gives."""

    def extract(self, exposure: Exposure) -> Floats:
        """Finite features, (len(layout),). The exposure may be one whose purge has not begun."""


class Transients:
    """The eight features of each sensor in turn, as in the UCI drift data."""

    name = "transients"

    def layout(self, channels: Sequence[str]) -> list[Feature]:
        return [
            Feature(f"{channel}_{name}", sensor, "rise" if k < RISE_TRANSIENTS else "decay")
            for sensor, channel in enumerate(channels)
            for k, name in enumerate(TRANSIENT_NAMES)
        ]

    def extract(self, exposure: Exposure) -> Floats:
        return exposure.transients.ravel()

    def sensors_in(self, table: Floats) -> int:
        """How many sensors' features the rows of `table` are, or 0 if they are something else.

        The width alone proves nothing. In these features a sensor's three rise EMAs have one
        sign and its three decay EMAs the other, which other columns have 1 time in 32.
        """
        width = len(TRANSIENT_NAMES)
        if not table.size or table.shape[1] % width:
            return 0
        signs = np.sign(table.reshape(-1, width))
        rise, decay = (
            signs[:, 2:RISE_TRANSIENTS].sum(axis=1),
            signs[:, RISE_TRANSIENTS:].sum(axis=1),
        )
        return table.shape[1] // width if np.mean(np.abs(rise - decay) == 6) > 0.5 else 0


class TransientsAndLevels:
    """Each sensor's eight transients, then its mean reading in each half of the sample and purge.

    The sample levels are absolute, so they also describe a recording that starts in the gas. The
    purge levels have the baseline taken off, or they would mostly measure its drift. An exposure
    with no purge has its last reading in their place. While the sample is still running, its
    latest reading stands for the second half: the readings so far are mostly the rise.
    """

    name = "transients-levels"

    def layout(self, channels: Sequence[str]) -> list[Feature]:
        features = []
        for sensor, channel in enumerate(channels):
            features += [each._replace(sensor=sensor) for each in TRANSIENTS.layout([channel])]
            features += [
                Feature(f"{channel}_sample_early", sensor, "sample"),
                Feature(f"{channel}_sample_late", sensor, "rise"),
                Feature(f"{channel}_purge_early", sensor, "decay"),
                Feature(f"{channel}_purge_late", sensor, "decay"),
            ]
        return features

    def extract(self, exposure: Exposure) -> Floats:
        levels = []
        for phase, origin in (SAMPLE, 0.0), (PURGE, exposure.baseline):
            readings = exposure.trace[exposure.trace_phase == phase]
            if not len(readings):
                readings = exposure.trace[-1:]
            half = (len(readings) + 1) // 2
            levels += [part.mean(axis=0) - origin for part in (readings[:half], readings[-half:])]
        if exposure.sampling:
            levels[1] = exposure.trace[-1]
        return np.column_stack([exposure.transients, *levels]).ravel()


TRANSIENTS, TRANSIENTS_AND_LEVELS = Transients(), TransientsAndLevels()
DEFAULT: FeatureSet = TRANSIENTS_AND_LEVELS  # for a new model of a board or of recordings
TABLE = "table"  # in place of a set's name: a table's own columns, which no board can give

FEATURE_SETS: dict[str, FeatureSet] = {
    TRANSIENTS.name: TRANSIENTS,
    TRANSIENTS_AND_LEVELS.name: TRANSIENTS_AND_LEVELS,
}


def named(name: str) -> FeatureSet:
    if name not in FEATURE_SETS:
        raise InputError(f"the model uses the feature set {name!r}; upgrade enose-edge to open it")
    return FEATURE_SETS[name]


def missing_mask(
    layout: Sequence[Feature], broken: Collection[int], decayed: bool, sampling: bool = False
) -> NDArray[np.bool_] | None:
    """Which features to do without, if any: those of broken sensors, and of parts not yet seen."""
    if decayed and not broken:
        return None
    unseen = {"rise": False, "sample": sampling, "decay": not decayed}
    mask = np.array([f.sensor in broken or unseen[f.part] for f in layout])
    return mask if mask.any() else None
