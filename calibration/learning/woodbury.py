"""Weighted ridge regression that learns and unlearns rows in place, by the Woodbury identity.

For rows H, targets T and weights c, the model holds K⁻¹ = (ridge · I + Hᵀ diag(c) H)⁻¹ and the
output weights β = K⁻¹ Hᵀ diag(c) T. Learning k more rows costs O(k L²), however many came before
(ODAELM Eq. 11 and 12). A negative weight takes a row out again. All memory is taken at the start;
`kernels` explains how the inverse is laid out.
"""

import numpy as np

from calibration.learning import cholesky, kernels
from calibration.learning.arrays import Floats, State, aligned_zeros
from calibration.learning.kernels import TILE

HELD_UPDATES = 32  # a multiple of 4


class Woodbury:
    """A model of `size` inputs, which `grow` can take up to `capacity`, and `outputs` outputs."""

    def __init__(self, size: int, outputs: int, ridge: float = 1.0, capacity: int = 0) -> None:
        self._capacity = max(size, capacity)
        width = _whole_tiles(self._capacity)
        self._half = aligned_zeros(width, width)
        self._held = aligned_zeros(HELD_UPDATES, width)
        self._steps = np.zeros(HELD_UPDATES)
        self._count = 0
        self._padded = aligned_zeros(HELD_UPDATES, width)
        self._output_weights = aligned_zeros(outputs, width)
        self._one_weight = np.empty(1)
        self.size = size
        self.reset(ridge)

    @property
    def output_weights(self) -> Floats:
        """β, (size, outputs): a view, which may be written to."""
        return self._output_weights[:, : self.size].T

    def update(self, rows: Floats, targets: Floats, weights: float | Floats = 1.0) -> None:
        """Learn `rows` (k, size) with `targets` (k, m), at one weight or one for each row.

        Outputs from m on are left alone, which is right as long as their targets are all zero.
        Raises `LinAlgError` at a row that is not finite, or whose removal would leave K
        indefinite; the rows before it have been learned.
        """
        count = len(rows)
        if not isinstance(weights, np.ndarray):
            weight, weights = weights, self._one_weight if count == 1 else np.empty(count)
            weights.fill(weight)
        if (
            rows.shape != (count, self.size)
            or not count == len(targets) == len(weights)
            or targets.shape[1] > len(self._output_weights)
        ):
            raise ValueError(f"rows {rows.shape} and targets {targets.shape} do not fit the model")
        self._count = kernels.absorb(
            self._half,
            self._held,
            self._steps,
            self._count,
            self._padded,
            self._output_weights,
            np.ascontiguousarray(rows),
            np.ascontiguousarray(targets),
            weights,
        )
        if self._count < 0:
            self._count = -1 - self._count
            self._held[self._count :] = self._padded[:] = 0.0
            raise np.linalg.LinAlgError("the update would leave the Gram matrix indefinite")

    def assess(self, row: Floats, outputs: Floats) -> float:
        """Write the first `len(outputs)` predictions for `row` (size,); return h K⁻¹ hᵀ."""
        if len(row) != self.size or len(outputs) > len(self._output_weights):
            raise ValueError(f"row {row.shape} and outputs {outputs.shape} do not fit the model")
        return kernels.assess(
            self._half,
            self._held,
            self._steps,
            self._count,
            self._padded,
            self._output_weights,
            row,
            outputs,
        )

    def predict(self, rows: Floats) -> Floats:
        """The outputs for one row or many."""
        return rows @ self.output_weights

    def solve(self, rows: Floats) -> Floats:
        """rows K⁻¹, for one row or many."""
        half, held = self._half[: self.size, : self.size], self._held[: self._count, : self.size]
        return rows @ half + rows @ half.T - (rows @ held.T * self._steps[: self._count]) @ held

    def inverse_gram(self) -> Floats:
        """K⁻¹ as a new, full matrix."""
        half, held = self._half[: self.size, : self.size], self._held[: self._count, : self.size]
        return half + half.T - (held.T * self._steps[: self._count]) @ held

    def reset(self, ridge: float) -> None:
        """Unlearn everything."""
        self._clear(self.size)
        for start in range(0, self.size, TILE):
            self._half[start : start + TILE, : start + TILE] = 0.0
        np.fill_diagonal(self._half[: self.size, : self.size], 0.5 / ridge)

    def refactor(self, gram: Floats, moments: Floats) -> None:
        """Start afresh from K (n, n) and Hᵀ diag(c) T (n, m). The size becomes n."""
        inverse = cholesky.inverse(gram)
        self.assign(inverse, inverse @ moments)

    def assign(self, inverse_gram: Floats, output_weights: Floats) -> None:
        """Start afresh from K⁻¹ (n, n) and β (n, m). The size becomes n."""
        self._clear(len(inverse_gram))
        for start in range(0, self.size, TILE):
            end = min(start + TILE, self.size)
            strip = self._half[start:end, :end]
            np.add(inverse_gram[start:end, :end], inverse_gram[:end, start:end].T, out=strip)
            strip *= 0.5
            strip[:, start:] *= 0.5
        self.output_weights[:, : output_weights.shape[1]] = output_weights

    def grow(self, cross: Floats, corner: float, moment: Floats) -> None:
        """Add an input: K gains the row [cross, corner], and Hᵀ diag(c) T the row `moment`."""
        if self.size == self._capacity:
            raise ValueError(f"the model already has its {self._capacity} inputs")
        direction = np.append(self.solve(cross), -1.0)
        schur = corner - cross @ direction[:-1]
        if not schur > 0.0:
            raise np.linalg.LinAlgError("the new input would leave the Gram matrix indefinite")
        error = moment - self.predict(cross)
        self.size += 1
        self.output_weights[:] -= np.outer(direction, error / schur)
        self._held[self._count] = 0.0
        self._held[self._count, : self.size] = direction
        self._steps[self._count] = -1.0 / schur
        self._count += 1
        if self._count == HELD_UPDATES:
            kernels.apply_held(self._half, _whole_tiles(self.size), self._held, self._steps)
            self._count = 0

    def fade(self, factor: float) -> None:
        """Multiply K, its ridge included, by `factor`: exponential forgetting."""
        self._half[: self.size, : self.size] /= factor
        # Rounding leaves the diagonal tiles a little lopsided. K⁻¹ does not show it, so no update
        # corrects it, and it would grow with every fade.
        for start in range(0, self.size, TILE):
            tile = self._half[start : start + TILE, start : start + TILE]
            tile[:] = (tile + tile.T) / 2
        self._steps /= factor

    def state(self) -> State:
        """Everything, held-back updates included, so that a restored model rounds alike."""
        return {
            "half": self._half[: self.size, : self.size][_stored(self.size)],
            "held": self._held[: self._count, : self.size].copy(),
            "steps": self._steps[: self._count].copy(),
            "output_weights": self.output_weights.copy(),
        }

    def restore(self, state: State) -> None:
        self._clear(len(state["output_weights"]))
        self._count = len(state["steps"])
        self._half[: self.size, : self.size][_stored(self.size)] = state["half"]
        self._held[: self._count, : self.size] = state["held"]
        self._steps[: self._count] = state["steps"]
        self.output_weights[:] = state["output_weights"]

    def _clear(self, size: int) -> None:
        if size > self._capacity:
            raise ValueError(f"{size} inputs are more than the model's {self._capacity}")
        if size < self.size:
            self._half[size:] = self._half[:, size:] = self._held[:] = self._padded[:] = 0.0
        self._output_weights[:] = self._steps[:] = 0.0
        self.size, self._count = size, 0


def _whole_tiles(size: int) -> int:
    return -(-size // TILE) * TILE


def _stored(size: int) -> np.ndarray:
    """Which elements of `half` are in use, (size, size)."""
    tiles = np.arange(size) // TILE
    return tiles[:, None] >= tiles
