"""A view of features in two dimensions, for drawing where the gases lie."""

import numpy as np
from numpy.typing import NDArray

from calibration.learning.arrays import Floats
from calibration.learning.scaling import Scaler


class Projection:
    """The two discriminant axes that best separate the gases of (n, d) `features`, with n > 1."""

    def __init__(self, features: Floats, gases: NDArray[np.str_]) -> None:
        self._scaler = Scaler(features.shape[1])
        self._scaler.fit(features)
        inputs = self._inputs(features)
        means = np.array([inputs[gases == gas].mean(axis=0) for gas in np.unique(gases)])
        # The ridge keeps whitening from magnifying directions that have almost no variance.
        values, vectors = np.linalg.eigh(np.cov(inputs.T) + np.eye(inputs.shape[1]))
        whiten = vectors / np.sqrt(values)
        self._axes = whiten @ np.linalg.svd((means - means.mean(axis=0)) @ whiten)[2][:2].T

    def __call__(self, features: Floats) -> Floats:
        """(n, 2) points for (n, d) features."""
        return np.asarray(self._inputs(features) @ self._axes)

    def _inputs(self, features: Floats) -> Floats:
        """One feature gives one axis, so the second is then constant."""
        inputs = self._scaler.scaled(features)
        return np.pad(inputs, ((0, 0), (0, 1))) if inputs.shape[1] == 1 else inputs
