"""One network connection to the broker, from CONNECT to its end, and what the broker said of it."""

import socket
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

MAX_INCOMING_BYTES = 1 << 20
POLL_SECONDS = 0.1  # for a condition that another thread makes true, such as a stop
MAX_FILTERS = 8  # in one SUBSCRIBE, which is the limit of AWS IoT
SESSION_SECONDS = 30 * 86400
PUBLISH_OVERHEAD = 10  # bytes of a PUBLISH beside its topic and payload, at most


class Limits(NamedTuple):
    """What an MQTT 5 broker announces in its CONNACK. The defaults are those of the standard."""

    receive_maximum: int = 65535
    packet_bytes: int = 1 << 28
    qos: int = 1
    retain: bool = True
    wildcards: bool = True
    session_seconds: int | None = None  # an MQTT 3.1.1 broker does not say

    @classmethod
    def of(cls, properties: Properties) -> Self:
        default = cls()
        return cls(
            getattr(properties, "ReceiveMaximum", default.receive_maximum),
            getattr(properties, "MaximumPacketSize", default.packet_bytes),
            min(1, getattr(properties, "MaximumQoS", default.qos)),
            bool(getattr(properties, "RetainAvailable", True)),
            bool(getattr(properties, "WildcardSubscriptionAvailable", True)),
            getattr(properties, "SessionExpiryInterval", SESSION_SECONDS),
        )

    def payload_bytes(self, topic: str) -> int:
        """The largest payload that the broker takes on this topic."""
        return self.packet_bytes - PUBLISH_OVERHEAD - len(topic.encode())


class Login(NamedTuple):
    """What a CONNECT says beside the user's name and password."""

    client_id: str = ""
    persistent: bool = False  # resume the session, and have the broker keep it afterwards
    will: tuple[str, bytes] | None = None  # the topic and payload of a retained last will


def reason_text(reason: ReasonCode, properties: Properties | None) -> str:
    """A reason code's name, with the broker's own words if it added any."""
    detail = getattr(properties, "ReasonString", "")[:200]
    return f"{reason}: {detail}" if detail else str(reason)


class Link:
    """A paho client that is used for one connection. The thread that made it runs its loop."""

    def __init__(self, version: MQTTProtocolVersion, login: Login) -> None:
        self.answer: ReasonCode | None = None  # the CONNACK's
        self.limits = Limits()
        self.cause: str | None = None  # why the broker refused or ended it, if it said
        self.closed = False
        self.mqtt5, self._login = version == paho.MQTTv5, login
        self.client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            client_id=login.client_id,
            clean_session=None if self.mqtt5 else not login.persistent,
            protocol=version,
            reconnect_on_failure=False,
            manual_ack=login.persistent,
        )
        client.max_inflight_messages = 0  # paho cannot change it once the broker's is known
        # With this callback set, paho leaves all writing to the thread that runs its loop.
        client.on_socket_register_write = lambda *_: None
        client.on_socket_open = self._on_socket_open
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect

    @property
    def accepted(self) -> bool:
        return self.answer is not None and not self.answer.is_failure

    def connect(self, address: tuple[str, int], keepalive: int) -> None:
        """Open the socket, and queue the CONNECT."""
        if not self.mqtt5:
            self.client.connect(*address, keepalive)
            return
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.MaximumPacketSize = MAX_INCOMING_BYTES
        if self._login.persistent:
            properties.SessionExpiryInterval = SESSION_SECONDS
        else:  # or Mosquitto drops the retained messages that overflow its queue
            properties.ReceiveMaximum = 65535
        self.client.connect(
            *address, keepalive, clean_start=not self._login.persistent, properties=properties
        )

    def step(self, timeout: float) -> bool:
        """Read and write for up to `timeout` seconds. False once the connection has ended."""
        if not self.closed and self.client.loop(timeout) != paho.MQTT_ERR_SUCCESS:
            self.abort()
        return not self.closed

    def run_until(self, condition: Callable[[], object], timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not condition() and (left := deadline - time.monotonic()) > 0:
            if not self.step(min(left, POLL_SECONDS)):
                break
        return bool(condition())

    def failure(self) -> ConnectionError:
        silence = "the connection was closed" if self.closed else "it does not answer"
        return ConnectionError(self.cause or silence)

    def close(self) -> None:
        """Disconnect, without setting off the will."""
        if self.accepted and not self.closed:
            self.client.disconnect()
            self.run_until(lambda: self.closed, 1.0)
        self.abort()

    def abort(self) -> None:
        """Close the socket, as a crash would."""
        self.closed = True
        if sock := self.client.socket():
            sock.close()

    def _on_socket_open(self, _client: paho.Client, _user: Any, sock: Any) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(
        self, _client: paho.Client, _user: Any, _flags: Any, reason: ReasonCode, properties: Any
    ) -> None:
        self.answer = reason
        if reason.is_failure:
            self.cause = reason_text(reason, properties)
        elif self.mqtt5:
            self.limits = Limits.of(properties)

    def _on_disconnect(
        self, _client: paho.Client, _user: Any, flags: Any, reason: ReasonCode, properties: Any
    ) -> None:
        self.closed = True
        if flags.is_disconnect_packet_from_server:
            self.cause = f"it disconnected us ({reason_text(reason, properties)})"
        elif reason == "Keep alive timeout":
            self.cause = "it stopped answering"
