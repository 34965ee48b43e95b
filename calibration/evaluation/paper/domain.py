"""One target domain of the paper's experiments, prepared as the authors' code prepares it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calibration.learning.arrays import Floats, Ints
from calibration.sources.rows import Rows

HIDDEN_UNITS = 1000
SOURCE_WEIGHT, LABELLED_WEIGHT, UNLABELLED_WEIGHT = 0.1, 100.0, 0.1  # C_S, C_T, C_Tu


class Batch(NamedTuple):
    inputs: Floats  # (n, d), from 0 to 1
    classes: Ints  # (n,)


class Domain:
    """The last of `batches` is the target, in a random order; the one before it is the source."""

    def __init__(self, batches: Sequence[Rows], seed: int, units: int = HIDDEN_UNITS) -> None:
        self.seed, self.units = seed, units
        rng = np.random.default_rng([seed, len(batches)])
        gases = np.unique(np.concatenate([rows.gases for rows in batches]))
        shuffled = batches[-1].take(rng.permutation(len(batches[-1])))
        *self.earlier, self.target = (
            Batch(_min_max(rows.features), np.searchsorted(gases, rows.gases))
            for rows in [*batches[:-1], shuffled]
        )
        self.source = self.earlier[-1]
        self.codes = 2 * np.eye(len(gases)) - 1  # each class's ±1 one-hot target
        self._weights = rng.uniform(-1, 1, (shuffled.features.shape[1], units))
        self._biases = rng.uniform(0, 1, units)

    def hidden(self, inputs: Floats) -> Floats:
        """Radial basis units: (n, d) inputs to (n, units) rows."""
        rows = inputs @ self._weights
        rows += self._biases
        np.square(rows, out=rows)
        return np.asarray(np.exp(np.negative(rows, out=rows), out=rows))

    def normal_equations(self, batch: Batch, weight: float) -> tuple[Floats, Floats]:
        """I + C HᵀH and C HᵀT, whose solution is an ELM of `batch`."""
        rows = self.hidden(batch.inputs)
        gram = np.eye(self.units) + weight * (rows.T @ rows)
        return gram, weight * rows.T @ self.codes[batch.classes]

    @cached_property
    def target_rows(self) -> Floats:
        return self.hidden(self.target.inputs)

    @cached_property
    def source_equations(self) -> tuple[Floats, Floats]:
        return self.normal_equations(self.source, SOURCE_WEIGHT)

    @cached_property
    def source_weights(self) -> Floats:
        """β_S."""
        return np.asarray(np.linalg.solve(*self.source_equations))


def _min_max(features: Floats) -> Floats:
    span = np.ptp(features, axis=0)
    return np.asarray((features - features.min(axis=0)) / np.where(span > 0, span, 1))
