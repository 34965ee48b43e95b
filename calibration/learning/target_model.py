"""ODAELM-T's model of one target domain, on hidden-layer rows (Eq. 16 to 48).

It minimises ridge · ‖β‖² + C_T ‖T − H_T β‖² + C_Tu ‖H_Tu (β_S − β)‖². An unlabelled row is thus an
ordinary row whose target is the source model's output, and removing it is the same update with the
weight negated, so all three kinds of learning are `Woodbury.update`.

Case 2, while there are fewer labelled rows than hidden units, keeps β in the span of the labelled
rows. The paper's coordinates for that span need (H_T H_Tᵀ)⁻¹, which fails at one repeated row;
here the regression runs in an orthonormal basis of it. A label adds a direction, and what the rows
so far say about that direction comes from `_Sums`. At the hand-over to case 1, K is factored afresh
from the same sums.
"""

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Floats, State, nest, part
from calibration.learning.woodbury import Woodbury

NEW_DIRECTION = 1e-4  # the least part of a labelled row, by length, that must lie outside the span


class TargetModel:
    """Rows are (k, size) and targets (k, outputs). All memory is taken at the start."""

    def __init__(
        self, size: int, outputs: int, ridge: float, labelled: float, unlabelled: float
    ) -> None:
        """`labelled` and `unlabelled` are the weights C_T and C_Tu."""
        self._size, self._ridge = size, ridge
        self._labelled, self._unlabelled = labelled, unlabelled
        self._source = np.zeros((outputs, size))
        self._basis = np.zeros((size, size))
        self._sums = _Sums(size, outputs)
        self._model = Woodbury(0, outputs, capacity=size)
        self.labels = 0

    @property
    def handed_over(self) -> bool:
        """Whether case 1 holds."""
        return self.labels >= self._size

    @property
    def basis(self) -> Floats:
        """Orthonormal rows (r, size) that span the labelled rows; the identity in case 1."""
        return self._basis[: self._model.size]

    @property
    def basis_weights(self) -> Floats:
        """β_T in `basis`, (r, outputs)."""
        return self._model.output_weights

    @property
    def output_weights(self) -> Floats:
        """β_T, (size, outputs). It is zero until a row is labelled."""
        return self.basis.T @ self.basis_weights

    def begin(self, source_weights: Floats) -> None:
        """Open a target domain with no rows, under the source model β_S (size, outputs)."""
        self._source[:] = source_weights.T
        self._sums.clear()
        self._model.assign(np.empty((0, 0)), np.empty((0, 0)))
        self.labels = 0

    def add_unlabelled(self, rows: Floats) -> None:
        self._update(rows, rows @ self._source.T, self._unlabelled)

    def remove_unlabelled(self, rows: Floats) -> None:
        self._update(rows, rows @ self._source.T, -self._unlabelled)

    def add_labelled(self, rows: Floats, targets: Floats) -> None:
        for row in rows:
            if not self.handed_over:
                self._widen(row)
            self.labels += 1
            if self.labels == self._size:
                self._hand_over()
        self._update(rows, targets, self._labelled)

    def assess(self, row: Floats, outputs: Floats) -> float:
        """As `Woodbury.assess`. Outside the span only the ridge limits the leverage."""
        inside = self._coordinates(row)
        outside = max(float(row @ row - inside @ inside), 0.0)
        return self._model.assess(inside, outputs) + outside / self._ridge

    def state(self) -> State:
        own = {
            "source": self._source.copy(),
            "basis": self.basis.copy(),
            "labels": np.array(self.labels),
        }
        return own | nest(sums=self._sums.state(), model=self._model.state())

    def restore(self, state: State) -> None:
        self._sums.restore(part(state, "sums"))
        self._model.restore(part(state, "model"))
        self._source[:], self.basis[:] = state["source"], state["basis"]
        self.labels = int(state["labels"])

    def _coordinates(self, rows: Floats) -> Floats:
        return rows if self.handed_over else rows @ self.basis.T

    def _update(self, rows: Floats, targets: Floats, weight: float) -> None:
        self._model.update(self._coordinates(rows), targets, weight)
        if not self.handed_over:
            self._sums.add(rows, targets, weight)

    def _widen(self, row: Floats) -> None:
        basis, direction = self.basis, row
        for _ in range(2):  # once leaves a nearly dependent row far from orthogonal
            direction = direction - (basis @ direction) @ basis
        length = np.linalg.norm(direction)
        if length <= NEW_DIRECTION * np.linalg.norm(row):
            return
        direction /= length
        pull, moment = self._sums.along(direction)
        self._model.grow(basis @ pull, self._ridge + float(direction @ pull), moment)
        self.basis[-1] = direction

    def _hand_over(self) -> None:
        gram, moments = self._sums.totals()
        self._basis[:] = np.eye(self._size)
        self._model.refactor(gram + self._ridge * self._basis, moments)
        self._sums.clear()


class _Sums:
    """Hᵀ diag(c) H and Hᵀ diag(c) T over every row of the domain.

    They are read only at a label, and then along one direction, which costs less from the rows
    themselves than adding each row to a square matrix. So rows wait in a backlog until it is full.
    """

    def __init__(self, size: int, outputs: int) -> None:
        self._gram, self._moments = np.zeros((size, size)), np.zeros((size, outputs))
        self._rows, self._targets = np.zeros((4 * size, size)), np.zeros((4 * size, outputs))
        self._weights = np.zeros(4 * size)
        self._count = 0
        self._folded = 0  # rows of the two sums that are in use: none until the first fold

    def clear(self) -> None:
        self._gram[: self._folded] = self._moments[: self._folded] = 0.0
        self._count = self._folded = 0

    def add(self, rows: Floats, targets: Floats, weight: float) -> None:
        for k in range(len(rows)):
            if self._count == len(self._weights):
                self.totals()
            at = self._count
            self._rows[at], self._targets[at], self._weights[at] = rows[k], targets[k], weight
            self._count += 1

    def along(self, direction: Floats) -> tuple[Floats, Floats]:
        """Both sums, each multiplied by `direction`: (size,) and (outputs,)."""
        used = slice(self._folded)
        pull, moment = direction[used] @ self._gram[used], direction[used] @ self._moments[used]
        _add_along(self._rows[: self._count], self._targets, self._weights, direction, pull, moment)
        return pull, moment

    def totals(self) -> tuple[Floats, Floats]:
        """Fold the backlog in, and return both sums."""
        rows = self._rows[: self._count]
        weighted = rows.T * self._weights[: self._count]
        self._gram += weighted @ rows
        self._moments += weighted @ self._targets[: self._count]
        self._count, self._folded = 0, len(self._gram)
        return self._gram, self._moments

    def state(self) -> State:
        return {
            "gram": self._gram[: self._folded].copy(),
            "moments": self._moments[: self._folded].copy(),
            "rows": self._rows[: self._count].copy(),
            "targets": self._targets[: self._count].copy(),
            "weights": self._weights[: self._count].copy(),
        }

    def restore(self, state: State) -> None:
        self.clear()
        self._count, self._folded = count, folded = len(state["rows"]), len(state["gram"])
        self._gram[:folded], self._moments[:folded] = state["gram"], state["moments"]
        self._rows[:count], self._targets[:count] = state["rows"], state["targets"]
        self._weights[:count] = state["weights"]


@vector_kernel
def _add_along(
    rows: Floats, targets: Floats, weights: Floats, direction: Floats, pull: Floats, moment: Floats
) -> None:
    """Add the backlog's share to `pull` and `moment`, fetching each row from memory only once."""
    for k in range(len(rows)):
        row, reach = rows[k], 0.0
        for j in range(len(row)):
            reach += row[j] * direction[j]
        reach *= weights[k]
        for j in range(len(row)):
            pull[j] += reach * row[j]
        for j in range(len(moment)):
            moment[j] += reach * targets[k, j]
