"""The extreme learning machine's fixed, random hidden layer.

A row h holds random Fourier features, which stand in for a Gaussian kernel, then the inputs
themselves, which carry a trend on beyond the examples, then a constant.
"""

import math

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats, State, aligned_zeros

PAPER_UNITS = 200  # of the papers' learners, unless the options give a number


class HiddenLayer:
    """For inputs of unit variance, a unit's phase has the deviation `frequency`, the Fourier part
    of a row has length 1, and its linear part has length `trend`."""

    def __init__(
        self, n_features: int, units: int, seed: int, frequency: float = 0.5, trend: float = 1.0
    ) -> None:
        rng = np.random.default_rng(seed)
        self._weights = aligned_zeros(units, n_features)
        self._weights[:] = rng.normal(0, frequency / math.sqrt(n_features), (units, n_features))
        self._phases = rng.uniform(0, 2 * math.pi, units)
        self._slope = trend / math.sqrt(n_features)
        self.gains = np.ones(n_features)  # multiply the inputs; not part of the state
        self.size = units + n_features + 1
        self._row = np.empty(self.size)

    def one(self, inputs: Floats) -> Floats:
        """The row (size,) for `inputs` (d,), in an array that the next call reuses."""
        _one(self._weights, self._phases, self._slope, self.gains, inputs, self._row)
        return self._row

    def many(self, inputs: Floats, rows: Floats | None = None) -> Floats:
        """The rows (n, size) for `inputs` (n, d), written to `rows` if that is given."""
        rows = np.empty((len(inputs), self.size)) if rows is None else rows
        np.matmul(inputs, (self._weights * self.gains).T, out=rows[:, : len(self._phases)])
        _many(self._phases, self._slope * self.gains, inputs, rows)
        return rows

    def state(self) -> State:
        return {
            "weights": self._weights.copy(),
            "phases": self._phases.copy(),
            "slope": np.array(self._slope),
        }

    def restore(self, state: State) -> None:
        self._weights[:], self._phases[:] = state["weights"], state["phases"]
        self._slope = float(state["slope"])


@vector_kernel
def _cosine(angle: float) -> float:
    """Within 1e-9. Unlike the C library's, this one runs on SIMD lanes."""
    half = angle / 2 - math.pi * np.rint(angle * (0.5 / math.pi))
    series = 1.0
    for term in range(7, 0, -1):
        series = 1.0 - series * half * half * (1 / (2 * term * (2 * term - 1)))
    return 2 * series * series - 1


@vector_kernel
def _one(
    weights: Floats, phases: Floats, slope: float, gains: Floats, inputs: Floats, row: Floats
) -> None:
    units = len(phases)
    linear = row[units:]
    for j in range(len(inputs)):
        linear[j] = gains[j] * inputs[j]
    for unit in range(units):
        total = 0.0
        for j in range(len(inputs)):
            total += weights[unit, j] * linear[j]
        row[unit] = total
    for j in range(len(inputs)):
        linear[j] *= slope
    _activate(phases, row)


@vector_kernel
def _many(phases: Floats, slopes: Floats, inputs: Floats, rows: Floats) -> None:
    for i in range(len(rows)):
        linear = rows[i, len(phases) :]
        for j in range(len(slopes)):
            linear[j] = slopes[j] * inputs[i, j]
        _activate(phases, rows[i])


@vector_kernel
def _activate(phases: Floats, row: Floats) -> None:
    """Finish a `row` that starts with the weighted sums of the inputs."""
    for unit in range(len(phases)):
        row[unit] = math.sqrt(2 / len(phases)) * _cosine(row[unit] + phases[unit])
    row[-1] = 1.0
