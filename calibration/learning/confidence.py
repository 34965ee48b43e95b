"""The chance that a guess is right, corrected by the device's own record.

A fixed curve gives each guess its log odds, but no curve fits every array. So a slope and an offset
are fitted to this device's checks: examples held out of a trial model, and every label since,
against what the model thought just before it. Labels come mostly for doubtful exposures, which
does not bias a fit that is conditional on the odds. The errors that are expected to have passed
since the last few labels lower the odds further.
"""

import math
from collections.abc import Sequence

import numpy as np

from calibration.learning.arrays import State
from calibration.learning.certainty import probability

SURE_ENOUGH = 0.6  # the confidence under which no gas is named
HELD_OUT = -1
CHECKS = 200  # kept
CHECK_DECAY = 0.97  # of a check's weight, for each later label
PRIOR_PRECISION = np.array([4.0, 0.5])  # of the slope about 1, and of the offset about 0
MEMORY = 200  # exposures, for the estimate of accuracy and for the unchecked errors
UNCHECKED_COST = 1.0  # log odds, against log(1 + unchecked errors)


class Confidence:
    def __init__(self) -> None:
        self.accuracy: float | None = None
        self.unanswered = 0  # label requests since the last label
        self._checks = np.empty((0, 3))  # log odds, whether right, exposure id or HELD_OUT
        self._slope, self._offset, self._unchecked = 1.0, 0.0, 0.0

    def of(self, log_odds: float) -> float:
        penalty = UNCHECKED_COST * math.log1p(self._unchecked)
        return probability(self._slope * log_odds + self._offset - penalty)

    def start(self, log_odds: Sequence[float], right: Sequence[bool]) -> None:
        """Replace the record with the results on held-out examples."""
        if right:
            self._checks = np.column_stack([log_odds, right, np.full(len(right), HELD_OUT)])
            self._checks = self._checks[-CHECKS:]
            self.accuracy = float(np.mean(right))
            self._fit()

    def note(self, log_odds: float, confidence: float, asked: bool) -> None:
        """Count an exposure."""
        self.unanswered += asked
        self._unchecked += probability(-log_odds) - self._unchecked / MEMORY
        before = confidence if self.accuracy is None else self.accuracy
        self.accuracy = before + (confidence - before) / MEMORY

    def answered(self) -> None:
        self.unanswered = 0
        self._unchecked /= 2

    def check(self, exposure_id: int, log_odds: float, right: bool) -> None:
        """Count a label, for an exposure whose guess had these odds."""
        self._checks = np.vstack([self._checks, [log_odds, right, exposure_id]])[-CHECKS:]
        self._fit()

    def drop(self, exposure_id: int) -> None:
        """The label has been corrected or withdrawn, so it says nothing about the guess."""
        self._checks = self._checks[self._checks[:, 2] != float(exposure_id)]
        self._fit()

    def state(self) -> State:
        accuracy = math.nan if self.accuracy is None else self.accuracy
        counts = np.array([accuracy, self.unanswered, self._unchecked])
        return {"checks": self._checks.copy(), "counts": counts}

    def restore(self, state: State) -> None:
        accuracy, unanswered, self._unchecked = state["counts"].tolist()
        self.accuracy, self.unanswered = None if math.isnan(accuracy) else accuracy, int(unanswered)
        self._checks = state["checks"].copy()
        self._fit()

    def _fit(self) -> None:
        """The most probable slope and offset, by Newton steps that are kept short."""
        odds, right, ids = self._checks.T
        labels = ids != HELD_OUT
        weights = CHECK_DECAY ** (labels.sum() - np.cumsum(labels))
        design, prior = np.column_stack([odds, np.ones(len(odds))]), np.array([1.0, 0.0])
        line = np.zeros(2)
        for _ in range(12):
            chance = 0.5 + 0.5 * np.tanh(design @ line / 2)
            gradient = design.T @ (weights * (right - chance)) - PRIOR_PRECISION * (line - prior)
            curvature = (design.T * (weights * chance * (1 - chance))) @ design
            line += np.clip(np.linalg.solve(curvature + np.diag(PRIOR_PRECISION), gradient), -1, 1)
        self._slope, self._offset = max(float(line[0]), 0.0), float(line[1])
