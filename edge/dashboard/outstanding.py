"""Answers that a device has not learned yet, and those that it then refused.

They are kept on the server's disk, so every tab sees them, also after a reload or a restart.
"""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from calibration.gas_names import same_gas
from edge.mqtt.client import Client, ClientError
from edge.mqtt.pending import Pending, PendingLabels
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import Label
from edge.protocol.messages import Response

log = logging.getLogger(__name__)

SETTLE_SECONDS = 1.0
MAX_PENDING = 1000
MAX_REFUSED = 100


class Answer(msgspec.Struct, frozen=True):
    device: str
    exposure_id: int
    gas: str
    ppm: float | None
    by: str | None
    refusal: str | None = None  # None while it is pending


class PendingConflictError(ClientError):
    """Another answer is waiting for the same exposure, and the sender did not expect it."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(f"{answer.by} has answered {answer.gas!r}, which is still pending")
        self.answer = answer


class Outstanding:
    """Any thread may call it. `answers` is replaced whole at each change."""

    def __init__(self, client: Client, settings: MqttSettings) -> None:
        self._client, self._labels = client, PendingLabels(settings, "dashboard")
        self._refused: deque[Answer] = deque(maxlen=MAX_REFUSED)
        self._lock = threading.Lock()  # guards `_refused`, `answers` and `_device_locks`
        self._device_locks: dict[str, threading.Lock] = {}  # each guards a device's files
        self.answers: tuple[Answer, ...] = ()
        self._reload()

    def send(self, device: str, label: Label) -> Response | None:
        """As `Client.ask`, but gives None for a label that is now pending."""
        self._client.device(device)
        with self._lock_of(device):
            waiting = self._pending(device, label.exposure_id)
            if waiting and not same_gas(waiting.gas, label.expect or None):
                raise PendingConflictError(waiting)
            if len(self.answers) >= MAX_PENDING + MAX_REFUSED:
                return self._client.ask(device, label)
            try:
                response: Response | None = self._labels.send(self._client, device, label)
            except ClientError:
                self._reload()
                now = self._pending(device, label.exposure_id)
                if now != _answer(Pending(device, None, 0, [label])):
                    raise
                response = None
            self.dismiss(device, label.exposure_id)
            return response

    def dismiss(self, device: str, exposure_id: int) -> None:
        """Stop showing that an answer was refused."""
        with self._lock:
            for answer in list(self._refused):
                if (answer.device, answer.exposure_id) == (device, exposure_id):
                    self._refused.remove(answer)
        self._reload()

    @contextmanager
    def settling(self) -> Iterator[None]:
        """Inside this, a thread finds out what became of each answer whose device is back."""
        stopping = threading.Event()

        def watch() -> None:
            while not stopping.wait(SETTLE_SECONDS):
                for device in {answer.device for answer in self.answers if not answer.refusal}:
                    self._settle(device)

        threading.Thread(target=watch, name="pending labels", daemon=True).start()
        try:
            yield
        finally:
            stopping.set()

    def _settle(self, device: str) -> None:
        found = self._client.devices().get(device)
        if not (self._client.connected_now and found and found.online):
            return
        with self._lock_of(device):
            try:
                for pending, state, detail in self._labels.settle(self._client, device):
                    if state == "refused":
                        with self._lock:
                            self._refused.append(_answer(pending, detail))
            except OSError as error:
                log.warning("cannot confirm the labels pending for %s: %s", device, error)
            self._reload()

    def _pending(self, device: str, exposure_id: int) -> Answer | None:
        key = device, exposure_id, None
        return next((a for a in self.answers if (a.device, a.exposure_id, a.refusal) == key), None)

    def _lock_of(self, device: str) -> threading.Lock:
        with self._lock:
            return self._device_locks.setdefault(device, threading.Lock())

    def _reload(self) -> None:
        with self._lock:
            self.answers = (*map(_answer, self._labels.all()), *self._refused)


def _answer(pending: Pending, refusal: str | None = None) -> Answer:
    label = pending.label
    return Answer(
        pending.device, label.exposure_id, label.gas, label.ppm or None, label.by, refusal
    )
