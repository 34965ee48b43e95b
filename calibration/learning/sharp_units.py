"""Hidden units centred on examples, for gases that a smooth boundary cannot separate.

Each is the sum of two Laplace kernels. One takes the city-block distance over the most relevant
inputs, and behaves much like a forest. The other takes the whitened distance, and finds
differences that lie in a combination of inputs.
"""

import math

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats, squared_distances
from calibration.learning.metric import Metric

HEIGHT = 3.0  # of each kernel; the Fourier units' is 1
JITTER = 0.01  # keeps the penalty positive when two centres coincide


class SharpUnits:
    def __init__(self, centres: Floats, metric: Metric) -> None:
        """`centres` (m, d) are inputs."""
        self.centres, self._metric = centres, metric
        self._weighted, self._points = centres * metric.shares, centres @ metric.whitening
        self._spread = float(self._points.var(axis=0).sum()) or 1.0

    def rows(self, inputs: Floats) -> Floats:
        """(n, m), for `inputs` (n, d)."""
        whitened = squared_distances(inputs @ self._metric.whitening, self._points)
        blocks = _city_block(inputs * self._metric.shares, self._weighted)
        kernels = np.exp(-blocks) + np.exp(-np.sqrt(np.abs(whitened) / self._spread))
        return np.asarray(HEIGHT * kernels)

    def penalty(self) -> Floats:
        """(m, m). With this in place of the identity in the ridge, the fit is the kernel's own."""
        return self.rows(self.centres) + JITTER * np.eye(len(self.centres))


@vector_kernel
def _city_block(a: Floats, b: Floats) -> Floats:
    distances = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for k in range(len(b)):
            total = 0.0
            for j in range(a.shape[1]):
                total += math.fabs(a[i, j] - b[k, j])
            distances[i, k] = total
    return distances
