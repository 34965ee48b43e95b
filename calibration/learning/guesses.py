"""The unlabelled exposures that the default learner has taken on its own word.

Each gas has a ring of its own, so that months of one gas can push out nothing but that gas's older
guesses, and the weight of all guesses is bounded.
"""

import numpy as np

from calibration.learning.arrays import Floats, Ints, State, squared_distances

PER_GAS = 128


class Guesses:
    def __init__(self, n_features: int, max_gases: int) -> None:
        self._inputs = np.zeros((max_gases, PER_GAS, n_features))
        self._used = np.zeros((max_gases, PER_GAS), bool)
        self._next = np.zeros(max_gases, np.int64)

    def all(self) -> tuple[Floats, Ints]:
        """Inputs (n, d) and gases (n,)."""
        return self._inputs[self._used], np.nonzero(self._used)[0]

    def add(self, gas: int, inputs: Floats) -> Floats | None:
        """Returns the inputs of the guess that this one pushed out, if any."""
        slot = self._next[gas]
        old = self._inputs[gas, slot].copy() if self._used[gas, slot] else None
        self._inputs[gas, slot], self._used[gas, slot] = inputs, True
        self._next[gas] = (slot + 1) % PER_GAS
        return old

    def retract(self, gas: int, against: Floats, support: Floats) -> Floats:
        """Remove and return the guesses of `gas` nearer to `against` (d,) than to any `support`."""
        slots = np.flatnonzero(self._used[gas])
        distances = squared_distances(self._inputs[gas, slots], np.vstack([against, support]))
        slots = slots[distances.argmin(axis=1) == 0]
        self._used[gas, slots] = False
        return np.asarray(self._inputs[gas, slots])

    def clear(self) -> None:
        self._used[:], self._next[:] = False, 0

    def state(self) -> State:
        return {"inputs": self.all()[0], "used": self._used.copy(), "next": self._next.copy()}

    def restore(self, state: State) -> None:
        self._used[:], self._next[:] = state["used"], state["next"]
        self._inputs[self._used] = state["inputs"]
