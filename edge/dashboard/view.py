"""What one browser tab has yet to be told.

Nothing is queued for a tab. It is sent the difference between the fleet as it is and as the tab
last saw it, so a slow phone gets fewer, larger messages and costs no memory.
"""

import time
from typing import Annotated

import msgspec

from edge.dashboard.feed import Feed
from edge.mqtt.client import Client
from edge.mqtt.fleet import Device, newest_requests

PULSE_SECONDS = 10  # a page cannot see pings, and must be able to tell quiet from a dead network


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
        self._mark, self._turned, self._pulse_at = 0, True, 0.0

    def turn_to(self, focus: Focus) -> None:
        self._focus, self._mark, self._turned, self._inbox = focus, 0, True, []

    def news(self) -> dict[str, object]:
        """The next message for the tab, which is empty if nothing has changed."""
        client, name = self._client, self._focus.device
        news: dict[str, object] = {}
        broker: dict[str, object] = {
            "url": client.url,
            "connected": client.connected_now,
            "trouble": client.trouble,
            "overflowed": client.overflowed,
        }
        if broker != self._broker or time.monotonic() > self._pulse_at:
            news["broker"] = self._broker = broker
            self._pulse_at = time.monotonic() + PULSE_SECONDS
        seen, devices = self._devices, client.devices()
        changed = [d for d in seen.keys() | devices.keys() if seen.get(d) is not devices.get(d)]
        if changed:
            news["devices"] = {d: _summary(devices[d]) if d in devices else None for d in changed}
        if self._turned or (name in changed if name else changed):
            news["inbox"] = self._requests([d for d in devices.values() if name in (None, d.id)])
            if name:
                news["status"] = devices[name].status if name in devices else None
        if name:
            self._mark, events = self._feed.since(name, self._mark)
            news |= events
        self._devices, self._turned = devices, False
        return news and news | {"device": name}

    def _requests(self, devices: list[Device]) -> list[dict[str, object]]:
        """The requests to show. One that the tab has already is only named."""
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
