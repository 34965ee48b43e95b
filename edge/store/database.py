"""A SQLite connection that works on through trouble with its file.

Writes are held until `commit`, which makes them one synced transaction. When the file takes no
more, is locked by another process or has been removed, the database moves into memory and works on;
`attach` moves it back.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

LOCK_SECONDS = 0.2  # the longest that a write waits for another process's lock
DISK_TROUBLE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
}
LOG_BYTES = 4_000_000  # a longer write-ahead log is due for `empty_log`
# SQLite's own checkpoint would hold up a commit, so it comes only if the log grows far longer.
DISK_SETTINGS = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 12000;
    PRAGMA journal_size_limit = {LOG_BYTES};
    PRAGMA cache_size = -256;
"""


class DamageError(OSError):
    """Stored bytes are not the ones that were written."""


def is_disk_trouble(error: Exception) -> bool:
    """Whether SQLite could not use a file, as opposed to finding it damaged."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in DISK_TROUBLE


def connect(path: Path | None = None, mode: str = "ro", timeout: float = 5.0) -> sqlite3.Connection:
    """Open a file, or with no path a database in memory."""
    uri = f"{path.absolute().as_uri()}?mode={mode}" if path else ":memory:"
    # One thread uses it at a time, though not always the one that opened it.
    connection = sqlite3.connect(
        uri, timeout, uri=True, isolation_level=None, check_same_thread=False
    )
    connection.execute("PRAGMA secure_delete = OFF")  # or each deletion is written out as zeros
    return connection


def copy_to_file(connection: sqlite3.Connection, path: Path) -> None:
    """Write a copy that, even after a power cut, is either whole or absent."""
    draft = path.with_name(f"{path.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with closing(connect(draft, "rwc")) as copy:
            _copy(connection, copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        sync(draft)
        draft.replace(path)
    except sqlite3.Error as error:
        raise OSError(f"cannot write {path}: {error}") from error
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def has_long_log(path: Path) -> bool:
    with suppress(OSError):
        return log_of(path).stat().st_size > LOG_BYTES
    return False


def empty_log(path: Path) -> None:
    """Move the log's pages into the file, on any thread. No reader or writer waits for this."""
    # If the disk is in trouble, the next commit meets that too.
    with suppress(sqlite3.Error), closing(connect(path, "rw", LOCK_SECONDS)) as connection:
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def as_damage() -> Iterator[None]:
    """Turn SQLite's complaints about what it reads into a `DamageError`."""
    try:
        yield
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if is_disk_trouble(error):
            raise OSError(f"cannot read the store: {error}") from error
        raise DamageError(f"SQLite says: {error}") from error


class Database:
    """A connection, and the writes that wait for the next commit."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.trouble: str | None = None  # why commits are not reaching the disk
        self.latest: dict[str, tuple[int, object]] = {}  # each table's newest uncommitted record
        self._writes: list[tuple[str, tuple[object, ...]]] = []
        self._files: dict[Path, int | None] = {}  # that it writes to, with their inodes

    @property
    def format(self) -> int:
        return int(self.connection.execute("PRAGMA user_version").fetchone()[0])

    def write(self, statement: str, *values: object) -> None:
        self._writes.append((statement, values))

    def commit(self) -> None:
        try:
            self._apply()
        except sqlite3.OperationalError as error:
            if not is_disk_trouble(error):
                raise
            self.detach(str(error))
            self._apply()
        self._writes.clear()
        self.latest.clear()
        self.check_files()

    def check_files(self) -> None:
        """A removed file still takes writes without complaint, and they are lost at exit."""
        if any(_inode(path) != inode for path, inode in self._files.items()):
            self.detach("the store's file has been removed")

    def attach(self, path: Path) -> None:
        """Write to the file from now on. After trouble, first bring it up to date."""
        log = log_of(path)
        try:
            if self.trouble and not path.exists():
                log.unlink(missing_ok=True)
                copy_to_file(self.connection, path)
            disk = connect(path, "rw", LOCK_SECONDS)
            try:
                disk.executescript(DISK_SETTINGS)
                if self.trouble:
                    _copy(self.connection, disk)
                disk.execute("SELECT 1 FROM sqlite_schema").fetchall()  # which opens the log
            except sqlite3.Error:
                disk.close()
                raise
        except (sqlite3.OperationalError, OSError) as error:
            self.detach(str(error))
        else:
            self.connection.close()
            self.connection, self.trouble = disk, None
            self._files = {file: _inode(file) for file in (path, log)}

    def detach(self, cause: str, source: "Database | None" = None) -> None:
        """Work from memory, on a copy of this database or of `source`."""
        if not self.trouble:
            memory = connect()
            with closing(self.connection):
                _copy((source or self).connection, memory)
            self.connection, self._files = memory, {}
        self.trouble = cause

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


def _copy(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """In one transaction. Left to itself, `backup` would wait for a locked file for ever."""

    def refuse_to_wait(status: int, _remaining: int, _total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("database is locked")

    source.backup(target, progress=refuse_to_wait)


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None
