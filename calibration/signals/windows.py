"""Follows a stream for a model that was taught on whole recordings, such as steady windows.

Such a model has no clean air to measure from. So the stream is cut into windows as long as its
recordings, and the model names each. A run of windows with one name is one exposure, and a run
that is surely the background is clean air. A model with no background would give clean air the
name of a gas, so it measures one window at each `start` instead.

`Windows` stands in for a `Segmenter`, and gives the same events.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration.errors import InputError
from calibration.signals.baseline import safe_ratio
from calibration.signals.exposure import EPISODE, Exposure, Onset, Update
from calibration.signals.samples import Floats
from calibration.signals.segmenter import Event
from calibration.signals.settings import SignalSettings
from calibration.signals.whole_sample import WholeSample

_DOUBTFUL_WINDOWS = 3  # in steady air, this many unsure answers in a row are needed to end a run
# A run that stays unsure is ended, so that a label can be requested: after this many windows at
# first, and then after twice as many each time.
_FIRST_PATIENCE = 6
_MOVED_QUANTILE = 0.75  # the air has changed if this quantile of the sensors moved by `threshold`


class Naming(NamedTuple):
    guess: str | None
    sure: bool
    background: bool


class WindowModel(NamedTuple):
    seconds: float
    name: Callable[[Exposure], Naming]
    has_background: bool


@dataclass
class _Run:
    serial: int
    naming: Naming
    window: Exposure  # the latest that had its name
    onset_time: float
    seconds: float
    dissent: int = 0  # windows in a row with another name
    unsure: int = 0  # and with no sure name


class Windows:
    def __init__(
        self, channels: int, rate_hz: float, settings: SignalSettings, model: WindowModel
    ) -> None:
        self.model = model
        self._channels, self._rate_hz, self._settings = channels, rate_hz, settings
        self._serial = 0
        self.reset()

    def reset(self) -> None:
        self.faults: dict[int, str] = {}
        self._sample: WholeSample | None = None
        self._run: _Run | None = None
        self._level: Floats | None = None
        self._patience = _FIRST_PATIENCE
        self._events: list[Event] = []

    @property
    def state(self) -> Literal["baseline", "sample"]:
        measuring = self.serials if self.model.has_background else self._sample
        return "sample" if measuring else "baseline"

    @property
    def serials(self) -> tuple[int, ...]:
        return (self._run.serial,) if self._run and not self._run.naming.background else ()

    def present(self) -> tuple[Exposure, ...]:
        return (self._report(self._run),) if self._run and self.serials else ()

    def feed(
        self,
        values: Floats,
        time: Floats,
        phase: NDArray[np.uint8] | None = None,
        temperature: Floats | None = None,
        humidity: Floats | None = None,
    ) -> list[Event]:
        size, start = max(1, round(self.model.seconds * self._rate_hz)), 0
        while start < len(time) and (self._sample or self.model.has_background):
            self._sample = sample = self._sample or self._new_sample()
            part = slice(start, start + max(1, size - sample.readings))
            climate = (None if each is None else each[part] for each in (temperature, humidity))
            sample.feed(values[part], time[part], *climate)
            start = part.stop
            if sample.readings >= size:
                self._close_window()
        events, self._events = self._events, []
        return events

    def start(self) -> None:
        if self.model.has_background:
            raise InputError("this model follows the air all the time, so nothing can be started")
        self._sample = self._new_sample()
        self._events.append(Onset())

    def stop(self) -> None:
        raise InputError(f"this model measures for {self.model.seconds:g} s, and stops by itself")

    def finish(self) -> list[Event]:
        """End the run. A window that is not yet full is dropped."""
        self._end_run()
        events = self._events
        self.reset()
        return events

    def interrupt(self, seconds: float = -1.0) -> list[Event]:
        return self.finish()

    def _new_sample(self) -> WholeSample:
        return WholeSample(self._channels, self._rate_hz, self._settings)

    def _close_window(self) -> None:
        assert self._sample
        window, self._sample = self._sample.finish(), None
        assert window
        self.faults = window.faults
        if not self.model.has_background:
            self._events.append(replace(window, age_seconds=window.sample_seconds))
            return
        naming, run = self.model.name(window), self._run
        level, before = window.trace.mean(axis=0), self._level
        self._level = level
        if run and before is not None:
            moves = np.abs(safe_ratio(level - before, before))
            moved = np.quantile(moves, _MOVED_QUANTILE) > self._settings.threshold
            same = naming.guess == run.naming.guess
            run.dissent = 0 if same else run.dissent + 1
            run.unsure = 0 if naming.sure else run.unsure + 1
            if naming.sure or moved:
                self._patience = _FIRST_PATIENCE
            if run.dissent >= _DOUBTFUL_WINDOWS or (not same if naming.sure else moved):
                self._end_run()
            elif run.unsure >= self._patience:
                self._patience *= 2
                self._end_run()
            elif same:
                run.window, run.naming = window, naming
        if self._run:
            self._run.seconds += window.sample_seconds
            return
        self._serial += 1
        self._run = _Run(self._serial, naming, window, window.onset_time, window.sample_seconds)
        if not naming.background:
            self._events += [Onset(), Update(self.present())]

    def _end_run(self) -> None:
        run, self._run = self._run, None
        if run and not (run.naming.background and run.naming.sure):
            self._events.append(self._report(run))

    def _report(self, run: _Run) -> Exposure:
        return replace(
            run.window,
            flags=(*run.window.flags, EPISODE),
            serial=run.serial,
            sample_seconds=run.seconds,
            age_seconds=run.seconds,
            onset_time=run.onset_time,
        )
