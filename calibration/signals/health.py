"""Which sensors cannot be trusted.

dead       reads zero, or has shown no response for several exposures in a row
stuck      holds one value when it should have moved
saturated  holds one value at the top of its response: the converter's limit
noisy      is far noisier than it used to be, or than its neighbours are

A quiet converter and a simulated signal also hold one value, so flatness alone is never enough:
the value is a known limit, or the sensor is normally lively, or the others moved without it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibration.jit import kernel
from calibration.signals.baseline import Baseline, median, noise_of, safe_ratio
from calibration.signals.samples import Floats

Mask = NDArray[np.bool_]

_COUNT_LIMITS = np.array([0, 1023, 4095, 32767, 65535])
_VOLT_LIMITS = np.array([3.3, 5.0])
_SILENT_EXPOSURES = 5
_NOISIER = 8.0

_SENSOR = np.dtype(
    [
        ("value", "f8"),
        ("step", "f8"),
        ("resolution", "f8"),  # the smallest step seen
        ("unchanged", "f8"),  # samples in a row
        # Since the onset:
        ("start", "f8"),
        ("total", "f8"),
        ("roughness", "f8"),  # the sum of absolute second differences
        ("flat", "f8"),  # the most samples in a row at one value other than `start`
        ("flat_value", "f8"),
    ]
)


class Health:
    def __init__(self, channels: int, rate_hz: float, threshold: float) -> None:
        self._rate_hz, self._threshold = rate_hz, threshold
        self._sensors = np.zeros(channels, _SENSOR)
        self._sensors["resolution"] = np.inf
        self._flicker = np.full(channels, np.nan)  # the usual noise in clean air
        self._usual_noise = np.full(channels, np.nan)
        self._silent = np.zeros(channels, int)  # exposures in a row
        self._frozen = np.zeros(channels, bool)  # in the last exposure
        self._seen = self._onset = self._verdict = 0  # counts of samples

    def watch(self, values: Floats) -> None:
        """Take in every sample, in an exposure or not."""
        if not self._seen:
            self._sensors["value"] = values[0]
        _watch(values, self._sensors)
        self._seen += len(values)

    def begin(self, baseline: Baseline) -> None:
        self._sensors["start"] = self._sensors["value"]
        self._sensors["total"] = self._sensors["roughness"] = self._sensors["flat"] = 0
        _get_used_to(self._flicker, baseline.flicker, baseline.flicker > 0)
        self._onset = self._seen

    def judge(
        self, baseline: Baseline, change: Floats, span: tuple[Floats, Floats], final: bool
    ) -> tuple[Mask, dict[int, str]]:
        """Which sensors responded to the running exposure, and which are at fault.

        `change` is each sensor's response, and `span` its highest and lowest reading. Only a
        `final` verdict is remembered for later exposures.
        """
        step, level = self._step(baseline.level), np.abs(baseline.level)
        noise = self._noise_since_onset(baseline, span)
        noisy = self._noisy(noise, baseline.level)
        vanished = self._vanished(np.maximum(noise, step)) & final
        # The threshold allows for wander, but no wander is a thousand times the noise.
        wander = np.minimum(self._threshold * level, 1000 * np.maximum(noise, step))
        least = np.maximum(np.maximum(6 * noise, 2.5 * step), wander)
        moved = _responders(np.where(noisy | vanished, 0, change), least)
        frozen, clipped = self._flatness(span, bool(moved.any()), final)

        faint = np.maximum(np.maximum(5 * noise, step), wander / 10)
        offset = np.abs(self._sensors["total"] / max(self._count, 1) - baseline.level)
        silent = (np.abs(change) <= faint) & (offset <= faint / 2) & ~noisy & ~frozen & moved.any()
        streak = np.where(silent, self._silent + 1, 0) if moved.any() else self._silent
        dead = (
            vanished
            | (streak >= _SILENT_EXPOSURES)
            | (silent & (level <= faint) & (offset <= faint / 3))
        )
        if final:
            self._silent, self._frozen, self._verdict = streak, frozen | vanished, self._seen
            _get_used_to(self._usual_noise, noise, ~noisy & (noise > 0))
        return moved, self._name(dead, frozen, clipped, noisy)

    def between_exposures(self, recent: Floats) -> dict[int, str]:
        """The faults in clean air, given the newest readings."""
        if not len(recent):
            return {}
        unchanged = self._sensors["unchanged"]
        noise = noise_of(recent)
        lively = noise > self._sensors["resolution"]
        telling = self._lively | (lively.mean() >= 0.5) | _at_limit(recent[-1])
        frozen = unchanged >= np.where(telling, 60, 3600) * max(self._rate_hz, 0.5)
        frozen |= self._frozen & (unchanged > self._seen - self._verdict)
        noisy = self._noisy(noise, median(recent))
        return self._name(self._silent >= _SILENT_EXPOSURES, frozen, np.zeros_like(noisy), noisy)

    @property
    def _count(self) -> int:
        return self._seen - self._onset

    @property
    def _lively(self) -> Mask:
        """Sensors whose noise exceeds the converter's step, so that they cannot hold one value."""
        return np.asarray(self._flicker > self._sensors["resolution"])

    def _noise_since_onset(self, baseline: Baseline, span: tuple[Floats, Floats]) -> Floats:
        """Noise that set in during the exposure shows as roughness comparable with the span."""
        roughness, count = self._sensors["roughness"], max(self._count, 1)
        # Even a square pulse has a roughness of only four spans.
        rough = roughness > max(4.5, 0.15 * count) * (span[0] - span[1])
        return np.asarray(np.maximum(baseline.noise, rough * roughness / count / 2))

    def _vanished(self, noise: Floats) -> Mask:
        """Sensors that fell to zero during the exposure, and have stayed there."""
        sensors = self._sensors
        gone = (sensors["value"] == 0) & (sensors["unchanged"] >= self._count / 3)
        return np.asarray(gone & (np.abs(sensors["start"]) > 6 * noise))

    def _flatness(
        self, span: tuple[Floats, Floats], others_moved: bool, final: bool
    ) -> tuple[Mask, Mask]:
        """Sensors that have frozen, and those that were clipped at the top of their response."""
        sensors, (high, low) = self._sensors, span
        constant = (high == low) & (self._count >= 5)
        frozen = constant & (others_moved | constant.all() | self._lively | _at_limit(high))
        frozen |= self._lively & (sensors["unchanged"] >= max(20, self._count / 2)) & final
        top, limited = sensors["flat_value"], _at_limit(sensors["flat_value"])
        clipped = ((top == high) | (top == low)) & (sensors["flat"] >= max(5, self._rate_hz))
        clipped &= limited | (self._lively & (sensors["flat"] >= 20))
        return frozen & ~(clipped & limited), clipped

    def _step(self, level: Floats) -> Floats:
        """The converter's step. A sensor that has hardly moved has not shown it yet."""
        return np.asarray(np.minimum(self._sensors["resolution"], 0.02 * np.abs(level).max()))

    def _noisy(self, noise: Floats, level: Floats) -> Mask:
        share = noise / np.maximum(np.abs(level), noise + 1e-300)
        odd = (noise > _NOISIER * median(noise)) & (share > _NOISIER * median(share))
        worse = noise > _NOISIER * self._usual_noise
        return np.asarray((odd | worse) & (share > self._threshold) & (noise > self._step(level)))

    def _name(self, dead: Mask, frozen: Mask, clipped: Mask, noisy: Mask) -> dict[int, str]:
        faults = {}
        for channel in np.flatnonzero(dead | frozen | clipped | noisy).tolist():
            value = self._sensors["value"][channel]
            if dead[channel] or (frozen[channel] and value == 0):
                faults[channel] = "dead"
            elif frozen[channel]:
                faults[channel] = "saturated" if _at_limit(value) else "stuck"
            else:
                faults[channel] = "saturated" if clipped[channel] else "noisy"
        return faults


def _get_used_to(usual: Floats, latest: Floats, which: Mask) -> None:
    """Update running averages, which are NaN until their first value."""
    np.copyto(usual, np.where(np.isnan(usual), latest, 0.75 * usual + 0.25 * latest), where=which)


def _responders(change: Floats, least: Floats) -> Mask:
    """Those past their least response, if there are two, or one that is far past it."""
    strength = safe_ratio(np.abs(change), least)
    enough = (strength > 1).sum() >= min(2, len(change)) or strength.max() > 5
    return np.asarray((strength > 1) & enough)


def _at_limit(readings: Floats) -> Mask:
    """Whether readings are at the end of a common converter's range, in counts or volts."""
    column = np.asarray(readings)[..., None]
    volts = np.abs(column - _VOLT_LIMITS) <= _VOLT_LIMITS / 1000  # within one step of ten bits
    return np.asarray((column == _COUNT_LIMITS).any(axis=-1) | volts.any(axis=-1))


@kernel
def _watch(values: Floats, sensors: Any) -> None:
    for i in range(values.shape[0]):
        for c in range(values.shape[1]):
            sensor, value = sensors[c], values[i, c]
            step = value - sensor.value
            sensor.total += value
            sensor.roughness += abs(step - sensor.step)
            sensor.value, sensor.step = value, step
            if step:
                sensor.unchanged = 0
                sensor.resolution = min(sensor.resolution, abs(step))
            else:
                sensor.unchanged += 1
                if sensor.unchanged > sensor.flat and value != sensor.start:
                    sensor.flat, sensor.flat_value = sensor.unchanged, value
