"""The stored records. These types are the store's format: a field may be added with a default,
and any other change needs a new `FORMAT` and a migration.
"""

from typing import Literal, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edge.device.rig import Conditions, Rig
from edge.protocol.commands import Announce
from edge.protocol.messages import Classification

FORMAT = 1


class Array(Struct, array_like=True):
    """A NumPy array as plain bytes."""

    dtype: str
    shape: tuple[int, ...]
    data: memoryview

    @classmethod
    def of(cls, array: NDArray[np.generic]) -> Self:
        return cls(array.dtype.str, array.shape, array.ravel().view(np.uint8).data)

    def to_numpy(self) -> NDArray[np.generic]:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape).copy()


Snapshot = dict[str, Array]
Method = Literal["observe", "teach", "withdraw", "skip", "rename", "forget", "refill_budget"]


class Call(Struct, array_like=True):
    """One call that changed the `Recognizer` after its snapshot."""

    method: Method
    values: dict[str, str | int | float | bool | None]
    arrays: dict[str, Array]


class Checkpoint(Struct):
    snapshot: Snapshot | None
    rig: Rig | None


class Past(Struct):
    """A result, and the conditions that a label for it would add to the taught range."""

    classification: Classification
    conditions: Conditions


class Outgoing(Struct, array_like=True):
    leaf: str
    payload: bytes


class Ledger(Struct):
    """The device's counts and modes, rewritten by every transaction."""

    commits: int = 0
    next_exposure_id: int = 1
    exposures: int = 0
    labels: int = 0
    edits: int = 0  # changes to the model that people made, labels among them
    calls: int = 0  # the length of the journal
    outbox_dropped: int = 0
    rig: Rig | None = None
    checkpoints: dict[str, int] = {}  # name -> key, oldest first
    paused: bool = False
    frozen: bool = False
    standards_to_pass: int = 0  # results are unverified until this is 0
    standards: list[bool] = []  # whether each recent standard was identified
    announced: Announce | None = None
    age: float = 0.0  # seconds that the device has lived
    aged_at: float | None = None  # Unix time at that age, if the clock was synchronised
