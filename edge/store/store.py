"""The tables of a store. A backup and the last good copy are stores too."""

import secrets
import sqlite3
import time
from pathlib import Path
from typing import Any, Self

from msgspec import msgpack

from edge.errors import RefusalError
from edge.protocol.messages import Classification, HistoryEntry, LabelEvent, LabelRequest, Trace
from edge.store.database import DamageError, Database, as_damage, connect, copy_to_file
from edge.store.outbox import Outbox
from edge.store.records import (
    FORMAT,
    AirMemory,
    Cache,
    CalibrationRow,
    Day,
    LabelRecord,
    Ledger,
    Measurement,
    ModelCopy,
    Outgoing,
    Past,
)
from edge.store.table import Table

HISTORY_BOUND = 20_000
TRACES_BOUND = 128
TRIM_EVERY = 500  # commits
ONLY = 0  # the key in a table of one record
CLOCK_IS_SET = 1_700_000_000_000  # Unix milliseconds before any version of this program


class Store:
    """The tables, with the ledger held in memory. Nothing is written until `commit`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.database = database = Database(connection)
        self.ledger = Ledger()
        self.damage: str | None = None  # that a migration passed over
        self.ledgers = Table(database, "ledger", Ledger)
        self.cache = Table(database, "cache", Cache)
        self.calibration = Table(database, "calibration", CalibrationRow)
        self.days = Table(database, "days", Day)  # by the date's ordinal
        self.checkpoints = Table(database, "checkpoints", ModelCopy)
        self.outbox = Outbox(Table(database, "outbox", Outgoing))
        self.air = Table(database, "air", AirMemory)
        # The rest are keyed by exposure id.
        self.labels = Table(database, "labels", LabelRecord)
        self.requests = Table(database, "requests", LabelRequest)  # those that are open
        self.recent = Table(database, "recent", Measurement)
        self.traces = Table(database, "traces", Trace)  # of standards and answered requests
        self.history = Table(database, "history", Past)
        self.audit = Table(database, "audit", list[LabelEvent])
        # A model needs these whole.
        self.model_tables: list[Table[Any]] = [self.calibration, self.labels, self.requests]
        # These belong to that model too, but it can do without any of their records.
        self.helper_tables: list[Table[Any]] = [self.recent, self.cache]
        # These are the device's past, in which each record stands alone.
        self.record_tables: list[Table[Any]] = [
            self.history,
            self.audit,
            self.days,
            self.traces,
            self.checkpoints,
            self.air,
            self.outbox.table,
        ]

    @classmethod
    def in_memory(cls) -> Self:
        store = cls(connect())
        # An exposure touches a page of each table, so small pages spare the disk.
        store.database.connection.execute("PRAGMA page_size = 1024")
        store.database.write(f"PRAGMA user_version = {FORMAT}")
        store.ledgers.create()
        store.add_new_tables()
        store.commit()
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @property
    def next_exposure_id(self) -> int:
        return self.ledger.progress.next_exposure_id

    def reserve_id(self) -> int:
        self.ledger.progress.next_exposure_id += 1
        return self.next_exposure_id - 1

    def add_result(self, result: Classification) -> None:
        """Keep the result of the next exposure or a reserved one, and queue it for the broker."""
        if result.exposure_id == self.next_exposure_id:
            self.reserve_id()
        self.ledger.progress.exposures += 1
        self.history.put(result.exposure_id, Past(result))
        self.outbox.add("classification", result)

    def history_entry(self, result: Classification) -> HistoryEntry:
        label, audit = self.labels.get(result.exposure_id), self.audit.get(result.exposure_id) or []
        withdrawal = audit[-1] if audit and audit[-1].gas is None else None
        return HistoryEntry(result, label.event if label else withdrawal, audit)

    def commit(self) -> None:
        """Make every change so far one transaction, synced to disk before this returns."""
        progress = self.ledger.progress
        progress.commits += 1
        progress.outbox_dropped += self.outbox.trim()
        if progress.commits % TRIM_EVERY == 0:
            self.history.trim(HISTORY_BOUND)
            self.audit.trim(HISTORY_BOUND)
            self.traces.trim(TRACES_BOUND)
        self.ledgers.put(ONLY, self.ledger)
        self.database.commit()

    def add_new_tables(self) -> None:
        """Create the tables that were added since the file was written."""
        for table in self._absent_tables():
            table.create()
            self.ledger.progress.tables.append(table.name)

    def read_ledger(self) -> None:
        """Load the ledger, and check that the model that goes with it is all there."""
        with as_damage():
            if (version := self.database.format) > FORMAT:
                raise RefusalError(
                    f"the store has format {version}, from a newer enose-edge, and this version "
                    f"reads format {FORMAT}; upgrade enose-edge"
                )
            ledger = self.ledgers.get(ONLY)
            if ledger is None:
                raise DamageError(self.damage or "its ledger is missing")
            self.ledger, info = ledger, ledger.model.info
            for table in self._absent_tables():
                table.stand_in()
            rows = [table.verify() for table in self.model_tables]
        if rows[:2] != ([info.calibration_rows, info.label_rows] if info else [0, 0]):
            raise DamageError("part of its model is missing")

    def verify(self) -> None:
        """Load the ledger, and check every byte that matters."""
        self.read_ledger()
        if self.damage:
            raise DamageError(self.damage)
        with as_damage():
            (verdict,) = self.database.connection.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise DamageError("SQLite finds its structure broken")
            for table in (*self.helper_tables, *self.record_tables):
                table.verify()

    def take_model(self, other: "Store") -> None:
        """Replace this store's ledger and model with the other's."""
        self._take_ledger(other)
        for ours, theirs in zip(self._tables_of_model, other._tables_of_model, strict=True):
            ours.delete()
            ours.copy_from(theirs, salvage=ours in self.helper_tables)

    def match_facts(self, other: "Store") -> None:
        """Take the other's ledger, audit trail and model, less the cache, writing what differs."""
        self._take_ledger(other)
        for ours, theirs in zip(self.model_tables, other.model_tables, strict=True):
            ours.match(theirs)
        self.recent.match(other.recent, salvage=True)
        self.audit.match(other.audit)

    def take_backup(self, backup: "Store") -> None:
        """Become the backup, but for the unsent results, which stay this store's own."""
        old = self.ledger
        self.take_model(backup)
        for ours, theirs in zip(self.record_tables, backup.record_tables, strict=True):
            if ours is not self.outbox.table:
                ours.delete()
                ours.copy_from(theirs)
        ledger = self.ledger
        ledger.progress.commits = old.progress.commits
        ledger.model.revision = max(old.model.revision, ledger.model.revision) + 1
        ledger.standards.announced = None
        ledger.air.ongoing.clear()
        self.air.delete()
        ledger.board = old.board
        self.skip_ids(old.progress.next_exposure_id)

    def skip_ids(self, known: int = 0) -> None:
        """Leap past every id that a lost part of this device's past could have used.

        No device makes an exposure a millisecond, so the Unix time in milliseconds is beyond them
        all, and differs at each leap. With no usable clock, a random leap keeps two leaps apart.
        """
        furthest, now = max(known, self.next_exposure_id), int(1000 * time.time())
        if now <= max(furthest, CLOCK_IS_SET):
            now = furthest + 10**6 + secrets.randbelow(10**10)
        self.ledger.progress.next_exposure_id = now

    def skip_ids_to(self, first_id: int) -> None:
        """Use no id below this one, since another device has used them under the same name."""
        self.ledger.progress.next_exposure_id = max(self.next_exposure_id, first_id)

    def resume_after(self, commits: int, exposures: int, next_exposure_id: int) -> None:
        """Go on from where a damaged store had got to, with the checkpoints that are left."""
        ledger, kept = self.ledger, self.checkpoints.ids()
        ledger.checkpoints = {name: key for name, key in ledger.checkpoints.items() if key in kept}
        ledger.progress.commits = max(ledger.progress.commits, commits)
        ledger.progress.exposures = max(ledger.progress.exposures, exposures)
        self.skip_ids(next_exposure_id)

    def save_as(self, path: Path) -> None:
        copy_to_file(self.database.connection, path)

    def _take_ledger(self, other: "Store") -> None:
        tables = self.ledger.progress.tables
        self.ledger = msgpack.decode(msgpack.encode(other.ledger), type=Ledger)
        self.ledger.progress.tables = tables

    @property
    def _tables_of_model(self) -> list[Table[Any]]:
        return [*self.model_tables, *self.helper_tables]

    def _absent_tables(self) -> list[Table[Any]]:
        tables = (*self._tables_of_model, *self.record_tables)
        return [table for table in tables if table.name not in self.ledger.progress.tables]
