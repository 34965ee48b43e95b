"""A `Recognizer` kept in a store, as a rare snapshot and a journal of the calls made since.

The Recognizer is deterministic, so repeating the journal brings back its weights, pool, open
requests and budget exactly, while an exposure costs the disk only its own features.
"""

import logging
from typing import Any

import msgspec
import numpy as np

from calibration.gas_names import same_gas
from calibration.learning.options import Options
from calibration.learning.recognizer import Recognizer
from edge import clock
from edge.device.rig import Rig
from edge.errors import RefusalError
from edge.protocol.messages import LabelRequest
from edge.store.records import Array, Call, Checkpoint, Method, Snapshot
from edge.store.store import ONLY, Store

log = logging.getLogger(__name__)

JOURNAL_BOUND = 1000
NAMED_CHECKPOINTS = 10
AUTOMATIC_CHECKPOINTS = 5
AUTOMATIC = "before-"


class DurableModel:
    """`recognizer` may be read freely, but is changed only through `call` and `replace`.

    `options`, when given, win over the stored ones.
    """

    def __init__(self, store: Store, options: Options | None = None) -> None:
        self.store, self._options = store, options
        self.requests = dict(store.requests.after())
        self.recognizer = _restored(store.snapshot.get(ONLY))
        for _, call in store.journal.after():
            arrays = {name: array.to_numpy() for name, array in call.arrays.items()}
            getattr(self.recognizer, call.method)(**call.values, **arrays)
        self._apply_options()

    @property
    def gases(self) -> tuple[str, ...]:
        return self.recognizer.gases if self.recognizer else ()

    def knows(self, gas: str) -> bool:
        return any(same_gas(known, gas) for known in self.gases)

    def existing(self) -> Recognizer:
        if self.recognizer is None:
            raise RefusalError("the device has no model, and has seen no exposure yet")
        return self.recognizer

    def call(self, method: Method, **arguments: Any) -> Any:
        """Call the Recognizer and, unless it refuses, add the call to the journal."""
        recognizer = self.existing()
        revision = recognizer.revision
        result = getattr(recognizer, method)(**arguments)
        arrays = {name: Array.of(v) for name, v in arguments.items() if isinstance(v, np.ndarray)}
        values = {name: value for name, value in arguments.items() if name not in arrays}
        ledger = self.store.ledger
        self.store.journal.put(ledger.calls, Call(method, values, arrays))
        ledger.calls += 1
        ledger.edits += method != "observe" and recognizer.revision != revision
        if ledger.calls >= JOURNAL_BOUND:
            self.take_snapshot()
        return result

    def open_request(self, request: LabelRequest) -> None:
        self.requests[request.exposure_id] = request
        self.store.requests.put(request.exposure_id, request)

    def commit(self) -> None:
        """Drop the requests that have been answered or have expired, and commit the store."""
        still_open = self.recognizer.open_requests if self.recognizer else ()
        for exposure_id in self.requests.keys() - still_open:
            del self.requests[exposure_id]
            self.store.requests.delete(exposure_id, exposure_id)
        self.store.commit()

    def begin(self, features: int, rig: Rig) -> None:
        """Start from nothing."""
        options = msgspec.structs.asdict(self._options or Options())
        self.replace(Recognizer.untrained(features, **options), rig)

    def replace(self, recognizer: Recognizer | None, rig: Rig | None) -> None:
        self.recognizer, self.store.ledger.rig = recognizer, rig
        self.store.ledger.edits += 1
        if recognizer:
            for exposure_id in recognizer.open_requests:  # their retained messages are gone
                recognizer.skip(exposure_id)
        self.take_snapshot()

    def take_snapshot(self) -> None:
        self.store.snapshot.delete()
        if snapshot := self._snapshot():
            self.store.snapshot.put(ONLY, snapshot)
        self.store.journal.delete()
        self.store.ledger.calls = 0

    def checkpoint(self, name: str) -> None:
        """Keep the model under a name of the user's."""
        names = self.store.ledger.checkpoints
        if name in names:
            raise RefusalError(f"there is a checkpoint {name!r} already; discard it first")
        if name.startswith(AUTOMATIC):
            raise RefusalError(f"names that start with {AUTOMATIC!r} are the device's own")
        if sum(not other.startswith(AUTOMATIC) for other in names) >= NAMED_CHECKPOINTS:
            raise RefusalError(f"there are {NAMED_CHECKPOINTS} checkpoints already; discard one")
        self.existing()
        self._keep(name)

    def checkpoint_before(self, action: str) -> None:
        """Keep a model that knows anything, before `action` takes from it."""
        if not self.gases:
            return
        ledger = self.store.ledger
        self._keep(f"{AUTOMATIC}{action}-{clock.now():%Y%m%d}-r{ledger.edits}")
        automatic = [name for name in ledger.checkpoints if name.startswith(AUTOMATIC)]
        for name in automatic[:-AUTOMATIC_CHECKPOINTS]:
            self.discard(name)

    def discard(self, name: str) -> None:
        key = self._key_of(name)
        del self.store.ledger.checkpoints[name]
        self.store.checkpoints.delete(key, key)

    def rollback(self, name: str) -> None:
        kept = self.store.checkpoints.get(self._key_of(name))
        if kept is None:
            raise RefusalError(f"the checkpoint {name!r} is no longer in the store")
        self.checkpoint_before("rollback")
        self.replace(_restored(kept.snapshot), kept.rig)
        self._apply_options()

    def _keep(self, name: str) -> None:
        ledger = self.store.ledger
        key = max((ledger.commits, *ledger.checkpoints.values())) + 1
        ledger.checkpoints[name] = key
        self.store.checkpoints.put(key, Checkpoint(self._snapshot(), ledger.rig))

    def _key_of(self, name: str) -> int:
        names = self.store.ledger.checkpoints
        if name not in names:
            raise RefusalError(f"there is no checkpoint {name!r}; the device has {list(names)}")
        return names[name]

    def _snapshot(self) -> Snapshot | None:
        if self.recognizer is None:
            return None
        return {name: Array.of(array) for name, array in self.recognizer.state().items()}

    def _apply_options(self) -> None:
        if not (self.recognizer and self._options) or self.recognizer.options == self._options:
            return
        stored, wanted = map(msgspec.structs.asdict, (self.recognizer.options, self._options))
        changes = {name: value for name, value in wanted.items() if value != stored[name]}
        log.info("rebuilding the model with the config's %s", changes)
        rebuilt = Recognizer.from_state(self.recognizer.state(), **changes)
        self.checkpoint_before("config")
        self.recognizer = rebuilt
        self.store.ledger.edits += 1
        self.take_snapshot()


def _restored(snapshot: Snapshot | None) -> Recognizer | None:
    if snapshot is None:
        return None
    return Recognizer.from_state({name: array.to_numpy() for name, array in snapshot.items()})
