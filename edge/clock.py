"""The wall clock, which may be unset or jump. It stamps messages, and never drives a timer."""

import ctypes
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

TIME_ERROR = 5  # what adjtimex(2) returns while the clock is not synchronised
TIMESYNCD_FLAG = Path("/run/systemd/timesync/synchronized")

_adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)
_simulated: ContextVar[datetime | None] = ContextVar("simulated", default=None)


def now() -> datetime:
    return _simulated.get() or datetime.fromtimestamp(time.time(), UTC)


@contextmanager
def simulated(moment: datetime) -> Iterator[None]:
    """Have `now` give this moment, on this thread alone, as for the demo's past."""
    token = _simulated.set(moment)
    try:
        yield
    finally:
        _simulated.reset(token)


def synchronised() -> bool:
    """The kernel's word for it or, in a sandbox that forbids asking, systemd-timesyncd's."""
    query = ctypes.create_string_buffer(512)  # a zeroed struct timex sets nothing
    state: int = _adjtimex(query) if _adjtimex else -1
    return state != TIME_ERROR if state >= 0 else TIMESYNCD_FLAG.exists()
