"""Takes every sample in turn, and measures the exposure that is running, if there is one."""

from calibration.signals.baseline import Baseline, window
from calibration.signals.exposure import PURGE, Exposure
from calibration.signals.health import Health
from calibration.signals.measurement import Measurement
from calibration.signals.samples import History, Samples
from calibration.signals.settings import SignalSettings
from calibration.signals.transients import Extractor

_MAX_RECOVERY_SECONDS = 3600.0  # after this long, a moved baseline is drift, not poor recovery


class Recorder:
    """It is told when exposures begin and end, and knows nothing of how that is decided."""

    def __init__(self, channels: int, rate_hz: float, settings: SignalSettings) -> None:
        self._rate_hz, self._settings = rate_hz, settings
        self.max_gap = settings.max_gap(rate_hz)
        self.health = Health(channels, rate_hz, settings.threshold)
        self.running: Measurement | None = None
        self.time: float | None = None  # of the last sample since the board's last start
        self._history = History(max(32, window(rate_hz)), channels)
        self._previous: Exposure | None = None
        # Counts of samples: in total, up to the board's last start, and since the last exposure.
        self._seen = self._started = self._clean_samples = 0
        self._faults: tuple[int, dict[int, str]] = (0, {})

    @property
    def seconds(self) -> float:
        """Of all the samples so far."""
        return self._seen / self._rate_hz

    @property
    def warm(self) -> bool:
        return self._seen - self._started >= self._settings.warm_up_seconds * self._rate_hz

    @property
    def faults(self) -> dict[int, str]:
        """The current sensor faults. During an exposure, those known before it began."""
        if not self.running and self._seen - self._faults[0] >= self._rate_hz:
            self._faults = self._seen, self.health.between_exposures(self._history.last(self._seen))
        return self._faults[1]

    def add(self, samples: Samples) -> None:
        running = self.running
        self.health.add(samples.values, in_exposure=running is not None)
        self._history.add(samples.values)
        self._seen += len(samples)
        self.time = float(samples.time[-1])
        if running is None:
            self._clean_samples += len(samples)
            return
        running.add(samples)
        if running.extractor.longest_step > self.max_gap or self.health.stalled:
            running.flags.add("gap")

    def begin(self, ahead: Samples | None, found: bool) -> None:
        """Measure from the next sample on. `ahead` is needed if there has been none before it."""
        recent, time = self._history.last(self._seen), self.time
        if time is None:  # the onset was missed
            assert ahead
            recent, time = ahead.values[:1], ahead.time[0]
        extractor = Extractor(recent[-1], time, self._rate_hz, self._settings.direction)
        baseline = Baseline.measure(recent, self._clean_samples, self._rate_hz)
        self.running = Measurement(baseline, extractor, self.health, self._rate_hz)
        self.running.found = found
        if self.time is None:
            self.running.flags.add("gap")
        if self._clean_samples > _MAX_RECOVERY_SECONDS * self._rate_hz:
            self._previous = None

    def end_sniff(self) -> Exposure:
        running, self.running, self._clean_samples = self.running, None, 0
        assert running
        if not running.counts[PURGE]:
            running.flags.add("never_ended")
        exposure = running.exposure(self._previous)
        self._faults = self._seen, exposure.faults
        if exposure.responded:
            self._previous = exposure
        return exposure

    def end_episode(self) -> Exposure:
        """Its trace and its faults. The rest of its report comes from the Finder."""
        running, self.running, self._clean_samples, self._previous = self.running, None, 0, None
        assert running
        return running.so_far()

    def restart(self) -> None:
        """The board has started again."""
        self._clean_samples, self.time, self._started = 0, None, self._seen
