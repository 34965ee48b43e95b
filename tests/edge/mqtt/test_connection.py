"""What no broker at hand does on demand, played by a scripted one."""

import queue
import socket
import threading
from contextlib import ExitStack, suppress
from unittest.mock import Mock

import pytest

from edge.mqtt.connection import Connection, Session
from edge.mqtt.settings import MqttSettings
from tests.support import wait_for

CONNECT, PUBLISH, SUBSCRIBE, UNSUBSCRIBE = 1, 3, 8, 10


class ScriptedBroker:
    """`on_connect` gives a CONNACK's body or None to hang up; `on_publish` gives whole packets."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.versions, self.published, self.peer = [], [], None
        self.properties = b""
        self.on_connect = self.accept
        self.on_publish = lambda packet_id, _payload: b"\x40\x02" + packet_id
        threading.Thread(target=self._accept_all, daemon=True).start()

    def accept(self, version):
        return b"\0\0" + (bytes([len(self.properties)]) + self.properties) * (version == 5)

    def _accept_all(self):
        with suppress(OSError):
            while True:
                peer, _ = self.listener.accept()
                threading.Thread(target=self._serve, args=(peer,), daemon=True).start()

    def _serve(self, peer):
        with peer, peer.makefile("rb") as stream, suppress(OSError, TypeError):
            while header := stream.read(2):
                kind, body, reply = header[0] >> 4, stream.read(header[1]), b""
                if kind == CONNECT:
                    version, self.peer = body[6], peer
                    self.versions.append(version)
                    reply = self.on_connect(version)
                    reply = reply and bytes([0x20, len(reply)]) + reply
                elif kind == SUBSCRIBE:
                    rest = b"\0" * (version == 5) + b"\1"
                    reply = bytes([0x90, 2 + len(rest)]) + body[:2] + rest
                elif kind == UNSUBSCRIBE:
                    rest = b"\0\0" * (version == 5)
                    reply = bytes([0xB0, 2 + len(rest)]) + body[:2] + rest
                elif kind == PUBLISH:
                    rest = body[2 + body[1] :]
                    self.published.append(rest[2 + (version == 5) :])
                    reply = self.on_publish(rest[:2], self.published[-1])
                peer.sendall(reply)  # None ends the connection


@pytest.fixture
def scripted():
    broker = ScriptedBroker()
    with ExitStack() as stack, broker.listener:

        def connect(session=None):
            listener, outcomes = Mock(), queue.Queue()
            listener.published = lambda _id, refusal: outcomes.put(refusal)
            url = f"mqtt://127.0.0.1:{broker.listener.getsockname()[1]}"
            connection = Connection(MqttSettings(url=url), listener, ["x"], session)
            connection.start()
            stack.callback(connection.stop)
            wait_for(lambda: listener.connected.called)
            return connection, listener, outcomes

        broker.connect = connect
        yield broker


def test_no_more_is_in_flight_than_the_receive_maximum(scripted):
    scripted.properties, held = b"\x21\x00\x02", []
    scripted.on_publish = lambda packet_id, _payload: held.append(packet_id) or b""
    connection, _, outcomes = scripted.connect()
    for number in range(5):
        connection.publish("t", b"%d" % number)
    for acknowledged in range(5):
        assert connection.round_trip(30)
        assert len(held) == min(5, acknowledged + 2)
        scripted.peer.sendall(b"\x40\x02" + held[acknowledged])
        assert outcomes.get(timeout=30) is None
    assert scripted.published == [b"0", b"1", b"2", b"3", b"4"]


def test_the_session_that_the_broker_grants_is_read(scripted):
    scripted.properties = b"\x11" + (3600).to_bytes(4)
    connection, _, _ = scripted.connect(Session("a", ("will", b""), "x"))
    assert connection.limits.session_seconds == 3600


def test_the_brokers_own_words_are_passed_on(scripted):
    scripted.on_publish = lambda packet_id, _: b"\x40\x0b" + packet_id + b"\x97\x07\x1f\0\4slow"
    connection, listener, outcomes = scripted.connect()
    connection.publish("t", b"")
    assert outcomes.get(timeout=30) == ("Quota exceeded: slow", "load")
    scripted.peer.sendall(b"\xe0\x01\x8e")
    wait_for(lambda: listener.disconnected.called)
    assert "Session taken over" in listener.disconnected.call_args.args[0]


def test_a_message_that_always_ends_the_connection_is_refused_alone(scripted):
    accept = scripted.on_publish
    scripted.on_publish = lambda number, payload: None if payload == b"bad" else accept(number, b"")
    connection, listener, outcomes = scripted.connect()
    for attempt in range(1, 7):
        connection.publish("bad", b"bad")
        connection.publish("good", b"good")
        wait_for(lambda n=attempt: listener.connected.call_count > n or outcomes.qsize() == 2)
        if not outcomes.empty():
            break
    assert outcomes.get_nowait() == ("it closes the connection", "unknown")
    assert outcomes.get_nowait() is None


@pytest.mark.parametrize("answer", [b"\0\1", None, b""], ids=["refuses", "hangs up", "is silent"])
def test_an_older_broker_gets_mqtt_3(scripted, answer):
    scripted.on_connect = lambda version: answer if version == 5 else b"\0\0"
    connection, listener, _ = scripted.connect()
    assert not connection.mqtt5
    assert not listener.disconnected.called
    assert (scripted.versions[0], scripted.versions[-1]) == (5, 4)


def test_a_broker_that_hangs_up_while_it_starts_still_gets_mqtt_5(scripted):
    scripted.on_connect = lambda version: (
        scripted.accept(version) if scripted.versions[1:] else None
    )
    connection, _, _ = scripted.connect()
    assert connection.mqtt5
