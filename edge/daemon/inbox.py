"""The queue through which other threads hand work to the thread that owns the model."""

import queue
import threading
from collections.abc import Callable

Work = Callable[[], object]


class Inbox:
    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Work] = queue.SimpleQueue()

    def put(self, work: Work) -> None:
        """Never waits, so it is for work that is bounded at its source, and for signal handlers."""
        self._queue.put(work)

    def lane(self, bound: int) -> Callable[[Work], None]:
        """A `put` that waits while `bound` pieces of its own work are waiting."""
        room = threading.Semaphore(bound)

        def put(work: Work) -> None:
            def run() -> None:
                room.release()
                work()

            room.acquire()
            self._queue.put(run)

        return put

    def run_next(self, timeout: float) -> bool:
        """Do one piece of work, if any comes in time."""
        try:
            work = self._queue.get(timeout=timeout)
        except queue.Empty:
            return False
        work()
        return True
