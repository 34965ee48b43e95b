"""The updates for one browser tab.

Nothing is queued for a tab. It is sent the difference between the fleet's current state and the
state last sent, so a slow client gets fewer, larger messages and costs no extra memory.
"""

import time
from typing import Annotated

import msgspec

from edge.dashboard.feed import Feed
from edge.mqtt.client import Client
from edge.mqtt.fleet import Device, newest_requests

HEARTBEAT_SECONDS = 10  # scripts cannot see WebSocket pings, so a page needs this to detect a drop


class Focus(msgspec.Struct):
    """What the tab shows: one device or the fleet, and how many label requests."""

    device: str | None = None
    requests: Annotated[int, msgspec.Meta(ge=0, le=100)] = 3


class View:
    def __init__(self, client: Client, feed: Feed) -> None:
        self._client, self._feed = client, feed
        self._focus = Focus()
        self._broker: dict[str, object] = {}
        self._devices: dict[str, Device] = {}
        self._inbox: list[tuple[str, int]] = []
        self._cursor, self._refocused, self._heartbeat_at = 0, True, 0.0

    def set_focus(self, focus: Focus) -> None:
        self._focus, self._cursor, self._refocused, self._inbox = focus, 0, True, []

    def next_update(self) -> dict[str, object]:
        """The next message for the tab, which is empty if nothing has changed."""
        client, name = self._client, self._focus.device
        update: dict[str, object] = {}
        broker: dict[str, object] = {
            "url": client.url,
            "connected": client.connected_now,
            "trouble": client.trouble,
            "overflowed": client.overflowed,
        }
        if broker != self._broker or time.monotonic() > self._heartbeat_at:
            update["broker"] = self._broker = broker
            self._heartbeat_at = time.monotonic() + HEARTBEAT_SECONDS
        seen, devices = self._devices, client.devices()
        changed = [d for d in seen.keys() | devices.keys() if seen.get(d) is not devices.get(d)]
        if changed:
            update["devices"] = {d: _summary(devices[d]) if d in devices else None for d in changed}
        if self._refocused or (name in changed if name else changed):
            update["inbox"] = self._requests([d for d in devices.values() if name in (None, d.id)])
            if name:
                update["status"] = devices[name].status if name in devices else None
        if name:
            self._cursor, events = self._feed.since(name, self._cursor)
            update |= events
        self._devices, self._refocused = devices, False
        return update and update | {"device": name}

    def _requests(self, devices: list[Device]) -> list[dict[str, object]]:
        """The requests to show. One that was already sent is given by its id alone."""
        by_id, sent = {device.id: device for device in devices}, self._inbox
        self._inbox = newest_requests(devices, self._focus.requests)
        return [
            {"device": device, "id": number}
            | ({} if (device, number) in sent else {"request": by_id[device].request(number)})
            for device, number in self._inbox
        ]


def _summary(device: Device) -> dict[str, object]:
    status = device.status
    return {
        "id": device.id,
        "online": device.online,
        "condition": device.condition,
        "concerns": device.concerns,
        "asks": len(device.asked),
        "gases": status.gases if status else [],
        "latest": status and status.latest,
    }
