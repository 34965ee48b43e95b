"""One exposure while it runs: its features, trace and flags, and the reports made of them."""

import numpy as np

from calibration.signals.baseline import Baseline, median, safe_ratio
from calibration.signals.exposure import BASELINE, PURGE, RISE_TRANSIENTS, SAMPLE, Exposure, Rise
from calibration.signals.health import Health, Mask
from calibration.signals.samples import Floats, Samples, Trace
from calibration.signals.transients import Extractor


class Measurement:
    def __init__(
        self, baseline: Baseline, extractor: Extractor, health: Health, rate_hz: float
    ) -> None:
        self.baseline, self.extractor = baseline, extractor
        self.phase = SAMPLE
        self.found = False  # by the Finder, rather than marked by a valve or a command
        self.flags: set[str] = set()
        self.counts = {SAMPLE: 0, PURGE: 0}
        self._health, self._rate_hz = health, rate_hz
        self._trace = Trace(len(baseline.level))
        self._risen = False
        health.begin(baseline)

    def add(self, samples: Samples) -> None:
        self.extractor.add(samples.values, samples.time)
        self._trace.add(samples, self.phase)
        self.counts[self.phase] += len(samples)

    def rise(self) -> list[Rise]:
        """The early report: once, and not for a blank or a broken exposure."""
        risen, self._risen = self._risen, True
        if risen or "gap" in self.flags:
            return []
        so_far = self.so_far()
        return [Rise(so_far)] if so_far.responded else []

    def so_far(self) -> Exposure:
        """A report of the rise up to now, which changes nothing."""
        table = self.extractor.features(self.baseline.level)
        table[:, RISE_TRANSIENTS:] = 0
        return self._report(table, *self._judge(table[:, 0], final=False))

    def exposure(self, previous: Exposure | None) -> Exposure:
        """The final report. `previous` is the last exposure, if it is recent enough to linger."""
        table = self.extractor.features(self.baseline.level)
        moved, faults = self._judge(table[:, 0], final=True)
        if self._unrecovered(previous, table[:, 0], moved):
            self.flags.add("unrecovered_baseline")
        return self._report(table, moved, faults)

    def _report(self, transients: Floats, moved: Mask, faults: dict[int, str]) -> Exposure:
        trace, phases = self._trace.points()
        temperature, humidity = (_mean(column) for column in trace.climate.T)
        return Exposure(
            transients=transients,
            baseline=self.baseline.level,
            sample_seconds=self.counts[SAMPLE] / self._rate_hz,
            purge_seconds=self.counts[PURGE] / self._rate_hz,
            polarity=tuple(np.where(self.extractor.rising, 1, -1).tolist()),
            responded=bool(moved.any()),
            flags=tuple(sorted(self.flags)),
            faults=faults,
            trace=np.concatenate([self.baseline.level[None], trace.values]),
            trace_time=np.concatenate([[-1 / self._rate_hz], trace.time - trace.time[0]]),
            trace_phase=np.concatenate([np.array([BASELINE], np.uint8), phases]),
            temperature=temperature,
            humidity=humidity,
            baseline_seconds=self.baseline.seconds,
            onset_time=float(trace.time[0]),
        )

    def _drift(self, longest: float) -> Floats:
        """How far each baseline would have gone by now, at the pace that it had."""
        return self.baseline.slope * min(sum(self.counts.values()) / self._rate_hz, longest)

    def _judge(self, change: Floats, final: bool) -> tuple[Mask, dict[int, str]]:
        # A blank on the tail of another exposure moves, but is no response.
        if not self.found and self.baseline.slope.any():
            explained = np.clip(self._drift(60) * np.sign(change), 0, np.abs(change))
            change = change - explained * np.sign(change)
        return self._health.check(self.baseline, change, self.extractor.extremes, final)

    def _unrecovered(self, previous: Exposure | None, change: Floats, moved: Mask) -> bool:
        """Whether the typical sensor held a tenth of its last response, or was still moving."""
        is_moving = self.baseline.slope.any() and moved.any()
        if is_moving and median(np.abs(safe_ratio(self._drift(30), change)[moved])) > 0.1:
            return True
        if previous is None:
            return False
        last = previous.transients[:, 0]
        strongest = np.abs(last) >= median(np.abs(last))
        strongest &= last != 0
        left = safe_ratio(self.baseline.level - previous.baseline, last)[strongest]
        return bool(len(left) and median(left) > 0.1)


def _mean(readings: Floats) -> float | None:
    known = readings[np.abs(readings) < 1e9]
    return float(known.mean()) if len(known) else None
