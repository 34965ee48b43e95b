"""Making sure, before each connection, that no other device holds this one's id.

The broker retains who holds an id, on `owner`. It is read on a temporary connection, so that a
newcomer neither takes over the holder's session nor leaves a will under its name. The id is ours if

- an administrator has released it;
- nobody holds it, and we have never found it held;
- the claim is one that this folder wrote; or
- the claim is from this machine and serial port, so the same array has a new state folder.

In the last three cases nobody else may be heard using it, which is how a cloned folder is caught
while its original runs. Otherwise the device waits. This all runs on the MQTT thread.
"""

import logging
import os
import threading
from collections.abc import Callable
from functools import partial

import msgspec

from edge import clock
from edge.daemon.identity import Identity
from edge.mqtt.dialer import Dialer
from edge.mqtt.link import Login
from edge.mqtt.lookup import Lookup
from edge.protocol import topics
from edge.protocol.presence import (
    HEARTBEAT_SECONDS,
    Clash,
    Index,
    Owner,
    Past,
    decoded,
    last_exposure_id,
)

log = logging.getLogger(__name__)

ID_BLOCK = 1_000_000  # a device that follows another starts at the next multiple of this
SETTLE_SECONDS = 0.2  # for a late retained message, or a rival's claim that crosses ours
LIVE_SECONDS = 2.5  # version 0.1.0 has no heartbeat, but sends `live` each second


class Claim:
    """`skip_to` is given the least exposure id that the device may use from now on."""

    def __init__(
        self,
        device: str,
        identity: Identity,
        next_id: Callable[[], int],
        skip_to: Callable[[int], None],
    ) -> None:
        self.problem: str | None = None
        # What the broker held at the last admission.
        self.open_requests: list[int] = []
        self.index: Index | None = None  # None where a wildcard finds the devices
        self._device, self._identity = device, identity
        self._next_id, self._skip_to = next_id, skip_to
        self._topic = partial(topics.topic, device)
        self._forbidden: set[str] = set()
        self._last_seen = 0  # the highest exposure id that the broker has shown under this name

    def admit(self, dialer: Dialer, stopping: threading.Event) -> None:
        """Return once the id is ours, or when `stopping` is set."""
        with Lookup(dialer) as broker:
            leaves = ("owner", "availability", "status", "heartbeat")
            broker.subscribe([*map(self._topic, leaves), topics.INDEX])
            if not broker.payloads:
                broker.listen(SETTLE_SECONDS)
            while not stopping.is_set():
                owner = self._read(broker)
                if not self._is_free(broker, owner, stopping):
                    self._wait(broker, owner, stopping)
                elif not stopping.is_set() and self._take(broker, owner, dialer):
                    break
            if self.problem:
                self._retain(broker, topics.clash(self._device), b"")
                self.problem = self.problem if stopping.is_set() else None
            if not stopping.is_set():
                self._look_around(broker)

    def _read(self, broker: Lookup) -> Owner | None:
        def payload(leaf: str) -> bytes | None:
            return broker.payloads.get(self._topic(leaf))

        self._last_seen = max(self._last_seen, last_exposure_id(payload))
        return decoded(payload("owner"), Owner)

    def _is_free(self, broker: Lookup, owner: Owner | None, stopping: threading.Event) -> bool:
        identity = self._identity
        if owner and owner.released:
            return True
        if identity.was_refused(self._device):
            return False
        if owner is None:
            return not self._is_heard(broker, LIVE_SECONDS, stopping)
        if not (identity.wrote(owner.token) or owner.port_hash == identity.port_hash):
            return False
        # We hold the folder's lock, so whichever process wrote the claim from it has ended.
        return owner.folder_hash == identity.folder_hash or not self._is_heard(
            broker, 2.5 * HEARTBEAT_SECONDS, stopping
        )

    def _is_heard(self, broker: Lookup, seconds: float, stopping: threading.Event) -> bool:
        """A retained `online` can outlive its device, so only a new message counts."""

        def offline() -> bool:
            return broker.payloads.get(self._topic("availability")) != b"online"

        if offline():
            return False
        signs = {self._topic(leaf) for leaf in ("live", "heartbeat", "status")}
        broker.subscribe([self._topic("live")])
        broker.listen(seconds, lambda: signs & broker.live or offline() or stopping.is_set())
        return bool(signs & broker.live)

    def _take(self, broker: Lookup, previous: Owner | None, dialer: Dialer) -> bool:
        identity = self._identity
        ours = previous is not None and identity.wrote(previous.token)
        follows = self._last_seen >= self._next_id() or (previous is not None and not ours)
        first_id = self._skip() if follows and self._last_seen else 0
        claim = Owner(
            identity=identity.name,
            host=os.uname().nodename,
            last_exposure_id=max(first_id, self._next_id()) - 1,
            token=identity.claim(self._device),
            port_hash=identity.port_hash,
            folder_hash=identity.folder_hash,
        )
        self._retain(broker, self._topic("owner"), msgspec.json.encode(claim))
        if not ours:
            broker.listen(SETTLE_SECONDS)
        # The earlier claim is still there if the broker refused ours.
        if decoded(broker.payloads.get(self._topic("owner")), Owner) not in (claim, previous, None):
            return False
        if follows:  # commands that the broker holds were meant for another device's exposures
            dialer.open(Login(client_id(self._device))).close()
        return True

    def _wait(self, broker: Lookup, owner: Owner | None, stopping: threading.Event) -> None:
        """Report the clash, until the claim changes or it is time to report it again."""
        identity, claim = self._identity, broker.payloads.get(self._topic("owner"))
        copied = owner is not None and owner.identity == identity.name
        identity.refuse(self._device, copied)
        self._skip()
        where = f" on {owner.host[:64]!r}" if owner and owner.host else ""
        self.problem = (
            f"another device{where} has the id {self._device!r}, so this one publishes nothing "
            "and keeps its results; give it an id of its own or, if the other is gone for good, "
            f"run `enose control replace --id {self._device}`"
        )
        clash = Clash(time=clock.now(), host=os.uname().nodename)
        self._retain(broker, topics.clash(self._device), msgspec.json.encode(clash))
        broker.listen(
            HEARTBEAT_SECONDS,
            lambda: stopping.is_set() or broker.payloads.get(self._topic("owner")) != claim,
        )

    def _retain(self, broker: Lookup, topic: str, payload: bytes) -> None:
        """Some brokers hang up after a refusal, so a refused topic is not tried again."""
        if topic not in self._forbidden and (reason := broker.retain(topic, payload)):
            log.warning("the broker refuses %s (%s); its ACL should allow that", topic, reason)
            self._forbidden.add(topic)

    def _skip(self) -> int:
        first_id = (self._last_seen // ID_BLOCK + 1) * ID_BLOCK + 1
        self._skip_to(first_id)
        return first_id

    def _look_around(self, broker: Lookup) -> None:
        past = decoded(broker.payloads.get(self._topic("status")), Past)
        self.open_requests = past.open_requests if past else []
        self.index = None
        if not broker.retained(self._topic("+")) and broker.retained(self._topic("owner")):
            self.index = decoded(broker.payloads.get(topics.INDEX), Index) or Index()


def client_id(device: str) -> str:
    return f"enose-{device}"
