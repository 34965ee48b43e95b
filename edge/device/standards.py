"""Announced samples, and the score of those that were standards."""

import time

from msgspec.structs import replace

from calibration.gas_names import same_gas
from edge.protocol.commands import Announce
from edge.protocol.messages import BACKGROUND, Classification
from edge.store.records import Announcement, StandardsSection

ANNOUNCEMENT_SECONDS = 3600
CLOCKS_AGREE_SECONDS = 5
STANDARDS_TO_VERIFY = 3
STANDARDS_SCORED = 50


class Standards:
    def __init__(self, stored: StandardsSection) -> None:
        self._stored = stored
        self.running: Announcement | None = None  # of the exposure being measured
        # The monotonic clock runs on through a restart of the daemon, but not of the machine, and
        # the wall clock may have jumped. Unless they agree, nothing says how old this is.
        if announced := stored.announced:
            waited = time.monotonic() - announced.monotonic_time
            if abs(time.time() - announced.unix_time - waited) > CLOCKS_AGREE_SECONDS or waited < 0:
                stored.announced = None

    @property
    def announced(self) -> Announcement | None:
        """The next sample. It lapses, or a forgotten one would teach the wrong gas."""
        sample = self._stored.announced
        fresh = sample and time.monotonic() - sample.monotonic_time < ANNOUNCEMENT_SECONDS
        return sample if fresh else None

    @property
    def verified(self) -> bool:
        return not self._stored.to_pass

    @property
    def passed(self) -> tuple[bool, ...]:
        """Whether each of the latest standards was identified."""
        return tuple(self._stored.passed)

    def announce(self, sample: Announce) -> None:
        self._stored.announced = Announcement(
            sample.sample_id, sample.gas, sample.ppm, sample.by, time.time(), time.monotonic()
        )

    def cancel(self) -> None:
        if self.announced is None:
            self.running = None
        self._stored.announced = None

    def rename(self, old: str, new: str) -> None:
        """Or the standard would bring the old name back."""
        self._stored.announced, self.running = (
            replace(sample, gas=new) if sample and same_gas(sample.gas, old) else sample
            for sample in (self._stored.announced, self.running)
        )
        told = self._stored.told
        self._stored.told = [(number, new if same_gas(gas, old) else gas) for number, gas in told]

    def drop_gas(self) -> None:
        """The model was replaced, and the announced name may mean another gas to this one."""
        self._stored.announced, self.running = (
            replace(sample, gas=None, ppm=None) if sample else None
            for sample in (self._stored.announced, self.running)
        )

    def begin_exposure(self) -> bool:
        """Use up the announcement. Returns whether that changed what is stored."""
        stored = self._stored.announced
        self.running, self._stored.announced = self.announced, None
        return stored is not None

    def end_exposure(self) -> Announcement | None:
        sample, self.running = self.running, None
        return sample

    def score(self, told: Classification) -> None:
        """Score a standard of a known gas by what subscribers were told."""
        if told.outcome in ("fault", "untrained"):
            return
        stored, named = self._stored, BACKGROUND if told.outcome == "no_response" else told.gas
        passed = same_gas(named, told.known_gas)
        stored.passed = [*stored.passed, passed][-STANDARDS_SCORED:]
        stored.told = [*stored.told, (told.exposure_id, named)][-STANDARDS_SCORED:]
        if stored.to_pass:
            stored.to_pass = stored.to_pass - 1 if passed else STANDARDS_TO_VERIFY

    def rescore(self, exposure_id: int, gas: str | None) -> None:
        """A standard's label was corrected to `gas`, or withdrawn, so it was announced wrongly."""
        stored = self._stored
        for place, (number, named) in enumerate(stored.told, -len(stored.told)):
            if number == exposure_id:
                if gas is None:
                    del stored.passed[place], stored.told[place]
                else:
                    stored.passed[place] = same_gas(named, gas)
                return

    def restart(self, *, verified: bool) -> None:
        """The score so far is of another model, or of other sensors."""
        self._stored.passed, self._stored.told = [], []
        self._stored.to_pass = 0 if verified else STANDARDS_TO_VERIFY
