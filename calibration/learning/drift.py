"""How far the array has moved from its calibration, in standard deviations of the calibration set.

Each gas's recent exposures are compared with its first examples, so a change in the mix of gases is
not drift. Nor is a move along the direction in which exposures of one gas differ most, which is
mostly their concentration, nor the scatter that a mean of few exposures has by chance.
"""

import math

import numpy as np

from calibration.learning.arrays import Floats, Ints
from calibration.learning.examples import ExampleSet
from calibration.learning.scaling import Scaler

RECENT_EXPOSURES = 100
FIRST_EXAMPLES = 10  # stand in for the calibration of a gas that had none


class DriftGauge:
    def __init__(self, examples: ExampleSet) -> None:
        first = np.arange(len(examples)) < examples.source
        for gas in np.setdiff1d(examples.gases, examples.gases[first]):
            first[np.flatnonzero(examples.gases == gas)[:FIRST_EXAMPLES]] = True
        features, gases = examples.features[first], examples.gases[first]
        self._scaler = Scaler(features.shape[1])
        self._scaler.fit(features)
        inputs = self._scaler.scaled(features)
        self._centres = {gas: inputs[gases == gas].mean(axis=0) for gas in set(gases.tolist())}
        inputs -= [self._centres[gas] for gas in gases.tolist()]
        self._level = np.linalg.eigh(inputs.T @ inputs)[1][:, -1]

    def read(self, features: Floats, gases: Ints) -> float:
        """The root mean square move of an input, for exposures (n, d) taken to be `gases` (n,)."""
        inputs = self._scaler.scaled(features)
        total, count = 0.0, 0
        for gas, centre in self._centres.items():
            moves = inputs[gases == gas] - centre
            if len(moves) > 1:
                moves -= np.outer(moves @ self._level, self._level)
                total += np.mean(len(moves) * moves.mean(axis=0) ** 2 - moves.var(axis=0, ddof=1))
                count += len(moves)
        return math.sqrt(max(total, 0.0) / max(count, 1))
