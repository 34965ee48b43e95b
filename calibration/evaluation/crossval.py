"""Cross-validation that keeps each group, such as a recording's exposures, on one side of a split.

Exposures from one recording share its day, its baseline and its jar, so testing on one after
training on another would flatter the model.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibration.learning.arrays import originals
from calibration.learning.recognizer import Recognizer
from calibration.sources.rows import Rows

MOST_LEFT_OUT_SINGLY = 100  # groups; more are dealt into folds, so that the cost stays linear
FOLDS = 10
USEFUL_GAIN = 0.25  # of the way from chance to no errors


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
    def learnable(self) -> bool | None:
        """Whether the accuracy is usefully above chance, and by two standard errors."""
        if self.accuracy is None or self.chance is None or self.chance == 1:
            return None
        luck = 2 * math.sqrt(self.chance * (1 - self.chance) / len(self.truth))
        return self.accuracy == 1 or (
            self.accuracy - self.chance > max(luck, USEFUL_GAIN * (1 - self.chance))
        )

    @property
    def confusions(self) -> Counter[tuple[str, str]]:
        """How often each (gas, guess) went wrong."""
        pairs = zip(self.truth, self.guesses, strict=True)
        return Counter(pair for pair in pairs if pair[0] != pair[1])


def splits(gases: NDArray[np.str_], groups: NDArray[np.int64]) -> Iterator[NDArray[np.bool_]]:
    """For each fold, the rows to hold out. Groups are dealt out gas by gas, to balance the folds.

    A group is held out only if one of its gases is also in another group.
    """
    _, first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    gas_of_row = np.unique(gases, return_inverse=True)[1]
    pairs = np.unique(np.column_stack([group_of_row, gas_of_row]), axis=0)
    testable = np.unique(pairs[np.bincount(pairs[:, 1])[pairs[:, 1]] > 1, 0])
    dealt = testable[np.argsort(gas_of_row[first][testable], kind="stable")]
    folds = len(dealt) if len(dealt) <= MOST_LEFT_OUT_SINGLY else FOLDS
    for fold in range(folds):
        yield np.isin(group_of_row, dealt[fold::folds])


def cross_validate(
    rows: Rows, groups: NDArray[np.int64], fit: Callable[[Rows], Recognizer]
) -> Validation:
    """`groups` is (n,). A row is tested by a model that was taught its gas, but no copy of it."""
    truth: list[str] = []
    guesses: list[str] = []
    folds = 0
    for held_out in splits(rows.gases, groups[originals(rows.features, rows.gases)]):
        taught = np.unique(rows.gases[~held_out])
        if len(taught) < 2:
            continue
        model, tested = fit(rows.take(~held_out)), held_out & np.isin(rows.gases, taught)
        truth += rows.gases[tested].tolist()
        guesses += [model.classify(x).best_guess or "" for x in rows.features[tested]]
        folds += 1
    return Validation(truth, guesses, folds, sorted(set(rows.gases.tolist()) - set(truth)))
