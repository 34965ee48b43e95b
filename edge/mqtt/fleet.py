"""What the devices on a broker have said of themselves, gathered from their messages. No I/O.

Anyone may publish under `enose/`, so a message that is not ours is ignored, and the retained
ones are kept only up to a total size.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import msgspec

from edge.protocol import topics
from edge.protocol.messages import (
    Air,
    Classification,
    LabelEvent,
    LabelRequest,
    Live,
    Provisional,
    Status,
)
from edge.protocol.presence import SILENT_SECONDS, Clash, Heartbeat, Index, Owner, decoded

T = TypeVar("T")

MAX_DEVICES = 20_000
MAX_KEPT_BYTES = 64 << 20
ENTRY_BYTES = 1024  # charged for each retained message beside its payload, which bounds their count

# The first level under `enose/<id>/` -> its payload.
MESSAGES: dict[str, type[msgspec.Struct]] = {
    "status": Status,
    "classification": Classification,
    "provisional": Provisional,
    "air": Air,
    "label_request": LabelRequest,
    "label": LabelEvent,
    "live": Live,
}
PRESENCE: dict[str, type[msgspec.Struct]] = {"heartbeat": Heartbeat, "owner": Owner}
RETAINED = ("availability", "status", "label_request", "owner")
SIGNS_OF_LIFE = ("heartbeat", "live", "response")
LINK_FAULTS = {
    "disconnected": "no board",
    "silent": "board silent",
    "noise": "board noise",
    "wrong_array": "wrong array",
}


class Update(NamedTuple):
    """One message. Availability is a str, and None is a retained message that was cleared."""

    device: str
    kind: str
    message: msgspec.Struct | str | None


@dataclass(frozen=True)
class Device:
    """One device's retained state. Each change makes a new one, so any thread may read it."""

    id: str
    online: bool = False  # it said so, and its heartbeat has not stopped
    status: Status | None = None
    # By topic leaf. Requests stay encoded here, since their traces are then a quarter of the size.
    payloads: dict[str, bytes] = field(default_factory=dict)
    asked: dict[int, float] = field(default_factory=dict)  # exposure id -> Unix time, if open
    silent: bool = False  # its heartbeat has stopped
    rival: str | None = None  # the host of another device that is waiting for this id

    @property
    def condition(self) -> str:
        """What it is doing, or why it is not, in a word or two."""
        if not self.online:
            return "not heard" if self.payloads.get("availability") == b"online" else "offline"
        if self.status is None:
            return "no status"
        return LINK_FAULTS.get(self.status.link, self.status.state.replace("_", " "))

    @property
    def concerns(self) -> list[str]:
        """What a person should know of, from its last status."""
        if (status := self.status) is None:
            return []
        faults = [f"{name} {how}" for name, how in status.sensor_health.items() if how != "ok"]
        found = [
            self.rival is not None and f"another device, on {self.rival}, has this id too",
            faults and f"sensors: {', '.join(faults)}",
            not status.learning and "learning is frozen",
            not status.verified and "unverified until standards pass",
            status.outbox_dropped and f"{status.outbox_dropped} results dropped from a full outbox",
        ]
        return [*status.problems, *(text for text in found if isinstance(text, str))]

    def request(self, exposure_id: int) -> LabelRequest:
        return msgspec.json.decode(self.payloads[f"label_request/{exposure_id}"], type=LabelRequest)

    def requests(self) -> list[LabelRequest]:
        return [self.request(exposure_id) for exposure_id in sorted(self.asked)]


class Fleet:
    """The devices by id. `overflowed` says that the size limit has left something out.

    Heartbeats are kept beside the devices, so that a `Device` changes only when there is news.
    """

    def __init__(self) -> None:
        self.devices: dict[str, Device] = {}
        self.heartbeats: dict[str, Heartbeat] = {}
        self.index: list[str] = []  # ids that the broker lists, where a wildcard finds none
        self.overflowed = False
        self._heard_at: dict[str, float] = {}  # by our monotonic clock, of a live message
        self._clashes: dict[str, Clash] = {}
        self._kept_bytes = 0

    @property
    def count(self) -> int:
        """How many retained messages are held."""
        held = sum(len(device.payloads) for device in self.devices.values())
        return held + len(self.heartbeats) + len(self.index)

    def age(self, device: str) -> float | None:
        """Seconds since the device was heard, by its own clock if we did not hear it ourselves."""
        if device in self._heard_at:
            return time.monotonic() - self._heard_at[device]
        heartbeat = self.heartbeats.get(device)
        return time.time() - heartbeat.time.timestamp() if heartbeat else None

    def review(self) -> None:
        """Bring up to date what changes with time alone."""
        for name, device in self.devices.items():
            silent = name in self.heartbeats and abs(self.age(name) or 0) > SILENT_SECONDS
            clash = self._clashes.get(name)
            waiting = clash and abs(time.time() - clash.time.timestamp()) < SILENT_SECONDS
            rival = clash.host[:64] if clash and waiting else None
            if (silent, rival) != (device.silent, device.rival):
                online = device.payloads.get("availability") == b"online" and not silent
                self.devices[name] = replace(device, online=online, silent=silent, rival=rival)

    def expected(self, listed: list[str], leaves: list[str]) -> Iterator[tuple[str, str]]:
        """The retained topics of `listed` devices, and open requests that have not been seen."""
        for name in listed:
            yield from ((name, leaf) for leaf in leaves if leaf in (*RETAINED, "heartbeat"))
            yield topics.CLASHES, name
        for name, device in self.devices.items():
            if "label_request/+" in leaves and device.status:
                unseen = set(device.status.open_requests) - device.asked.keys()
                yield from ((name, f"label_request/{number}") for number in unseen)

    def apply(self, topic: str, payload: bytes, retained: bool = False) -> Update | None:
        """Take in a message, and return it decoded, or None if it is not ours or not news."""
        device, leaf = topics.split(topic)
        kind = leaf.partition("/")[0]
        if topic == topics.INDEX:
            listed = (decoded(payload, Index) or Index()).devices[:MAX_DEVICES]
            self.index = list(filter(topics.is_id, listed))
            return None
        if device == topics.CLASHES:
            _put(self._clashes, leaf, decoded(payload, Clash))
            return None
        if not retained and payload and kind in SIGNS_OF_LIFE and topics.is_id(device):
            _put(self._heard_at, device, time.monotonic())
        if leaf == "heartbeat":
            _put(self.heartbeats, device, decoded(payload, Heartbeat))
            return None
        try:
            update = Update(topics.checked_id(device), kind, _decode(kind, leaf, payload))
        except (ValueError, KeyError, RecursionError):
            return None
        if kind in RETAINED:
            if payload == self.devices.get(device, Device(device)).payloads.get(leaf, b""):
                return None
            self._keep(update, leaf, payload)
        return update

    def _keep(self, update: Update, leaf: str, payload: bytes) -> None:
        device = self.devices.get(update.device) or Device(update.device)
        kept_bytes = self._kept_bytes + _cost(payload) - _cost(device.payloads.get(leaf, b""))
        if kept_bytes > MAX_KEPT_BYTES:
            self.overflowed = True
            return
        self._kept_bytes = kept_bytes
        payloads = device.payloads | {leaf: payload}
        if not payload:
            del payloads[leaf]
        online = payloads.get("availability") == b"online" and not device.silent
        device = replace(device, payloads=payloads, online=online)
        if update.kind == "status":
            status = update.message if isinstance(update.message, Status) else None
            device = replace(device, status=status)
        elif isinstance(request := update.message, LabelRequest):
            asked = device.asked | {request.exposure_id: request.time.timestamp()}
            device = replace(device, asked=asked)
        elif update.kind == "label_request":
            asked = {n: at for n, at in device.asked.items() if f"label_request/{n}" != leaf}
            device = replace(device, asked=asked)
        if payloads:
            self.devices[device.id] = device
        else:
            self.devices.pop(device.id, None)


def newest_requests(devices: Iterable[Device], limit: int | None = None) -> list[tuple[str, int]]:
    """The device and exposure id of the newest open requests, those of online devices first."""
    keys = ((d.online, at, number, d.id) for d in devices for number, at in d.asked.items())
    return [(device, number) for _, _, number, device in sorted(keys, reverse=True)[:limit]]


def _put(table: dict[str, T], key: str, value: T | None) -> None:
    if value is None:
        table.pop(key, None)
    elif key in table or len(table) < MAX_DEVICES:
        table[key] = value


def _cost(payload: bytes) -> int:
    return len(payload) + ENTRY_BYTES if payload else 0


def _decode(kind: str, leaf: str, payload: bytes) -> msgspec.Struct | str | None:
    if not payload and kind in RETAINED:
        return None
    if leaf == "availability":
        return {b"online": "online", b"offline": "offline"}[payload]
    message = msgspec.json.decode(payload, type=PRESENCE.get(kind) or MESSAGES[kind])
    expected = f"{kind}/{message.exposure_id}" if isinstance(message, LabelRequest) else kind
    if leaf != expected or (isinstance(message, LabelRequest) and not message.time.tzinfo):
        raise ValueError("the message is on the wrong topic, or its time has no zone")
    return message
