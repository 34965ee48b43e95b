"""The exposures that are running now, with their ids.

A sniff takes the next id when it ends. An episode, or an exposure that is labelled while it runs,
reserves its id instead, so that the id stays its own if a second gas comes and goes first.

A sniff whose result waits is stored whole. The transaction that stores its result removes it, so
after a crash it is reported exactly once.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import msgspec
import numpy as np

from calibration.signals.exposure import EPISODE, Exposure
from calibration.signals.whole_sample import WHOLE_SAMPLE
from edge import clock
from edge.device.sensing import seconds_since
from edge.store.records import Array, HeldSniff, OngoingRecord
from edge.store.store import Store

NAMEABLE_SECONDS = 20  # before this, slow sensors lag too far behind for a pattern to be named
CLOCK_JUMP = timedelta(seconds=60)  # the board's clock and the wall clock differ by less than this


class Ongoing:
    """Exposures are keyed by their serial, which the segmenter gives them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._records = store.ledger.air.ongoing
        self._held = store.ledger.air.held
        self.so_far: dict[int, Exposure] = {}

    def note(self, exposure: Exposure) -> bool:
        """Keep the latest report of a running exposure. Returns whether it reserved an id."""
        self.so_far[exposure.serial] = exposure
        record = self.record_of(exposure)
        self._records[exposure.serial] = record
        return EPISODE in exposure.flags and self.reserve(record)

    def hold(self, sniffs: Sequence[Exposure]) -> bool:
        """Store these finished sniffs in place of the last. Returns whether they differ."""
        if [sniff.serial for sniff in sniffs] == list(self._held):
            return False
        self._held.clear()
        for sniff in sniffs:
            packed = msgspec.msgpack.encode(sniff, enc_hook=_pack_numpy)
            self._held[sniff.serial] = HeldSniff(packed, time.time())
        return True

    def held(self) -> list[Exposure]:
        """The stored sniffs, oldest first, with their ages brought up to now."""
        sniffs = []
        for kept in self._held.values():
            sniff = msgspec.msgpack.decode(kept.exposure, type=Exposure, dec_hook=_unpack_array)
            sniffs.append(
                replace(sniff, age_seconds=sniff.age_seconds + seconds_since(kept.unix_time))
            )
        return sniffs

    def record_of(self, exposure: Exposure) -> OngoingRecord:
        started = started_at(exposure)
        record = self._records.get(exposure.serial) or OngoingRecord(started)
        if abs(started - record.since) > CLOCK_JUMP:
            record.since = started
        return record

    def id_of(self, record: OngoingRecord) -> int:
        return record.exposure_id or self._store.next_exposure_id

    def reserve(self, record: OngoingRecord) -> bool:
        if record.exposure_id:
            return False
        record.exposure_id = self._store.reserve_id()
        return True

    def awaits_readings(self, exposure_id: int) -> bool:
        """Whether that exposure was running at a restart, and nothing is known of it since."""
        return any(
            record.exposure_id == exposure_id and not record.observed and serial not in self.so_far
            for serial, record in self._records.items()
        )

    def oldest_first(self) -> list[tuple[OngoingRecord, Exposure]]:
        return [(self._records[serial], each) for serial, each in sorted(self.so_far.items())]

    def pass_over(self, up_to: int) -> None:
        """The model has gone past this id, and can no longer take an exposure with a lower one."""
        for record in self._records.values():
            record.observed |= (record.exposure_id or up_to) < up_to

    def close(self, exposure: Exposure) -> OngoingRecord:
        record = self.record_of(exposure)
        self._records.pop(exposure.serial, None)
        self._held.pop(exposure.serial, None)
        self.so_far.pop(exposure.serial, None)
        return record

    def keep_only(self, serials: tuple[int, ...]) -> None:
        """The others were no gas after all, or were dropped by a command."""
        for serial in self._records.keys() - serials:
            del self._records[serial]
            self.so_far.pop(serial, None)


def is_nameable(record: OngoingRecord, so_far: Exposure) -> bool:
    return record.risen or so_far.age_seconds >= NAMEABLE_SECONDS or WHOLE_SAMPLE in so_far.flags


def started_at(exposure: Exposure) -> datetime:
    return clock.now() - timedelta(seconds=exposure.age_seconds)


def _pack_numpy(value: Any) -> object:
    return Array.of(value) if isinstance(value, np.ndarray) else value.item()


def _unpack_array(_type: type, packed: object) -> object:
    return msgspec.convert(packed, Array).to_numpy()
