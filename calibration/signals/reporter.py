"""The segmenter's output: it numbers the exposures, and keeps their events in order.

A sniff can be held back until it is known not to be a gust. Every later event waits behind it.
"""

from dataclasses import replace

from calibration.signals import episodes
from calibration.signals.exposure import Exposure, Onset, Rise, Update
from calibration.signals.finder import Gas

Event = Onset | Rise | Update | Exposure


class Reporter:
    def __init__(self, last_serial: int = 0) -> None:
        self.last_serial = last_serial
        self.serials: list[int] = []  # of the running exposure, and of a second gas on top of it
        self.held: Exposure | None = None  # the oldest held sniff
        self.now = 0.0  # in seconds of signal, which the segmenter keeps up to date
        self._ready: list[Event] = []
        self._waiting: list[tuple[Event, float]] = []

    def begin(self) -> None:
        self.serials = [self._next_serial()]
        self.emit(Onset())

    def sniff(self, measured: Exposure, found: bool, sampling: bool = False) -> Exposure:
        """The report of the running exposure, as a sniff."""
        return replace(
            measured,
            serial=self.serials[0],
            found=found,
            sampling=sampling,
            age_seconds=measured.sample_seconds + measured.purge_seconds,
            intensity=episodes.intensity(measured.transients[:, 0], measured.baseline),
        )

    def episodes(self, measured: Exposure, gases: list[Gas], now: bool = False) -> list[Exposure]:
        """Its reports as an episode, one for each gas."""
        self.serials += [self._next_serial() for _ in gases[len(self.serials) :]]
        return [
            replace(episodes.report(measured, gas, now), serial=serial)
            for gas, serial in zip(gases, self.serials, strict=False)
        ]

    def emit(self, event: Event) -> None:
        if self.held:
            self._waiting.append((event, self.now))
        else:
            self._ready.append(event)

    def hold(self, sniff: Exposure) -> None:
        self.held = self.held or sniff
        self.emit(sniff)

    def unsent(self) -> list[Exposure]:
        """The finished exposures that have not been taken, oldest first."""
        return [event for event in self._ready + self._aged() if isinstance(event, Exposure)]

    def release(self) -> None:
        """The held exposures were sniffs after all."""
        self._ready += self._aged()
        self.held, self._waiting = None, []

    def join(self) -> None:
        """They were the first gusts of the running exposure, which takes the oldest's serial."""
        if self.held:
            self.serials = [self.held.serial]
        self.held, self._waiting = None, []

    def take(self) -> list[Event]:
        events, self._ready = self._ready, []
        return events

    def _aged(self) -> list[Event]:
        return [
            replace(event, age_seconds=event.age_seconds + self.now - since)
            if isinstance(event, Exposure)
            else event
            for event, since in self._waiting
        ]

    def _next_serial(self) -> int:
        self.last_serial += 1
        return self.last_serial
