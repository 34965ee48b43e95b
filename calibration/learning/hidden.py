"""The extreme learning machine's fixed, random hidden layer.

A row h holds random Fourier features, which stand in for a Gaussian kernel, then the inputs
themselves, which carry a trend on beyond the examples, then a constant.
"""

import math

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats, State

FREQUENCY = 0.5  # the deviation of a unit's phase, for inputs of unit variance


class HiddenLayer:
    def __init__(self, n_features: int, units: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._weights = rng.normal(0, FREQUENCY / math.sqrt(n_features), (units, n_features))
        self._phases = rng.uniform(0, 2 * math.pi, units)
        self.size = units + n_features + 1
        self._row = np.empty(self.size)

    def one(self, inputs: Floats) -> Floats:
        """The row (size,) for `inputs` (d,), in an array that the next call reuses."""
        _activate(self._weights, self._phases, inputs, self._row)
        return self._row

    def many(self, inputs: Floats) -> Floats:
        """The rows (n, size) for `inputs` (n, d)."""
        rows = np.empty((len(inputs), self.size))
        for each, row in zip(inputs, rows, strict=True):
            _activate(self._weights, self._phases, each, row)
        return rows

    def state(self) -> State:
        return {"weights": self._weights.copy(), "phases": self._phases.copy()}

    def restore(self, state: State) -> None:
        self._weights[:], self._phases[:] = state["weights"], state["phases"]


@vector_kernel
def _activate(weights: Floats, phases: Floats, inputs: Floats, row: Floats) -> None:
    units, width = weights.shape
    for unit in range(units):
        phase = phases[unit]
        for j in range(width):
            phase += weights[unit, j] * inputs[j]
        row[unit] = math.sqrt(2 / units) * math.cos(phase)
    for j in range(width):
        row[units + j] = inputs[j] / math.sqrt(width)
    row[units + width] = 1.0
