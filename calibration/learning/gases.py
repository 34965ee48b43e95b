"""The gases' names, and the ids by which everything else knows them.

A gas keeps its id when it is renamed or another is forgotten.
"""

from collections.abc import Collection, Iterable

import numpy as np

from calibration.errors import InputError
from calibration.gas_names import checked_name, gas_key
from calibration.learning.arrays import Ints, State


class Gases:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.names: dict[int, str] = {}  # by id, in the order they were first taught

    def find(self, name: str) -> int | None:
        key = gas_key(checked_name(name))
        return next((gas for gas, known in self.names.items() if gas_key(known) == key), None)

    def id_of(self, name: str) -> int:
        gas = self.find(name)
        if gas is None:
            known = ", ".join(self.names.values()) or "none"
            raise InputError(f"no gas is named {name!r}; the known gases are: {known}")
        return gas

    def admit(self, name: str) -> int:
        """The id of `name`, which is added if it is new."""
        gas = self.find(name)
        if gas is None:
            if len(self.names) >= self._capacity:
                raise InputError(
                    f"cannot add {name!r}: the limit is {self._capacity} gases; "
                    "forget one, or raise max_gases"
                )
            gas = min(set(range(self._capacity)) - set(self.names))
            self.names[gas] = checked_name(name)
        return gas

    def admit_all(self, names: Iterable[str]) -> Ints:
        spellings = [checked_name(name) for name in names]
        ids = {name: self.admit(name) for name in dict.fromkeys(spellings)}
        return np.array([ids[name] for name in spellings], np.int64)

    def rename(self, old: str, new: str) -> None:
        gas = self.id_of(old)
        if self.find(new) not in (None, gas):
            raise InputError(f"there is already a gas named {new!r}; choose another name, or merge")
        self.names[gas] = checked_name(new)

    def keep(self, gases: Collection[int]) -> None:
        """Drop every gas but these."""
        self.names = {gas: name for gas, name in self.names.items() if gas in gases}

    def state(self) -> State:
        return {
            "ids": np.array(list(self.names), np.int64),
            "names": np.array(list(self.names.values()), str),
        }

    def restore(self, state: State) -> None:
        self.names = dict(zip(state["ids"].tolist(), state["names"].tolist(), strict=True))
        if (needed := max(self.names, default=0) + 1) > self._capacity:
            raise InputError(f"this model needs max_gases of at least {needed}")
