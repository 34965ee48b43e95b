"""Labels that a device has not acknowledged, kept on the sender's disk until it has.

A broker that holds a label for an offline device can still lose it. So once the device is back, its
history says whether the label arrived, and it is sent again only if nobody has changed that
exposure's label since.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from calibration.gas_names import same_gas
from edge.mqtt.client import (
    Client,
    CommandFailedError,
    HeldError,
    NoBrokerError,
    NoResponseError,
    OfflineError,
)
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import History, Label
from edge.protocol.messages import HistoryResponse, LabelEvent, Response
from edge.protocol.presence import decoded

LEAVES = ("availability", "status", "response/label", "response/history")
ADVICE = "it is pending until `enose label --pending` confirms it"


class Pending(msgspec.Struct):
    device: str
    identity: str | None  # of the device's state folder
    model_revision: int  # when the first of `labels` was sent
    labels: list[Label]  # for one exposure, each correcting the one before

    @property
    def label(self) -> Label:
        return self.labels[-1]


class Outcome(NamedTuple):
    pending: Pending
    state: str  # "learned", "refused" or "pending"
    detail: str = ""


class PendingLabels:
    """Those sent through one broker by this user, a file for each exposure."""

    def __init__(self, settings: MqttSettings, folder: str = "pending") -> None:
        home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
        self._folder = Path(home, "enose", folder, "{}-{}".format(*settings.address))

    def all(self) -> list[Pending]:
        files = sorted(self._folder.glob("*.json")) if os.access(self._folder, os.R_OK) else []
        return [found for file in files if (found := self._read(file))]

    def send(self, client: Client, device: str, label: Label) -> Response:
        """As `Client.ask`, but a label that gets no answer is kept."""
        path = self._path(device, label.exposure_id)
        status, heartbeat = client.device(device).status, client.heartbeat(device)
        identity = heartbeat.identity if heartbeat else None
        revision = status.model_revision if status else 0
        pending = self._read(path) or Pending(device, identity, revision, [])
        if pending.labels and not label.expect and not client.device(device).online:
            label = replace(label, expect=pending.label.gas)  # which arrives first
        pending.labels.append(label)
        try:
            response = client.ask(device, label)
        except (HeldError, NoBrokerError, NoResponseError) as error:
            raise type(error)(f"{error}; {self._keep(path, pending)}") from error
        except CommandFailedError as error:
            if error.response.unsaved:
                self._keep(path, pending)
            raise
        except KeyboardInterrupt:
            self._keep(path, pending)
            raise
        if pending.labels[1:]:
            path.unlink(missing_ok=True)
        return response

    def settle(self, client: Client, device: str | None = None) -> Iterator[Outcome]:
        """Find out what became of each, and forget those that the device has taken or refused."""
        for pending in self.all():
            if device in (None, pending.device):
                outcome = _settle(client, pending)
                if outcome.state != "pending":
                    self._path(pending.device, pending.label.exposure_id).unlink(missing_ok=True)
                yield outcome

    def _path(self, device: str, exposure_id: int) -> Path:
        return self._folder / f"{device}.{exposure_id}.json"

    def _read(self, path: Path) -> Pending | None:
        found = decoded(path.read_bytes(), Pending) if os.access(path, os.R_OK) else None
        return found if found and found.labels else None

    def _keep(self, path: Path, pending: Pending) -> str:
        partial = path.with_suffix(f".{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(msgspec.json.encode(pending))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            return f"check it later yourself, since {path} cannot be written ({error.strerror})"
        return ADVICE


def _settle(client: Client, pending: Pending) -> Outcome:
    device, heartbeat = client.devices().get(pending.device), client.heartbeat(pending.device)
    if not (device and device.online):
        return Outcome(pending, "pending", f"{pending.device} is offline")
    if pending.identity and heartbeat and heartbeat.identity != pending.identity:
        return Outcome(pending, "refused", "another device has taken this id")
    try:
        return _confirm(client, pending)
    except CommandFailedError as error:
        if error.response.retry or error.response.unsaved:
            return Outcome(pending, "pending", str(error))
        return Outcome(pending, "refused", str(error))
    except (OfflineError, NoBrokerError, NoResponseError) as error:
        return Outcome(pending, "pending", str(error))


def _confirm(client: Client, pending: Pending) -> Outcome:
    label = pending.label
    page = client.ask(pending.device, History(before=label.exposure_id + 1, limit=1))
    assert isinstance(page, HistoryResponse)
    entries = [e for e in page.entries if e.classification.exposure_id == label.exposure_id]
    events = [event for entry in entries for event in entry.audit or filter(None, [entry.label])]
    since = [event for event in events if event.model_revision > pending.model_revision]
    if since and not any(_made(sent, since[-1]) for sent in pending.labels):
        last = since[-1]
        change = f"{last.by} {f'labelled it {last.gas}' if last.gas else 'withdrew its label'}"
        if same_gas(last.gas, label.gas) or any(_made(label, event) for event in since):
            return Outcome(pending, "learned", f"since then, {change}")
        return Outcome(pending, "refused", change)
    # A label that did arrive counts once, and its `ok` says that it is on disk.
    expect = since[-1].gas if since else pending.labels[0].expect
    client.ask(pending.device, replace(label, expect=expect))
    return Outcome(pending, "learned")


def _made(label: Label, event: LabelEvent) -> bool:
    return (
        same_gas(event.gas, label.gas)
        and event.by == (label.by or "anonymous")
        and label.ppm in (UNSET, event.ppm)
    )
