"""A connection to the broker that mends itself, for the daemon and its clients alike.

One thread connects, runs paho's loop and, whatever goes wrong, starts again with a new paho
client. So subscriptions are renewed, no exception leaves a dead connection behind, and nothing
waits in paho's memory for the next connection: what must arrive is the caller's to send again.

MQTT 5 is used where the broker has it, since only there does it mark a retained message that is
delivered live, and say that it refused a publish. Other brokers get MQTT 3.1.1.
"""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.mqtt.settings import MqttSettings

log = logging.getLogger(__name__)

MAX_UNSENT = 2000
MAX_PACKET_BYTES = 1 << 20
SESSION_SECONDS = 30 * 86400
RETRY_SECONDS = (0.05, 5.0)


class Listener(Protocol):
    """Called on the connection's thread. Only `received` may block."""

    def connected(self) -> None:
        """The broker has accepted the connection and the subscriptions."""

    def disconnected(self, cause: str) -> None:
        """The connection was lost, or an attempt failed. Another attempt follows."""

    def received(self, topic: str, payload: bytes, retained: bool, ack: Callable[[], None]) -> None:
        """A message came. With a `session`, call `ack` once it is safe, or it comes again."""

    def published(self, message_id: int, refusal: str | None) -> None:
        """The broker took, or refused, the message that `publish` gave this id."""


class Connection:
    """Keeps a broker connected from `start` to `stop`. Any thread may call its methods.

    With a `session` name, an MQTT 5 broker holds messages while the connection is away.
    `will` is the topic and payload of a retained last will.
    """

    def __init__(
        self,
        settings: MqttSettings,
        listener: Listener,
        topics: Sequence[str],
        *,
        session: str = "",
        will: tuple[str, bytes] | None = None,
    ) -> None:
        self._settings, self._listener, self._topics = settings, listener, list(topics)
        self._session, self._will = session, will
        self._login, self._tls = settings.login(), settings.tls()
        self._client: paho.Client | None = None  # set while connected
        self._refusal: ReasonCode | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, name="mqtt", daemon=True)

    @property
    def holds_messages(self) -> bool:
        """Whether this broker keeps a `session` for a connection that is away."""
        client = self._client
        return client is not None and client.protocol == paho.MQTTv5

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Send what is queued, then disconnect without setting off the will."""
        self._stopping.set()
        if client := self._client:
            client.disconnect()
            self._thread.join(timeout=2)

    def publish(
        self, topic: str, payload: bytes, *, retain: bool = False, qos: int = 1
    ) -> int | None:
        """Queue a message and return its id, or None when it cannot be sent now. Never waits."""
        if client := self._client:
            info = client.publish(topic, payload, qos, retain)
            if info.rc == paho.MQTT_ERR_SUCCESS:
                return info.mid
        return None

    def round_trip(self, timeout: float) -> bool:
        """Wait until the broker has dealt with all that was sent before."""
        answered = threading.Event()
        if client := self._client:
            client.on_unsubscribe = lambda *_: answered.set()
            client.unsubscribe("enose/none")
        return answered.wait(timeout)

    def _keep_connected(self) -> None:
        pause = RETRY_SECONDS[0]
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                self._converse(self._best_version())
                cause = str(self._refusal or "the connection was closed")
            except ssl.SSLCertVerificationError as error:
                cause = (
                    f"its TLS certificate was not accepted ({error.verify_message}); the URL must "
                    "use a name that is in the certificate, and ca_file must hold its issuer"
                )
            except OSError as error:
                cause = error.strerror or str(error)
            except Exception as error:
                log.exception("the MQTT connection failed")
                cause = repr(error)
            lasted = time.monotonic() - began > RETRY_SECONDS[1]
            pause = RETRY_SECONDS[0] if lasted else min(2 * pause, RETRY_SECONDS[1])
            self._client = None
            if not self._stopping.is_set():
                self._listener.disconnected(f"no broker at {self._settings.url}: {cause}")
            self._stopping.wait(pause)

    def _best_version(self) -> MQTTProtocolVersion:
        """Ask with a bare CONNECT, since amqtt hangs on one of version 5 that says any more."""
        answers: list[ReasonCode] = []

        def answered(client: paho.Client, _user: Any, _flags: Any, *said: Any) -> None:
            answers.append(said[0])
            client.disconnect()

        client = self._new_client(paho.MQTTv5, "")
        client.on_connect = answered
        self._run(client)
        # Silence says nothing of the version, and falling back would discard the session.
        return paho.MQTTv311 if answers == ["Unsupported protocol version"] else paho.MQTTv5

    def _converse(self, version: MQTTProtocolVersion) -> None:
        self._refusal = None
        client = self._new_client(version, self._session)
        client.username_pw_set(*self._login)
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_publish = self._on_publish
        if version == paho.MQTTv5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.MaximumPacketSize = MAX_PACKET_BYTES
            if self._session:
                properties.SessionExpiryInterval = SESSION_SECONDS
            else:  # or Mosquitto drops the retained messages that overflow its queue
                properties.ReceiveMaximum = 65535
            self._run(client, clean_start=not self._session, properties=properties)
        else:
            self._run(client)

    def _new_client(self, version: MQTTProtocolVersion, session: str) -> paho.Client:
        client = paho.Client(
            CallbackAPIVersion.VERSION2,
            client_id=session,
            protocol=version,
            reconnect_on_failure=False,
            manual_ack=bool(session),
        )
        client.max_queued_messages = MAX_UNSENT
        if self._tls:
            client.tls_set_context(self._tls)
        # With this callback set, paho leaves all writing to the thread that runs its loop.
        client.on_socket_register_write = lambda *_: None
        client.on_socket_open = self._on_socket_open
        return client

    def _run(self, client: paho.Client, **options: Any) -> None:
        """Connect, and serve the connection until it ends."""
        client.connect(*self._settings.address, self._settings.keepalive, **options)
        try:
            while client.loop(timeout=1.0) == paho.MQTT_ERR_SUCCESS:
                if self._stopping.is_set() and client is not self._client:
                    client.disconnect()
        finally:
            if sock := client.socket():
                sock.close()

    def _on_socket_open(self, _client: paho.Client, _user: Any, sock: Any) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(
        self, client: paho.Client, _user: Any, _flags: Any, reason: ReasonCode, _properties: Any
    ) -> None:
        if reason.is_failure:
            self._refusal = reason
            return
        self._client = client
        if client.protocol == paho.MQTTv5:
            options = SubscribeOptions(qos=1, noLocal=True, retainAsPublished=True)
            client.subscribe([(topic, options) for topic in self._topics])
        else:
            client.subscribe([(topic, 1) for topic in self._topics])

    def _on_subscribe(
        self, _client: paho.Client, _user: Any, _id: int, reasons: list[ReasonCode], _extra: Any
    ) -> None:
        for topic, reason in zip(self._topics, reasons, strict=False):
            if reason.is_failure:
                log.warning("the broker refused the subscription to %s: %s", topic, reason)
        self._listener.connected()

    def _on_message(self, client: paho.Client, _user: Any, message: paho.MQTTMessage) -> None:
        def ack() -> None:
            if self._session:
                client.ack(message.mid, message.qos)

        # amqtt can send a retained message to a client that has not subscribed to it.
        if any(paho.topic_matches_sub(topic, message.topic) for topic in self._topics):
            self._listener.received(message.topic, bytes(message.payload), message.retain, ack)
        else:
            ack()

    def _on_publish(
        self, _client: paho.Client, _user: Any, message_id: int, reason: ReasonCode, _extra: Any
    ) -> None:
        self._listener.published(message_id, str(reason) if reason.is_failure else None)
