"""Named copies of the model: the user's own, and those that the device keeps before a loss."""

from edge import clock
from edge.errors import RefusalError
from edge.store.records import ModelCopy
from edge.store.store import Store

NAMED_CHECKPOINTS = 10
AUTOMATIC_CHECKPOINTS = 5
AUTOMATIC = "before-"


class Checkpoints:
    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def names(self) -> list[str]:
        """Oldest first."""
        return list(self._store.ledger.checkpoints)

    def get(self, name: str) -> ModelCopy:
        copy = self._store.checkpoints.get(self._key_of(name))
        if copy is None:
            raise RefusalError(f"the checkpoint {name!r} is no longer in the store")
        return copy

    def keep(self, name: str, copy: ModelCopy) -> None:
        if name in self.names:
            raise RefusalError(f"there is a checkpoint {name!r} already; discard it first")
        if name.startswith(AUTOMATIC):
            raise RefusalError(f"names that start with {AUTOMATIC!r} are the device's own")
        if sum(not other.startswith(AUTOMATIC) for other in self.names) >= NAMED_CHECKPOINTS:
            raise RefusalError(f"there are {NAMED_CHECKPOINTS} checkpoints already; discard one")
        self._put(name, copy)

    def keep_before(self, action: str, copy: ModelCopy) -> None:
        revision = self._store.ledger.model.revision
        self._put(f"{AUTOMATIC}{action}-{clock.now():%Y%m%d}-r{revision}", copy)
        automatic = [name for name in self.names if name.startswith(AUTOMATIC)]
        for name in automatic[:-AUTOMATIC_CHECKPOINTS]:
            self.discard(name)

    def discard(self, name: str) -> None:
        key = self._key_of(name)
        del self._store.ledger.checkpoints[name]
        self._store.checkpoints.delete(key, key)

    def _put(self, name: str, copy: ModelCopy) -> None:
        ledger = self._store.ledger
        key = max((ledger.progress.commits, *ledger.checkpoints.values())) + 1
        ledger.checkpoints[name] = key
        self._store.checkpoints.put(key, copy)

    def _key_of(self, name: str) -> int:
        if name not in self.names:
            raise RefusalError(f"there is no checkpoint {name!r}; the device has {self.names}")
        return self._store.ledger.checkpoints[name]
