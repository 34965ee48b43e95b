"""Sending the outbox, so that nothing the broker refuses holds up the rest.

A topic that is refused for access or load waits, with its messages kept in order, while other
topics go on. A message that the broker can never take is dropped. Where the broker does not say
which it is, the message is set aside, and dropped only if it is refused again after a later one on
its topic got through. A dropped result is still in the history.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from edge.mqtt.sender import WINDOW, Refusal
from edge.store.outbox import Outbox

log = logging.getLogger(__name__)

PAUSE_SECONDS = {"access": 60.0, "load": 2.0, "message": 0.0, "unknown": 60.0}
SET_ASIDE_SECONDS = 600.0


@dataclass
class _SetAside:
    leaf: str
    until: float
    overtaken: bool = False


class Delivery:
    def __init__(self, outbox: Outbox, publish: Callable[[str, bytes], int | None]) -> None:
        self._outbox, self._publish = outbox, publish
        self._cursor = 0  # the newest key that this pass over the outbox has looked at
        self._next_pass = math.inf
        self._skipped: set[str] = set()  # leaves of which this pass sends no more
        self._paused_until: dict[str, float] = {}  # by leaf, since its last refusal
        self._in_flight: dict[int, tuple[int, str]] = {}  # message id -> key and leaf
        self._done: set[int] = set()  # keys beyond `Outbox.taken` that need no more sending
        self._set_aside: dict[int, _SetAside] = {}

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    def restart(self) -> None:
        """Forget what was in flight, as when a connection ends."""
        self._in_flight.clear()
        self._next_pass = 0.0

    def flush(self) -> None:
        now, outbox = time.monotonic(), self._outbox
        if now >= self._next_pass:
            self._cursor, self._next_pass = 0, math.inf
            self._skipped.clear()
        while max(self._cursor, outbox.taken) < outbox.last and len(self._in_flight) < WINDOW:
            room = WINDOW - len(self._in_flight)
            rows = list(outbox.table.after(max(self._cursor, outbox.taken), room))
            for key, message in rows:
                if self._is_due(key, message.leaf, now):
                    if (message_id := self._publish(message.leaf, message.payload)) is None:
                        return
                    self._in_flight[message_id] = key, message.leaf
                self._done.update(range(max(self._cursor, outbox.taken) + 1, key))  # no such rows
                self._cursor = key
            if not rows:
                return

    def settle(self, message_id: int, refusal: Refusal | None) -> None:
        """Take the broker's answer to any message."""
        if message_id not in self._in_flight:
            return
        key, leaf = self._in_flight.pop(message_id)
        now, aside = time.monotonic(), self._set_aside.pop(key, None)
        if refusal is None:
            self._paused_until.pop(leaf, None)
            for earlier_key, earlier in self._set_aside.items():
                if earlier.leaf == leaf and earlier_key < key and not earlier.overtaken:
                    earlier.overtaken, earlier.until, self._next_pass = True, 0.0, 0.0
        elif refusal.fault == "message" or (
            refusal.fault == "unknown" and aside and aside.overtaken
        ):
            log.error("dropped a %s that the broker will not take: %s", leaf, refusal.reason)
        else:
            pause = PAUSE_SECONDS[refusal.fault]
            if refusal.fault == "unknown":
                self._set_aside[key] = _SetAside(leaf, now + SET_ASIDE_SECONDS)
                pause *= leaf in self._paused_until  # the first may be this message's own fault
            self._paused_until[leaf] = now + pause
            self._skip(leaf, now + pause)
            return
        self._finish(key)

    def _is_due(self, key: int, leaf: str, now: float) -> bool:
        if key in self._done or leaf in self._skipped or (key, leaf) in self._in_flight.values():
            return False
        if (until := self._paused_until.get(leaf, 0.0)) > now:
            self._skip(leaf, until)
            return False
        if (aside := self._set_aside.get(key)) and aside.until > now:
            self._next_pass = min(self._next_pass, aside.until)
            return False
        return True

    def _skip(self, leaf: str, until: float) -> None:
        self._skipped.add(leaf)
        self._next_pass = min(self._next_pass, until)

    def _finish(self, key: int) -> None:
        outbox = self._outbox
        self._done.add(key)
        while outbox.taken + 1 in self._done:
            outbox.taken += 1
            self._done.remove(outbox.taken)
        if len(self._done) + len(self._set_aside) > 2 * len(outbox):  # the outbox has overflowed
            self._done = {done for done in self._done if done > outbox.taken}
            self._set_aside = {k: aside for k, aside in self._set_aside.items() if k > outbox.taken}
