"""The queue through which other threads hand work to the thread that owns the model.

Readings are urgent, and go ahead of other work, so that no number of commands can hold back a
result. If readings come faster than they can be done, the two kinds share the time equally. Each
kind keeps its own order.
"""

import queue
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic

Work = Callable[[], object]

LEAD_SECONDS = 0.05  # how much more time urgent work may have had, while other work waits


class Inbox:
    def __init__(self) -> None:
        self._urgent, self._other = deque[Work](), deque[Work]()
        self._tickets: queue.SimpleQueue[None] = queue.SimpleQueue()  # one for each piece
        self._lead = 0.0

    def put(self, work: Work, *, urgent: bool = False) -> None:
        """Never waits, so it is for work that is bounded at its source, and for signal handlers."""
        (self._urgent if urgent else self._other).append(work)
        self._tickets.put(None)

    def run_next(self, timeout: float) -> bool:
        """Do one piece of work, if any comes in time."""
        try:
            self._tickets.get(timeout=timeout)
        except queue.Empty:
            return False
        if not self._other:
            self._lead = 0.0
        is_urgent, start = bool(self._urgent) and self._lead <= LEAD_SECONDS, monotonic()
        (self._urgent if is_urgent else self._other).popleft()()
        took = monotonic() - start
        self._lead = max(0.0, self._lead + took if is_urgent else self._lead - took)
        return True


class Lane:
    """One thread's way into the inbox. It waits while its own queued work weighs `bound`."""

    def __init__(self, inbox: Inbox, bound: int, *, urgent: bool = False) -> None:
        self._inbox, self._bound, self._urgent = inbox, bound, urgent
        self._room = threading.Semaphore(bound)

    def put(self, work: Work, weight: int = 1) -> None:
        weight = min(weight, self._bound)

        def run() -> None:
            self._room.release(weight)
            work()

        for _ in range(weight):
            self._room.acquire()
        self._inbox.put(run, urgent=self._urgent)
