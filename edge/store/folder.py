"""The state folder: one owner at a time, a verified store, and a last good copy beside it."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from edge.errors import RefusalError
from edge.store import good_copy
from edge.store.database import DamageError, connect, copy_to_file, empty_log, has_long_log
from edge.store.reading import reading
from edge.store.records import FORMAT
from edge.store.recovery import recover
from edge.store.store import Store
from edge.store.tally import read_tally, write_tally

log = logging.getLogger(__name__)

STORE, GOOD_COPY, TALLY = "state.db", "last-good.db", "tally"
UNSAVED = "unsaved.db"  # the store as it was at a stop when its own file could not be written
COPY_SECONDS = 86_400
RETRY_SECONDS = 5


class FolderLock:
    """Keeps other enose processes out of a folder, which it makes if need be."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.descriptor = self._acquire()

    def renew(self) -> bool:
        """Make and lock the folder again if it has been removed. Returns whether it had been."""
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self.descriptor), self.folder.stat()):
                return False
        if (self.folder / STORE).exists():
            raise RefusalError(f"{self.folder} now holds another store")
        old, self.descriptor = self.descriptor, self._acquire()
        os.close(old)
        return True

    def close(self) -> None:
        os.close(self.descriptor)

    def _acquire(self) -> int:
        self.folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise RefusalError(
                f"{self.folder} is in use by another enose process; "
                "stop it, or use another --state-dir"
            ) from None
        return descriptor


class FolderStore(Store):
    """The store of a state folder that this process has locked."""

    def __init__(self, lock: FolderLock) -> None:
        self._lock = lock
        names = STORE, GOOD_COPY, TALLY
        self.path, self._good_copy, self._tally = (lock.folder / name for name in names)
        self._unsaved = lock.folder / UNSAVED
        self.recovery: str | None = None  # what was lost, if the store was found damaged
        self._old_format: int | None = None  # of the file, until it has been backed up
        self._skipped_ids = False  # since the tally could last be written
        if not (self.path.exists() or self._good_copy.exists()):
            self._tally.unlink(missing_ok=True)
            with Store.in_memory() as empty:
                empty.save_as(self.path)
        # Another thread makes the daily copy and empties the log, so that no result waits for it.
        self._copier = ThreadPoolExecutor(1, "good-copy")
        self._copying: Future[None] | None = None
        self._emptied_at = 0  # the number of commits when the log was last emptied
        good_copy.undo_unfinished(self._good_copy)
        try:
            self._open()
        except DamageError as damage:
            tally = read_tally(self._tally)
            self.recovery = recover(self.path, self._good_copy, tally, str(damage))
            self._open()
        self._attach()
        self.add_new_tables()
        self.commit()
        self.outbox.load()
        self._copied_at = self._retried_at = time.monotonic()
        self.refresh_good_copy()

    def __exit__(self, *exception: object) -> None:
        self._copier.shutdown()
        if exception[0] is None:
            self.database.check_files()
            if self.database.trouble:
                self._attach()
            if self.database.trouble:
                self._set_aside_unsaved()
            self.refresh_good_copy()
        super().__exit__()

    def commit(self) -> None:
        super().commit()
        try:
            write_tally(TALLY, self._lock.descriptor, self.ledger)
        except OSError:
            # A later start will not know how far the ids got, so take ones that it cannot reach.
            if self.database.trouble and not self._skipped_ids:
                self._skipped_ids = True
                self.skip_ids()
        else:
            self._skipped_ids = False

    def ensure_saved(self) -> None:
        """For a command that ends now, and so cannot wait for a troubled disk."""
        if self.database.trouble:
            raise OSError(f"cannot write {self.path}: {self.database.trouble}")

    def maintain(self, now: float) -> None:
        """Call often, with the monotonic time: retries a troubled disk, and does the upkeep."""
        self.database.check_files()
        if self._copying and not self._copying.done():
            return
        self._await_copy()
        commits = self.ledger.progress.commits
        if self.database.trouble:
            if now - self._retried_at >= RETRY_SECONDS:
                self._retried_at = now
                self._attach()
        elif now - self._copied_at >= COPY_SECONDS:
            self._copied_at = now
            self._copying = self._copier.submit(
                good_copy.renew_from_file, self.path, self._good_copy
            )
        elif commits != self._emptied_at and has_long_log(self.path):
            self._emptied_at, self._copying = commits, self._copier.submit(empty_log, self.path)

    def refresh_good_copy(self) -> None:
        """Copy the model's facts, if people have changed them since the last copy."""
        self._await_copy()
        if not self.database.trouble:
            good_copy.renew(self, self._good_copy)

    def _await_copy(self) -> None:
        if copying := self._copying:
            self._copying = None
            copying.result()

    def _open(self) -> None:
        """Verify the file. A migrated or newer copy is worked on in memory until `_attach`."""
        if not self.path.exists():
            raise DamageError("it is missing")
        reached = read_tally(self._tally).commits
        with ExitStack() as stack:
            found = stack.enter_context(reading(self.path))
            found.verify()
            newer = None
            with suppress(FileNotFoundError, DamageError):
                unsaved = stack.enter_context(reading(self._unsaved))
                unsaved.verify()
                if unsaved.ledger.progress.commits > found.ledger.progress.commits:
                    found = newer = unsaved
            if found.ledger.progress.commits < reached and not newer:
                raise DamageError("its newest transactions are missing")
            super().__init__(connect(self.path))
            self.ledger = found.ledger
            if found.ledger.progress.commits < reached:
                self.skip_ids()
            if (version := self.database.format) < FORMAT:
                self._old_format = version
            if self._old_format or newer:
                self.database.detach("it has yet to be brought up to date", found.database)

    def _set_aside_unsaved(self) -> None:
        try:
            self._lock.renew()
            self.save_as(self._unsaved)
        except (OSError, RefusalError) as error:
            log.error("the changes that were held in memory are lost: %s", error)
        else:
            log.warning("%s cannot be written; the next start reads %s", self.path, UNSAVED)

    def _attach(self) -> None:
        """Write to the file from now on, unless there is trouble with it."""
        try:
            removed = self._lock.renew()
            if self._old_format and self.path.exists():
                backup = self.path.with_name(f"format-{self._old_format}.db")
                with closing(connect(self.path)) as old:
                    copy_to_file(old, backup)
                log.info("upgrading the store to format %d; the old one is %s", FORMAT, backup)
            self._old_format = None
        except (OSError, RefusalError) as error:
            self.database.detach(str(error))
            return
        self.database.attach(self.path)
        if not self.database.trouble:
            self._unsaved.unlink(missing_ok=True)
        if removed:
            log.warning("%s had been removed, and is written again", self._lock.folder)
            self.refresh_good_copy()


@contextmanager
def owning(folder: Path) -> Iterator[FolderStore]:
    """Lock the folder, making it if need be, and open its store for writing."""
    with closing(FolderLock(folder)) as lock, FolderStore(lock) as store:
        yield store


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
        if store.ledger.progress.commits < tally.commits:
            log.warning("the store in %s lacks changes that have not reached the disk", folder)
        yield store
