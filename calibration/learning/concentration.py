"""Concentration, from the labels that came with one: a small Gaussian process for each gas.

It predicts log ppm. An exposure's level is how far its inputs lie along the direction in which they
move with concentration. Log ppm is linear in the level, as the sensors' power law has it. Drift
shows in the other directions, so the line is corrected by the examples that are near in those: the
ones from the same stage of the array's life.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats, squared_distances
from calibration.learning.examples import ExampleSet

EXAMPLES = 40  # at most, from the calibration set and again from the latest labels
LINE, LOCAL = 10.0, 0.7  # prior variances of log ppm: of the line, and of its local correction
SOURCE_NOISE, LABEL_NOISE = 0.05, 0.0005  # variances; the labels are from the array as it is now
REACH = 1.15  # of the local correction: root mean square difference of inputs
LEAST_SCATTER = 0.15  # variance of an input about its line
LEVEL_SHARE = 0.45  # of a difference in level, which counts towards the distance between exposures
EXTRAPOLATION = 1.0  # log ppm beyond the range taught
ALIKE = 0.25  # root mean square difference of inputs, within which one concentration serves


class _Curve(NamedTuple):
    direction: Floats  # (d,), of unit length
    points: NDArray[np.float32]  # (n, d): the examples, with their levels shrunk
    heights: Floats  # (n,)
    slope: float
    offset: float
    low: float  # the range of log ppm taught
    high: float


class Concentration:
    """Curves are fitted when first needed, so there is no state beyond the examples."""

    def __init__(self, examples: ExampleSet) -> None:
        self._examples = examples
        self._curves: dict[int, _Curve | None] = {}

    def reset(self, gas: int | None = None) -> None:
        """The examples of `gas` have changed, or those of every gas."""
        self._curves = {known: c for known, c in self._curves.items() if gas not in (known, None)}

    def estimate(self, gas: int, inputs: Floats) -> float | None:
        try:
            curve = self._curves[gas]
        except KeyError:
            curve = self._curves[gas] = self._curve_of(gas)
        if curve is None:
            return None
        return _evaluate(*curve, inputs) or None

    def _curve_of(self, gas: int) -> _Curve | None:
        examples = self._examples
        rows = np.flatnonzero((examples.gases == gas) & (examples.ppm > 0))
        source = int(rows.searchsorted(examples.source))
        kept = min(source, EXAMPLES)
        rows = np.append(rows[np.arange(kept) * source // max(kept, 1)], rows[source:][-EXAMPLES:])
        return _fit(examples.inputs[rows], np.log(examples.ppm[rows]), kept) if len(rows) else None


def _fit(inputs: Floats, log_ppm: Floats, source: int) -> _Curve:
    """The first `source` rows are from the calibration set."""
    count, width = inputs.shape
    low, high, middle = float(log_ppm.min()), float(log_ppm.max()), float(log_ppm.mean())
    wanted = log_ppm - middle
    direction = _level_direction(inputs, wanted) if high > low else np.zeros(width)
    levels = inputs @ direction
    points = inputs - (1 - LEVEL_SHARE) * levels[:, None] * direction
    usual = levels.sum() / count
    levels -= usual
    covariance = LOCAL * np.exp(squared_distances(points, points) / (-2 * REACH**2 * width))
    covariance += LINE + LINE / width * levels[:, None] * levels
    covariance.flat[:: count + 1] += np.where(np.arange(count) < source, SOURCE_NOISE, LABEL_NOISE)
    dual = np.linalg.solve(covariance, wanted)
    slope = float(LINE / width * dual @ levels)
    offset = float(middle + LINE * dual.sum() - slope * usual)
    return _Curve(direction, points.astype(np.float32), LOCAL * dual, slope, offset, low, high)


def _level_direction(inputs: Floats, wanted: Floats) -> Floats:
    """Each input's slope on `wanted`, whose mean is 0, over its scatter about that line."""
    spread = wanted @ wanted
    slopes = wanted @ inputs / spread
    direction = slopes / (inputs.var(axis=0) - slopes**2 * spread / len(wanted) + LEAST_SCATTER)
    return np.asarray(direction / (math.sqrt(direction @ direction) or 1.0))


@vector_kernel
def _evaluate(
    direction: Floats,
    points: NDArray[np.float32],
    heights: Floats,
    slope: float,
    offset: float,
    low: float,
    high: float,
    inputs: Floats,
) -> float:
    """A `_Curve`'s ppm at `inputs`, or 0 where it cannot say."""
    width, level = len(inputs), 0.0
    for j in range(width):
        level += direction[j] * inputs[j]
    point = np.empty(width, np.float32)
    for j in range(width):
        point[j] = inputs[j] - (1 - LEVEL_SHARE) * level * direction[j]
    log_ppm, nearest = offset + slope * level, math.inf
    for i in range(len(points)):
        distance = np.float32(0.0)
        for j in range(width):
            distance += (point[j] - points[i, j]) * (point[j] - points[i, j])
        log_ppm += heights[i] * math.exp(distance * (-0.5 / REACH**2 / width))
        nearest = min(nearest, float(distance))
    if low == high and nearest > ALIKE**2 * width:
        return 0.0  # one concentration says nothing about another
    return math.exp(min(max(log_ppm, low - EXTRAPOLATION), high + EXTRAPOLATION))
