"""Cuts a stream of samples into exposures.

Every sample gets a mark: from the rig's valves, or else from the Finder. The marks drive this:

    baseline --sample mark, or start()--> sample --purge mark, or stop()--> purge --> baseline

The purge ends at the next baseline or sample mark. When no mark will end it (after `stop()`, or
on a rig that marks only the sample) it lasts `purge_seconds`. An exposure begun or stopped by
command ignores marks until it has ended. One that the Finder calls an episode has no purge: it
ends when the Finder says so, and is reported by its steady pattern. Everything is decided sample by
sample, so the results do not depend on how the stream is cut into blocks.

The Recorder measures what is decided here, and the Reporter numbers and queues the events.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from calibration.errors import InputError
from calibration.signals.exposure import BASELINE, PURGE, SAMPLE, Exposure, Rise, Update
from calibration.signals.finder import Finder, Memory
from calibration.signals.measurement import Measurement
from calibration.signals.recorder import Recorder
from calibration.signals.reporter import Event, Reporter
from calibration.signals.samples import Floats, Samples
from calibration.signals.settings import SignalSettings
from calibration.signals.signatures import Signatures
from calibration.signals.sniff_kernels import EPISODE, RISE_OVER
from calibration.signals.spikes import SpikeFilter
from calibration.signals.transition_kernels import (
    CANCELLED,
    CHANGED,
    ENDED,
    FIRST_ENDED,
    JOINED,
    SECOND_ENDED,
)

__all__ = ["Event", "Segmenter", "SignalSettings"]

_MAX_BREAK_SECONDS = 3600.0  # after a longer one, gas in the air is another episode
_MAX_READING = 1e30  # beyond it a reading is invalid, and its square would overflow float32


class Segmenter:
    def __init__(
        self, channels: int, rate_hz: float, settings: SignalSettings | None = None, units: str = ""
    ) -> None:
        self._channels, self._rate_hz = channels, rate_hz
        self._habit = -1 if "ohm" in units.casefold() else 1  # most gases lower the resistance
        self._signatures = Signatures.none(channels)
        self._settings = settings or SignalSettings()
        self._reporter = Reporter()
        self._mark = BASELINE
        self._has_valves = False
        self.reports_rises = True  # a reader that wants only finished exposures can save that work
        self.reset()

    def reset(self) -> None:
        """Forget the baseline, the sensors' health and any running exposure."""
        self._recorder = Recorder(self._channels, self._rate_hz, self._settings)
        self._reporter = Reporter(self._reporter.last_serial)
        self._finder = Finder(self._channels, self._rate_hz, self._settings, self._habit)
        self.expect(self._signatures)
        self._spikes = SpikeFilter(self._channels, self._rate_hz, self._settings.threshold)
        self._undecided = Samples.none(self._channels)  # samples that await the Finder's mark
        self._last_valid = np.zeros(self._channels)
        self._commanded = False
        self._samples_left = 0  # until the running phase is cut off

    @property
    def state(self) -> Literal["warming_up", "baseline", "sample", "purge"]:
        if running := self._recorder.running:
            return "sample" if running.phase == SAMPLE else "purge"
        settled = self._has_valves or not self._settings.detect or self._finder.steady
        return "baseline" if self._recorder.warm and settled else "warming_up"

    @property
    def faults(self) -> dict[int, str]:
        """The current sensor faults. During an exposure, those known before it began."""
        return self._recorder.faults

    @property
    def serials(self) -> tuple[int, ...]:
        """Of the exposures with no result yet, but for one that runs behind a held sniff."""
        unsent = [exposure.serial for exposure in self.unsent()]
        return tuple(unsent if self._reporter.held else unsent + self._reporter.serials)

    def unsent(self) -> list[Exposure]:
        """Exposures that have ended, but whose results still wait. `memory` does not have them."""
        return self._reporter.unsent()

    def expect(self, signatures: Signatures | None) -> None:
        """Give the taught gases, which help to tell gas from drift and a fault from selectivity."""
        if signatures is None or len(signatures.baseline) != self._channels:
            signatures = Signatures.none(self._channels)
        self._signatures = signatures
        self._finder.expect(signatures)
        self._recorder.health.expect(signatures.responses)

    def present(self) -> tuple[Exposure, ...]:
        """The gases in the air now, oldest first, as far as they have been measured."""
        running, finder = self._recorder.running, self._finder
        if self._reporter.held:
            return (self.unsent()[0],)
        if not (running and running.counts[SAMPLE]) or (running.found and finder.doubtful):
            return ()
        so_far = running.so_far()
        if self._in_episode:
            return tuple(self._reporter.episodes(so_far, finder.gases(), now=True))
        sniff = self._reporter.sniff(so_far, running.found, sampling=running.phase == SAMPLE)
        return (sniff,) if so_far.responded else ()

    def memory(self) -> Memory:
        """What `recall` needs after a restart of the program: clean air, and any episode."""
        if self._has_valves or not self._finder.armed:
            return {}
        serials = [self._reporter.last_serial, *self._reporter.serials]
        return self._finder.memory() | {"serials": np.array(serials)}

    def recall(
        self, memory: Memory, seconds: float, unreported: Collection[int] | None = None
    ) -> list[Event]:
        """Go on from `memory`, which is `seconds` old. Call it before the first samples.

        If `unreported` is given, exposures with any other serial have had their results since.
        """
        finder, reporter = self._finder, self._reporter
        last_serial, *serials = memory["serials"].tolist()
        reporter.last_serial = max(reporter.last_serial, last_serial)
        kept = {name: array for name, array in memory.items() if name != "serials"}
        if not (self._settings.detect and finder.recall(kept)):
            return []
        finder.expect(self._signatures)
        running = [each for each in serials if unreported is None or each in unreported]
        if finder.in_episode and running and len(serials) == len(finder.gases()):
            if running != serials:
                finder.drop(int(running == serials[:1]))
            gases = finder.gases()
            start = Samples(gases[0].now[None], np.zeros(1), np.full((1, 2), np.nan))
            reporter.serials, self._mark = running, EPISODE
            self._recorder.begin(start, found=True)
            self._recorder.add(start)
        else:
            finder.abandon()
        return self.interrupt(seconds)

    def feed(
        self,
        values: Floats,
        time: Floats,
        phase: NDArray[np.uint8] | None = None,
        temperature: Floats | None = None,
        humidity: Floats | None = None,
    ) -> list[Event]:
        """Take (n, channels) readings with their times in seconds; the rest are (n,) or None."""
        if values.shape != (len(time), self._channels):
            raise InputError(f"expected {len(time)} readings of {self._channels} channels")
        if not len(time):
            return self._reporter.take()
        climate = np.empty((len(time), 2))
        climate[:, 0] = np.nan if temperature is None else temperature
        climate[:, 1] = np.nan if humidity is None else humidity
        samples = Samples(self._replace_invalid(values), np.array(time, np.float64), climate)
        for part in self._spikes.filter(samples, phase):
            self._route(*part)
        return self._reporter.take()

    def start(self) -> None:
        """Begin an exposure now, or take over the one that has just been found."""
        self._flush()
        if self._has_valves:
            raise InputError("this rig's valves mark its exposures, so none can be started")
        if self._recorder.time is None:
            raise InputError("there are no readings yet to take a baseline from; try again shortly")
        running = self._recorder.running
        if running and running.phase == SAMPLE and not self._in_episode:
            running.found = False
        else:
            self._end()
            self._begin(None, found=False)
        self._commanded = True

    def stop(self) -> None:
        """The sample has been taken away: follow the decay, then end the exposure."""
        self._flush()
        if self._has_valves:
            raise InputError("this rig's valves mark its exposures, so none can be stopped")
        if not (running := self._recorder.running):
            raise InputError("no exposure is running; start one first")
        if self._mark == EPISODE and self._in_episode:
            self._end()
            return
        self._commanded, running.found = True, running.found and not self._in_episode
        if running.phase == SAMPLE:
            self._purge(running, self._settings.purge_seconds)
        self._samples_left = min(self._samples_left, self._count(self._settings.purge_seconds))

    def finish(self) -> list[Event]:
        """The recording is over: end any running exposure with the samples so far."""
        self._drain()
        self._end()
        return self._reporter.take()

    def interrupt(self, seconds: float = -1.0) -> list[Event]:
        """The link was lost, for `seconds` if that is known, and the sensors may be cold.

        A sniff ends with a gap. An episode goes on, unless the break was long.
        """
        self._drain()
        if running := self._recorder.running:
            running.flags.add("gap")
            if not self._in_episode or seconds > _MAX_BREAK_SECONDS:
                self._end(seconds_ago=max(seconds, 0.0))
        self._finder.restart(seconds)
        self._recorder.restart()
        return self._reporter.take()

    @property
    def _in_episode(self) -> bool:
        running = self._recorder.running
        return bool(running and running.found and self._finder.in_episode)

    def _count(self, seconds: float) -> int:
        return max(1, round(seconds * self._rate_hz))

    def _replace_invalid(self, values: Floats) -> Floats:
        """A copy, with the last valid reading in place of each NaN, infinite or huge one."""
        values = np.array(values, np.float64, order="C")
        if not -_MAX_READING < values.min() <= values.max() < _MAX_READING:
            values = np.vstack([self._last_valid, values])
            rows = np.where(np.abs(values) < _MAX_READING, np.arange(len(values))[:, None], 0)
            values = np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)[1:]
        self._last_valid[:] = values[-1]
        return values

    def _route(self, samples: Samples, phase: NDArray[np.uint8] | None) -> None:
        if phase is not None:
            self._flush()
            self._has_valves = True
            self._apply(samples, phase)
        elif self._settings.detect:
            self._has_valves = False
            while len(samples):
                samples = self._find(samples)
        else:
            self._consume(samples)

    def _find(self, samples: Samples) -> Samples:
        """Take samples up to the Finder's next decision, and return the rest."""
        marks, event = self._finder.marks(samples)
        waiting = self._undecided.then(samples[: len(marks)])
        decided = max(0, len(waiting) - self._finder.delay)
        self._undecided = waiting[decided:]
        # Only the last mark can be new, and the Finder's state is now that of the last.
        due, last = marks[len(marks) - decided :], max(0, decided - 1)
        self._apply(waiting, due[:last])
        self._handle(event)
        self._apply(waiting[last:], due[last:])
        if not (self._reporter.held and self._finder.holding):
            self._release()
        if event in (CHANGED, FIRST_ENDED, JOINED) and self._in_episode:
            self._reporter.emit(Update(self.present()))
        return samples[len(marks) :]

    def _handle(self, event: int) -> None:
        """Act on the Finder's event, unless a command has taken the exposure over."""
        running, reporter = self._recorder.running, self._reporter
        which = int(event == SECOND_ENDED)
        if running and running.found and not self._commanded:
            if event == CANCELLED:
                self._recorder.running, reporter.serials = None, []
            elif event == ENDED and self._finder.was_episode:
                self._end(episode=True)
            elif event == JOINED:
                reporter.join()
            elif event in (FIRST_ENDED, SECOND_ENDED):
                reporter.emit(Update(self.present()))  # how the other gas stands at this moment
                reporter.emit(reporter.episodes(running.so_far(), self._finder.gases())[which])
                del reporter.serials[which]
        if event in (FIRST_ENDED, SECOND_ENDED):
            self._finder.drop(which)

    def _release(self) -> None:
        self._finder.release()
        self._reporter.release()

    def _drain(self) -> None:
        for part in self._spikes.release():
            self._route(*part)
        self._flush()

    def _flush(self) -> None:
        self._release()
        if len(self._undecided):
            waiting, self._undecided = self._undecided, Samples.none(self._channels)
            self._consume(waiting)

    def _apply(self, samples: Samples, marks: NDArray[np.uint8]) -> None:
        """Consume the first len(marks) samples, in runs that share a mark."""
        if not len(marks):
            return
        changes = (marks[1:] != marks[:-1]).nonzero()[0] + 1
        for start, stop in pairwise([0, *changes.tolist(), len(marks)]):
            if marks[start] != self._mark:
                self._mark = int(marks[start])
                if not self._commanded:
                    self._change_phase(samples[start:])
            self._consume(samples[start:stop])

    def _change_phase(self, ahead: Samples) -> None:
        recorder, running = self._recorder, self._recorder.running
        if running and running.counts[PURGE] < self._count(self._settings.purge_seconds):
            # The new mark may come after a gap in which the rest of the exposure was lost.
            decided_on = ahead.time[: 1 if self._has_valves else self._finder.delay + 1]
            if np.abs(np.diff([recorder.time or 0.0, *decided_on])).max() > recorder.max_gap:
                running.flags.add("gap")
        if self._mark == EPISODE and running and running.found:
            running.phase = SAMPLE
        elif self._mark in (SAMPLE, EPISODE):
            self._end()
            if recorder.warm:
                self._begin(ahead, found=not self._has_valves)
        elif running is None:
            return
        elif self._mark == RISE_OVER:
            self._report_rise(running, sampling=True)
        elif running.phase == SAMPLE and self._mark == PURGE:
            self._purge(running, self._settings.max_seconds)
        elif running.phase == SAMPLE and self._has_valves:
            self._purge(running, self._settings.purge_seconds)
        elif self._mark == BASELINE:
            self._end()

    def _consume(self, samples: Samples) -> None:
        """Record samples. A phase that the Finder will not end is cut off at its time limit."""
        running = self._recorder.running
        if running and (self._commanded or not running.found):
            count = min(len(samples), self._samples_left)
            self._recorder.add(samples[:count])
            samples, self._samples_left = samples[count:], self._samples_left - count
            if not self._samples_left:
                self._end()
        if len(samples):
            self._recorder.add(samples)
        self._reporter.now = self._recorder.seconds

    def _begin(self, ahead: Samples | None, found: bool) -> None:
        self._reporter.begin()
        self._recorder.begin(ahead, found)
        self._samples_left = self._count(self._settings.max_seconds)

    def _report_rise(self, running: Measurement, sampling: bool) -> None:
        is_doubtful = running.found and (self._finder.doubtful or self._finder.broken)
        if self.reports_rises and not is_doubtful:
            for rise in running.rise():
                self._reporter.emit(
                    Rise(self._reporter.sniff(rise.so_far, running.found, sampling))
                )

    def _purge(self, running: Measurement, seconds: float) -> None:
        self._report_rise(running, sampling=False)
        if not running.found:  # the Finder may mistake a dip in the rise for the purge
            running.extractor.end_rise()
        running.phase, self._samples_left = PURGE, self._count(seconds)

    def _end(self, episode: bool = False, seconds_ago: float = 0.0) -> None:
        """`episode` is for one that the Finder has just ended, and so no longer follows."""
        recorder, reporter, finder = self._recorder, self._reporter, self._finder
        running, cut_short = recorder.running, self._in_episode
        if running and any(running.counts.values()):
            if episode or (cut_short and (self._mark == EPISODE or "gap" in running.flags)):
                reports = reporter.episodes(recorder.end_episode(), finder.gases())
            else:
                if running.found and finder.broken:
                    running.flags.add("gap")
                sniff = reporter.sniff(recorder.end_sniff(), running.found)
                reports = [sniff] if sniff.responded or not running.found else []
            deliver = reporter.hold if running.found and finder.holding else reporter.emit
            for report in reports:
                deliver(replace(report, age_seconds=report.age_seconds + seconds_ago))
        if cut_short:
            finder.abandon()
        recorder.running, reporter.serials, self._commanded = None, [], False
