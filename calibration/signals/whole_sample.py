"""Measures a whole recording as one exposure.

Many recordings have no clean air to find an exposure against: they start as the gas arrives, or
lie wholly in it. The first readings then stand in for the baseline, and every reading belongs to
the sample. The measuring is the segmenter's, so any feature set can describe the result.
"""

from dataclasses import replace

import numpy as np

from calibration.signals.baseline import median, safe_ratio
from calibration.signals.exposure import BASELINE, SAMPLE, Exposure
from calibration.signals.samples import Floats
from calibration.signals.segmenter import Segmenter
from calibration.signals.settings import SignalSettings

WHOLE_SAMPLE = "whole_sample"  # the flag on an exposure that was measured here
BASELINE_READINGS = 3  # the fewest whose median ignores a spike
_FROZEN_READINGS = 20  # a short recording from a quiet converter may well be constant
_UNLIMITED_SECONDS = 1e6


class WholeSample:
    """Feed it one recording's readings in order, in blocks of any size, then call `finish`."""

    def __init__(self, channels: int, rate_hz: float, settings: SignalSettings) -> None:
        self._rate_hz = rate_hz
        # No onset can be lost in a pause, so one is a gap only if the config sets a limit.
        marked = SignalSettings(
            polarity=settings.polarity,
            threshold=settings.threshold,
            max_seconds=_UNLIMITED_SECONDS,
            max_gap_seconds=settings.max_gap_seconds or _UNLIMITED_SECONDS,
        )
        self._segmenter = Segmenter(channels, rate_hz, marked)
        self._held: list[tuple[Floats, Floats, Floats | None, Floats | None]] = []
        self._events: list[object] = []
        self._high, self._low = np.full(channels, np.nan), np.full(channels, np.nan)
        self.readings = 0

    def feed(
        self,
        values: Floats,
        time: Floats,
        temperature: Floats | None = None,
        humidity: Floats | None = None,
    ) -> None:
        """Take (n, channels) readings with their times in seconds; the rest are (n,) or None."""
        if not len(time):
            return
        valid = np.where(np.isfinite(values), values, np.nan)
        self._high = np.fmax(self._high, np.fmax.reduce(valid))
        self._low = np.fmin(self._low, np.fmin.reduce(valid))
        self._held.append((valid, time, temperature, humidity))
        before, self.readings = self.readings, self.readings + len(time)
        if self.readings >= BASELINE_READINGS:
            self._measure_held(begin=before < BASELINE_READINGS)

    def finish(self) -> Exposure | None:
        """The exposure, or None if there were no readings."""
        if self._held:
            self._measure_held(begin=True)
        events = [*self._events, *self._segmenter.finish()]
        exposure = next((event for event in events if isinstance(event, Exposure)), None)
        if exposure is None:
            return None
        flags = (*(flag for flag in exposure.flags if flag == "gap"), WHOLE_SAMPLE)
        faults = self._faults(exposure)
        exposure = replace(exposure, serial=0, intensity=None)  # it has no clean air
        return replace(exposure, responded=True, polarity=(), flags=flags, faults=faults)

    def _measure_held(self, begin: bool) -> None:
        if begin:
            first = np.vstack([block[0][:BASELINE_READINGS] for block in self._held])
            first = first[:BASELINE_READINGS]
            level = median(np.where(np.isnan(first), np.fmax.reduce(first), first))
            self._segmenter.feed(
                np.tile(level, (BASELINE_READINGS, 1)),
                self._held[0][1][0] - np.arange(BASELINE_READINGS, 0, -1) / self._rate_hz,
                np.full(BASELINE_READINGS, BASELINE, np.uint8),
            )
        for values, time, *climate in self._held:
            marks = np.full(len(time), SAMPLE, np.uint8)
            events = self._segmenter.feed(values, time, marks, *climate)
            self._events += [event for event in events if isinstance(event, Exposure)]
        self._held = []

    def _faults(self, exposure: Exposure) -> dict[int, str]:
        """A steady reading is normal in steady gas, so most of the segmenter's faults are none."""
        faults = {c: fault for c, fault in exposure.faults.items() if fault == "saturated"}
        varied = self._high > self._low
        if not varied.any() and self.readings >= _FROZEN_READINGS:
            faults = dict.fromkeys(range(len(varied)), "stuck")
        dead = np.isnan(self._high) | (~varied & (self._high == 0))
        return faults | dict.fromkeys(np.flatnonzero(dead).tolist(), "dead")


def is_recovery(found: Exposure, whole: Exposure) -> bool:
    """Whether an exposure found in a recording is only the return to the level that it began at.

    In a recording that starts at the onset, the plateau can pass for clean air, and the purge for
    a response that never ends.
    """
    change = found.transients[:, 0]
    strongest = np.abs(change) >= median(np.abs(change))
    start, end = (
        median(safe_ratio(level - found.baseline, change)[strongest])
        for level in (whole.baseline, found.trace[-1])
    )
    return bool(start > 0.5 and end > 0.5)
