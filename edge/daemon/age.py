"""The device's age, across restarts and whatever the wall clock does."""

import time

from edge import clock
from edge.store.records import AgeSection


class Age:
    """The seconds that the device has lived, by which its label budget refills.

    Time switched off counts only when the clock was synchronised both before and after.
    """

    def __init__(self, stored: AgeSection) -> None:
        self._stored, self._read_at = stored, time.monotonic()
        self._stopped_at, self._age_at_start = stored.unix_time, stored.seconds

    def read(self) -> float:
        stored, read_at = self._stored, time.monotonic()
        stored.seconds += read_at - self._read_at
        self._read_at = read_at
        stored.unix_time = time.time() if clock.synchronised() else None
        if stored.unix_time and self._stopped_at:
            stored.seconds = max(
                stored.seconds, self._age_at_start + stored.unix_time - self._stopped_at
            )
            self._stopped_at = None
        return stored.seconds
