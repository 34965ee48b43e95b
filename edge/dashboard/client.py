"""The dashboard's MQTT client, which remembers the commands that the broker's ACL has denied.

MQTT has no way to ask what a login may do, and a trial command would reach the device. So each
denial is learned from a real command. An ACL can change, so a denial is forgotten after a while,
and when the broker goes away.
"""

import time
from collections.abc import Callable

from edge.dashboard.feed import KEPT, Feed
from edge.mqtt.client import STATE, Client, DeniedError
from edge.mqtt.sender import Refusal
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import Command
from edge.protocol.messages import Response

DENIED_SECONDS = 3600


class DashboardClient(Client):
    def __init__(self, settings: MqttSettings, feed: Feed) -> None:
        super().__init__(settings, leaves=(*STATE, *KEPT), on_update=feed.add)
        self._denied_at: dict[tuple[str, str], float] = {}  # by device and command
        self._just_denied = False  # a denial is the last thing that the broker sent

    def denied(self) -> dict[str, list[str]]:
        """The commands known to be denied, by device."""
        found: dict[str, list[str]] = {}
        for (device, name), at in self._denied_at.copy().items():
            if time.monotonic() < at + DENIED_SECONDS:
                found.setdefault(device, []).append(name)
        return found

    def ask(self, device: str, request: Command, patience: float | None = None) -> Response:
        try:
            return super().ask(device, request, patience)
        except DeniedError:
            self._denied_at[device, type(request).__name__.lower()] = time.monotonic()
            raise

    def published(self, message_id: int, refusal: Refusal | None) -> None:
        self._just_denied = refusal is not None and refusal.fault == "access"
        super().published(message_id, refusal)

    def received(self, topic: str, payload: bytes, retained: bool, ack: Callable[[], None]) -> None:
        self._just_denied = False
        super().received(topic, payload, retained, ack)

    def disconnected(self, cause: str) -> None:
        # Some brokers, such as Mosquitto 2.0.11, close the connection after each denial.
        if not self._just_denied:
            self._denied_at = {}
        self._just_denied = False
        super().disconnected(cause)
