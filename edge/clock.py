"""The wall clock, which may be unset or jump. It stamps messages, and never drives a timer."""

import ctypes
import time
from datetime import UTC, datetime
from pathlib import Path

from edge.store.records import Ledger

TIME_ERROR = 5  # what adjtimex(2) returns while the clock is not synchronised
TIMESYNCD_FLAG = Path("/run/systemd/timesync/synchronized")

_adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)


def now() -> datetime:
    return datetime.fromtimestamp(time.time(), UTC)


def synchronised() -> bool:
    """The kernel's word for it or, in a sandbox that forbids asking, systemd-timesyncd's."""
    query = ctypes.create_string_buffer(512)  # a zeroed struct timex sets nothing
    state: int = _adjtimex(query) if _adjtimex else -1
    return state != TIME_ERROR if state >= 0 else TIMESYNCD_FLAG.exists()


class Age:
    """The seconds that the device has lived, by which its label budget refills.

    Time switched off counts only when the clock was synchronised both before and after.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._read_at = ledger, time.monotonic()
        self._stopped_at, self._age_at_start = ledger.aged_at, ledger.age

    def read(self) -> float:
        ledger, read_at = self._ledger, time.monotonic()
        ledger.age += read_at - self._read_at
        self._read_at = read_at
        ledger.aged_at = time.time() if synchronised() else None
        if ledger.aged_at and self._stopped_at:
            ledger.age = max(ledger.age, self._age_at_start + ledger.aged_at - self._stopped_at)
            self._stopped_at = None
        return ledger.age
