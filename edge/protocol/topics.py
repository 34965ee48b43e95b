"""Topic names. Everything that a device says or hears is under `enose/<id>/`."""

import re

from edge.errors import RefusalError

ROOT = "enose"
# No id starts with "~".
INDEX = f"{ROOT}/~index"
CLASHES = "~clash"


def is_id(device: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", device))


def checked_id(device: str) -> str:
    """Refuse an id that would not stay one plain level of a topic."""
    if not is_id(device):
        raise RefusalError(f"the device id {device[:80]!r} must be 1 to 64 letters, digits, - or _")
    return device


def topic(device: str, leaf: str) -> str:
    return f"{ROOT}/{device}/{leaf}"


def clash(device: str) -> str:
    return topic(CLASHES, device)


def split(name: str) -> tuple[str, str]:
    """The device and the leaf of a topic under `ROOT`."""
    device, _, leaf = name.partition("/")[2].partition("/")
    return device, leaf
