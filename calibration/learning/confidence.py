"""The chance that a guess is right, from where it lies and from the device's own record.

A guess's odds fall with its novelty and its distance from the examples. Certainty does not raise
them: a model that has learned its own guesses is as certain of a wrong cluster as of a right one.
No curve fits every array, so three things move the odds:

- an offset, fitted to this device's checks: examples held out of a trial model, and labels since;
- the guesses that labels have lately overruled;
- the errors, beyond the usual rate, that are likely to have passed since the last few labels.
"""

import math
from collections.abc import Sequence

import numpy as np

from calibration.learning.arrays import State
from calibration.learning.interfaces import Evidence
from calibration.learning.novelty import UNKNOWN_ABOVE

SURE_ENOUGH = 0.6  # the confidence under which no gas is named
BASE, PER_GAP, PER_NOVELTY, IF_CONTESTED = 2.65, -0.35, -0.75, -1.0  # see `log_odds`
PER_LEAD = 12.0  # the most log odds that a lead of 1 can give, so a near tie is never sure
MOST_IF_UNKNOWN = 0.75  # it may be a gas that was never taught
MEMORY = 200  # checks that are kept, and exposures that the running counts remember
PRIOR_PRECISION = 0.2  # of the offset about 0
TELLING = 5.0  # the certainty at which a label is half a check: doubtful guesses are asked about
UNCHECKED_COST = 0.95  # log odds, times log(1 + unchecked errors)
OVERRULED_COST = 0.6  # log odds, times log(1 + overruled guesses)
HELD_OUT = -1  # in place of a check's exposure id


def log_odds(gap: float, novelty: float, contested: bool) -> float:
    """That a guess is right, before the device's own record is counted."""
    return (
        BASE
        + PER_GAP * math.log1p(gap)
        + PER_NOVELTY * math.log1p(novelty / UNKNOWN_ABOVE)
        + IF_CONTESTED * contested
    )


def probability(odds: float) -> float:
    """From log odds."""
    return 0.5 + 0.5 * math.tanh(odds / 2)


class Confidence:
    def __init__(self) -> None:
        self.accuracy: float | None = None  # the running mean of the confidence
        self.unanswered = 0  # label requests since the last label
        # Columns: log odds, whether right, exposure id, the count of exposures then, and weight.
        self._checks = np.empty((0, 5))
        self._now = self._usual_risk = self._unchecked = 0.0
        self._fit()

    def of(self, evidence: Evidence, gases: int) -> float:
        """Never under the chance of a guess at random among so many `gases`."""
        overruled = self._overruled * math.exp((self._overruled_at - self._now) / MEMORY)
        cost = UNCHECKED_COST * math.log1p(self._unchecked)
        cost += OVERRULED_COST * math.log1p(overruled)
        chance = probability(min(evidence.log_odds + self._offset - cost, PER_LEAD * evidence.lead))
        if evidence.unknown:
            chance = min(chance, MOST_IF_UNKNOWN)
        return max(min(chance, self._ceiling), 1 / gases)

    def start(self, log_odds: Sequence[float], right: Sequence[bool]) -> None:
        """Replace the record with the results on held-out examples."""
        if right:
            checks = [(*each, HELD_OUT, 0, 1) for each in zip(log_odds, right, strict=True)]
            self._checks, self.accuracy = np.array(checks[-MEMORY:]), float(np.mean(right))
            self._usual_risk = float(np.mean([probability(-each) for each in log_odds]))
            self._fit()

    def note(self, log_odds: float, confidence: float) -> None:
        """Count an exposure."""
        self._now += 1
        excess = probability(-log_odds) - self._usual_risk
        self._unchecked = max(self._unchecked * (1 - 1 / MEMORY) + excess, 0.0)
        before = confidence if self.accuracy is None else self.accuracy
        self.accuracy = before + (confidence - before) / min(self._now + len(self._checks), MEMORY)

    def answered(self) -> None:
        self.unanswered = 0
        self._unchecked /= 2

    def check(self, exposure_id: int, before: Evidence, right: bool) -> None:
        """Count a label, against what the model made of its exposure just `before` it."""
        weight = before.certainty**2 / (before.certainty**2 + TELLING**2)
        check = before.log_odds, right, exposure_id, self._now, weight
        self._checks = np.vstack([self._checks, check])[-MEMORY:]
        self._fit()

    def drop(self, exposure_id: int) -> None:
        """The label has been corrected or withdrawn, so it says nothing about the guess."""
        self._checks = self._checks[self._checks[:, 2] != float(exposure_id)]
        self._fit()

    def state(self) -> State:
        accuracy = math.nan if self.accuracy is None else self.accuracy
        counts = accuracy, self.unanswered, self._now, self._usual_risk, self._unchecked
        return {"checks": self._checks.copy(), "counts": np.array(counts)}

    def restore(self, state: State) -> None:
        accuracy, unanswered, *counts = state["counts"].tolist()
        self.accuracy, self.unanswered = None if math.isnan(accuracy) else accuracy, int(unanswered)
        self._now, self._usual_risk, self._unchecked = counts
        self._checks = state["checks"].copy()
        self._fit()

    def _fit(self) -> None:
        """Count the overruled guesses, and find the likeliest offset by short Newton steps."""
        odds, right, ids, times, weights = self._checks.T
        self._overruled_at = float(times.max(initial=0.0))
        overruled = times[(right == 0) & (ids != HELD_OUT)]
        self._overruled = float(np.exp((overruled - self._overruled_at) / MEMORY).sum())
        # If even the surest third of the checks were mostly wrong, high odds mean nothing here.
        surest = right[np.argsort(-odds)[: len(odds) // 3]]
        self._ceiling = float(surest.mean()) if len(surest) >= 5 and surest.mean() < 0.5 else 1.0
        self._offset = 0.0
        for _ in range(6):
            chance = 0.5 + 0.5 * np.tanh((odds + self._offset) / 2)
            gradient = weights @ (right - chance) - PRIOR_PRECISION * self._offset
            step = float(gradient / (weights @ (chance * (1 - chance)) + PRIOR_PRECISION))
            self._offset += min(max(step, -1.0), 1.0)
