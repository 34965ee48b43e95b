"""A few counts kept outside the store, to show when the store has gone back in time.

SQLite drops the damaged end of its log without a word. The tally is written after each commit
and never synced, so it can lag the store but is ahead only when something was lost.
"""

import os
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge.store.records import Ledger

LAYOUT = struct.Struct("<4Q")


class Tally(NamedTuple):
    commits: int = 0
    next_exposure_id: int = 0
    exposures: int = 0
    revision: int = 0


def read_tally(path: Path) -> Tally:
    with suppress(FileNotFoundError):
        counts = (data := path.read_bytes())[: LAYOUT.size]
        if len(counts) == LAYOUT.size and data == _sealed(counts):
            return Tally(*LAYOUT.unpack(counts))
    return Tally()


def write_tally(name: str, folder: int, ledger: Ledger) -> None:
    """Overwrite in place, which still works on a full disk.

    `folder` is a descriptor, since by now the path may lead to another store's folder.
    """
    progress = ledger.progress
    counts = LAYOUT.pack(
        progress.commits, progress.next_exposure_id, progress.exposures, ledger.model.revision
    )
    with os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT, 0o666, dir_fd=folder), "wb") as file:
        file.write(_sealed(counts))


def _sealed(counts: bytes) -> bytes:
    return counts + zlib.crc32(counts).to_bytes(4)
