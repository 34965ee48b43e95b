"""A connection to the broker that reconnects by itself, for the daemon and its clients alike.

One thread connects, runs paho's loop and, whatever goes wrong, starts again with a new paho
client. So subscriptions are renewed, no exception leaves a dead connection behind, and nothing
waits in memory for the next connection: what must arrive is the caller's to send again.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from paho.mqtt import client as paho
from paho.mqtt.matcher import MQTTMatcher
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.mqtt.dialer import Dialer
from edge.mqtt.link import MAX_FILTERS, Limits, Link, Login, reason_text
from edge.mqtt.retain_check import RetainCheck
from edge.mqtt.sender import Refusal, Sender
from edge.mqtt.settings import MqttSettings

log = logging.getLogger(__name__)

RETRY_SECONDS = (0.05, 5.0)
FLUSH_SECONDS = 1.5


class Listener(Protocol):
    """Called on the connection's thread. Only `received` may block."""

    def connected(self) -> None:
        """The broker has accepted the connection and answered the subscriptions."""

    def disconnected(self, cause: str) -> None:
        """The connection was lost, or an attempt failed. Another attempt follows."""

    def received(self, topic: str, payload: bytes, retained: bool, ack: Callable[[], None]) -> None:
        """A message came. With a `Session`, call `ack` once it is safe, or it comes again."""

    def published(self, message_id: int, refusal: Refusal | None) -> None:
        """The broker took, or refused, the message that `publish` gave this id."""


class Session(NamedTuple):
    """What makes a connection a device's: the broker holds messages for it while it is away."""

    client_id: str
    will: tuple[str, bytes]
    # On topics that match this filter, `retained` means that the sender set the flag. Elsewhere
    # it may only mean that the message was stored before the subscription.
    commands: str
    # Runs before each connection, and blocks until it may be made or the event is set.
    admit: Callable[[Dialer, threading.Event], None] = lambda *_: None


class Connection:
    """Keeps a broker connected from `start` to `stop`. Any thread may call its methods."""

    def __init__(
        self,
        settings: MqttSettings,
        listener: Listener,
        topics: Sequence[str],
        session: Session | None = None,
    ) -> None:
        self.limits, self.mqtt5 = Limits(), True  # of the latest connection
        self._url, self._listener, self._topics = settings.url, listener, list(topics)
        self._wanted: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        for wanted in topics:
            self._wanted[wanted] = True
        self._session = session
        self._dialer = Dialer(settings, session.client_id if session else "")
        self._retain_check = RetainCheck(self._dialer)
        self._sender = Sender(listener.published)
        self._link: Link | None = None  # set while connected
        self._lock = threading.Lock()  # holds back an answer until its callback is noted
        self._callbacks: dict[int | None, Callable[[list[ReasonCode], Any], object]] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, name="mqtt", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Send what is queued, then disconnect without setting off the will."""
        self._stopping.set()
        if self._link or self._session:
            self.after_round_trip(lambda: None)  # wakes the thread
            self._thread.join(timeout=FLUSH_SECONDS + 0.5)

    def publish(
        self,
        topic: str,
        payload: bytes,
        *,
        retain: bool = False,
        qos: int = 1,
        yielding: bool = False,
    ) -> int | None:
        """Queue a message and return its id, or None when it cannot be sent now. Never waits.

        Later messages may overtake one that is `yielding`.
        """
        return self._sender.publish(topic, payload, qos, retain, yielding)

    def fetch(self, topics: Sequence[str]) -> None:
        """Have the broker send what it retains on these topics, which a wildcard already covers."""
        if link := self._link:
            for batch in _batches(topics):
                link.client.subscribe([(topic, 1) for topic in batch])
                link.client.unsubscribe(batch)

    def after_round_trip(self, callback: Callable[[], object]) -> None:
        """Call back once the broker has dealt with all that it was sent, if the link lasts."""
        with self._lock:
            if link := self._link:
                self._callbacks[link.client.unsubscribe("enose/none")[1]] = lambda *_: callback()

    def round_trip(self, timeout: float) -> bool:
        answered = threading.Event()
        self.after_round_trip(answered.set)
        return answered.wait(timeout)

    def _keep_connected(self) -> None:
        pause = RETRY_SECONDS[0]
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                self._connect_once()
                return
            except OSError as error:
                cause = error.strerror or str(error)
            except Exception as error:
                log.exception("the MQTT connection failed")
                cause = repr(error)
            lasted = time.monotonic() - began > RETRY_SECONDS[1]
            pause = RETRY_SECONDS[0] if lasted else min(2 * pause, RETRY_SECONDS[1])
            if not self._stopping.is_set():
                self._listener.disconnected(f"no broker at {self._url}: {cause}")
            self._stopping.wait(pause)

    def _connect_once(self) -> None:
        """Serve one connection. It returns on `stop`, and otherwise raises."""
        login = Login()
        if session := self._session:
            session.admit(self._dialer, self._stopping)
            login = Login(session.client_id, persistent=True, will=session.will)
        if self._stopping.is_set():
            return
        link = self._dialer.open(login)
        try:
            self._serve(link)
            link.close()
        finally:
            self._link = None
            self._sender.detach()
            link.abort()
            self._retain_check.close()

    def _serve(self, link: Link) -> None:
        self.limits, self.mqtt5 = link.limits, link.mqtt5
        if not link.limits.wildcards:
            raise ConnectionError("it has no wildcard subscriptions, which enose needs")
        link.client.on_message = self._on_message
        link.client.on_subscribe = link.client.on_unsubscribe = self._on_answer
        self._callbacks.clear()
        self._sender.attach(link)
        self._link = link
        self._subscribe(link, _batches(self._topics))
        while not self._stopping.is_set():
            alive = link.step(1.0)
            self._sender.report()
            if not alive:
                raise link.failure()
            self._retain_check.close_if_idle()
        deadline = time.monotonic() + FLUSH_SECONDS
        while not self._sender.idle and time.monotonic() < deadline and link.step(0.1):
            self._sender.report()

    def _subscribe(self, link: Link, batches: list[list[str]]) -> None:
        def answered(reasons: list[ReasonCode], properties: Any) -> None:
            for topic, reason in zip(batches[0], reasons, strict=False):
                if reason.is_failure:
                    said = reason_text(reason, properties)
                    log.warning("the broker refused the subscription to %s: %s", topic, said)
            if batches[1:]:
                self._subscribe(link, batches[1:])
            else:
                self._listener.connected()

        options = SubscribeOptions(qos=1, noLocal=True, retainAsPublished=bool(self._session))
        filters: Any = [(topic, options if link.mqtt5 else 1) for topic in batches[0]]
        self._callbacks[link.client.subscribe(filters)[1]] = answered

    def _on_answer(
        self, _client: paho.Client, _user: Any, packet_id: int, reasons: Any, properties: Any
    ) -> None:
        with self._lock:
            callback = self._callbacks.pop(packet_id, None)
        if callback:
            callback(reasons, properties)

    def _on_message(self, client: paho.Client, _user: Any, message: paho.MQTTMessage) -> None:
        def ack() -> None:
            if self._session:
                client.ack(message.mid, message.qos)

        topic, payload, retained = message.topic, bytes(message.payload), message.retain
        # amqtt can send a retained message to a client that has not subscribed to it.
        if not any(self._wanted.iter_match(topic)):
            ack()
            return
        session = self._session
        if session and not self.mqtt5 and paho.topic_matches_sub(session.commands, topic):
            retained = self._retain_check.was_retained(topic, payload, retained)
        self._listener.received(topic, payload, retained, ack)


def _batches(topics: Sequence[str]) -> list[list[str]]:
    return [list(topics[n : n + MAX_FILTERS]) for n in range(0, len(topics), MAX_FILTERS)]
