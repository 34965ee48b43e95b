"""The state folder: one owner at a time, a verified store, and a last good copy beside it."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge.errors import RefusalError
from edge.store.database import DamageError, connect
from edge.store.recovery import recover
from edge.store.store import Store, reading
from edge.store.tally import read_tally, write_tally

log = logging.getLogger(__name__)

STORE, GOOD_COPY, TALLY = "state.db", "last-good.db", "tally"
COPY_SECONDS = 86_400
RETRY_SECONDS = 5


class FolderStore(Store):
    """The store of a state folder that this process has locked."""

    def __init__(self, folder: Path) -> None:
        self.path, self._good_copy, self._tally = (folder / n for n in (STORE, GOOD_COPY, TALLY))
        self.recovery: str | None = None  # what was lost, if the store was found damaged
        if not (self.path.exists() or self._good_copy.exists()):
            self._tally.unlink(missing_ok=True)
            with Store.in_memory() as empty:
                empty.save_as(self.path)
        try:
            ledger = self._verified().ledger
        except DamageError as damage:
            self.recovery = recover(
                self.path, self._good_copy, read_tally(self._tally), str(damage)
            )
            ledger = self._verified().ledger
        super().__init__(connect(self.path))
        self.ledger = ledger
        self.database.attach(self.path)
        self.outbox.load()
        self._note_progress()
        self._copied_at = self._retried_at = time.monotonic()
        self.refresh_good_copy()

    def commit(self) -> None:
        super().commit()
        self._note_progress()

    def ensure_saved(self) -> None:
        """For a command that ends now, and so cannot wait for a troubled disk."""
        if self.database.trouble:
            raise OSError(f"cannot write {self.path}: {self.database.trouble}")

    def maintain(self, now: float) -> None:
        """Call often, with the monotonic time: tries a troubled disk again, renews the copy."""
        if self.database.trouble and now - self._retried_at >= RETRY_SECONDS:
            self._retried_at = now
            self.database.attach(self.path)
        if now - self._copied_at >= COPY_SECONDS:
            self._copied_at = now
            self.refresh_good_copy()

    def refresh_good_copy(self) -> None:
        """Copy the model and its labels, if people have changed them since the last copy."""
        with suppress(OSError, RefusalError), reading(self._good_copy) as old:
            old.verify()
            if old.ledger.edits == self.ledger.edits:
                return
        with Store.in_memory() as copy:
            copy.take_model(self)
            copy.labels.copy_from(self.labels)
            copy.commit()
            try:
                copy.save_as(self._good_copy)
            except OSError as error:
                log.warning("the last good copy was not renewed: %s", error)

    def _verified(self) -> Store:
        if not self.path.exists():
            raise DamageError("it is missing")
        with reading(self.path) as store:
            store.verify()
        if store.ledger.commits < read_tally(self._tally).commits:
            raise DamageError("its newest transactions are missing")
        return store

    def _note_progress(self) -> None:
        try:
            write_tally(self._tally, self.ledger)
        except OSError:
            # A later start will not know how far the ids got, so take ones that it cannot reach.
            if self.database.trouble:
                ledger = self.ledger
                ledger.next_exposure_id = max(ledger.next_exposure_id, int(time.time()))


@contextmanager
def owning(folder: Path) -> Iterator[FolderStore]:
    """Lock the folder, making it if need be, and open its store for writing."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RefusalError(
                f"{folder} is in use by another enose process; stop it, or use another --state-dir"
            ) from None
        with FolderStore(folder) as store:
            yield store
            if store.database.trouble:
                store.database.attach(store.path)
            store.refresh_good_copy()
    finally:
        os.close(lock)


@contextmanager
def viewing(folder: Path) -> Iterator[Store]:
    """The folder's store, verified, for reading only. A daemon may be running."""
    if not (folder / STORE).exists():
        raise RefusalError(f"{folder} holds no model; make one with `enose calibrate`")
    tally = read_tally(folder / TALLY)
    with reading(folder / STORE) as store:
        try:
            store.verify()
        except DamageError as damage:
            raise DamageError(
                f"the store in {folder} is damaged ({damage}); `enose run` recovers what it can"
            ) from damage
        if store.ledger.commits < tally.commits:
            log.warning("the store in %s lacks changes that have not reached the disk", folder)
        yield store
