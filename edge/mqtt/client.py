"""The MQTT client that the commands and the dashboard share.

It keeps the fleet's retained state, and matches each response to its request by `transaction`.
Any thread may call it, except that `on_update`, which runs on the connection's, must not wait.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from edge.errors import RefusalError
from edge.mqtt.connection import Connection
from edge.mqtt.fleet import Device, Fleet, Update
from edge.mqtt.sender import Refusal
from edge.mqtt.settings import MqttSettings
from edge.protocol import topics
from edge.protocol.commands import COMMANDS, Command, Label, explain
from edge.protocol.home_assistant import config_topic
from edge.protocol.messages import Response
from edge.protocol.presence import Heartbeat, Index, Owner, last_exposure_id
from edge.protocol.summaries import QUERIES
from edge.terminal import duration, plain

TIMEOUT = 10.0
# Some brokers send retained messages in their own time, so finding nothing needs this long a wait.
LATE_SECONDS = 0.5
PROBE_SECONDS = 1.5  # for a device whose heartbeat looks old to answer
STATE = ("availability", "status", "label_request/+", "response/+")


class ClientError(OSError):
    """Something could not be done. Each cause has its own exit status."""

    exit_code = 1


class CommandFailedError(ClientError):
    """The device answered with an error."""

    def __init__(self, device: str, response: Response) -> None:
        verb = "" if response.unsaved else " refused"
        super().__init__(plain(f"{device}{verb}: {response.error}"))
        self.response = response


class NoBrokerError(ClientError):
    exit_code = 3


class NoDeviceError(ClientError):
    exit_code = 4


class OfflineError(ClientError):
    exit_code = 5


class HeldError(OfflineError):
    """The broker took a label for a device that is offline."""


class ForbiddenError(ClientError):
    exit_code = 6


class DeniedError(ForbiddenError):
    """The broker's ACL is the cause, and not its load or the message."""


class NoResponseError(ClientError):
    exit_code = 7


def make_command(name: str, fields: dict[str, Any]) -> Command:
    """Check a request against the device's own limits, or raise RefusalError naming the field."""
    try:
        return msgspec.convert(fields, COMMANDS[name])
    except ValueError as error:
        raise RefusalError(f"bad {name} request: {explain(error)}") from error


@dataclass(eq=False)
class _Pending:
    """A message on its way, and what has come of it."""

    transaction: str | None = None
    response_topic: str | None = None
    kind: type[Response] = Response
    message_id: int | None = None
    taken: bool = False
    refusal: Refusal | None = None
    response: Response | None = None
    patience: float | None = None
    abandoned: bool = False  # the device went offline while it was given `patience`

    @property
    def over(self) -> bool:
        awaited = self.response_topic and not self.abandoned
        return bool(self.response or self.refusal or (self.taken and not awaited))

    def hear(self, topic: str, payload: bytes) -> None:
        if self.patience and self.response_topic and payload == b"offline":
            device, _ = topics.split(self.response_topic)
            self.abandoned |= topic == topics.topic(device, "availability")
        elif topic == self.response_topic:
            with suppress(ValueError, RecursionError):
                response = msgspec.json.decode(payload, type=self.kind)
                if response.transaction == self.transaction:
                    self.response = response


class Client:
    """Hears the given `leaves` of one device's topics, or of every device's.

    `with` connects and waits for the retained state. `start` and `stop` do not wait, and suit a
    program that outlives the broker: `connected_now` and `trouble` then say how things stand.
    """

    def __init__(
        self,
        settings: MqttSettings,
        device: str | None = None,
        leaves: Sequence[str] = STATE,
        on_update: Callable[[Update], None] = lambda _: None,
        timeout: float = TIMEOUT,
    ) -> None:
        self.url, self.connected_now = settings.url, False
        self.trouble: str | None = None
        self._device, self._on_update, self.timeout = device, on_update, timeout
        self._changed = threading.Condition()  # guards everything below
        self._fleet, self._stale = Fleet(), False
        self._pending: list[_Pending] = []
        level = "+" if device is None else topics.checked_id(device)
        self._leaves = list(dict.fromkeys([*leaves, "heartbeat"]))
        self._fetched: set[tuple[str, str]] = set()
        self._fetches, self._fetch_due = 0, False
        filters = [topics.topic(level, leaf) for leaf in self._leaves]
        if "response/+" not in leaves and "response/history" not in leaves:
            filters.append(topics.topic(level, "response/history"))
        filters += [topics.clash(level), topics.INDEX]
        connection = Connection(settings, self, filters)
        self._connection, self.start, self.stop = connection, connection.start, connection.stop

    def __enter__(self) -> Self:
        self.start()
        try:
            self._settle()
            self._probe_silent()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def overflowed(self) -> bool:
        return self._fleet.overflowed

    def devices(self) -> dict[str, Device]:
        with self._changed:
            self._fleet.review()
            return dict(self._fleet.devices)

    def heartbeat(self, device: str) -> Heartbeat | None:
        return self._fleet.heartbeats.get(device)

    def age(self, device: str) -> float | None:
        """Seconds since the device was last heard, if that is known."""
        with self._changed:
            age = self._fleet.age(device)
        return None if age is None else max(0.0, age)

    def payload_bytes(self, topic: str) -> int:
        return self._connection.limits.payload_bytes(topic)

    def found(self) -> dict[str, Device]:
        """The devices, of which there must be some."""
        if devices := self.devices():
            return devices
        raise self._no_device(self._device)

    def device(self, name: str | None = None) -> Device:
        """The named device, or else the only one."""
        devices = self.found()
        if name is None and len(devices) > 1:
            some = ", ".join(sorted(devices)[:8]) + (", ..." if len(devices) > 8 else "")
            raise RefusalError(f"the broker has {len(devices)} devices; pick one with --id: {some}")
        if device := devices.get(name or next(iter(devices))):
            return device
        raise self._no_device(name)

    def ask(self, device: str, request: Command, patience: float | None = None) -> Response:
        """Send a command and return the device's `ok`, or raise a `ClientError`.

        A slow one is given `patience` seconds, for as long as the device stays connected.
        """
        if not self.connected_now:
            raise self._no_broker()
        online = self.device(device).online
        # The broker would deliver any request late, but only a label still means the same then.
        if not (online or isinstance(request, Label)):
            raise OfflineError(f"{device} is offline, so nothing was sent; try when it is back")
        name, transaction = type(request).__name__.lower(), os.urandom(12).hex()
        payload = msgspec.json.encode(msgspec.structs.replace(request, transaction=transaction))
        pending = _Pending(transaction, patience=patience)
        if online:
            pending.response_topic = topics.topic(device, f"response/{name}")
            pending.kind = QUERIES.get(name, Response)
        self._send(topic := topics.topic(device, f"request/{name}"), payload, pending)
        if not online:
            raise HeldError(
                f"{device} is offline, so the label is not learned yet; {self._holding(device)}"
            )
        if pending.response is None and pending.abandoned:
            raise NoResponseError(f"{device} went offline before it answered")
        if pending.response is None:
            # An MQTT 3.1.1 broker acknowledges a message that its ACL denies.
            write = "" if self._connection.mqtt5 else f"write {topic} and "
            raise NoResponseError(
                f"no response from {device} in {patience or self.timeout:g} s, though it may yet "
                f"act; check its log, and that the ACL lets you {write}read "
                f"{pending.response_topic}"
            )
        if pending.response.status != "ok":
            raise CommandFailedError(device, pending.response)
        return pending.response

    def erase(self, device: str, keep_ids: bool = False) -> None:
        """Clear what the broker retains of a device that has stopped for good.

        `keep_ids` leaves a released claim, so that a later device of this name repeats no id.
        """
        if not (self.connected_now and self._connection.round_trip(self.timeout)):
            raise self._no_broker()
        with suppress(ForbiddenError):  # an ACL made without Home Assistant in mind
            self._send(config_topic(device), b"", _Pending(), retain=True)
        held = self.devices().get(device, Device(device)).payloads
        leaves = dict.fromkeys([*held, "status", "air", "availability", "heartbeat", "owner"])
        if keep_ids and "owner" in held:
            self.release(device)
            del leaves["owner"]
        for leaf in leaves:
            self._send(topics.topic(device, leaf), b"", _Pending(), retain=True)
        if device in (index := self._fleet.index):
            others = Index([name for name in index if name != device])
            self._send(topics.INDEX, msgspec.json.encode(others), _Pending(), retain=True)

    def release(self, device: str) -> None:
        """Let the next device that has this id take it, and go on above its exposure ids."""
        retained = dict(self.devices().get(device, Device(device)).payloads)
        retained["heartbeat"] = msgspec.json.encode(self.heartbeat(device))
        owner = Owner(released=True, last_exposure_id=last_exposure_id(retained.get))
        topic = topics.topic(device, "owner")
        self._send(topic, msgspec.json.encode(owner), _Pending(), retain=True)

    def _holding(self, device: str) -> str:
        heartbeat = self.heartbeat(device)
        if heartbeat is None or heartbeat.session_s is None:
            return "the broker may hold it until the device is back"
        left = heartbeat.session_s - (self.age(device) or 0)
        if left <= 0:
            return "the broker no longer holds anything for it"
        return f"the broker holds it for up to {duration(left)}"

    def _send(self, topic: str, payload: bytes, pending: _Pending, retain: bool = False) -> None:
        """Publish, and wait for the response if one is due, or else for the broker's word."""
        with self._changed:
            self._pending.append(pending)
            try:
                pending.message_id = self._connection.publish(topic, payload, retain=retain)
                timeout = pending.patience or self.timeout
                self._changed.wait_for(lambda: pending.over or not self.connected_now, timeout)
            finally:
                self._pending.remove(pending)
        if refusal := pending.refusal:
            said = plain(f"the broker refused {topic} ({refusal.reason})")
            if refusal.fault == "access":
                raise DeniedError(f"{said}; log in as a user whom its ACL lets write there")
            raise ForbiddenError(said)
        if not (pending.over or (pending.taken and self.connected_now)):
            raise self._no_broker()

    def _no_device(self, name: str | None) -> NoDeviceError:
        return NoDeviceError(
            f"no device {f'named {name} ' if name else ''}on {self.url}; check that `enose run` "
            f"uses this broker, and that its ACL lets you read {topics.topic(name or '+', '#')}"
        )

    def _no_broker(self) -> NoBrokerError:
        cause = self.trouble or f"no answer from the broker at {self.url}"
        return NoBrokerError(f"{cause}; check that it runs, and --mqtt or the config's [mqtt]")

    def _settle(self) -> None:
        """Wait until a whole round trip to the broker brings no more retained messages."""
        with self._changed:
            self._changed.wait_for(lambda: self.connected_now or self.trouble, self.timeout)
        deadline = time.monotonic() + self.timeout
        while time.monotonic() < deadline or not self.connected_now:
            with self._changed:
                seen, fetches = self._fleet.count, self._fetches
            if not (self.connected_now and self._connection.round_trip(self.timeout)):
                raise self._no_broker()
            with self._changed:
                if self._fetch_missing() or self._fetches != fetches:
                    continue
                if self._fleet.count <= seen:
                    self._changed.wait_for(self._whole, LATE_SECONDS)
                if self._fleet.count <= seen:
                    return

    def _probe_silent(self) -> None:
        """An old heartbeat may only mean that a clock is wrong, so ask the device something."""

        def silent() -> list[str]:
            return [name for name, d in self.devices().items() if d.condition == "not heard"]

        for name in silent():  # any reader may ask for history, and QoS 0 is not held
            self._connection.publish(topics.topic(name, "request/history"), b'{"limit":1}', qos=0)
        with self._changed:
            self._changed.wait_for(lambda: not silent(), PROBE_SECONDS)

    def _expected(self) -> set[tuple[str, str]]:
        """With one device, its other topics are subscribed to by name already."""
        listed = [] if self._device else self._fleet.index
        return set(self._fleet.expected(listed, self._leaves))

    def _fetch_missing(self) -> bool:
        """Ask by name for retained messages that a wildcard did not bring, as on RabbitMQ."""
        with self._changed:
            self._fetch_due = False
            if missing := (expected := self._expected()) - self._fetched:
                self._fetched = expected
                self._fetches += 1
                self._connection.fetch([topics.topic(*each) for each in sorted(missing)])
            return bool(missing)

    def _whole(self) -> bool:
        devices = self._fleet.devices.values()
        return bool(devices) and all(d.status and "availability" in d.payloads for d in devices)

    def _refresh(self) -> None:
        """What was cleared while the broker was away is never mentioned, so start again."""
        if self._stale:
            self._fleet, self._stale = Fleet(), False
            self._fetched, self._fetch_due = set(), False

    # The connection's listener.

    def connected(self) -> None:
        with self._changed:
            self._refresh()
            self.connected_now, self.trouble = True, None
            self._changed.notify_all()

    def disconnected(self, cause: str) -> None:
        with self._changed:
            self.connected_now, self.trouble, self._stale = False, cause, True
            self._changed.notify_all()

    def received(self, topic: str, payload: bytes, retained: bool, ack: Callable[[], None]) -> None:
        with self._changed:
            self._refresh()
            update = self._fleet.apply(topic, payload, retained)
            for pending in self._pending:
                pending.hear(topic, payload)
            if not self._fetch_due and (topic == topics.INDEX or (retained and update)):
                self._fetch_due = True
                self._connection.after_round_trip(self._fetch_missing)
            self._changed.notify_all()
        if update:
            self._on_update(update)

    def published(self, message_id: int, refusal: Refusal | None) -> None:
        with self._changed:
            for pending in self._pending:
                if pending.message_id == message_id:
                    pending.taken, pending.refusal = True, refusal
            self._changed.notify_all()
