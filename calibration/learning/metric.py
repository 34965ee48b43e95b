"""Which inputs matter, and how distance between exposures is measured. Both come from the data."""

from typing import NamedTuple

import numpy as np

from calibration.learning.arrays import Floats, Ints

RELEVANCE_FLOOR = 0.02  # added to the share of an input's variance that lies between gases
NOISE_FLOOR = 0.05  # added to the share that lies within them
SMOOTH_POWER, SHARP_POWER = 0.33, 1.5  # of the relevance
SHIFT_COST = 8.0
SHRINKAGE = 0.1  # of the covariance within gases, towards its mean variance


class Metric(NamedTuple):
    gains: Floats  # (d,), for the smooth units; their mean square is 1
    shares: Floats  # (d,), of the city-block distance; their sum is 1
    whitening: Floats  # (d, d): inputs times this vary alike in every direction within a gas


def learn_metric(inputs: Floats, gases: Ints, weights: Floats, recent: int) -> Metric:
    """From `inputs` (n, d). The last `recent` rows, if any, show the array as it is now."""
    width, weights = inputs.shape[1], weights / weights.sum()
    groups = np.unique(gases, return_inverse=True)[1]
    members = np.eye(groups.max() + 1)[groups].T * weights
    residuals = inputs - (members @ inputs / members.sum(axis=1)[:, None])[groups]
    total = weights @ np.square(inputs - weights @ inputs)
    varies = total > 1e-12
    within = weights @ np.square(residuals) / np.where(varies, total, 1.0)
    relevance = (np.maximum(1 - within, 0) + RELEVANCE_FLOOR) / (within + NOISE_FLOOR)
    relevance = relevance * varies if varies.any() else relevance

    # An input that has moved as a whole is the least to be trusted.
    shift = residuals[len(residuals) - recent :].sum(axis=0) / max(recent, 1)
    steadiness = 1 / (1 + SHIFT_COST * shift**2)
    gains = relevance**SMOOTH_POWER * np.sqrt(steadiness)
    gains /= np.sqrt(np.mean(gains**2))
    shares = relevance**SHARP_POWER * steadiness

    residuals *= gains * np.sqrt(weights)[:, None]
    covariance = residuals.T @ residuals
    # With few rows for its size the covariance is mostly chance, and is shrunk further.
    shrinkage = SHRINKAGE * (1 + width / 4 / max(len(gases) - len(members), 1))
    covariance[np.diag_indices(width)] += shrinkage * np.trace(covariance) / width + 1e-9
    whitening = gains[:, None] * np.linalg.inv(np.linalg.cholesky(covariance)).T
    return Metric(gains, shares / shares.sum(), np.ascontiguousarray(whitening))
