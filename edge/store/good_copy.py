"""The last good copy: a store of the model's facts and audit trail, to recover from.

It is brought up to date in place, in one transaction, so a day costs only that day's records. One
that is missing, damaged or from another version is written anew.
"""

import logging
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from edge.store.database import DamageError, connect
from edge.store.reading import reading
from edge.store.records import FORMAT
from edge.store.store import Store

log = logging.getLogger(__name__)


def renew(store: Store, path: Path) -> None:
    """Copy the model's facts, if people have changed them since the last copy."""
    with suppress(OSError, sqlite3.Error, UnicodeDecodeError), Store(connect(path, "rw")) as copy:
        if copy.database.format == FORMAT:
            copy.verify()
        if set(copy.ledger.progress.tables) >= set(store.ledger.progress.tables):
            if copy.ledger.model.revision == store.ledger.model.revision:
                return
            copy.match_facts(store)
            copy.commit()
            if copy.database.trouble:
                log.warning("the last good copy was not renewed: %s", copy.database.trouble)
            return
    with Store.in_memory() as copy:
        copy.match_facts(store)
        copy.commit()
        try:
            # An old file's journal would be applied to the new one.
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
            copy.save_as(path)
        except OSError as error:
            log.warning("the last good copy was not renewed: %s", error)


def renew_from_file(source: Path, path: Path) -> None:
    """The same on any thread, from what has been committed. Damage to `source` is raised."""
    try:
        with reading(source) as store:
            store.read_ledger()
            renew(store, path)
    except DamageError:
        raise
    except OSError as error:
        log.warning("the last good copy was not renewed: %s", error)


def undo_unfinished(path: Path) -> None:
    """Roll back a renewal that a crash cut short. Until then, SQLite will not read the copy."""
    with suppress(sqlite3.Error, UnicodeDecodeError), closing(connect(path, "rw")) as connection:
        connection.execute("SELECT 1 FROM sqlite_schema").fetchall()
