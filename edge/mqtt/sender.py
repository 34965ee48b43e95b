"""Publishing within the broker's limits, and saying why a message was refused."""

import itertools
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from paho.mqtt import client as paho
from paho.mqtt.reasoncodes import ReasonCode

from edge.mqtt.link import Link, reason_text

WINDOW = 20  # messages awaiting a PUBACK, if the broker allows that many
MAX_UNSENT = 2000
HANG_UPS = 3  # in a row on one topic, before they count as a refusal

# What a refusal is about: this user on this topic, the broker's load, or this one message.
Fault = Literal["access", "load", "message", "unknown"]
FAULTS: dict[str, Fault] = {
    "Not authorized": "access",
    "Topic name invalid": "access",
    "Quota exceeded": "load",
    "Payload format invalid": "message",
    "Packet too large": "message",
}


class Refusal(NamedTuple):
    reason: str
    fault: Fault


class Message(NamedTuple):
    id: int
    topic: str
    payload: bytes
    qos: int
    retain: bool
    yielding: bool


class Sender:
    """Outlives each link. Any thread may `publish`; the rest is for the link's thread.

    Some brokers refuse a message by closing the connection, and MQTT 3.1.1 has no other way. So
    after a connection is lost, the topics that were in flight are sent one message at a time. One
    that ends several connections in a row is then refused here, once, without being sent.

    Yielding messages, such as responses to a flood of commands, have their own queue and at most
    half of the window, so that they cannot hold back the others. They never overtake one.
    """

    def __init__(self, on_published: Callable[[int, Refusal | None], None]) -> None:
        self._on_published = on_published
        self._lock = threading.Lock()
        self._ids = itertools.count(1)
        self._link: Link | None = None
        self._waiting, self._yielding = deque[Message](), deque[Message]()
        self._in_flight: dict[int, Message] = {}  # by packet id
        self._answers: list[tuple[int, Refusal | None]] = []  # the broker's, by packet id
        self._outcomes: list[tuple[int, Refusal | None]] = []  # to be reported, by message id
        self._hang_ups: dict[str, tuple[int, str | None]] = {}  # topic -> count, and the cause

    @property
    def idle(self) -> bool:
        return not (self._waiting or self._yielding or self._in_flight)

    def attach(self, link: Link) -> None:
        link.client.on_publish = self._on_publish
        self._link = link

    def detach(self) -> None:
        with self._lock:
            link, self._link = self._link, None
            topics = {message.topic for message in self._in_flight.values()}
            alone = len(self._in_flight) == 1
            if len(self._hang_ups) > MAX_UNSENT:
                self._hang_ups.clear()
            for topic in topics:
                count, _ = self._hang_ups.get(topic, (0, None))
                self._hang_ups[topic] = count + alone, link.cause if link else None
            self._waiting.clear()
            self._yielding.clear()
            self._in_flight.clear()
            self._answers.clear()
            self._outcomes.clear()

    def publish(
        self, topic: str, payload: bytes, qos: int, retain: bool, yielding: bool = False
    ) -> int | None:
        with self._lock:
            waiting = self._yielding if yielding else self._waiting
            if self._link is None or len(waiting) >= MAX_UNSENT:
                return None
            limits = self._link.limits
            message = Message(
                next(self._ids), topic, payload, qos, retain and limits.retain, yielding
            )
            if len(payload) > limits.payload_bytes(topic):
                reason = f"Packet too large: its limit is {limits.packet_bytes} bytes"
                self._refuse(self._link, message, Refusal(reason, "message"))
            else:
                waiting.append(message)
                self._send_waiting()
            return message.id

    def report(self) -> None:
        """Call after each step of the link, to pass on outcomes and send what now has room."""
        with self._lock:
            for packet_id, refusal in self._answers:
                if message := self._in_flight.pop(packet_id, None):
                    self._hang_ups.pop(message.topic, None)
                    self._outcomes.append((message.id, refusal))
            self._answers.clear()
            self._send_waiting()
            outcomes, self._outcomes = self._outcomes, []
        for outcome in outcomes:
            self._on_published(*outcome)

    def _refuse(self, link: Link, message: Message, refusal: Refusal) -> None:
        self._outcomes.append((message.id, refusal))
        link.client.unsubscribe("enose/none")  # wakes the link's thread

    def _send_waiting(self) -> None:
        while link := self._link:
            window = min(WINDOW, link.limits.receive_maximum)
            if not (waiting := self._next_queue(window)):
                return
            message = waiting[0]
            topics = (message.topic, *(sent.topic for sent in self._in_flight.values()))
            suspect = any(topic in self._hang_ups for topic in topics)
            if len(self._in_flight) >= (1 if suspect else window):
                return
            waiting.popleft()
            count, cause = self._hang_ups.get(message.topic, (0, None))
            if count >= HANG_UPS:
                self._hang_ups[message.topic] = 0, None
                refusal = Refusal(cause or "it closes the connection", "unknown")
                self._refuse(link, message, refusal)
                continue
            qos = min(message.qos, link.limits.qos)
            sent = link.client.publish(message.topic, message.payload, qos, message.retain)
            if message.qos:
                self._in_flight[sent.mid] = message

    def _next_queue(self, window: int) -> deque[Message]:
        yielding, others = self._yielding, self._waiting
        if not yielding or (others and others[0].id < yielding[0].id):
            return others
        in_flight = sum(message.yielding for message in self._in_flight.values())
        # A window of one cannot be halved, so there the others always go first.
        return yielding if in_flight < (window // 2 if others else max(1, window // 2)) else others

    def _on_publish(
        self, _client: paho.Client, _user: Any, packet_id: int, reason: ReasonCode, properties: Any
    ) -> None:
        # paho holds a lock of its own here, which `publish` takes under ours: so only take note.
        refusal = Refusal(reason_text(reason, properties), FAULTS.get(str(reason), "unknown"))
        self._answers.append((packet_id, refusal if reason.is_failure else None))
