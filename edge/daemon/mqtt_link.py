"""A board that publishes its readings over MQTT, read as if it printed them on a serial port."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from edge.mqtt.connection import Connection
from edge.mqtt.settings import MqttSettings
from firmware_bridge.settings import WireFormat
from firmware_bridge.telemetry import Rounds, line_of

ESPHOME_STATES = "sensor/+/state"  # under a device's topic prefix
NUMBERED = "give this board's columns in [wire] by name: their numbers change as sensors are heard"
CONNECT_SECONDS = 30.0
READ_SECONDS = 0.2
WAITING_MESSAGES = 10_000  # beyond these, readings are lost, which shows as a gap


class MqttLink:
    """One connection. As on a port, opening and reading raise OSError once it is lost.

    `topic` carries whole samples, or is an ESPHome prefix, or has a + where each sensor's name is.
    """

    def __init__(self, broker: MqttSettings, topic: str, wire: WireFormat) -> None:
        self.has_topic_per_sensor = False  # known once one has been heard
        self._is_numbered = any(isinstance(c, int) for c in (*wire.sensors, *wire.roles().values()))
        self._whole = None if "+" in topic else topic
        each = topic if "+" in topic else f"{topic}/{ESPHOME_STATES}"
        self._name_level, self._rounds = (
            each.split("/").index("+"),
            Rounds([*map(str, wire.sensors)]),
        )
        self._lines: queue.Queue[bytes] = queue.Queue(WAITING_MESSAGES)
        self._answered, self._opened_at = threading.Event(), time.monotonic()
        self._failure: str | None = None
        self._connection = Connection(broker, self, [*filter(None, [self._whole]), each])
        self._connection.start()
        if not self._answered.wait(CONNECT_SECONDS) or self._failure:
            self.close()
            raise OSError(self._failure or f"no answer from the broker at {broker.url}")

    def read(self, _interval: float = 0.0) -> bytes:
        """What has arrived, as soon as it does. It waits for a fraction of a second at most."""
        try:
            lines = [self._lines.get(timeout=READ_SECONDS)]
        except queue.Empty:
            if self._failure:
                raise OSError(self._failure) from None
            return b""
        return b"".join(lines + [self._lines.get() for _ in range(self._lines.qsize())])

    def write(self, data: bytes) -> None:
        """Nothing is sent to such a board."""

    def close(self) -> None:
        self._connection.stop()

    # The rest is the connection's Listener, and runs on its thread.

    def connected(self) -> None:
        self._answered.set()

    def disconnected(self, cause: str) -> None:
        self._failure = self._failure or cause
        self._answered.set()

    def received(self, topic: str, payload: bytes, retained: bool, ack: Callable[[], None]) -> None:
        # The broker sets the flag only on what it stored before the subscription, at any age.
        if retained or self._failure:
            return
        now = time.monotonic() - self._opened_at
        if topic == self._whole:
            lines = line_of(payload, now)
        elif self._is_numbered:
            self._failure = NUMBERED
            return
        else:
            self.has_topic_per_sensor = True
            lines = self._rounds.add(topic.split("/")[self._name_level], payload, now)
        with suppress(queue.Full):
            self._lines.put_nowait(lines or b"\n")  # a blank line shows that the board is there

    def published(self, message_id: int, refusal: object) -> None:
        """It publishes nothing."""
