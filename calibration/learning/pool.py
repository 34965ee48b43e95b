"""Exposures that wait for a label, in two rings of fixed size.

Every exposure stays among the recent ones until newer ones push it out. One that was asked about
is kept in a ring of its own, which only newer requests move on, so a person has weeks to answer.
"""

from typing import NamedTuple

import numpy as np

from calibration.learning.arrays import Floats, Ints, State, nest, part
from calibration.learning.interfaces import Guesses
from calibration.learning.options import Options

EMPTY = NO_GUESS = -1


class Waiting(NamedTuple):
    features: Floats
    guess: int  # the id of the model's best guess at the time


class Pool:
    def __init__(self, n_features: int, options: Options) -> None:
        self._recent = _Ring(options.max_recent, n_features)
        self._requests = _Ring(options.max_requests, n_features)

    @property
    def open_requests(self) -> tuple[int, ...]:
        return tuple(sorted(set(self._requests.ids) - {EMPTY}))

    def add(self, exposure_id: int, features: Floats, guess: int, asked: bool) -> None:
        self._recent.add(exposure_id, features, guess)
        if asked:
            self._requests.add(exposure_id, features, guess)

    def find(self, exposure_id: int) -> Waiting | None:
        return self._requests.find(exposure_id) or self._recent.find(exposure_id)

    def all(self) -> dict[int, Waiting]:
        """By exposure id, oldest first."""
        return dict(sorted((self._recent.all() | self._requests.all()).items()))

    def guesses(self) -> Guesses | None:
        """The exposures that the model guessed at, if there are any."""
        guessed = [(n, *each) for n, each in self.all().items() if each.guess != NO_GUESS]
        return Guesses(*map(np.array, zip(*guessed, strict=True))) if guessed else None

    def latest(self, count: int) -> tuple[Floats, Ints]:
        """The features and guesses of the last `count` exposures, less those since labelled."""
        return self._recent.latest(count)

    def close_request(self, exposure_id: int) -> None:
        self._requests.remove(exposure_id)

    def remove(self, exposure_id: int) -> None:
        self._requests.remove(exposure_id)
        self._recent.remove(exposure_id)

    def state(self) -> State:
        return nest(recent=self._recent.state(), requests=self._requests.state())

    def restore(self, state: State) -> None:
        self._recent.restore(part(state, "recent"))
        self._requests.restore(part(state, "requests"))


class _Ring:
    def __init__(self, capacity: int, n_features: int) -> None:
        self.ids = [EMPTY] * capacity
        self._guesses = [NO_GUESS] * capacity
        self._features = np.zeros((capacity, n_features))
        self._next = 0

    def add(self, exposure_id: int, features: Floats, guess: int) -> None:
        slot = self._next
        self.ids[slot], self._features[slot], self._guesses[slot] = exposure_id, features, guess
        self._next = (slot + 1) % len(self.ids)

    def find(self, exposure_id: int) -> Waiting | None:
        if exposure_id == EMPTY or exposure_id not in self.ids:
            return None
        slot = self.ids.index(exposure_id)
        return Waiting(self._features[slot].copy(), self._guesses[slot])

    def all(self) -> dict[int, Waiting]:
        return {
            exposure_id: Waiting(self._features[slot].copy(), self._guesses[slot])
            for slot, exposure_id in enumerate(self.ids)
            if exposure_id != EMPTY
        }

    def remove(self, exposure_id: int) -> None:
        if exposure_id in self.ids:
            self.ids[self.ids.index(exposure_id)] = EMPTY

    def latest(self, count: int) -> tuple[Floats, Ints]:
        slots = [self._next - 1 - age for age in range(min(count, len(self.ids)))]
        slots = [slot for slot in slots if self.ids[slot] != EMPTY]
        return self._features[slots], np.array([self._guesses[slot] for slot in slots], np.int64)

    def state(self) -> State:
        """Oldest first, from the oldest that is still held; the gaps after it keep their places."""
        slots = np.roll(np.arange(len(self.ids)), -self._next)
        ids = np.array(self.ids)
        slots = slots[np.logical_or.accumulate(ids[slots] != EMPTY)]
        guesses = np.array(self._guesses)
        return {"ids": ids[slots], "features": self._features[slots], "guesses": guesses[slots]}

    def restore(self, state: State) -> None:
        for row in zip(
            state["ids"].tolist(), state["features"], state["guesses"].tolist(), strict=True
        ):
            self.add(*row)
