"""Carrying out commands. `ok` is said only once the change is synced to disk, and a command that
is refused has changed nothing.
"""

import logging
import time
from contextlib import suppress

import msgspec

from calibration.signals import feature_sets
from edge.device.gas_map import GasMap
from edge.device.labels import Author, ConflictError
from edge.device.pipeline import Pipeline
from edge.device.rollout import Rollout
from edge.device.sensing import Sensing
from edge.device.trends import Trends
from edge.errors import REFUSALS, RefusalError
from edge.protocol import commands
from edge.protocol.commands import BURST, COMMANDS, MAX_BYTES, MAX_UPLOAD_BYTES, PER_SECOND
from edge.protocol.messages import HistoryResponse, Response
from edge.protocol.summaries import QUERIES
from edge.store.table import LAST_KEY

log = logging.getLogger(__name__)

QUERY_COST = 5  # history, trends and map each count as this many commands
REFUSED_WHILE_FROZEN = commands.Label, commands.Withdraw, commands.Forget, commands.Merge


class TooFastError(RefusalError):
    """The command came beyond the rate limit."""


class Echo(msgspec.Struct):
    """What a response repeats of its command, even of one that is refused."""

    transaction: commands.Transaction = None
    exposure_id: object = None


class Handlers:
    """Turns the payload of `request/<name>` into that of `response/<name>`."""

    def __init__(self, pipeline: Pipeline, sensing: Sensing) -> None:
        self._pipeline, self._sensing, self._standards = pipeline, sensing, pipeline.standards
        self._model, self._store = pipeline.model, pipeline.store
        self._modes = pipeline.store.ledger.modes
        self._allowance, self._allowed_at = float(BURST), time.monotonic()
        self.rollout = Rollout(pipeline, self._service, self._reset)
        self.trends, self._map = Trends(pipeline), GasMap(pipeline.model)

    def handle(self, name: str, payload: bytes) -> Response:
        try:
            command = self._parse(name, payload)
            if isinstance(command, commands.History):
                response: Response = self._history(command)
            elif isinstance(command, commands.Trends):
                response = self.trends.respond(command)
            elif isinstance(command, commands.Map):
                response = self._map.respond(command.exposure_id)
            elif isinstance(command, commands.Upload):  # which writes nothing
                self.rollout.upload(command)
                response = Response(status="ok")
            else:
                with self.trends.counting(command):
                    self._perform(command)
                response = self._save()
        except ConflictError as refusal:
            response = Response(status="error", error=str(refusal), conflict=refusal.label)
        except REFUSALS as refusal:
            response = Response(
                status="error", error=str(refusal)[:500], retry=isinstance(refusal, TooFastError)
            )
        with suppress(ValueError, RecursionError):
            echo = msgspec.json.decode(payload[:MAX_UPLOAD_BYTES], type=Echo)
            response.transaction = echo.transaction
            response.exposure_id = echo.exposure_id if type(echo.exposure_id) is int else None
        return response

    def _parse(self, name: str, payload: bytes) -> commands.Command:
        now = time.monotonic()
        self._allowance = min(BURST, self._allowance + (now - self._allowed_at) * PER_SECOND)
        self._allowed_at = now
        if self._allowance < 1:
            raise TooFastError(f"over the limit of {PER_SECOND} requests a second; send it again")
        self._allowance -= QUERY_COST if name in QUERIES else 1
        if name not in COMMANDS:
            raise RefusalError(
                f"there is no request {name[:64]!r}; use one of {', '.join(COMMANDS)}"
            )
        if len(payload) > (limit := MAX_UPLOAD_BYTES if name == "upload" else MAX_BYTES):
            raise RefusalError(f"the request has {len(payload)} bytes; the limit is {limit}")
        try:
            return msgspec.json.decode(payload or b"{}", type=COMMANDS[name])
        except ValueError as error:
            raise RefusalError(f"bad {name} request: {commands.explain(error)}") from error

    def _perform(self, command: commands.Command) -> None:
        model, modes = self._model, self._modes
        if modes.frozen and isinstance(command, REFUSED_WHILE_FROZEN):
            raise RefusalError("learning is frozen; send unfreeze first")
        match command:
            case commands.Label():
                self._pipeline.prepare_label(command.exposure_id)
                model.label(command)
                self._standards.rescore(command.exposure_id, command.gas)
            case commands.Withdraw():
                model.withdraw(command)
                self._standards.rescore(command.exposure_id, None)
            case commands.Skip():
                model.skip(command.exposure_id)
            case commands.Announce():
                self._announce(command)
            case commands.Cancel():
                self._standards.cancel()
            case commands.Start() | commands.Stop():
                self._mark(command)
            case commands.Pause() | commands.Resume():
                if modes.paused and isinstance(command, commands.Resume):
                    self._reset_baseline()
                modes.paused = isinstance(command, commands.Pause)
            case commands.Freeze() | commands.Unfreeze():
                modes.frozen = isinstance(command, commands.Freeze)
            case commands.Service():
                self._service()
                self.rollout.note_new_sensors()
            case commands.Install():
                self.rollout.install_uploaded(command.digest, command.by)
            case commands.Revert():
                self.rollout.revert(command.digest, command.by)
            case commands.Rename():
                model.rename(command.gas, command.to, command.by)
                self._standards.rename(command.gas, command.to)
            case commands.Merge():
                model.merge(command.gas, command.into, command.by)
                self._standards.rename(command.gas, command.into)
            case commands.Forget():
                model.forget(command.gas, command.by)
            case commands.Checkpoint():
                model.checkpoints.keep(command.name, model.snapshot())
            case commands.Discard():
                model.checkpoints.discard(command.name)
            case commands.Rollback():
                kept = model.checkpoints.get(command.name)
                model.replace(kept, Author("rollback", command.by), keep_requests=True)
                self._standards.drop_gas()
            case commands.Reset():
                self._reset(command.by)
        if not isinstance(command, commands.Label | commands.Skip):
            log.info("%s", command)

    def _save(self) -> Response:
        self._model.commit()
        if trouble := self._store.database.trouble:
            return Response(
                status="error",
                error="done, but held only in memory, since the disk cannot be written "
                f"({trouble}); it will be saved when the disk can be",
                unsaved=True,
            )
        return Response(status="ok")

    def _history(self, command: commands.History) -> HistoryResponse:
        before = LAST_KEY if command.before is None else command.before
        found = [p.classification for p in self._store.history.before(before, command.limit + 1)]
        page = found[: command.limit]
        return HistoryResponse(
            status="ok",
            entries=[self._store.history_entry(result) for result in page],
            next_before=page[-1].exposure_id if len(found) > len(page) else None,
        )

    def _announce(self, sample: commands.Announce) -> None:
        """Refuse now a standard that could not be learned, while its sender is listening."""
        model = self._model
        full = model.recognizer and len(model.gases) >= model.recognizer.options.max_gases
        if full and sample.gas and not model.name_of(sample.gas):
            raise RefusalError(
                f"cannot add {sample.gas!r}: the limit is {len(model.gases)} gases; "
                "forget one, or raise max_gases"
            )
        self._standards.announce(sample)

    def _mark(self, command: commands.Start | commands.Stop) -> None:
        segmenter = self._sensing.segmenter
        if segmenter is None:
            raise RefusalError("no board is sending samples")
        if self._modes.paused:
            raise RefusalError("measuring is paused; send resume first")
        if isinstance(command, commands.Start):
            segmenter.start()
        else:
            segmenter.stop()

    def _service(self) -> None:
        hello = self._pipeline.hello
        self._model.service(hello.channels if hello else None)
        self._standards.restart(verified=False)
        self._reset_baseline()

    def _reset(self, by: str | None) -> None:
        model = self._model
        if rig := model.rig:
            if rig.channels:
                rig = msgspec.structs.replace(
                    rig, feature_set=feature_sets.DEFAULT.name, columns=()
                )
            model.begin(rig, len(rig.layout()) or model.existing().n_features, Author("reset", by))

    def _reset_baseline(self) -> None:
        if self._sensing.segmenter:
            self._sensing.segmenter.reset()
