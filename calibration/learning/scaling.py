"""Raw features to inputs of about zero mean and unit variance.

A metal-oxide sensor's response follows a power law, and drift multiplies it. Both become sums
after a logarithm, so each feature x is first compressed to asinh(x / knee): a logarithm for large
values, and still defined at and below zero. A feature that never varied in the examples is masked,
and the rest are clipped, so that one wild sensor cannot swamp the others.
"""

import math

import numpy as np

from calibration.jit import kernel
from calibration.learning.arrays import Floats, State

KNEE = 0.04  # of a feature's median magnitude
CLIP = 5.0  # standard deviations
LARGEST = 1e100  # no feature may pass this, so that no sum of them overflows


class Scaler:
    def __init__(self, n_features: int, knee: float = KNEE) -> None:
        self._knee = knee
        # Rows: 1 / knee, then the mean and 1 / deviation of the compressed feature.
        self._table = np.zeros((3, n_features))

    def fit(self, features: Floats) -> None:
        """Take the scale from `features` (n, d)."""
        size, count = np.abs(features), len(features)
        ordered = np.sort(size.T.copy())  # several times faster than np.median
        typical = (ordered[:, count // 2] + ordered[:, (count - 1) // 2]) / 2
        knee = self._knee * np.where(typical > 0, typical, size.mean(axis=0))
        self._table[0] = 1 / np.maximum(knee, 1 / LARGEST)
        compressed = np.arcsinh(features * self._table[0])
        deviation = compressed.std(axis=0)
        self._table[1] = compressed.mean(axis=0)
        self._table[2] = 1 / np.where(deviation > 1e-9, deviation, np.inf)

    def scale(self, features: Floats, inputs: Floats) -> bool:
        """Write the inputs for `features`, both (n, d). False if a feature is out of range."""
        return _scale(self._table, features, inputs)

    def scaled(self, features: Floats) -> Floats:
        inputs = np.empty_like(features)
        self.scale(features, inputs)
        return inputs

    def unscale(self, inputs: Floats) -> Floats:
        """The features that give `inputs`, (d,) or (n, d); the mean, for a masked one."""
        per_knee, mean, per_deviation = self._table
        offset = np.divide(inputs, per_deviation, np.zeros_like(inputs), where=per_deviation > 0)
        raw = np.divide(np.sinh(mean + offset), per_knee, np.zeros_like(inputs), where=per_knee > 0)
        return np.clip(raw, -LARGEST, LARGEST)

    def state(self) -> State:
        return {"table": self._table.copy()}

    def restore(self, state: State) -> None:
        self._table[:] = state["table"]


@kernel
def _scale(table: Floats, features: Floats, inputs: Floats) -> bool:
    in_range = True
    for i in range(len(features)):
        for j in range(features.shape[1]):
            in_range &= abs(features[i, j]) <= LARGEST
            size = min(abs(features[i, j] * table[0, j]), LARGEST)
            # asinh, by a logarithm: the C library's own is much slower
            compressed = math.copysign(math.log(size + math.sqrt(size * size + 1)), features[i, j])
            value = (compressed - table[1, j]) * table[2, j]
            inputs[i, j] = min(max(value, -CLIP), CLIP)
    return in_range
