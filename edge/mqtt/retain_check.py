"""Finding out whether a message that came over MQTT 3.1.1 was published with the retain flag.

That version clears the flag on every message but those sent in answer to a subscription. So the
broker is asked, on a second connection, whether it now retains the same payload. Subscribing again
on the first could deliver other messages twice.
"""

import time

from edge.mqtt.dialer import Dialer
from edge.mqtt.lookup import Lookup

IDLE_SECONDS = 0.9  # under the least keepalive, since nothing pings this connection
MAX_TOPICS = 256


class RetainCheck:
    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._lookup: Lookup | None = None
        self._used_at = 0.0
        self._occupied: dict[str, None] = {}  # topics last seen with a retained message

    def was_retained(self, topic: str, payload: bytes, flagged: bool) -> bool:
        held = payload if flagged else self._retained(topic)
        cleared = topic in self._occupied and not held and not payload
        self._occupied.pop(topic, None)
        if held and len(self._occupied) < MAX_TOPICS:
            self._occupied[topic] = None
        return flagged or cleared or (bool(held) and held == payload)

    def close_if_idle(self) -> None:
        if time.monotonic() - self._used_at > IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        if self._lookup:
            self._lookup.close()
            self._lookup = None

    def _retained(self, topic: str) -> bytes:
        self.close_if_idle()
        self._lookup = self._lookup or Lookup(self._dialer)
        held = self._lookup.retained(topic)
        self._used_at = time.monotonic()
        return held
