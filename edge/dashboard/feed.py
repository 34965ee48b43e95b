"""Each device's recent readings and events, which the broker does not retain. Memory is bounded."""

import threading
import time
from collections import deque

import msgspec

from edge.mqtt.fleet import Update

KEPT = {"live": 600, "classification": 50, "label": 50, "provisional": 1}  # for each device
FLEET_LABELS = 200  # the newest label events of all devices together
MAX_BYTES = 48 << 20
ENTRY_BYTES = 200  # Python's overhead for each stored message


class Feed:
    """Messages, numbered as they arrive, so that a reader can fetch those after its cursor."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queues: dict[tuple[str, str], deque[tuple[int, bytes]]] = {}
        self._labels: deque[tuple[int, str, bytes]] = deque(maxlen=FLEET_LABELS)
        self._added_at: dict[tuple[str, str], float] = {}  # of each queue's newest message
        self._count = self._bytes = 0

    def add(self, update: Update) -> None:
        if update.kind not in KEPT:
            return
        payload = msgspec.json.encode(update.message)
        with self._lock:
            self._count += 1
            self._bytes += len(payload) + ENTRY_BYTES
            key = update.device, update.kind
            self._queues.setdefault(key, deque()).append((self._count, payload))
            self._added_at[key] = time.monotonic()
            if update.kind == "label":
                self._labels.append((self._count, update.device, payload))
            if len(self._queues[key]) > KEPT[update.kind]:
                self._drop_oldest(key)
            # Past the limit every queue is cut by half, so a large fleet gets shorter traces.
            while self._bytes > MAX_BYTES:
                for key, queue in list(self._queues.items()):
                    for _ in range((len(queue) + 1) // 2):
                        self._drop_oldest(key)

    def since(self, device: str, cursor: int) -> tuple[int, dict[str, list[msgspec.Raw]]]:
        """The next cursor, and the device's messages after `cursor` by kind, oldest first."""
        with self._lock:
            by_kind = {
                kind: [
                    msgspec.Raw(p) for n, p in self._queues.get((device, kind), ()) if n > cursor
                ]
                for kind in KEPT
            }
            return self._count, {kind: messages for kind, messages in by_kind.items() if messages}

    def labels_since(self, cursor: int | None) -> tuple[int, list[tuple[str, msgspec.Raw]]]:
        """The next cursor, and every device's label events after `cursor`, if there is one."""
        with self._lock:
            if cursor is None or not self._labels or self._labels[-1][0] <= cursor:
                return self._count, []
            return self._count, [(d, msgspec.Raw(p)) for n, d, p in self._labels if n > cursor]

    def age(self, device: str, kind: str) -> float:
        """Seconds since the newest message of a kind arrived."""
        now = time.monotonic()
        return now - self._added_at.get((device, kind), now)

    def _drop_oldest(self, key: tuple[str, str]) -> None:
        self._bytes -= len(self._queues[key].popleft()[1]) + ENTRY_BYTES
        if not self._queues[key]:
            del self._queues[key], self._added_at[key]
