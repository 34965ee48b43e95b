"""The tables of a store. A backup and the last good copy are stores too."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec

from edge.errors import RefusalError
from edge.protocol.messages import LabelEvent, LabelRequest
from edge.store.database import DamageError, Database, Table, connect, is_disk_trouble
from edge.store.outbox import Outbox
from edge.store.records import FORMAT, Call, Checkpoint, Ledger, Outgoing, Past, Snapshot

HISTORY_BOUND = 20_000
TRIM_EVERY = 500  # commits
ONLY = 0  # the key in a table of one record


class Store:
    """The tables, with the ledger held in memory. Nothing is written until `commit`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.database = database = Database(connection)
        self.ledger = Ledger()
        self.ledgers = Table(database, "ledger", Ledger)
        self.snapshot = Table(database, "snapshot", Snapshot)
        self.journal = Table(database, "journal", Call)
        self.requests = Table(database, "requests", LabelRequest)
        self.labels = Table(database, "labels", LabelEvent)
        self.history = Table(database, "history", Past)
        self.checkpoints = Table(database, "checkpoints", Checkpoint)
        self.outbox = Outbox(Table(database, "outbox", Outgoing))
        # The model needs all of its tables whole. In the others, each record stands alone.
        self.model_tables: list[Table[Any]] = [self.snapshot, self.journal, self.requests]
        self.record_tables: list[Table[Any]] = [
            self.labels,
            self.history,
            self.checkpoints,
            self.outbox.table,
        ]

    @classmethod
    def in_memory(cls) -> Self:
        store = cls(connect())
        # An exposure touches a page of each table, so small pages spare the disk.
        store.database.connection.execute("PRAGMA page_size = 1024")
        store.database.write(f"PRAGMA user_version = {FORMAT}")
        for table in (store.ledgers, *store.model_tables, *store.record_tables):
            table.create()
        store.commit()
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def commit(self) -> None:
        """Make every change so far one transaction, synced to disk before this returns."""
        ledger = self.ledger
        ledger.commits += 1
        ledger.outbox_dropped += self.outbox.trim()
        if ledger.commits % TRIM_EVERY == 0:
            self.history.trim(HISTORY_BOUND)
            self.labels.trim(HISTORY_BOUND)
        self.ledgers.put(ONLY, ledger)
        self.database.commit()

    def read_ledger(self) -> None:
        """Load the ledger, and check that the model that goes with it is all there."""
        with _as_damage():
            (version,) = self.database.connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise RefusalError(
                    f"the store has format {version}, from a newer enose-edge, and this version "
                    f"reads format {FORMAT}; upgrade enose-edge"
                )
            ledger = self.ledgers.get(ONLY)
            snapshots, calls, _ = (table.verify() for table in self.model_tables)
        if ledger is None or calls != ledger.calls or snapshots != (ledger.rig is not None):
            raise DamageError("part of its model is missing")
        self.ledger = ledger

    def verify(self) -> None:
        """Load the ledger, and check every byte that matters."""
        self.read_ledger()
        with _as_damage():
            (verdict,) = self.database.connection.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise DamageError("SQLite finds its structure broken")
            for table in self.record_tables:
                table.verify()

    def take_model(self, other: "Store") -> None:
        """Replace this store's ledger and model with the other's."""
        self.ledger = msgspec.structs.replace(other.ledger)
        for ours, theirs in zip(self.model_tables, other.model_tables, strict=True):
            ours.delete()
            ours.copy_from(theirs)

    def skip_ids(self, known: int = 0) -> None:
        """Leap past every id that a lost part of this device's past could have used.

        No device makes an exposure a second, so the Unix time is beyond them all. The
        million covers for a clock that has not been set.
        """
        furthest = max(known, self.ledger.next_exposure_id)
        self.ledger.next_exposure_id = max(furthest + 1_000_000, int(time.time()))

    def save_as(self, path: Path) -> None:
        """Write a copy that, even after a power cut, is either whole or absent."""
        draft = path.with_name(f"{path.name}.draft")
        draft.unlink(missing_ok=True)
        try:
            with closing(connect(draft, "rwc")) as copy:
                self.database.connection.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
            sync(draft)
            draft.replace(path)
        except sqlite3.Error as error:
            raise OSError(f"cannot write {path}: {error}") from error
        finally:
            draft.unlink(missing_ok=True)
        sync(path.parent)


@contextmanager
def reading(path: Path) -> Iterator[Store]:
    """A view of a store as it is at one moment, even while a daemon writes to it."""
    path.stat()  # a missing file gets its usual message
    with _as_damage():
        connection = connect(path)
    with closing(connection):
        connection.execute("BEGIN")
        yield Store(connection)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if is_disk_trouble(error):
            raise OSError(f"cannot read the store: {error}") from error
        raise DamageError(f"SQLite says: {error}") from error
