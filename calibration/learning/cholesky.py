"""Inverting a positive definite matrix. NumPy's `inv` ignores the symmetry, at twice the cost."""

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats

SMALL = 48  # rows, under which a plain loop beats BLAS


def inverse(matrix: Floats) -> Floats:
    factor = inverse_factor(matrix)
    return factor.T @ factor


def inverse_factor(matrix: Floats) -> Floats:
    """The lower triangle F with F `matrix` Fᵀ = I. Raises LinAlgError if there is none."""
    factor = np.zeros(matrix.shape)
    _fill(matrix, factor)
    return factor


def _fill(matrix: Floats, factor: Floats) -> None:
    """By halves, so that most of the work is in matrix products."""
    if len(matrix) <= SMALL:
        small = np.zeros(matrix.shape)
        if not _fill_small(matrix.copy(), small):
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        factor[:] = small
        return
    first, second = slice(len(matrix) // 2), slice(len(matrix) // 2, None)
    _fill(matrix[first, first], factor[first, first])
    corner = matrix[second, first] @ factor[first, first].T
    _fill(matrix[second, second] - corner @ corner.T, factor[second, second])
    factor[second, first] = -factor[second, second] @ (corner @ factor[first, first])


@vector_kernel
def _fill_small(lower: Floats, factor: Floats) -> bool:
    """Overwrites the matrix `lower` with its Cholesky factor, whose inverse is `factor`."""
    for i in range(len(lower)):
        for k in range(i + 1):
            rest = lower[i, k]
            for j in range(k):
                rest -= lower[i, j] * lower[k, j]
            if k == i and not 0 < rest < np.inf:
                return False
            lower[i, k] = np.sqrt(rest) if k == i else rest * factor[k, k]
        factor[i, i] = scale = 1 / lower[i, i]
        for k in range(i):
            step = lower[i, k] * scale
            for j in range(k + 1):
                factor[i, j] -= step * factor[k, j]
    return True
