"""The dashboard's MQTT client, which remembers the commands that the broker's ACL has denied.

MQTT has no way to ask what a login may do, and a trial command would reach the device. So each
denial is learned from a real command. An ACL can change, so a denial is forgotten after a while,
and when the broker goes away.

Some brokers, such as Mosquitto 2.0.11, close the connection after each denial, and every new
connection loads the fleet again from nothing. `settling` marks those moments, so that a page shows
neither as an outage nor as devices that have gone.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from edge.dashboard.feed import KEPT, Feed
from edge.mqtt.client import STATE, Client, ClientError, DeniedError
from edge.mqtt.sender import Refusal
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import Command
from edge.protocol.messages import Response

DENIED_SECONDS = 3600
SETTLING_SECONDS = 3.0  # at most; well under the silence after which a page gives up the server


class DashboardClient(Client):
    def __init__(self, settings: MqttSettings, feed: Feed) -> None:
        super().__init__(settings, leaves=(*STATE, *KEPT), on_update=feed.add)
        self._denied_at: dict[tuple[str, str], float] = {}  # by device and command
        self._just_denied = False  # a denial is the last thing that the broker sent
        self._settling_until = 0.0

    @property
    def settling(self) -> bool:
        """The connection and the fleet are about to be restored, so their state would mislead."""
        return time.monotonic() < self._settling_until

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
        if self._just_denied:
            self._begin_settling()
            self._connection.after_round_trip(self._end_settling)  # the broker kept the connection
        super().published(message_id, refusal)

    def received(self, topic: str, payload: bytes, retained: bool, ack: Callable[[], None]) -> None:
        self._just_denied = False
        super().received(topic, payload, retained, ack)

    def connected(self) -> None:
        super().connected()
        if self.settling:
            threading.Thread(target=self._await_fleet, name="settling", daemon=True).start()

    def disconnected(self, cause: str) -> None:
        if not self._just_denied:
            self._denied_at = {}
            self._end_settling()
        self._just_denied = False
        super().disconnected(cause)

    def _refresh(self) -> None:
        if self._stale:
            self._begin_settling()
        super()._refresh()

    def _await_fleet(self) -> None:
        with suppress(ClientError):  # lost again, which `disconnected` deals with
            self._settle()
            self._end_settling()

    def _begin_settling(self) -> None:
        self._settling_until = time.monotonic() + SETTLING_SECONDS

    def _end_settling(self) -> None:
        self._settling_until = 0.0
