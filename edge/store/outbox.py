"""Messages that wait on disk, in order, until the broker has taken them."""

import msgspec

from edge.store.records import Outgoing
from edge.store.table import Table

OUTBOX_BOUND = 20_000


class Outbox:
    """A queue whose waiting messages have the keys after `taken`, up to `last`."""

    def __init__(self, table: Table[Outgoing]) -> None:
        self.table = table
        self.taken = self.last = self._deleted = 0

    def __len__(self) -> int:
        return self.last - self.taken

    def load(self) -> None:
        if keys := self.table.ids():
            self.taken, self.last = keys[0] - 1, keys[-1]
            self._deleted = self.taken

    def add(self, leaf: str, message: msgspec.Struct) -> None:
        self.last += 1
        self.table.put(self.last, Outgoing(leaf, msgspec.json.encode(message)))

    def trim(self) -> int:
        """Delete what was taken and what is beyond the bound. Returns the number beyond it.

        This rides on the next commit, to spare the disk: a crash before then costs a repeat.
        """
        dropped = max(0, len(self) - OUTBOX_BOUND)
        self.taken += dropped
        if self.taken > self._deleted:
            self.table.delete(last=self.taken)
            self._deleted = self.taken
        return dropped
