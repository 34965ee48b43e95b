"""Estimates what a second gas would give alone, from the response to a mixture of two.

Responses are fold changes from clean air. Gases that move a sensor opposite ways multiply. Gases
that move it the same way add at most: they compete for its surface, and a voltage divider
compresses the sum. That is modelled as total^p = first^p + second^p. The power p depends on the
array, so a few are tried, with each taught gas as the second.
"""

from collections.abc import Sequence

import numpy as np

from calibration.signals.samples import Floats

_POWERS = np.array([1.0, 1.3, 1.7, 2.2, 3.0])[:, None, None, None]
_AMOUNTS = np.geomspace(0.7, 6, 48)[:, None, None]  # relative to the plain difference
_MAX_ERROR = 0.25  # of the change that the second gas made: a worse fit is no taught gas
_RIVAL_FACTOR = 1.5  # every other gas must fit this much worse


def log_distance(response: Floats) -> Floats:
    """Fold changes, as distances on the logarithmic scale."""
    return np.asarray(np.sign(response) * np.log1p(np.abs(response)))


def second_alone(first: Floats, total: Floats, weights: Floats, taught: Sequence[Floats]) -> Floats:
    """`taught` has each gas's unit patterns. Unless one clearly fits, responses simply add."""
    difference = _subtract(total, first)
    fits = [_fit(first, difference, weights, patterns) for patterns in taught]
    errors = sorted(error for error, _ in fits)
    rival = errors[1] if len(errors) > 1 else np.inf
    limit = min(_MAX_ERROR * np.linalg.norm(weights * difference), rival / _RIVAL_FACTOR)
    return next((second for error, second in fits if error < limit), difference)


def _subtract(total: Floats, first: Floats) -> Floats:
    distance = log_distance(total) - log_distance(first)
    return np.where(
        first * distance < 0, np.sign(distance) * np.expm1(abs(distance)), total - first
    )


def _fit(
    first: Floats, difference: Floats, weights: Floats, patterns: Floats
) -> tuple[float, Floats]:
    """The least error with which one gas explains the difference, and its response if so.

    What the fit leaves unexplained stays in the response, so that it is named on its merits.
    """
    seconds = _AMOUNTS * np.linalg.norm(difference) * patterns  # (amounts, patterns, channels)
    together = (abs(first) ** _POWERS + abs(seconds) ** _POWERS) ** (1 / _POWERS)
    added = np.where(first * seconds > 0, np.sign(first) * together - first, seconds)
    errors = np.linalg.norm(weights * (difference - added), axis=-1)
    best = np.unravel_index(errors.argmin(), errors.shape)
    return float(errors[best]), seconds[best[1:]] + difference - added[best]
