"""The extreme learning machine's fixed, random hidden layer.

A row h holds random Fourier features, which stand in for a Gaussian kernel, then the inputs
themselves, which carry a trend on beyond the examples, then a constant.
"""

import math

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats, State


class HiddenLayer:
    """For inputs of unit variance, a unit's phase has the deviation `frequency`, the Fourier part
    of a row has length 1, and its linear part has length `trend`."""

    def __init__(
        self, n_features: int, units: int, seed: int, frequency: float = 0.5, trend: float = 1.0
    ) -> None:
        rng = np.random.default_rng(seed)
        self._weights = rng.normal(0, frequency / math.sqrt(n_features), (units, n_features))
        self._phases = rng.uniform(0, 2 * math.pi, units)
        self._slope = trend / math.sqrt(n_features)
        self.size = units + n_features + 1
        self._row = np.empty(self.size)

    def one(self, inputs: Floats) -> Floats:
        """The row (size,) for `inputs` (d,), in an array that the next call reuses."""
        _activate(self._weights, self._phases, self._slope, inputs, self._row)
        return self._row

    def many(self, inputs: Floats) -> Floats:
        """The rows (n, size) for `inputs` (n, d)."""
        rows = np.empty((len(inputs), self.size))
        for each, row in zip(inputs, rows, strict=True):
            _activate(self._weights, self._phases, self._slope, each, row)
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
def _activate(weights: Floats, phases: Floats, slope: float, inputs: Floats, row: Floats) -> None:
    units, width = weights.shape
    for unit in range(units):
        phase = phases[unit]
        for j in range(width):
            phase += weights[unit, j] * inputs[j]
        row[unit] = phase
    for unit in range(units):
        row[unit] = math.sqrt(2 / units) * math.cos(row[unit])
    for j in range(width):
        row[units + j] = slope * inputs[j]
    row[units + width] = 1.0
