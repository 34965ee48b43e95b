"""The updates for one browser tab.

Nothing is queued for a tab. It is sent the difference between the fleet's current state and the
state last sent, so a slow client gets fewer, larger messages and costs no extra memory.
"""

import time
from typing import Annotated

import msgspec

from edge.dashboard.client import DashboardClient
from edge.dashboard.feed import Feed
from edge.dashboard.outstanding import Answer, Outstanding
from edge.mqtt.fleet import Device, newest_requests
from edge.mqtt.trust import trust_of

HEARTBEAT_SECONDS = 3  # scripts cannot see WebSocket pings, so a page needs this to detect a drop
LATEST_FIELDS = ("outcome", "gas", "confidence", "flags", "time")  # that the list of devices shows


class Focus(msgspec.Struct):
    """What the tab shows: one device or the fleet, and how many label requests."""

    device: str | None = None
    requests: Annotated[int, msgspec.Meta(ge=0, le=100)] = 3


class View:
    def __init__(self, client: DashboardClient, feed: Feed, outstanding: Outstanding) -> None:
        self._client, self._feed, self._outstanding = client, feed, outstanding
        self._answers: tuple[Answer, ...] | None = None
        self._label_cursor: int | None = None
        self._focus = Focus()
        self._broker: dict[str, object] = {}
        self._denied: dict[str, list[str]] | None = None
        self._devices: dict[str, Device] = {}
        self._inbox: list[tuple[str, int]] = []
        self._cursor, self._refocused, self._heartbeat_at = 0, True, 0.0

    def set_focus(self, focus: Focus) -> None:
        self._focus, self._cursor, self._refocused, self._inbox = focus, 0, True, []

    def next_update(self) -> dict[str, object]:
        """The next message for the tab, which is empty if nothing has changed."""
        client, name = self._client, self._focus.device
        update: dict[str, object] = {}
        if client.settling:
            return update
        broker: dict[str, object] = {
            "url": client.url,
            "connected": client.connected_now,
            "trouble": client.trouble,
            "overflowed": client.overflowed,
        }
        # When the broker is lost or back, every device is sent again, with when it was last heard.
        seen, resend = self._devices, broker != self._broker
        if resend or time.monotonic() > self._heartbeat_at:
            update["broker"] = self._broker = broker
            self._heartbeat_at = time.monotonic() + HEARTBEAT_SECONDS
        devices = client.devices()
        changed = [
            d for d in seen.keys() | devices.keys() if resend or seen.get(d) is not devices.get(d)
        ]
        if changed:
            update["devices"] = {
                d: _summary(devices[d], client.age(d)) if d in devices else None for d in changed
            }
        if self._denied != (denied := client.denied()):
            update["denied"] = self._denied = denied
        if self._answers != (answers := self._outstanding.answers):
            update["outstanding"] = self._answers = answers
        if self._refocused or "outstanding" in update or (name in changed if name else changed):
            update |= self._requests([d for d in devices.values() if name in (None, d.id)])
            if name:
                update["status"] = devices[name].status if name in devices else None
        if name:
            self._cursor, events = self._feed.since(name, self._cursor)
            update |= events
            if "live" in events:
                update["live_age"] = self._feed.age(name, "live")
        self._label_cursor, labels = self._feed.labels_since(self._label_cursor)
        if labels:
            update["labelled"] = labels
        self._devices, self._refocused = devices, False
        return update and update | {"device": name}

    def _requests(self, devices: list[Device]) -> dict[str, object]:
        """The requests with no pending answer. One that was sent already is given by its id."""
        by_id, sent = {device.id: device for device in devices}, self._inbox
        pending = {(a.device, a.exposure_id) for a in self._answers or () if not a.refusal}
        waiting = [key for key in newest_requests(devices) if key not in pending]
        self._inbox = waiting[: self._focus.requests]
        inbox = [
            {"device": device, "id": number}
            | ({} if (device, number) in sent else {"request": by_id[device].request(number)})
            for device, number in self._inbox
        ]
        return {"inbox": inbox, "waiting": len(waiting)}


def _summary(device: Device, age: float | None) -> dict[str, object]:
    status = device.status
    latest = status.latest if status else None
    return {
        "id": device.id,
        "online": device.online,
        "heard": age,
        "trust": trust_of(device)._asdict(),
        "condition": device.condition,
        "concerns": device.concerns,
        "requests": len(device.asked),
        "gases": status.gases if status else [],
        "latest": latest and {name: getattr(latest, name) for name in LATEST_FIELDS},
    }
