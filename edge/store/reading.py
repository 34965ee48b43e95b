"""Opening a store file of any released format for reading."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edge.store.database import DamageError, as_damage, connect
from edge.store.format_1 import migrate
from edge.store.store import Store


@contextmanager
def reading(path: Path) -> Iterator[Store]:
    """A view of a store as it is at one moment, even while a daemon writes to it.

    A file of an older format is left as it is, and the view is a migrated copy in memory.
    """
    path.stat()  # a missing file gets its usual message
    with as_damage():
        connection = connect(path)
    with closing(connection):
        connection.execute("BEGIN")
        store, version = Store(connection), 0
        with suppress(DamageError), as_damage():  # `verify` reports it
            version = store.database.format
        if version == 1:
            with migrate(store.database) as migrated:
                yield migrated
        else:
            yield store
