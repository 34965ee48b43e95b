"""Concentration, from the labels that came with one: a small Gaussian process for each gas.

It predicts log ppm. An exposure's inputs are split into a level, along the direction in which they
move with concentration, and the pattern that is left. Log ppm is linear in the level, as the
sensors' power law has it. Drift shows in the pattern, so the line is corrected by the examples
whose patterns are near: those from the same stage of the array's life.
"""

import math
from typing import NamedTuple

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats, squared_distances
from calibration.learning.examples import ExampleSet

EXAMPLES = 40  # at most, from the calibration set and again from the latest labels
# Prior variances of log ppm.
OFFSET, LEVEL, TREND, LOCAL = 10.0, 2.0, 0.008, 0.45
SOURCE_NOISE, LABEL_NOISE = 0.15, 0.0013
REACH = 0.9  # of the local correction: root mean square difference of patterns
LEAST_SCATTER = 0.2  # variance of an input about its line
EXTRAPOLATION = 1.0  # log ppm beyond the range taught
ALIKE = 0.25  # root mean square difference of inputs, within which one concentration serves


class _Curve(NamedTuple):
    direction: Floats  # (d,), of unit length
    slopes: Floats  # (d,)
    points: Floats  # (n, d): the examples' patterns
    heights: Floats  # (n,)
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
        if gas not in self._curves:
            self._curves[gas] = self._curve_of(gas)
        curve = self._curves[gas]
        if curve is None:
            return None
        return _evaluate(*curve, inputs) or None

    def _curve_of(self, gas: int) -> _Curve | None:
        examples = self._examples
        rows = np.flatnonzero((examples.gases == gas) & (examples.ppm > 0))
        source, taught = rows[rows < examples.source], rows[rows >= examples.source][-EXAMPLES:]
        source = source[np.linspace(0, len(source) - 1, min(len(source), EXAMPLES), dtype=int)]
        rows = np.concatenate([source, taught])
        noise = np.where(rows < examples.source, SOURCE_NOISE, LABEL_NOISE)
        return _fit(examples.inputs[rows], np.log(examples.ppm[rows]), noise) if len(rows) else None


def _fit(inputs: Floats, log_ppm: Floats, noise: Floats) -> _Curve:
    width = inputs.shape[1]
    mean, middle = inputs.mean(axis=0), float(log_ppm.mean())
    centred, wanted = inputs - mean, log_ppm - middle
    direction = _level_direction(centred, wanted)
    levels = centred @ direction
    patterns = centred - np.outer(levels, direction)
    covariance = OFFSET + (LEVEL * np.outer(levels, levels) + TREND * patterns @ patterns.T) / width
    covariance += LOCAL * np.exp(-squared_distances(patterns, patterns) / (2 * REACH**2 * width))
    dual = np.linalg.solve(covariance + np.diag(noise), wanted)
    slopes = (LEVEL * (dual @ levels) * direction + TREND * dual @ patterns) / width
    return _Curve(
        direction,
        slopes,
        inputs - np.outer(inputs @ direction, direction),
        LOCAL * dual,
        float(middle + OFFSET * dual.sum() - slopes @ mean),
        float(log_ppm.min()),
        float(log_ppm.max()),
    )


def _level_direction(centred: Floats, wanted: Floats) -> Floats:
    """Each input's slope on log ppm, over its scatter about that line. Zero if ppm never varied."""
    spread = wanted @ wanted
    if spread < 1e-12:
        return np.zeros(centred.shape[1])
    slopes = wanted @ centred / spread
    direction = slopes / (
        np.square(centred - np.outer(wanted, slopes)).mean(axis=0) + LEAST_SCATTER
    )
    return np.asarray(direction / (np.linalg.norm(direction) or 1.0))


@vector_kernel
def _evaluate(
    direction: Floats,
    slopes: Floats,
    points: Floats,
    heights: Floats,
    offset: float,
    low: float,
    high: float,
    inputs: Floats,
) -> float:
    """A `_Curve`'s ppm at `inputs`, or 0 where it cannot say."""
    log_ppm, level, nearest = offset, 0.0, math.inf
    for j in range(len(inputs)):
        log_ppm += slopes[j] * inputs[j]
        level += direction[j] * inputs[j]
    for i in range(len(points)):
        distance = -level * level  # the points have no level, so this leaves the patterns' distance
        for j in range(len(inputs)):
            distance += (inputs[j] - points[i, j]) ** 2
        log_ppm += heights[i] * math.exp(-distance / (2 * REACH**2 * len(inputs)))
        nearest = min(nearest, distance)
    if low == high and nearest > ALIKE**2 * len(inputs):
        return 0.0  # one concentration says nothing about another
    return math.exp(min(max(log_ppm, low - EXTRAPOLATION), high + EXTRAPOLATION))
