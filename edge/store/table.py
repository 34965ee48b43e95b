"""A table of typed records under integer keys.

SQLite notices damage to its own structure but not to the data, so each row carries a CRC.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar, cast

from msgspec import msgpack

from edge.store.database import DamageError, Database

T = TypeVar("T")

LAST_KEY = 2**63 - 1
COLUMNS = "(key INTEGER PRIMARY KEY, crc, body)"


class Table(Generic[T]):
    """Reads see only what has been committed, except that `get` also sees the latest `put`."""

    def __init__(self, database: Database, name: str, kind: type[T]) -> None:
        self.name, self._database = name, database
        self._decoder = msgpack.Decoder(kind)

    def create(self) -> None:
        self._database.write(f"CREATE TABLE {self.name} {COLUMNS}")

    def stand_in(self) -> None:
        """Read as empty on this connection, whose file was written before the table was added."""
        self._database.connection.execute(f"CREATE TEMP TABLE IF NOT EXISTS {self.name} {COLUMNS}")

    def put(self, key: int, record: T) -> None:
        self._put(key, msgpack.encode(record))
        self._database.latest[self.name] = key, record

    def fill(self, records: Iterable[tuple[int, T]]) -> None:
        """Replace all that the table holds. A row that stays as it is is not written again."""
        bodies = {key: msgpack.encode(record) for key, record in records}
        self.keep_only([*bodies])
        statement = (
            f"INSERT INTO {self.name} VALUES (?1, ?2, ?3) ON CONFLICT (key) "
            "DO UPDATE SET crc = ?2, body = ?3 WHERE crc IS NOT ?2 OR body IS NOT ?3"
        )
        for key, body in bodies.items():
            self._database.write(statement, key, self._checksum(key, body), body)

    def delete(self, first: int = 0, last: int = LAST_KEY) -> None:
        self._database.latest.pop(self.name, None)
        self._database.write(f"DELETE FROM {self.name} WHERE key BETWEEN ? AND ?", first, last)

    def get(self, key: int) -> T | None:
        if (latest := self._database.latest.get(self.name)) and latest[0] == key:
            return cast(T, latest[1])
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

    def keep_only(self, keys: list[int]) -> None:
        others = "key NOT IN (SELECT value FROM json_each(?))"
        self._database.latest.pop(self.name, None)
        self._database.write(f"DELETE FROM {self.name} WHERE {others}", str(keys))

    def verify(self) -> int:
        """Check every row, and count them."""
        return sum(1 for _ in self._rows("TRUE"))

    def salvaged(self) -> Iterator[tuple[int, T]]:
        """As many records as can still be read."""
        return ((key, self._decoder.decode(body)) for key, body in self._whole_rows())

    def copy_from(self, other: "Table[T]", *, salvage: bool = False) -> None:
        """Take the other's rows, or with `salvage` as many of them as can still be read."""
        for key, body in other._whole_rows() if salvage else other._rows("TRUE"):
            self._put(key, body)

    def match(self, other: "Table[T]", *, salvage: bool = False) -> None:
        """Hold just the other's rows, writing only those that differ from the committed ones."""
        ours = {key: hash(body) for key, body in self._rows("TRUE")}
        for key, body in other._whole_rows() if salvage else other._rows("TRUE"):
            if ours.pop(key, None) != hash(body):
                self._put(key, body)
        for key in ours:
            self.delete(key, key)

    def _whole_rows(self) -> Iterator[tuple[int, bytes]]:
        with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
            yield from self._rows("TRUE", skip_damaged=True)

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
