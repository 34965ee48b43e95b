"""Raw features to inputs of about zero mean and unit variance.

A metal-oxide sensor's response follows a power law, and drift multiplies it. Both become sums
after a logarithm, so each feature x is first compressed to asinh(x / knee): a logarithm for large
values, and still defined at and below zero. A feature that never varied in the examples is masked,
and the rest are clipped, so that one wild sensor cannot swamp the others.
"""

import math

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats, State

KNEE = 0.04  # of a feature's median magnitude
CLIP = 5.0  # standard deviations
LARGEST = 1e100  # no feature may pass this, so that no sum of them overflows
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


class Scaler:
    def __init__(self, n_features: int, knee: float = KNEE) -> None:
        self._knee = knee
        # Rows: 1 / knee, then the mean and 1 / deviation of the compressed feature.
        self._table = np.zeros((3, n_features))

    def fit(self, features: Floats, every: int = 1) -> Floats:
        """Take the scale from `features` (n, d), and return their inputs.

        The knees are taken from one row in `every`.
        """
        size = np.abs(features[::every])
        ordered, count = np.sort(size.T.copy()), len(size)  # several times faster than np.median
        typical = (ordered[:, count // 2] + ordered[:, (count - 1) // 2]) / 2
        if not typical.all():
            typical = np.where(typical > 0, typical, np.abs(features).mean(axis=0))
        self._table[0] = 1 / np.maximum(self._knee * typical, 1 / LARGEST)
        inputs = np.empty(features.shape)
        _fit(self._table, np.ascontiguousarray(features), inputs)
        return inputs

    def scale(self, features: Floats, inputs: Floats) -> None:
        """Write the inputs for `features`, both (n, d)."""
        _scale(self._table, features, inputs)

    def scale_one(self, features: Floats, inputs: Floats) -> bool:
        """The same for one exposure, (d,). False if a feature is out of range."""
        return _scale_one(self._table, features, inputs)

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


@vector_kernel
def _asinh(x: float) -> float:
    """Within 1e-12. Unlike the C library's, this one runs on SIMD lanes."""
    size = min(abs(x), LARGEST)
    bits = np.float64(size + math.sqrt(size * size + 1)).view(np.int64)
    # Its logarithm: split off a power of two, to leave a factor from √½ to √2 for a series.
    twos = (bits - ROOT_HALF_BITS) >> 52
    factor = np.int64(bits - (twos << 52)).view(np.float64)
    ratio, series = (factor - 1) / (factor + 1), 0.0
    for term in range(15, 0, -2):
        series = series * (ratio * ratio) + 2 / term
    return math.copysign(np.int32(twos) * math.log(2) + ratio * series, x)


@vector_kernel
def _standard(compressed: float, mean: float, per_deviation: float) -> float:
    return min(max((compressed - mean) * per_deviation, -CLIP), CLIP)


@vector_kernel
def _scale_one(table: Floats, features: Floats, inputs: Floats) -> bool:
    in_range = True
    for j in range(len(features)):
        in_range &= abs(features[j]) <= LARGEST
    for j in range(len(features)):
        inputs[j] = _standard(_asinh(features[j] * table[0, j]), table[1, j], table[2, j])
    return in_range


@vector_kernel
def _scale(table: Floats, features: Floats, inputs: Floats) -> None:
    for i in range(len(features)):
        _scale_one(table, features[i], inputs[i])


@vector_kernel
def _fit(table: Floats, features: Floats, inputs: Floats) -> None:
    """Given the knees, fill in the rest of the table, and the inputs."""
    count, width = features.shape
    per_knee, mean, spread = table[0], table[1], table[2]
    mean[:], spread[:] = 0.0, 0.0
    for i in range(count):
        for j in range(width):
            inputs[i, j] = _asinh(features[i, j] * per_knee[j])
        for j in range(width):
            mean[j] += inputs[i, j] / count
    for i in range(count):
        for j in range(width):
            spread[j] += (inputs[i, j] - mean[j]) ** 2 / count
    for j in range(width):
        spread[j] = 1 / math.sqrt(spread[j]) if spread[j] > 1e-18 else 0.0
    for i in range(count):
        for j in range(width):
            inputs[i, j] = _standard(inputs[i, j], mean[j], spread[j])
