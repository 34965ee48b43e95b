"""The retained messages that say which devices exist, who holds each id, and who is alive."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

T = TypeVar("T")
ZonedTime = Annotated[datetime, Meta(tz=True)]
ExposureId = Annotated[int, Meta(ge=0, le=2**52)]

HEARTBEAT_SECONDS = 10
SILENT_SECONDS = 60  # without a heartbeat, after which `online` is no longer believed


class Heartbeat(Struct, kw_only=True):
    """Sent every 10 seconds while the daemon's loop runs. Retained."""

    time: ZonedTime
    clock_synchronised: bool
    identity: str
    last_exposure_id: ExposureId
    session_s: int | None


class Owner(Struct, kw_only=True):
    """Which state folder holds this id. Retained, and written before a device says anything."""

    identity: str = ""
    host: str = ""
    last_exposure_id: ExposureId = 0
    released: bool = False
    token: str = ""
    port_hash: str = ""
    folder_hash: str = ""


class Clash(Struct, kw_only=True):
    """A device that is waiting because another holds its id. Retained while it waits."""

    time: ZonedTime
    host: str


class Index(Struct):
    """The ids on a broker that sends no retained messages to a wildcard subscription."""

    devices: list[str] = []


class _Result(Struct):
    exposure_id: ExposureId


class Past(Struct):
    """What is read of a status that another device, of any version, may have left."""

    open_requests: list[int] = []
    latest: _Result | None = None


def last_exposure_id(retained: Callable[[str], bytes | None]) -> int:
    """The highest id that a device's retained messages show, given the payload of each leaf."""
    heartbeat, past = decoded(retained("heartbeat"), Heartbeat), decoded(retained("status"), Past)
    owner = decoded(retained("owner"), Owner)
    return max(
        heartbeat.last_exposure_id if heartbeat else 0,
        owner.last_exposure_id if owner else 0,
        past.latest.exposure_id if past and past.latest else 0,
    )


def decoded(payload: bytes | None, kind: type[T]) -> T | None:
    """The message, or None if it was cleared or is not ours."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(payload or b"", type=kind)
    return None
