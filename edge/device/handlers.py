"""Carrying out MQTT requests. `ok` is said only once the change is synced to disk."""

import logging
import time
from contextlib import suppress

import msgspec

from edge.device import labels
from edge.device.pipeline import STANDARDS_TO_VERIFY, Pipeline
from edge.device.sensing import Sensing
from edge.errors import REFUSALS, RefusalError
from edge.protocol import commands
from edge.protocol.commands import BURST, COMMANDS, MAX_BYTES, PER_SECOND
from edge.protocol.messages import HistoryEntry, HistoryResponse, Response
from edge.store.database import LAST_KEY

log = logging.getLogger(__name__)

HISTORY_COST = 5  # a page of history counts as this many requests


class Echo(msgspec.Struct):
    """What a response repeats of its request, even of one that is refused."""

    transaction: commands.Transaction = None
    exposure_id: object = None


class Handlers:
    """Turns the payload of `request/<name>` into that of `response/<name>`."""

    def __init__(self, pipeline: Pipeline, sensing: Sensing) -> None:
        self._pipeline, self._sensing = pipeline, sensing
        self._model, self._store, self._ledger = pipeline.model, pipeline.store, pipeline.ledger
        self._allowance, self._allowed_at = float(BURST), time.monotonic()

    def handle(self, name: str, payload: bytes) -> Response:
        try:
            request = self._parse(name, payload)
            if isinstance(request, commands.History):
                response: Response = self._history(request)
            else:
                self._perform(request)
                self._save()
                response = Response(status="ok")
        except REFUSALS as refusal:
            response = Response(status="error", error=str(refusal)[:500])
        with suppress(ValueError, RecursionError):
            echo = msgspec.json.decode(payload[: 16 * MAX_BYTES], type=Echo)
            response.transaction = echo.transaction
            response.exposure_id = echo.exposure_id if type(echo.exposure_id) is int else None
        return response

    def _parse(self, name: str, payload: bytes) -> commands.Command:
        now = time.monotonic()
        self._allowance = min(BURST, self._allowance + (now - self._allowed_at) * PER_SECOND)
        self._allowed_at = now
        if self._allowance < 1:
            raise RefusalError(f"over the limit of {PER_SECOND} requests a second; send it again")
        self._allowance -= HISTORY_COST if name == "history" else 1
        if name not in COMMANDS:
            raise RefusalError(
                f"there is no request {name[:64]!r}; use one of {', '.join(COMMANDS)}"
            )
        if len(payload) > MAX_BYTES:
            raise RefusalError(f"the request has {len(payload)} bytes; the limit is {MAX_BYTES}")
        try:
            return msgspec.json.decode(payload or b"{}", type=COMMANDS[name])
        except ValueError as error:
            raise RefusalError(f"bad {name} request: {commands.explain(error)}") from error

    def _perform(self, request: commands.Command) -> None:
        model, ledger = self._model, self._ledger
        match request:
            case commands.Label() | commands.Withdraw() | commands.Forget() if ledger.frozen:
                raise RefusalError("learning is frozen; send unfreeze first")
            case commands.Label():
                labels.learn(model, request)
            case commands.Withdraw():
                labels.withdraw(model, request)
            case commands.Skip():
                model.call("skip", exposure_id=request.exposure_id)
            case commands.Announce():
                if request.ppm and not request.gas:
                    raise RefusalError("ppm needs the gas that it is the concentration of")
                self._pipeline.announce(request)
            case commands.Start() | commands.Stop():
                self._mark(request)
            case commands.Pause() | commands.Resume():
                if ledger.paused and isinstance(request, commands.Resume):
                    self._reset_baseline()
                ledger.paused = isinstance(request, commands.Pause)
            case commands.Freeze() | commands.Unfreeze():
                ledger.frozen = isinstance(request, commands.Freeze)
            case commands.Service():
                self._service()
            case commands.Rename():
                model.call("rename", old=request.gas, new=request.to)
            case commands.Forget():
                if not model.knows(request.gas):
                    raise RefusalError(f"there is no gas {request.gas!r} in {list(model.gases)}")
                model.checkpoint_before("forget")
                model.call("forget", gas=request.gas)
            case commands.Checkpoint():
                model.checkpoint(request.name)
            case commands.Discard():
                model.discard(request.name)
            case commands.Rollback():
                model.rollback(request.name)
            case commands.Reset():
                model.checkpoint_before("reset")
                model.replace(None, None)
        if not isinstance(request, commands.Label | commands.Skip):
            log.info("%s", request)

    def _save(self) -> None:
        self._model.commit()
        if trouble := self._store.database.trouble:
            raise RefusalError(
                f"done, but held only in memory, since the disk cannot be written ({trouble}); "
                "it will be saved when the disk can be"
            )

    def _history(self, request: commands.History) -> HistoryResponse:
        before = LAST_KEY if request.before is None else request.before
        found = [p.classification for p in self._store.history.before(before, request.limit + 1)]
        page = found[: request.limit]
        return HistoryResponse(
            status="ok",
            entries=[HistoryEntry(c, self._store.labels.get(c.exposure_id)) for c in page],
            next_before=page[-1].exposure_id if len(found) > len(page) else None,
        )

    def _mark(self, request: commands.Start | commands.Stop) -> None:
        segmenter = self._sensing.segmenter
        if segmenter is None:
            raise RefusalError("no board is sending samples")
        if self._ledger.paused:
            raise RefusalError("measuring is paused; send resume first")
        if isinstance(request, commands.Start):
            segmenter.start()
        else:
            segmenter.stop()

    def _service(self) -> None:
        ledger, hello = self._ledger, self._pipeline.hello
        if ledger.rig:
            self._model.call("refill_budget")
            if hello and len(hello.channels) == len(ledger.rig.channels):
                ledger.rig.channels = hello.channels  # a twin may name its channels otherwise
        ledger.standards, ledger.standards_to_pass = [], STANDARDS_TO_VERIFY
        self._reset_baseline()

    def _reset_baseline(self) -> None:
        if self._sensing.segmenter:
            self._sensing.segmenter.reset()
