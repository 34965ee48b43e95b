"""Two signs that a cluster is locked on the wrong gas, however certain each guess in it is.

One is a run of exposures, taken for one gas, that are all somewhat novel and far from any
example. The other is a label that the model did not expect, which may be a slip: it would spread
through its cluster unopposed.
"""

import math

import numpy as np

from calibration.learning.arrays import Floats, State
from calibration.learning.interfaces import Evidence

USUAL, LONG_RUN = 2.4, 4.0  # a run adds up log(√(novelty · gap) / usual), at most 1 at a time
NEAR = 0.3  # mean squared difference of inputs, within which a second opinion bears on a label


class Suspicion:
    def __init__(self, gases: int) -> None:
        self._runs = [0.0] * gases
        self._surprises: dict[int, Floats] = {}  # by gas: the inputs of a label to be confirmed

    def follow(self, evidence: Evidence) -> bool:
        """Count an exposure. True if it is part of a long novel run."""
        oddness = math.sqrt(evidence.novelty * evidence.assessment.gap)
        step = min(math.log(oddness / USUAL + 1e-9), 1.0)
        run = self._runs[evidence.gas] = max(self._runs[evidence.gas] + step, 0.0)
        return run > LONG_RUN

    def would_confirm(self, evidence: Evidence) -> bool:
        """Whether its guess rests on a surprising label."""
        inputs = self._surprises.get(evidence.gas)
        if inputs is None:
            return False
        difference = inputs - evidence.inputs
        return bool(difference.dot(difference) < NEAR * len(inputs))

    def asked(self, evidence: Evidence) -> None:
        self._runs[evidence.gas] = 0.0
        if self.would_confirm(evidence):
            del self._surprises[evidence.gas]

    def surprised(self, gas: int, inputs: Floats) -> None:
        self._surprises[gas] = inputs.copy()

    def state(self) -> State:
        return {
            "runs": np.array(self._runs),
            "gases": np.array(list(self._surprises), np.int64),
            "inputs": np.array(list(self._surprises.values())),
        }

    def restore(self, state: State) -> None:
        self._runs = state["runs"].tolist()
        self._surprises = dict(zip(state["gases"].tolist(), state["inputs"].copy(), strict=True))
