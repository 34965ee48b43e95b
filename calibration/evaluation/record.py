"""What happened in one run of the lifetime protocol, and the scores that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Record:
    """Every array is (n,), with one entry for each exposure in the order streamed."""

    truth: NDArray[np.str_]
    batch: NDArray[np.intp]  # position of the exposure's batch in the stream, from 0
    guess: NDArray[np.str_]  # `best_guess` before any label for it; "" where there was none
    identified: NDArray[np.bool_]  # False where the subject called it unlike anything taught
    confidence: NDArray[np.float64]
    asked: NDArray[np.bool_]
    taught: NDArray[np.bool_]  # the answer came before the stream ended, and was accepted

    @property
    def correct(self) -> NDArray[np.bool_]:
        return np.asarray(self.guess == self.truth)

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def labels(self) -> int:
        return int(self.taught.sum())

    @property
    def recall(self) -> dict[str, float]:
        """The share of each streamed gas's exposures that were named correctly."""
        correct = self.correct
        return {str(gas): float(correct[self.truth == gas].mean()) for gas in np.unique(self.truth)}

    @property
    def brier(self) -> float:
        """Mean squared error of `confidence`. The best constant gets accuracy × (1 − accuracy)."""
        return float(np.mean((self.confidence - self.correct) ** 2))

    @property
    def auroc(self) -> float:
        """The chance that a right answer was more confident than a wrong one; NaN without both."""
        right, wrong = self.confidence[self.correct], np.sort(self.confidence[~self.correct])
        if not len(right) or not len(wrong):
            return float("nan")
        below = np.searchsorted(wrong, right, "left") + np.searchsorted(wrong, right, "right")
        return float(below.mean() / (2 * len(wrong)))

    def of_batch(self, batch: int) -> "Record":
        chosen = self.batch == batch
        return Record(**{name: values[chosen] for name, values in vars(self).items()})

    @staticmethod
    def join(runs: "Sequence[Record]") -> "Record":
        names = vars(runs[0])
        return Record(**{name: np.concatenate([vars(run)[name] for run in runs]) for name in names})
