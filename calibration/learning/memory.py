"""The exposures that the default learner holds, one for each node of its graph.

A refit lays them out as the anchor examples, then the unlabelled exposures that it keeps, oldest
first. Later exposures are appended.
"""

import numpy as np

from calibration.learning.arrays import Floats, Ints, State, newest_of_each_gas
from calibration.learning.interfaces import Guesses

UNLABELLED = 640  # kept at a refit
EXAMPLE = -1  # in place of the exposure id of a node that has a label


class Memory:
    """Its arrays are valid up to `count`."""

    def __init__(self, capacity: int, n_features: int) -> None:
        self.count = self.anchors = self.fitted = 0  # `fitted` is the count at the last refit
        self.features = np.zeros((capacity, n_features))
        self.exposure_ids, self.gases = np.zeros((2, capacity), np.int64)
        self.guessed = np.zeros(capacity, bool)  # whether it is learned as its gas, unlabelled
        self.novelty = np.zeros(capacity + 1)  # when it came; 0 once a label has reached it

    def worth_keeping(self) -> Ints:
        """Each gas's latest unlabelled nodes, so months of one gas cannot push out the others."""
        nodes = np.flatnonzero(self.exposure_ids[: self.count] != EXAMPLE)
        return nodes[newest_of_each_gas(self.gases[nodes], UNLABELLED)]

    def fill(self, guesses: Guesses) -> None:
        kept = newest_of_each_gas(guesses.gases, UNLABELLED)
        self.count = count = len(kept)
        self.exposure_ids[:count], self.features[:count], self.gases[:count] = (
            column[kept] for column in guesses
        )
        self.guessed[:count], self.novelty[:count] = True, 0.0

    def lay_out(self, features: Floats, gases: Ints, kept: Ints) -> None:
        """Start again from anchors with these `features` and `gases`, and the nodes `kept`."""
        self.anchors = len(gases)
        self.count = self.fitted = self.anchors + len(kept)
        for name, of_anchors in zip(_COLUMNS, (features, EXAMPLE, gases, False, 0), strict=True):
            column = getattr(self, name)
            column[self.anchors : self.count] = column[kept]
            column[: self.anchors] = of_anchors

    def add(
        self, exposure_id: int, features: Floats, gas: int, guessed: bool, novelty: float
    ) -> None:
        node = self.count
        self.exposure_ids[node], self.features[node] = exposure_id, features
        self.gases[node], self.guessed[node], self.novelty[node] = gas, guessed, novelty
        self.count += 1

    def state(self) -> State:
        columns = {name: getattr(self, name)[: self.count].copy() for name in _COLUMNS}
        return columns | {"counts": np.array([self.count, self.anchors, self.fitted])}

    def restore(self, state: State) -> None:
        self.count, self.anchors, self.fitted = state["counts"].tolist()
        for name in _COLUMNS:
            getattr(self, name)[: self.count] = state[name]


_COLUMNS = "features", "exposure_ids", "gases", "guessed", "novelty"
