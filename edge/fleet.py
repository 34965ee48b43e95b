"""What the devices on a broker have said of themselves, folded from their messages. No I/O.

Anyone may publish under `enose/`, so a message that is not ours is ignored, and the retained
ones are kept only up to a total size.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from edge import topics
from edge.messages import Classification, LabelEvent, LabelRequest, Live, Provisional, Status

MAX_KEPT_BYTES = 64 << 20
ENTRY_BYTES = 1024  # charged for each retained message beside its payload, which bounds their count

# The first level under `enose/<id>/` -> its payload.
MESSAGES: dict[str, type[msgspec.Struct]] = {
    "status": Status,
    "classification": Classification,
    "provisional": Provisional,
    "label_request": LabelRequest,
    "label": LabelEvent,
    "live": Live,
}
RETAINED = ("availability", "status", "label_request")


class Update(NamedTuple):
    """One message. Availability is a str, and None is a retained message that was cleared."""

    device: str
    kind: str
    message: msgspec.Struct | str | None


@dataclass(frozen=True)
class Device:
    """One device's retained state. Each change makes a new one, so any thread may read it."""

    id: str
    online: bool = False
    status: Status | None = None
    # By topic leaf. Requests stay encoded here, since their traces are then a quarter of the size.
    payloads: dict[str, bytes] = field(default_factory=dict)

    @property
    def request_ids(self) -> list[int]:
        """The exposures that the device asks about, newest first."""
        leaves = (leaf.partition("/")[2] for leaf in self.payloads)
        return sorted(map(int, filter(None, leaves)), reverse=True)

    def request(self, exposure_id: int) -> LabelRequest:
        return msgspec.json.decode(self.payloads[f"label_request/{exposure_id}"], type=LabelRequest)

    def requests(self) -> list[LabelRequest]:
        return [self.request(exposure_id) for exposure_id in self.request_ids]


class Fleet:
    """The devices by id. `overflowed` says that the size limit has left something out."""

    def __init__(self) -> None:
        self.devices: dict[str, Device] = {}
        self.overflowed = False
        self._kept_bytes = 0

    @property
    def count(self) -> int:
        """How many retained messages are held."""
        return sum(len(device.payloads) for device in self.devices.values())

    def apply(self, topic: str, payload: bytes) -> Update | None:
        """Take in a message, and return it decoded, or None if it is not one of ours."""
        device, leaf = topics.split(topic)
        kind = leaf.partition("/")[0]
        try:
            update = Update(topics.checked_id(device), kind, _decode(kind, leaf, payload))
        except (ValueError, KeyError, RecursionError):
            return None
        if kind in RETAINED:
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
        device = replace(
            device, payloads=payloads, online=payloads.get("availability") == b"online"
        )
        if update.kind == "status":
            status = update.message if isinstance(update.message, Status) else None
            device = replace(device, status=status)
        if payloads:
            self.devices[device.id] = device
        else:
            self.devices.pop(device.id, None)


def _cost(payload: bytes) -> int:
    return len(payload) + ENTRY_BYTES if payload else 0


def _decode(kind: str, leaf: str, payload: bytes) -> msgspec.Struct | str | None:
    if not payload and kind in RETAINED:
        return None
    if leaf == "availability":
        return {b"online": "online", b"offline": "offline"}[payload]
    message = msgspec.json.decode(payload, type=MESSAGES[kind])
    expected = f"{kind}/{message.exposure_id}" if isinstance(message, LabelRequest) else kind
    if leaf != expected:
        raise ValueError(f"the message belongs on {expected}")
    return message
