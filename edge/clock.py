"""The wall clock, which may be unset or jump. It stamps messages, and never drives a timer."""

import ctypes
import time
from datetime import UTC, datetime
from pathlib import Path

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
