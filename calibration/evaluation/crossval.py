"""Cross-validation that keeps each group, such as a recording's exposures, on one side of a split.

Exposures from one recording share its day, its baseline and its jar, so testing on one after
training on another would flatter the model.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibration.learning.recognizer import Recognizer
from calibration.sources.rows import Rows

MOST_LEFT_OUT_SINGLY = 100  # groups; more are dealt into folds, so that the cost stays linear
FOLDS = 10


@dataclass(frozen=True)
class Validation:
    truth: list[str]  # of the rows that could be tested
    guesses: list[str]
    folds: int
    untested: list[str]  # gases with a single group, which cannot be on both sides

    @property
    def accuracy(self) -> float | None:
        return 1 - self.confusions.total() / len(self.truth) if self.truth else None

    @property
    def chance(self) -> float | None:
        """What always guessing the commonest gas would score."""
        return max(Counter(self.truth).values()) / len(self.truth) if self.truth else None

    @property
    def confusions(self) -> Counter[tuple[str, str]]:
        """How often each (gas, guess) went wrong."""
        pairs = zip(self.truth, self.guesses, strict=True)
        return Counter(pair for pair in pairs if pair[0] != pair[1])


def splits(gases: NDArray[np.str_], groups: NDArray[np.int64]) -> Iterator[NDArray[np.bool_]]:
    """For each fold, the rows to test. Groups are dealt out gas by gas, so folds are balanced."""
    _, first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    _, gas_of_group, groups_of_gas = np.unique(
        gases[first], return_inverse=True, return_counts=True
    )
    testable = np.flatnonzero(groups_of_gas[gas_of_group] > 1)
    dealt = testable[np.argsort(gas_of_group[testable], kind="stable")]
    folds = len(dealt) if len(dealt) <= MOST_LEFT_OUT_SINGLY else FOLDS
    for fold in range(folds):
        yield np.isin(group_of_row, dealt[fold::folds])


def cross_validate(
    rows: Rows, groups: NDArray[np.int64], fit: Callable[[Rows], Recognizer]
) -> Validation:
    """`groups` is (n,); the rows of a group are all of one gas."""
    truth: list[str] = []
    guesses: list[str] = []
    folds = 0
    for tested in splits(rows.gases, groups):
        model = fit(rows.take(~tested))
        truth += rows.gases[tested].tolist()
        guesses += [model.classify(x).best_guess or "" for x in rows.features[tested]]
        folds += 1
    return Validation(truth, guesses, folds, sorted(set(rows.gases.tolist()) - set(truth)))
