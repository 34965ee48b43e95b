"""Which inputs matter, and how distance between exposures is measured. Both come from the data."""

from typing import NamedTuple

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats, Ints
from calibration.learning.cholesky import inverse_factor

RELEVANCE_FLOOR = 0.02  # added to the share of an input's variance that lies between gases
NOISE_FLOOR = 0.05  # added to the share that lies within them
SMOOTH_POWER, SHARP_POWER = 0.37, 1.5  # of the relevance
SHIFT_COST = 12.0
SHRINKAGE = 0.1  # of the covariance within gases, towards its mean variance
AXES = 32  # of the whitened inputs, which are enough to find neighbours in


class Metric(NamedTuple):
    gains: Floats  # (d,), for the smooth units; their mean square is 1
    shares: Floats  # (d,), of the city-block distance; their sum is 1
    whitening: Floats  # (d, d): inputs times this vary alike in every direction within a gas
    axes: Floats  # (d, up to AXES): the same, for the directions that vary most across gases


def learn_metric(inputs: Floats, gases: Ints, weights: Floats, recent: int) -> Metric:
    """From `inputs` (n, d). The last `recent` rows, if any, show the array as it is now."""
    width, weights = inputs.shape[1], weights / weights.sum()
    residuals, centres, shift = _split_by_gas(inputs, gases, weights, recent)
    covariance = (residuals.T @ residuals).astype(np.float64)
    total = covariance.diagonal() + np.square(centres).sum(axis=0)
    varies = total > 1e-12
    within = covariance.diagonal() / np.where(varies, total, 1.0)
    relevance = (1 - within + RELEVANCE_FLOOR) / (within + NOISE_FLOOR)
    relevance = relevance * varies if varies.any() else relevance

    # An input that has moved as a whole is the least to be trusted.
    steadiness = 1 / (1 + SHIFT_COST * shift**2)
    gains = relevance**SMOOTH_POWER * np.sqrt(steadiness)
    gains /= np.sqrt(np.mean(gains**2))
    shares = relevance**SHARP_POWER * steadiness

    shrunk = covariance * np.outer(gains, gains)
    # With few rows for its size the covariance is mostly chance, and is shrunk further.
    spare_rows = max(len(gases) - np.count_nonzero(np.bincount(gases)), 1)
    shrinkage = SHRINKAGE * (1 + width / 4 / spare_rows)
    shrunk.flat[:: width + 1] += shrinkage * np.trace(shrunk) / width + 1e-9
    whitening = np.ascontiguousarray((inverse_factor(shrunk) * gains).T)
    axes = _main_axes(whitening, covariance + centres.T @ centres)
    return Metric(gains, shares / shares.sum(), whitening, axes)


def _main_axes(whitening: Floats, covariance: Floats) -> Floats:
    """Two steps of subspace iteration, at a tenth of the cost of an eigendecomposition."""
    if len(whitening) <= AXES:
        return whitening
    basis = np.random.default_rng(0).normal(size=(len(whitening), AXES))
    for _ in range(2):
        basis = whitening.T @ (covariance @ (whitening @ basis))
    return np.asarray(whitening @ np.linalg.qr(basis)[0])


@vector_kernel
def _split_by_gas(
    inputs: Floats, gases: Ints, weights: Floats, recent: int
) -> tuple[Floats, Floats, Floats]:
    """Each row about its gas's mean, and each gas's mean about that of all, both times the root of
    their weights; and the mean offset of the `recent` rows from their gases."""
    count, width = inputs.shape
    centres, masses = np.zeros((gases.max() + 1, width)), np.zeros(gases.max() + 1)
    for i in range(count):
        masses[gases[i]] += weights[i]
    middle, shift = np.zeros(width), np.zeros(width)
    for i in range(count):
        centre, share = centres[gases[i]], weights[i] / masses[gases[i]]
        for j in range(width):
            centre[j] += share * inputs[i, j]
    residuals = np.empty((count, width), np.float32)  # the shrinkage is far above its rounding
    for i in range(count):
        centre, root = centres[gases[i]], np.sqrt(weights[i])
        for j in range(width):
            residuals[i, j] = root * (inputs[i, j] - centre[j])
        for j in range(width if i >= count - recent else 0):
            shift[j] += (inputs[i, j] - centre[j]) / recent
    for gas in range(len(masses)):
        for j in range(width):
            middle[j] += masses[gas] * centres[gas, j]
    for gas in range(len(masses)):
        for j in range(width):
            centres[gas, j] = np.sqrt(masses[gas]) * (centres[gas, j] - middle[j])
    return residuals, centres, shift  # type: ignore[return-value]
