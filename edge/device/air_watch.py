"""Keeps the segmenter, the model and the `air` message in step, and stores what a restart needs."""

import time

from calibration.signals.segmenter import Segmenter
from edge.device.pipeline import Pipeline
from edge.device.sensing import Recollection, Sensing
from edge.protocol.messages import Air
from edge.store.records import AirMemory, Array
from edge.store.store import ONLY

SAVE_SECONDS = 600  # how much of what was learned about clean air a power cut can lose
# Smaller changes are not published, so that steady air makes no traffic.
INTENSITY_STEP, CONFIDENCE_STEP = 0.1, 0.05


class AirWatch:
    """Call `refresh` about once a second, and only once every event so far has been handled."""

    def __init__(self, pipeline: Pipeline, sensing: Sensing) -> None:
        self._pipeline, self._sensing, self._store = pipeline, sensing, pipeline.store
        self.air = Air(state="clean")
        sensing.expect(pipeline.expectations)
        if stored := self._store.air.get(ONLY):
            arrays = {name: array.to_numpy() for name, array in stored.arrays.items()}
            ledger = self._store.ledger.air
            unreported = ledger.ongoing.keys() - ledger.held.keys()
            sensing.recollection = Recollection(
                stored.channels, arrays, stored.unix_time, unreported, pipeline.ongoing.held
            )
            if stored.air.exposure_id in self._reserved():
                self.air = stored.air  # until the board says otherwise
        self._saved_at, self._saved = time.monotonic(), self._gist()

    def refresh(self) -> None:
        pipeline, segmenter = self._pipeline, self._sensing.segmenter
        self._sensing.expect(pipeline.expectations)
        held_changed = False
        if segmenter:
            paused = self._store.ledger.modes.paused
            pipeline.ongoing.keep_only(() if paused else segmenter.serials)
            pipeline.notice(() if paused else segmenter.present())
            unsent = segmenter.unsent() if isinstance(segmenter, Segmenter) and not paused else []
            held_changed = pipeline.ongoing.hold(unsent)
            self.update()
        due = time.monotonic() > self._saved_at + SAVE_SECONDS
        if held_changed or due or self._gist() != self._saved:
            self.save()

    def update(self) -> None:
        """Bring `air` up to date with what the pipeline has been told."""
        new, old = self._pipeline.air(), self.air
        if (
            (new.exposure_id, new.gas, new.since) != (old.exposure_id, old.gas, old.since)
            or abs((new.confidence or 0) - (old.confidence or 0)) > CONFIDENCE_STEP
            or abs((new.intensity or 0) - (old.intensity or 0))
            > INTENSITY_STEP * (old.intensity or 0)
        ):
            self.air = new

    def save(self) -> None:
        hello, segmenter = self._sensing.hello, self._sensing.segmenter
        self._saved_at, self._saved = time.monotonic(), self._gist()
        if hello and isinstance(segmenter, Segmenter) and (memory := segmenter.memory()):
            arrays = {name: Array.of(array) for name, array in memory.items()}
            kept = AirMemory(hello.channels, arrays, self._sensing.fed_at, self.air)
            self._store.air.put(ONLY, kept)
            self._pipeline.model.commit()

    def _gist(self) -> list[object]:
        """What must be saved as soon as it changes: the running episodes, and their gas."""
        return [*reserved, self.air.gas] if (reserved := self._reserved()) else []

    def _reserved(self) -> list[int]:
        records = self._store.ledger.air.ongoing.values()
        return [record.exposure_id for record in records if record.exposure_id]
