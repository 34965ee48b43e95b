"""SQLite as a set of checksummed tables of typed records.

SQLite notices damage to its own structure but not to the data, so each row carries a CRC.
Writes are held until `commit`, which makes them one synced transaction. When the disk takes no
more, the database moves into memory and works on; `attach` moves it back.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import msgpack

T = TypeVar("T")

LAST_KEY = 2**63 - 1
DISK_TROUBLE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
}
DISK_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 8000000;
    PRAGMA cache_size = -256;
    PRAGMA secure_delete = OFF; -- or each deletion is written out as zeros
"""


class DamageError(OSError):
    """Stored bytes are not the ones that were written."""


def is_disk_trouble(error: Exception) -> bool:
    """Whether SQLite could not use a file, as opposed to finding it damaged."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in DISK_TROUBLE


def connect(path: Path | None = None, mode: str = "ro") -> sqlite3.Connection:
    """Open a file, or with no path a database in memory."""
    uri = f"{path.absolute().as_uri()}?mode={mode}" if path else ":memory:"
    # One thread uses it at a time, though not always the one that opened it.
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


class Database:
    """A connection, and the writes that wait for the next commit."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.trouble: str | None = None  # why commits are not reaching the disk
        self._writes: list[tuple[str, tuple[object, ...]]] = []

    def write(self, statement: str, *values: object) -> None:
        self._writes.append((statement, values))

    def commit(self) -> None:
        try:
            self._apply()
        except sqlite3.OperationalError as error:
            if not is_disk_trouble(error):
                raise
            self._detach(error)
            self._apply()
        self._writes.clear()

    def attach(self, path: Path) -> None:
        """Write to the file from now on. After trouble, first bring it up to date."""
        try:
            disk = connect(path, "rw")
            try:
                disk.executescript(DISK_SETTINGS)
                if self.trouble:
                    self.connection.backup(disk)
            except sqlite3.Error:
                disk.close()
                raise
        except sqlite3.OperationalError as error:
            if not self.trouble:
                self._detach(error)
        else:
            self.connection.close()
            self.connection, self.trouble = disk, None

    def close(self) -> None:
        # Without its log the file is whole on its own, and opens on a read-only disk.
        with suppress(sqlite3.Error), closing(self.connection):
            self.connection.execute("PRAGMA busy_timeout = 0")
            self.connection.execute("PRAGMA journal_mode = DELETE")

    def _apply(self) -> None:
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            for statement, values in self._writes:
                self.connection.execute(statement, values)

    def _detach(self, cause: sqlite3.Error) -> None:
        memory = connect()
        with closing(self.connection):
            self.connection.backup(memory)
        self.connection, self.trouble = memory, str(cause)


class Table(Generic[T]):
    """Records of one type under integer keys. Reads see only what has been committed."""

    def __init__(self, database: Database, name: str, kind: type[T]) -> None:
        self.name, self._database = name, database
        self._decoder = msgpack.Decoder(kind)

    def create(self) -> None:
        self._database.write(f"CREATE TABLE {self.name} (key INTEGER PRIMARY KEY, crc, body)")

    def put(self, key: int, record: T) -> None:
        self._put(key, msgpack.encode(record))

    def delete(self, first: int = 0, last: int = LAST_KEY) -> None:
        self._database.write(f"DELETE FROM {self.name} WHERE key BETWEEN ? AND ?", first, last)

    def get(self, key: int) -> T | None:
        return next((self._decoder.decode(body) for _, body in self._rows("key = ?", key)), None)

    def after(self, key: int = -1, limit: int = -1) -> Iterator[tuple[int, T]]:
        """Records from the oldest on."""
        rows = self._rows("key > ? ORDER BY key LIMIT ?", key, limit)
        return ((found, self._decoder.decode(body)) for found, body in rows)

    def before(self, key: int, limit: int) -> list[T]:
        """Records from the newest back."""
        rows = self._rows("key < ? ORDER BY key DESC LIMIT ?", key, limit)
        return [self._decoder.decode(body) for _, body in rows]

    def ids(self) -> list[int]:
        query = f"SELECT key FROM {self.name} ORDER BY key"
        return [key for (key,) in self._database.connection.execute(query)]

    def trim(self, keep: int) -> None:
        """Delete all but the newest records."""
        newest = f"SELECT key FROM {self.name} ORDER BY key DESC LIMIT 1 OFFSET ?"
        self._database.write(f"DELETE FROM {self.name} WHERE key <= ({newest})", keep)

    def verify(self) -> int:
        """Check every row, and count them."""
        return sum(1 for _ in self._rows("TRUE"))

    def copy_from(self, other: "Table[T]", *, salvage: bool = False) -> None:
        """Take the other's rows, or with `salvage` as many of them as can still be read."""
        with suppress(*((sqlite3.DatabaseError, UnicodeDecodeError) if salvage else ())):
            for key, body in other._rows("TRUE", skip_damaged=salvage):
                self._put(key, body)

    def _put(self, key: int, body: bytes) -> None:
        statement = f"REPLACE INTO {self.name} VALUES (?, ?, ?)"
        self._database.write(statement, key, self._checksum(key, body), body)

    def _rows(
        self, condition: str, *values: int, skip_damaged: bool = False
    ) -> Iterator[tuple[int, bytes]]:
        query = f"SELECT key, crc, body FROM {self.name} WHERE {condition}"
        for key, crc, body in self._database.connection.execute(query, values):
            if isinstance(body, bytes) and crc == self._checksum(key, body):
                yield key, body
            elif not skip_damaged:
                raise DamageError(f"a record in its {self.name} table has changed")

    def _checksum(self, key: int, body: bytes) -> int:
        return zlib.crc32(body, zlib.crc32(f"{self.name}{key}".encode()))
