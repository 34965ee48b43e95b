"""The daemon's side of the broker: the outbox, the retained topics, and incoming requests.

Only the outbox is remembered message by message. Retained topics are brought into line with the
device's state at each connection, so they are right after a crash or a broker that forgot them.
The `Listener` methods run on the MQTT thread and only queue work; the rest is the model thread's.
"""

import logging
import math
import time
from collections.abc import Callable
from functools import partial

import msgspec

from edge.daemon.inbox import Inbox
from edge.device.durable_model import DurableModel
from edge.mqtt.connection import Connection
from edge.mqtt.settings import MqttSettings
from edge.protocol import topics
from edge.protocol.home_assistant import BIRTH_TOPIC

log = logging.getLogger(__name__)

WINDOW = 20  # outbox messages sent and not yet acknowledged
WAITING_REQUESTS = 64
REFUSAL_SECONDS = 60


class Uplink:
    def __init__(
        self,
        device: str,
        settings: MqttSettings,
        model: DurableModel,
        inbox: Inbox,
        on_request: Callable[[str, bytes], None],
    ) -> None:
        self._outage: str | None = None
        self._topic = partial(topics.topic, device)
        self._model, self._outbox, self._inbox = model, model.store.outbox, inbox
        self._on_request, self._put_request = on_request, inbox.lane(WAITING_REQUESTS)
        self._online = False
        self._sent = 0  # the key of the newest outbox message sent on this connection
        self._unacknowledged: dict[int, int] = {}  # message id -> outbox key
        self._topics: dict[int, str] = {}  # of every unacknowledged message, by its id
        # Some brokers hang up after each refusal, so a refused topic is left alone for a while.
        self._refused_until: dict[str, float] = {}
        self._requests: set[int] = set()  # label requests that the broker is thought to hold
        self._retained: dict[str, bytes] = {}  # other retained topics that it holds
        self._connection = Connection(
            settings,
            self,
            [self._topic("request/+"), self._topic("label_request/+"), BIRTH_TOPIC],
            session=f"enose-{device}",
            will=(self._topic("availability"), b"offline"),
        )

    @property
    def problem(self) -> str | None:
        if any(math.isfinite(until) for until in self._refused_until.values()):
            return f"the broker refuses the device; its ACL must allow {self._topic('#')}"
        return self._outage

    @property
    def busy(self) -> bool:
        """Whether the broker has yet to acknowledge something that it was sent."""
        return bool(self._unacknowledged)

    @property
    def forgot_retained(self) -> bool:
        """Whether everything has to be given to `retain` again, as after a new connection."""
        return self._online and not self._retained

    def start(self) -> None:
        self._connection.start()

    def stop(self) -> None:
        self._connection.publish(self._topic("availability"), b"offline", retain=True)
        self._connection.stop()

    def send(self, leaf: str, message: msgspec.Struct, qos: int = 1) -> None:
        """Publish what is of no use later, if the broker is there."""
        self._publish(self._topic(leaf), msgspec.json.encode(message), qos=qos)

    def retain(self, topic: str, payload: bytes) -> None:
        """Have the broker hold this payload, unless it does already."""
        if self._retained.get(topic) != payload and self._set(topic, payload):
            self._retained[topic] = payload

    def flush(self) -> None:
        """Send what the broker lacks, as far as it can be sent without waiting."""
        if not self._online:
            return
        self._flush_outbox()
        wanted = self._model.requests
        for exposure_id in sorted(self._requests ^ wanted.keys()):
            payload = msgspec.json.encode(wanted[exposure_id]) if exposure_id in wanted else b""
            if self._set(self._topic(f"label_request/{exposure_id}"), payload):
                self._requests ^= {exposure_id}

    def connected(self) -> None:
        self._inbox.put(self._begin)

    def disconnected(self, cause: str) -> None:
        self._online = False  # at once, or newer results could overtake those to be sent again
        self._inbox.put(partial(self._end, cause))

    def received(self, topic: str, payload: bytes, retained: bool, ack: Callable[[], None]) -> None:
        def receive() -> None:
            try:
                self._receive(topic, payload, retained)
            finally:  # after a kill it comes again, but not after a crash that it caused
                ack()

        self._put_request(receive)

    def published(self, message_id: int, refusal: str | None) -> None:
        self._inbox.put(partial(self._acknowledge, message_id, refusal))

    def _begin(self) -> None:
        self._online, self._outage = True, None
        self._rewind()
        self._requests.clear()
        self._retained.clear()

    def _end(self, cause: str) -> None:
        self._online, self._outage = False, cause
        self._topics.clear()
        self._rewind()

    def _rewind(self) -> None:
        self._sent = 0
        self._unacknowledged.clear()

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        kind, _, name = topics.split(topic)[1].partition("/")
        if topic == BIRTH_TOPIC:
            if payload == b"online" and not retained:
                self._retained.clear()
        elif kind == "label_request":
            if retained and payload and name not in map(str, self._model.requests):
                self._set(topic, b"")
        elif not retained:
            self._on_request(name, payload)
        elif payload:
            log.warning("ignoring a retained message on %r", topic[:200])

    def _flush_outbox(self) -> None:
        after, room = max(self._sent, self._outbox.taken), WINDOW - len(self._unacknowledged)
        if after == self._outbox.last:
            return
        for key, message in list(self._outbox.table.after(after, room)):
            message_id = self._publish(self._topic(message.leaf), message.payload)
            if message_id is None:
                return
            self._sent, self._unacknowledged[message_id] = key, key

    def _acknowledge(self, message_id: int, refusal: str | None) -> None:
        topic = self._topics.pop(message_id, "")
        if refusal and topic.startswith(self._topic("")):
            self._refused_until[topic] = time.monotonic() + REFUSAL_SECONDS
        elif refusal and topic and topic not in self._refused_until:
            log.warning("the broker refuses %s, so Home Assistant will not find the device", topic)
            self._refused_until[topic] = math.inf
        if self._unacknowledged.pop(message_id, None) is None:
            return
        if refusal:
            self._rewind()
        else:
            oldest = min(self._unacknowledged.values(), default=self._sent + 1)
            self._outbox.taken = max(self._outbox.taken, oldest - 1)

    def _set(self, topic: str, payload: bytes) -> bool:
        return self._online and self._publish(topic, payload, retain=True) is not None

    def _publish(
        self, topic: str, payload: bytes, retain: bool = False, qos: int = 1
    ) -> int | None:
        now = time.monotonic()
        self._refused_until = {name: t for name, t in self._refused_until.items() if t > now}
        if topic in self._refused_until:
            return None
        message_id = self._connection.publish(topic, payload, retain=retain, qos=qos)
        if message_id is not None:
            self._topics[message_id] = topic
        return message_id
