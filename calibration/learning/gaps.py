"""Stand-ins for missing inputs: those of a faulty sensor, or of a purge that has not happened yet.

The sensors of an array overlap, so a ridge regression over the labelled examples predicts the
missing inputs from the rest. One model then serves whichever inputs are at hand.
"""

import numpy as np

from calibration.learning.arrays import Bools, Floats

RIDGE = 0.01  # of an input's variance
PATTERNS = 4  # regressions kept: one for the faults, one for the early answer, and spares


class GapFiller:
    def __init__(self) -> None:
        self._regressions: dict[bytes, tuple[Floats, Floats]] = {}

    def reset(self) -> None:
        """The examples have changed."""
        self._regressions.clear()

    def fill(self, inputs: Floats, missing: Bools, examples: Floats) -> None:
        """Overwrite `inputs[missing]`, by what the other inputs meant in `examples` (n, d)."""
        pattern = missing.tobytes()
        if pattern not in self._regressions:
            if len(self._regressions) == PATTERNS:
                self.reset()
            self._regressions[pattern] = _regress(examples, missing)
        slopes, intercepts = self._regressions[pattern]
        inputs[missing] = inputs[~missing] @ slopes + intercepts


def _regress(examples: Floats, missing: Bools) -> tuple[Floats, Floats]:
    mean = examples.mean(axis=0)
    known, wanted = (examples[:, side] - mean[side] for side in (~missing, missing))
    gram = known.T @ known + RIDGE * len(examples) * np.eye(known.shape[1])
    slopes = np.linalg.solve(gram, known.T @ wanted)
    return slopes, mean[missing] - mean[~missing] @ slopes
