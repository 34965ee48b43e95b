"""Lets the examples choose the hidden units and the ridge, by closed-form leave-one-out."""

from typing import NamedTuple

import numpy as np

from calibration.learning import cholesky
from calibration.learning.arrays import Floats, Ints

RIDGE = 0.1
CLEARLY_BETTER = 0.02  # share of the examples


class Design(NamedTuple):
    sharp: bool  # whether there are sharp units beside the smooth ones
    ridge: float


def choose_design(smooth: Floats, sharp: Floats, gases: Ints, weight: float) -> Design:
    """From the two kernels (n, n) between examples, each of which counts for `weight`.

    Smooth units and a firm ridge follow drift on the fewest labels, so they stay unless another
    design makes clearly fewer errors.
    """
    designs = [Design(units, ridge) for ridge in (RIDGE, RIDGE / 10) for units in (False, True)]
    errors = [
        leave_one_out_error(smooth + design.sharp * sharp, gases, design.ridge / weight)
        for design in designs
    ]
    return next(d for d, e in zip(designs, errors, strict=True) if e < min(errors) + CLEARLY_BETTER)


def leave_one_out_error(kernel: Floats, gases: Ints, ridge: float) -> float:
    """The share of examples that kernel ridge regression on all the others gets wrong."""
    inverse = cholesky.inverse(kernel + ridge * np.eye(len(kernel)))
    targets = np.eye(gases.max() + 1)[gases]
    predictions = targets - inverse @ targets / np.diag(inverse)[:, None]
    return float(np.mean(predictions.argmax(axis=1) != gases))
