"""Labelled exposures as a table: what every source of training data gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Rows:
    features: NDArray[np.float64]  # (n, d)
    gases: NDArray[np.str_]  # (n,)
    ppm: NDArray[np.float64]  # (n,), NaN where unknown
    columns: tuple[str, ...] = ()  # the features' names, in rows straight from a table

    def __len__(self) -> int:
        return len(self.gases)

    def take(self, indices: ArrayLike | slice) -> Self:
        """The rows picked by an index array, a mask or a slice."""
        picked = indices if isinstance(indices, slice) else np.asarray(indices)
        if isinstance(picked, np.ndarray) and picked.size == 0:
            picked = slice(0)  # an empty list comes out as floats, which cannot index
        return type(self)(self.features[picked], self.gases[picked], self.ppm[picked])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.gases for part in parts]),
            np.concatenate([part.ppm for part in parts]),
        )
