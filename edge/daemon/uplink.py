"""The daemon's side of the broker: the outbox, the retained topics, and incoming commands.

Only the outbox is remembered message by message. Retained topics are brought into line with the
device's state at each connection, so they are right after a crash or a broker that forgot them.
The `Listener` methods run on the MQTT thread and only queue work; the rest is the model thread's.
"""

import logging
import time
from collections.abc import Callable
from functools import partial

import msgspec

from edge import clock
from edge.daemon.claim import Claim, client_id
from edge.daemon.delivery import Delivery
from edge.daemon.identity import Identity
from edge.daemon.inbox import Inbox, Lane
from edge.daemon.publisher import Publisher
from edge.device.durable_model import DurableModel
from edge.mqtt.connection import Connection, Session
from edge.mqtt.sender import Refusal
from edge.mqtt.settings import MqttSettings
from edge.protocol import topics
from edge.protocol.home_assistant import BIRTH_TOPIC
from edge.protocol.messages import Response
from edge.protocol.presence import HEARTBEAT_SECONDS, Heartbeat, Index, decoded

log = logging.getLogger(__name__)

WAITING_REQUESTS = 64


class Uplink:
    def __init__(
        self,
        device: str,
        identity: Identity,
        settings: MqttSettings,
        model: DurableModel,
        inbox: Inbox,
        on_request: Callable[[str, bytes], None],
    ) -> None:
        self._device, self._topic = device, partial(topics.topic, device)
        self._model, self._inbox = model, inbox
        self._on_request, self._put_request = on_request, Lane(inbox, WAITING_REQUESTS).put
        self._online = False
        self._outage: str | None = None
        self._heartbeat_at = 0.0
        self._index: Index | None = None  # the broker's, where it needs one
        self._requests: set[int] = set()  # label requests that the broker is thought to hold
        self._retained: dict[str, bytes] = {}  # other retained topics that it holds
        self._identity = identity
        self._claim = Claim(
            device,
            identity,
            lambda: model.store.next_exposure_id,
            lambda first_id: inbox.put(partial(self._skip_to, first_id)),
        )
        commands, will = self._topic("request/+"), (self._topic("availability"), b"offline")
        self._connection = Connection(
            settings,
            self,
            [commands, self._topic("label_request/+"), BIRTH_TOPIC, topics.INDEX],
            Session(client_id(device), will, commands, self._claim.admit),
        )
        self._publisher = Publisher(device, self._connection)
        self._delivery = Delivery(
            model.store.outbox,
            lambda leaf, payload: self._publisher.publish(self._topic(leaf), payload),
        )

    @property
    def problem(self) -> str | None:
        if self._online and not self._connection.limits.retain:
            return "the broker keeps no retained messages, so clients cannot find the device"
        return self._claim.problem or self._publisher.problem or self._outage

    @property
    def busy(self) -> bool:
        """Whether the broker has yet to acknowledge something from the outbox."""
        return self._delivery.busy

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
        topic, payload = self._topic(leaf), msgspec.json.encode(message)
        if isinstance(message, Response) and not self._fits(topic, payload):
            limit = self._connection.limits.packet_bytes
            error = f"the response is over the broker's limit of {limit} bytes; ask for less"
            payload = msgspec.json.encode(
                Response(status="error", error=error, transaction=message.transaction)
            )
        self._publisher.send(topic, payload, qos, yielding=isinstance(message, Response))

    def retain(self, topic: str, payload: bytes) -> None:
        """Have the broker hold this payload, unless it does already."""
        if self._online and self._retained.get(topic) != payload:
            self._publisher.retain(topic, payload)
            self._retained[topic] = payload

    def flush(self) -> None:
        """Send what the broker lacks, as far as it can be sent without waiting."""
        if not self._online:
            return
        if time.monotonic() >= self._heartbeat_at:
            self._send_heartbeat()
        self._delivery.flush()
        self._publisher.flush()
        wanted = self._model.requests
        for exposure_id in sorted(self._requests ^ wanted.keys()):
            topic, payload = self._topic(f"label_request/{exposure_id}"), b""
            if request := wanted.get(exposure_id):
                payload = msgspec.json.encode(request)
                if not self._fits(topic, payload):
                    payload = msgspec.json.encode(msgspec.structs.replace(request, trace=None))
            self._publisher.retain(topic, payload)
        self._requests = set(wanted)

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

    def published(self, message_id: int, refusal: Refusal | None) -> None:
        self._inbox.put(partial(self._settle, message_id, refusal))

    def _begin(self) -> None:
        self._online, self._outage, self._heartbeat_at = True, None, 0.0
        self._delivery.restart()
        self._retained.clear()
        self._requests = set(self._claim.open_requests) - self._model.requests.keys()
        self._index = self._claim.index

    def _end(self, cause: str) -> None:
        self._online, self._outage = False, cause
        self._publisher.restart()
        self._delivery.restart()

    def _settle(self, message_id: int, refusal: Refusal | None) -> None:
        self._publisher.settle(message_id, refusal)
        self._delivery.settle(message_id, refusal)

    def _skip_to(self, first_id: int) -> None:
        if self._model.store.next_exposure_id < first_id:
            log.info("another device has used this id, so exposure ids go on from %d", first_id)
            self._model.store.skip_ids_to(first_id)
            self._model.commit()

    def _send_heartbeat(self) -> None:
        self._heartbeat_at = time.monotonic() + HEARTBEAT_SECONDS
        heartbeat = Heartbeat(
            time=clock.now(),
            clock_synchronised=clock.synchronised(),
            identity=self._identity.name,
            last_exposure_id=self._model.store.next_exposure_id - 1,
            session_s=self._connection.limits.session_seconds,
        )
        self._publisher.retain(self._topic("heartbeat"), msgspec.json.encode(heartbeat))
        # Of two devices that add themselves at once, one is lost, and adds itself again here.
        if self._index and self._device not in self._index.devices:
            self._index = Index([*self._index.devices, self._device])
            self._publisher.retain(topics.INDEX, msgspec.json.encode(self._index))

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        kind, _, name = topics.split(topic)[1].partition("/")
        if topic == BIRTH_TOPIC:
            if payload == b"online" and not retained:
                self._retained.clear()
        elif topic == topics.INDEX:
            self._index = self._index and (decoded(payload, Index) or Index())
        elif kind == "label_request":
            if retained and payload and name not in map(str, self._model.requests):
                self._publisher.retain(topic, b"")
        elif retained:
            if payload:
                log.warning("ignoring a retained message on %r", topic[:200])
        elif self._online or self._connection.mqtt5 or name == "label":
            self._on_request(name, payload)
        else:  # it may have been retained and then cleared, which MQTT 3.1.1 does not show
            log.warning("ignoring %r, which was sent while the device was away", topic[:200])

    def _fits(self, topic: str, payload: bytes) -> bool:
        return len(payload) <= self._connection.limits.payload_bytes(topic)
