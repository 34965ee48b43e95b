"""Every labelled exposure as raw features: the truth, of which the classifier is a cache.

The calibration rows come first and stay. Taught labels follow, oldest first, up to a bound. Past it
the oldest labels of the gases that have most make room, so a rare gas is never crowded out.
"""

import numpy as np

from calibration.errors import InputError
from calibration.learning.arrays import Bools, Floats, Ints, State, newest_of_each_gas
from calibration.learning.interfaces import Examples

CALIBRATION = -1  # in place of an exposure id
DROPPED_AT_ONCE = 100  # since the model must be rebuilt each time


class ExampleSet:
    def __init__(self, features: Floats, gases: Ints, ppm: Floats, max_labels: int) -> None:
        """Start from a calibration set, which may be empty: (n, d), (n,) and (n,)."""
        self._max_labels = max_labels
        self.fill(features, gases, ppm, np.full(len(gases), CALIBRATION))

    def __len__(self) -> int:
        return self._count

    @property
    def features(self) -> Floats:
        return self._features[: self._count]

    @property
    def inputs(self) -> Floats:
        """The features after scaling. The model fills them in, and they are not saved."""
        return self._inputs[: self._count]

    @property
    def gases(self) -> Ints:
        return self._gases[: self._count]

    @property
    def ppm(self) -> Floats:
        return self._ppm[: self._count]

    @property
    def exposure_ids(self) -> Ints:
        return self._exposure_ids[: self._count]

    def scaled(self) -> Examples:
        return Examples(self.features, self.inputs, self.gases, self.source)

    def find(self, exposure_id: int) -> int | None:
        """The row that holds this exposure's label."""
        rows = np.flatnonzero(self.exposure_ids[self.source :] == exposure_id)
        return self.source + int(rows[0]) if len(rows) else None

    def add(self, exposure_id: int, features: Floats, gas: int, ppm: float) -> bool:
        """Returns whether old labels were dropped to make room."""
        full = self._count - self.source == self._max_labels
        if full:
            self._make_room()
        row = self._count
        self._features[row], self._gases[row] = features, gas
        self._ppm[row], self._exposure_ids[row] = ppm, exposure_id
        self._count += 1
        return full

    def remove(self, rows: Bools) -> None:
        """Drop the rows marked in `rows` (n,)."""
        first = int(np.argmax(rows))
        kept = first + np.flatnonzero(~rows[first:])
        self.source -= int(rows[: self.source].sum())
        self._count = first + len(kept)
        for column in self._features, self._inputs, self._gases, self._ppm, self._exposure_ids:
            column[first : self._count] = column[kept]

    def state(self) -> State:
        names = "features", "gases", "ppm", "exposure_ids"
        return {name: getattr(self, name).copy() for name in names}

    def restore(self, state: State) -> None:
        self.fill(state["features"], state["gases"], state["ppm"], state["exposure_ids"])

    def fill(self, features: Floats, gases: Ints, ppm: Floats, exposure_ids: Ints) -> None:
        self.source = int(np.sum(exposure_ids == CALIBRATION))
        self._count = len(gases)
        capacity = self.source + self._max_labels
        if self._count > capacity:
            raise InputError(f"this model needs max_labels of at least {self._count - self.source}")
        # Written to now, so that the process does not grow as the labels come.
        self._features: Floats = np.full((capacity, features.shape[1]), 0.0)
        self._inputs = self._features.copy()
        self._gases, self._exposure_ids = np.zeros((2, capacity), np.int64)
        self._ppm = np.zeros(capacity)
        self.features[:], self.gases[:] = features, gases
        self.ppm[:], self.exposure_ids[:] = ppm, exposure_ids

    def _make_room(self) -> None:
        dropped = np.arange(self._count) >= self.source
        kept = newest_of_each_gas(self.gases[self.source :], self._max_labels - DROPPED_AT_ONCE)
        dropped[self.source + kept] = False
        self.remove(dropped)
