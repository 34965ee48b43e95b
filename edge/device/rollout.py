"""Taking a model that is sent in parts, and going back to the one that it replaced.

The parts are held only in memory, and the swap is one transaction. So a device that is stopped at
any moment has the old model or the new one, whole.
"""

from collections.abc import Callable
from contextlib import suppress

from edge.device import model_file
from edge.device.labels import Author
from edge.device.pipeline import Pipeline
from edge.device.rig import Rig
from edge.errors import RefusalError
from edge.protocol.commands import Upload, digest_of
from edge.store.records import RolloutRecord


class Rollout:
    """`service` and `reset` are the commands of those names."""

    def __init__(
        self, pipeline: Pipeline, service: Callable[[], None], reset: Callable[[str | None], None]
    ) -> None:
        self._pipeline, self._model = pipeline, pipeline.model
        self._service, self._reset = service, reset
        self._digest, self._data = "", bytearray()

    @property
    def current(self) -> RolloutRecord | None:
        info = self._model.store.ledger.model.info
        return info.rollout if info else None

    def upload(self, part: Upload) -> None:
        """A part may come twice. A first part of another model discards those before it."""
        received = len(self._data) if part.digest == self._digest else 0
        if part.offset > received:
            raise RefusalError(f"the device has only {received} bytes of this model; start again")
        model_file.check_size(part.offset + len(part.data))
        if part.digest != self._digest:
            self._digest, self._data = part.digest, bytearray()
        self._data[part.offset : part.offset + len(part.data)] = part.data

    def install_uploaded(self, digest: str, by: str | None) -> None:
        data = bytes(self._data) if digest == self._digest else b""
        if data:
            self._digest, self._data = "", bytearray()
        if self.current and self.current.digest == digest:
            return
        if digest_of(data) != digest:
            raise RefusalError("the device does not have the whole of this model; send it again")
        if not self._is_source_of(data):
            self.install(data, by)

    def install(self, data: bytes, by: str | None) -> None:
        model, standards, copy = self._model, self._pipeline.standards, model_file.decode(data)
        array = self._pipeline.hello or (model.rig if model.gases else None)
        if array and array.channels and (mismatch := Rig.of_record(copy.info.rig).mismatch(array)):
            raise RefusalError(mismatch)
        had_model, record = bool(model.gases), RolloutRecord(digest_of(data), standards.verified)
        copy.info.rollout = record
        model.replace(copy, Author("rollout", by), keep_requests=True)
        record.checkpoint = model.checkpoints.names[-1] if had_model else None
        standards.drop_gas()
        self._service()

    def revert(self, digest: str, by: str | None) -> None:
        model, record = self._model, self.current
        if record is None or record.digest != digest:
            raise RefusalError(f"the device does not have the model {digest[:12]}")
        if record.checkpoint:
            kept = model.checkpoints.get(record.checkpoint)
            model.replace(kept, Author("rollback", by), keep_requests=True)
        else:
            self._reset(by)
        self._pipeline.standards.drop_gas()
        self._pipeline.standards.restart(verified=record.was_verified)

    def note_new_sensors(self) -> None:
        """The model before the rollout has not been verified with these."""
        if self.current:
            self.current.was_verified = False

    def _is_source_of(self, data: bytes) -> bool:
        """The device that a model came from would only lose its labels and its drift correction."""
        with suppress(RefusalError):  # it has no model, or one too large to be this one
            return model_file.encode(self._model.copy()) == data
        return False
