"""Publishing for the daemon, and keeping track of the topics that the broker refuses."""

import logging
import math
import time
from typing import NamedTuple

from edge.daemon.delivery import PAUSE_SECONDS
from edge.mqtt.connection import Connection
from edge.mqtt.sender import Refusal
from edge.protocol import topics

log = logging.getLogger(__name__)

REPORT_SECONDS = 120  # longer than any pause, so a lasting refusal is one lasting problem
# The device works without these, so an ACL that leaves them out is only logged.
OPTIONAL = {
    "homeassistant": "Home Assistant will not find the device",
    topics.INDEX: "clients will find the device only by its --id",
}


class _Refused(NamedTuple):
    refusal: Refusal
    at: float
    until: float  # some brokers hang up after each refusal, so the topic is left alone till then


class Publisher:
    def __init__(self, device: str, connection: Connection) -> None:
        self._prefix, self._connection = topics.topic(device, ""), connection
        # By message id: the topic, and the payload if it is to be retained.
        self._unanswered: dict[int, tuple[str, bytes | None]] = {}
        self._refused: dict[str, _Refused] = {}
        self._unsent: dict[str, bytes] = {}  # payloads still to be retained

    @property
    def problem(self) -> str | None:
        for topic, (refusal, _, until) in self._refused.items():
            if refusal.fault == "access" and math.isfinite(until):
                said = f"the broker refuses the device ({refusal.reason})"
                return f"{said}; its ACL must allow {self._prefix}#"
            if math.isfinite(until):
                return f"the broker refuses {topic} ({refusal.reason})"
        return None

    def restart(self) -> None:
        """Forget what was on its way, as when a connection ends."""
        self._unanswered.clear()
        self._unsent.clear()

    def publish(
        self, topic: str, payload: bytes, qos: int = 1, retain: bool = False, yielding: bool = False
    ) -> int | None:
        message_id = self._connection.publish(
            topic, payload, retain=retain, qos=qos, yielding=yielding
        )
        if message_id is not None and qos:
            self._unanswered[message_id] = topic, payload if retain else None
        return message_id

    def send(self, topic: str, payload: bytes, qos: int = 1, yielding: bool = False) -> None:
        """Publish what is of no use later, if it can be sent now."""
        if not self._is_paused(topic):
            self.publish(topic, payload, qos, yielding=yielding)

    def retain(self, topic: str, payload: bytes) -> None:
        """Have the broker hold this payload, now or as soon as it can be sent."""
        self._unsent.pop(topic, None)
        if self._is_paused(topic) or self.publish(topic, payload, retain=True) is None:
            self._unsent[topic] = payload

    def flush(self) -> None:
        now = time.monotonic()
        for topic, refused in list(self._refused.items()):
            if now > max(refused.until, refused.at + REPORT_SECONDS):
                del self._refused[topic]
        for topic, payload in list(self._unsent.items()):
            self.retain(topic, payload)

    def settle(self, message_id: int, refusal: Refusal | None) -> None:
        """Take the broker's answer to a message."""
        if message_id not in self._unanswered:
            return
        topic, payload = self._unanswered.pop(message_id)
        if refusal is None:
            self._refused.pop(topic, None)
            return
        now = time.monotonic()
        until = now + PAUSE_SECONDS[refusal.fault]
        loss = next((loss for start, loss in OPTIONAL.items() if topic.startswith(start)), None)
        if loss and refusal.fault != "load":
            until = math.inf
            if topic not in self._refused:
                log.warning("the broker refuses %s (%s), so %s", topic, refusal.reason, loss)
        self._refused[topic] = _Refused(refusal, now, until)
        superseded = any(topic == other for other, _ in self._unanswered.values())
        if payload is not None and refusal.fault != "message" and not superseded:
            self._unsent.setdefault(topic, payload)

    def _is_paused(self, topic: str) -> bool:
        return topic in self._refused and self._refused[topic].until > time.monotonic()
