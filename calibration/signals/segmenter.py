"""Cuts a stream of samples into exposures.

Every sample gets a mark: from the rig's valves, or else from the Finder. The marks drive this:

    baseline --sample mark, or start()--> sample --purge mark, or stop()--> purge --> baseline

The purge ends at the next baseline or sample mark. When no mark will end it (after `stop()`, or
on a rig that marks only the sample) it lasts `purge_seconds`. An exposure begun or stopped by
command ignores marks until it has ended. One that the Finder calls an episode has no purge: it
ends when the Finder says so, and is reported by its steady pattern. Everything is decided sample by
sample, so the results do not depend on how the stream is cut into blocks.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from calibration.errors import InputError
from calibration.signals import air_kernels, episodes
from calibration.signals.baseline import Baseline, window
from calibration.signals.exposure import BASELINE, PURGE, SAMPLE, Exposure, Onset, Rise, Update
from calibration.signals.finder import Finder, Gas, Memory
from calibration.signals.finder_kernels import EPISODE, RISE_OVER
from calibration.signals.health import Health
from calibration.signals.measurement import Measurement
from calibration.signals.samples import Floats, History, Samples
from calibration.signals.settings import SignalSettings
from calibration.signals.signatures import Signatures
from calibration.signals.spikes import SpikeFilter
from calibration.signals.transients import Extractor

__all__ = ["Event", "Segmenter", "SignalSettings"]

Event = Onset | Rise | Update | Exposure

_MAX_RECOVERY_SECONDS = 3600.0  # after this long, a moved baseline is drift, not poor recovery
_MAX_BREAK_SECONDS = 3600.0  # after a longer one, gas in the air is another episode
_MAX_READING = 1e30  # beyond it a reading is invalid, and its square would overflow float32


class Segmenter:
    def __init__(
        self, channels: int, rate_hz: float, settings: SignalSettings | None = None, units: str = ""
    ) -> None:
        self._channels, self._rate_hz = channels, rate_hz
        self._habit = -1 if "ohm" in units.casefold() else 1  # most gases lower the resistance
        self._signatures = Signatures.none(channels)
        self._serial = 0  # of the newest exposure
        self._settings = settings = settings or SignalSettings()
        self._max_gap = settings.max_gap(rate_hz)
        self._mark = BASELINE
        self._has_valves = False
        self.reset()

    def reset(self) -> None:
        """Forget the baseline, the sensors' health and any running exposure."""
        self._health = Health(self._channels, self._rate_hz, self._settings.threshold)
        self._finder = Finder(self._channels, self._rate_hz, self._settings, self._habit)
        self.expect(self._signatures)
        self._spikes = SpikeFilter(self._channels, self._rate_hz, self._settings.threshold)
        self._history = History(max(32, window(self._rate_hz)), self._channels)
        self._undecided = Samples.none(self._channels)  # samples that await the Finder's mark
        self._events: list[Event] = []
        self._last_valid = np.zeros(self._channels)
        self._running: Measurement | None = None
        self._serials: list[int] = []  # of the running exposure, and of a second gas on top of it
        self._previous: Exposure | None = None
        self._commanded = False
        self._samples_left = 0  # until the running phase is cut off
        # Counts of samples: in total, up to the board's last start, and since the last exposure.
        self._seen = self._started = self._clean_samples = 0
        self._time: float | None = None
        self._faults: tuple[int, dict[int, str]] = (0, {})

    @property
    def state(self) -> Literal["warming_up", "baseline", "sample", "purge"]:
        if self._running:
            return "sample" if self._running.phase == SAMPLE else "purge"
        settled = self._has_valves or not self._settings.detect or self._finder.steady
        return "baseline" if self._warm and settled else "warming_up"

    @property
    def faults(self) -> dict[int, str]:
        """The current sensor faults. During an exposure, those known before it began."""
        if not self._running and self._seen - self._faults[0] >= self._rate_hz:
            self._faults = self._seen, self._health.between_exposures(self._recent)
        return self._faults[1]

    @property
    def serials(self) -> tuple[int, ...]:
        """Of the exposures that are running."""
        return tuple(self._serials)

    def expect(self, signatures: Signatures | None) -> None:
        """Give the taught gases, which help to tell gas from drift and a fault from selectivity."""
        if signatures is None or len(signatures.baseline) != self._channels:
            signatures = Signatures.none(self._channels)
        self._signatures = signatures
        self._finder.expect(signatures)
        self._health.expect(signatures.responses)

    def present(self) -> tuple[Exposure, ...]:
        """The gases in the air now, oldest first, as far as they have been measured."""
        running, finder = self._running, self._finder
        if not (running and running.counts[SAMPLE]) or (running.found and finder.doubtful):
            return ()
        so_far = running.so_far()
        if self._in_episode:
            gases = finder.gases()
            return tuple(self._episode(so_far, gas, k, now=True) for k, gas in enumerate(gases))
        return (self._stamped(so_far, running),) if so_far.responded else ()

    def memory(self) -> Memory:
        """What `recall` needs after a restart of the program: clean air, and any episode."""
        if self._has_valves or not self._finder.armed:
            return {}
        return self._finder.memory() | {"serials": np.array([self._serial, *self._serials])}

    def recall(self, memory: Memory, seconds: float) -> list[Event]:
        """Go on from `memory`, which is `seconds` old. Call it before the first samples."""
        serial, *running = memory["serials"].tolist()
        self._serial = max(self._serial, serial)
        finder, kept = self._finder, {n: a for n, a in memory.items() if n != "serials"}
        if not (self._settings.detect and finder.recall(kept)):
            return []
        finder.expect(self._signatures)
        if finder.in_episode and len(running) == len(gases := finder.gases()):
            start = Samples(gases[0].now[None], np.zeros(1), np.full((1, 2), np.nan))
            self._running, self._serials, self._mark = self._measure(start), running, EPISODE
            self._running.found = True
            self._consume(start)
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
            return self._take_events()
        climate = np.empty((len(time), 2))
        climate[:, 0] = np.nan if temperature is None else temperature
        climate[:, 1] = np.nan if humidity is None else humidity
        samples = Samples(self._replace_invalid(values), np.array(time, np.float64), climate)
        for part in self._spikes.filter(samples, phase):
            self._route(*part)
        return self._take_events()

    def start(self) -> None:
        """Begin an exposure now, or take over the one that has just been found."""
        self._flush()
        if self._has_valves:
            raise InputError("this rig's valves mark its exposures, so none can be started")
        if self._time is None:
            raise InputError("there are no readings yet to take a baseline from; try again shortly")
        if not self._running or self._running.phase == PURGE or self._in_episode:
            self._end()
            self._running = self._begin()
        self._commanded, self._running.found = True, False

    def stop(self) -> None:
        """The sample has been taken away: follow the decay, then end the exposure."""
        self._flush()
        if self._has_valves:
            raise InputError("this rig's valves mark its exposures, so none can be stopped")
        if not self._running:
            raise InputError("no exposure is running; start one first")
        if self._mark == EPISODE and self._in_episode:
            self._end()
            return
        self._commanded, self._running.found = True, self._running.found and not self._in_episode
        if self._running.phase == SAMPLE:
            self._purge(self._settings.purge_seconds)
        self._samples_left = min(self._samples_left, self._count(self._settings.purge_seconds))

    def finish(self) -> list[Event]:
        """The recording is over: end any running exposure with the samples so far."""
        self._drain()
        self._end()
        return self._take_events()

    def interrupt(self, seconds: float = -1.0) -> list[Event]:
        """The link was lost, for `seconds` if that is known, and the sensors may be cold.

        A sniff ends with a gap. An episode goes on, unless the break was long.
        """
        self._drain()
        if self._running:
            self._running.flags.add("gap")
            if not self._in_episode or seconds > _MAX_BREAK_SECONDS:
                self._end(seconds_ago=max(seconds, 0.0))
        self._finder.restart(seconds)
        self._clean_samples, self._time, self._started = 0, None, self._seen
        return self._take_events()

    @property
    def _warm(self) -> bool:
        return self._seen - self._started >= self._settings.warm_up_seconds * self._rate_hz

    @property
    def _in_episode(self) -> bool:
        return bool(self._running and self._running.found and self._finder.in_episode)

    @property
    def _recent(self) -> Floats:
        return self._history.last(self._seen)

    def _count(self, seconds: float) -> int:
        return max(1, round(seconds * self._rate_hz))

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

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
        finder = self._finder
        marks, event = finder.marks(samples)
        held = self._undecided.then(samples[: len(marks)])
        decided = max(0, len(held) - finder.delay)
        self._undecided = held[decided:]
        # Only the last mark can be new, and the Finder's state is now that of the last.
        due, last = marks[len(marks) - decided :], max(0, decided - 1)
        self._apply(held, due[:last])
        found = self._running is not None and self._running.found and not self._commanded
        if found and event == air_kernels.CANCELLED:
            self._running, self._serials = None, []
        elif event in (air_kernels.FIRST_ENDED, air_kernels.SECOND_ENDED):
            self._end_one_of_two(int(event == air_kernels.SECOND_ENDED), found)
        elif found and event == air_kernels.ENDED and finder.was_episode:
            self._end(episode=True)
        self._apply(held[last:], due[last:])
        if event in (air_kernels.CHANGED, air_kernels.FIRST_ENDED) and self._in_episode:
            self._events.append(Update(self.present()))
        return samples[len(marks) :]

    def _end_one_of_two(self, which: int, report: bool) -> None:
        if self._running and report:
            self._events.append(Update(self.present()))  # how the other gas stands at this moment
            so_far = self._running.so_far()
            self._events.append(self._episode(so_far, self._finder.gases()[which], which))
            del self._serials[which]
        self._finder.drop(which)

    def _drain(self) -> None:
        for part in self._spikes.release():
            self._route(*part)
        self._flush()

    def _flush(self) -> None:
        if len(self._undecided):
            held, self._undecided = self._undecided, Samples.none(self._channels)
            self._consume(held)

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
        running = self._running
        if running and running.counts[PURGE] < self._count(self._settings.purge_seconds):
            # The new mark may come after a gap in which the rest of the exposure was lost.
            decided_on = ahead.time[: 1 if self._has_valves else self._finder.delay + 1]
            if np.abs(np.diff([self._time or 0.0, *decided_on])).max() > self._max_gap:
                running.flags.add("gap")
        if self._mark == EPISODE and running and running.found:
            running.phase = SAMPLE
        elif self._mark in (SAMPLE, EPISODE):
            self._end()
            if self._warm:
                self._running = self._begin(ahead)
                self._running.found = not self._has_valves
        elif running is None:
            return
        elif self._mark == RISE_OVER:
            self._report_rise(running)
        elif running.phase == SAMPLE and self._mark == PURGE:
            self._purge(self._settings.max_seconds)
        elif running.phase == SAMPLE and self._has_valves:
            self._purge(self._settings.purge_seconds)
        elif self._mark == BASELINE:
            self._end()

    def _consume(self, samples: Samples) -> None:
        while len(samples):
            running = self._running
            limited = running and (self._commanded or not running.found)
            count = min(len(samples), self._samples_left) if limited else len(samples)
            part, samples = samples[:count], samples[count:]
            self._health.add(part.values, in_exposure=running is not None)
            self._history.add(part.values)
            self._seen += count
            self._time = float(part.time[-1])
            if running is None:
                self._clean_samples += count
                continue
            running.add(part)
            if running.extractor.longest_step > self._max_gap or self._health.stalled:
                running.flags.add("gap")
            if limited:
                self._samples_left -= count
                if not self._samples_left:
                    self._end()

    def _next_serial(self) -> int:
        self._serial += 1
        return self._serial

    def _begin(self, ahead: Samples | None = None) -> Measurement:
        self._serials = [self._next_serial()]
        self._events.append(Onset())
        return self._measure(ahead)

    def _measure(self, ahead: Samples | None) -> Measurement:
        recent, time = self._recent, self._time
        if time is None:  # the onset was missed
            assert ahead
            recent, time = ahead.values[:1], ahead.time[0]
        extractor = Extractor(recent[-1], time, self._rate_hz, self._settings.direction)
        baseline = Baseline.measure(recent, self._clean_samples, self._rate_hz)
        running = Measurement(baseline, extractor, self._health, self._rate_hz)
        if self._time is None:
            running.flags.add("gap")
        if self._clean_samples > self._count(_MAX_RECOVERY_SECONDS):
            self._previous = None
        self._samples_left = self._count(self._settings.max_seconds)
        return running

    def _report_rise(self, running: Measurement) -> None:
        if not (running.found and (self._finder.doubtful or self._finder.broken)):
            self._events += [Rise(self._stamped(rise.so_far, running)) for rise in running.rise()]

    def _purge(self, seconds: float) -> None:
        assert self._running
        self._report_rise(self._running)
        if not self._running.found:  # the Finder may mistake a dip in the rise for the purge
            self._running.extractor.end_rise()
        self._running.phase, self._samples_left = PURGE, self._count(seconds)

    def _end(self, episode: bool = False, seconds_ago: float = 0.0) -> None:
        """`episode` is for one that the Finder has just ended, and so no longer follows."""
        cut_short = self._in_episode
        running, self._running, self._commanded = self._running, None, False
        if running and any(running.counts.values()):
            if episode or (cut_short and (self._mark == EPISODE or "gap" in running.flags)):
                reports = self._episodes(running)
            else:
                reports = self._sniff(running)
            self._events += [replace(e, age_seconds=e.age_seconds + seconds_ago) for e in reports]
            self._clean_samples = 0
        if cut_short:
            self._finder.abandon()
        self._serials = []

    def _sniff(self, running: Measurement) -> list[Exposure]:
        if not running.counts[PURGE]:
            running.flags.add("never_ended")
        if running.found and self._finder.broken:
            running.flags.add("gap")
        exposure = self._stamped(running.exposure(self._previous), running)
        self._faults = self._seen, exposure.faults
        if exposure.responded:
            self._previous = exposure
        return [exposure] if exposure.responded or not running.found else []

    def _episodes(self, running: Measurement) -> list[Exposure]:
        so_far, self._previous = running.so_far(), None
        return [self._episode(so_far, gas, k) for k, gas in enumerate(self._finder.gases())]

    def _episode(self, so_far: Exposure, gas: Gas, which: int, now: bool = False) -> Exposure:
        if which == len(self._serials):
            self._serials.append(self._next_serial())
        return replace(episodes.report(so_far, gas, which > 0, now), serial=self._serials[which])

    def _stamped(self, exposure: Exposure, running: Measurement) -> Exposure:
        return replace(
            exposure,
            serial=self._serials[0],
            found=running.found,
            age_seconds=exposure.sample_seconds + exposure.purge_seconds,
            intensity=episodes.intensity(exposure.transients[:, 0], exposure.baseline),
        )
