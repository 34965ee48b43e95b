"""Sending a model to a device, or taking it back, and finding out which model the device has."""

import time
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from edge.errors import RefusalError
from edge.mqtt.client import Client, ClientError, CommandFailedError, ForbiddenError, NoDeviceError
from edge.protocol import topics
from edge.protocol.commands import (
    PART_BYTES,
    PER_SECOND,
    History,
    Install,
    Revert,
    Upload,
    digest_of,
)
from edge.terminal import plain

LEAVES = ("availability", "status", "response/+")
PART_SECONDS = 30.0
SWAP_SECONDS = 150.0  # a small board may take this long to learn a large model
ENVELOPE_BYTES = 600  # of an `upload`, beside its data
UNPACED_PARTS = 500  # well within a device's burst of commands


class Outcome(Struct):
    """`model` is the one that the device has: "new" is the rolled-out one."""

    device: str
    model: Literal["old", "new", "unknown"]
    detail: str


def send(client: Client, device: str, data: bytes, by: str | None, wait: float) -> Outcome:
    digest = digest_of(data)
    try:
        if _rollout_of(client, device) == digest:
            return Outcome(device, "new", "it had it already")
        if not client.device(device).online:
            return Outcome(device, "old", "offline, so nothing was sent")
        room = client.payload_bytes(topics.topic(device, "request/upload")) - ENVELOPE_BYTES
        size = max(100, min(PART_BYTES, room * 3 // 4))  # the data goes as Base64
        for number, offset in enumerate(range(0, len(data), size)):
            if number > UNPACED_PARTS:
                time.sleep(1 / PER_SECOND)
            part = Upload(digest=digest, offset=offset, data=data[offset : offset + size])
            client.ask(device, part, patience=PART_SECONDS)
    except NoDeviceError as error:
        return Outcome(device, "unknown", str(error))
    except ClientError as error:
        return Outcome(device, "old", f"the transfer failed: {error}")
    return _swap(client, device, Install(digest=digest, by=by), wait)


def model_to_undo(client: Client, devices: Sequence[str], prefix: str) -> str | None:
    """The digest, beginning with `prefix`, of the one rolled-out model that these devices have.

    A device that a rollout missed, or that an undo has reached already, may have the model of an
    earlier rollout, which it must keep.
    """
    holders: dict[str, list[str]] = {}
    for device in sorted(client.devices().keys() & set(devices)):
        if (digest := _rollout_of(client, device)) and digest.startswith(prefix):
            holders.setdefault(digest, []).append(device)
    if len(holders) > 1:
        listed = "; ".join(f"{each[:12]} on {', '.join(names)}" for each, names in holders.items())
        raise RefusalError(
            plain(f"the devices have different rolled-out models; pick one with --digest: {listed}")
        )
    return next(iter(holders), None)


def undo(client: Client, device: str, digest: str | None, by: str | None, wait: float) -> Outcome:
    try:
        if (has := _rollout_of(client, device)) is None:
            return Outcome(device, "old", "it has no rolled-out model")
        if digest is None or has != digest:
            return Outcome(device, "old", f"it keeps another rolled-out model, {has[:12]}")
        if not client.device(device).online:
            return Outcome(device, "new", "offline, so nothing was sent")
    except NoDeviceError as error:
        return Outcome(device, "unknown", str(error))
    return _swap(client, device, Revert(digest=digest, by=by), wait)


def _rollout_of(client: Client, device: str) -> str | None:
    status = client.device(device).status
    return status.rollout if status else None


def _swap(client: Client, device: str, command: Install | Revert, wait: float) -> Outcome:
    installing = isinstance(command, Install)
    try:
        client.ask(device, command, patience=SWAP_SECONDS)
    except ForbiddenError as error:
        return Outcome(device, "old" if installing else "new", str(error))
    except ClientError as error:
        # Even an error can follow a swap, as when the disk is full. So ask the device.
        has_it = _has_model(client, device, command.digest, wait)
        if has_it is None:
            return Outcome(
                device, "unknown", "it stopped answering during the swap; run this again"
            )
        refused = isinstance(error, CommandFailedError)
        detail = str(error) if refused else "it was interrupted during the swap"
        return Outcome(device, "new" if has_it else "old", detail)
    if installing and _rollout_of(client, device) != command.digest:
        return Outcome(device, "new", "it is the model's source, so nothing changed")
    if installing:
        return Outcome(device, "new", "installed; unverified until standards pass")
    return Outcome(device, "old", "restored")


def _has_model(client: Client, device: str, digest: str, wait: float) -> bool | None:
    """A device takes commands in order, so once it answers others, its status is up to date."""
    deadline = time.monotonic() + wait
    while True:
        try:
            for _ in range(2):  # the broker may hold the first, which then overtakes the status
                client.ask(device, History(limit=1))
            return _rollout_of(client, device) == digest
        except ClientError:
            if time.monotonic() > deadline:
                return None
            time.sleep(0.2)
