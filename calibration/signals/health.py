"""Detects faulty sensors.

dead       reads zero, or has several times in a row ignored a gas that it is known to respond to
stuck      holds one value when it should have moved
saturated  holds one value at the top of its response: the converter's limit
noisy      is far noisier than it used to be, or than its neighbours are

A quiet converter and a simulated signal also hold one value, so a flat signal alone is no fault.
The value must be a converter's limit, or the sensor must be known to respond to the gas, or it
must normally dither: have more noise than the converter's step.

A selective sensor rightly ignores most gases. So a silent one is compared with itself, in the
taught examples and recent exposures in which the other sensors showed the same pattern.
"""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibration.jit import kernel
from calibration.signals.baseline import Baseline, median, noise_of, safe_ratio
from calibration.signals.samples import Floats
from calibration.signals.signatures import response_of

Mask = NDArray[np.bool_]

# Converter limits.
_COUNT_LIMITS = np.array([0, 1023, 4095, 32767, 65535])  # 10, 12 and 16 bits, signed or not
_VOLT_LIMITS = np.array([3.3, 5.0])  # the common reference voltages
_VOLT_STEPS = 1000  # a voltage within one step of a 10-bit converter is at the limit
_MAX_STEP_SHARE = 0.02  # of the largest baseline: a coarser step is a response, not a converter's

# The values below are empirical. Noise is a standard deviation.

# What counts as a response.
_RESPONSE_SIGMAS = 6  # a peak is the extreme of many samples, and noise seldom gets this far
_RESPONSE_STEPS = 2.5  # converter steps, so that a flicker of one or two counts is no response
_MAX_WANDER_SIGMAS = 1000  # the `threshold` setting allows for wander, which is never this large
_MIN_RESPONDERS = 2  # gas moves several sensors, while a fault usually moves one
_LONE_RESPONSE = 5  # times the least response: one very selective sensor is then enough

# Dead sensors.
_SILENT_SIGMAS = 5  # noise alone can give a peak this large
_SILENT_WANDER_DIVISOR = 10  # a weak but working sensor still shows a tenth of `threshold`
_SILENT_MEAN_DIVISOR = 2  # a mean is less noisy than a peak, so its limit is tighter
_ZERO_MEAN_DIVISOR = 3  # and tighter again when a single exposure decides
_SILENT_EXPOSURES = 5  # in a row: another gas may give the other sensors the same pattern
_SAME_PATTERN = 0.97  # the least cosine between two responses to one gas
_EXPECTED_FACTOR = 3  # times what is negligible: a smaller response may go unseen
_RECENT_RESPONSES = 32
_ZERO_DURATION_DIVISOR = 3  # zero for the last third of an exposure is not a brief dropout

# Stuck and saturated sensors.
_MIN_FLAT_SAMPLES = 5  # fewer equal readings happen by chance on any converter
_MIN_CLIPPED_SECONDS = 1  # a rounded peak can look flat for less than this
_DITHERING_FLAT_SAMPLES = 20  # a sensor that dithers almost never repeats a value this often
_FROZEN_SHARE = 0.5  # of an exposure: a shorter flat stretch may be a clipped peak
_DITHERING_ARRAY_SHARE = 0.5  # if this many sensors dither, so should the rest on that converter
_FROZEN_SECONDS = 60  # in clean air, for a sensor that should dither or is at a limit
_QUIET_FROZEN_SECONDS = 3600  # on a quiet converter, where only drift changes the reading
_MIN_FROZEN_RATE_HZ = 0.5  # slower rigs wait longer, to see as many samples as at this rate

# A stalled board repeats its last sample.
_STALL_SECONDS, _STALL_SAMPLES = 2, 4  # the shortest stall
_STALL_LOG_ODDS = 28  # twice the log of a million, as a plateau may be quieter than clean air

# Noisy sensors.
_NOISY_FACTOR = 8.0  # healthy sensors differ severalfold, from each other and over time
_PULSE_ROUGHNESS = 4.5  # in spans: even a square pulse has a roughness of only four
_NOISE_ROUGHNESS = 0.15  # in spans per sample: about half that of white noise
_ROUGHNESS_PER_SIGMA = 2  # the mean absolute second difference of white noise is 1.95 sigma
_AVERAGE_GAIN = 0.25  # the usual noise reflects about the last four exposures
_TINY = 1e-300  # avoids 0 / 0 for a sensor that reads a constant zero

_SENSOR = np.dtype(
    [
        ("value", "f8"),
        ("step", "f8"),
        ("resolution", "f8"),  # the smallest step seen
        ("unchanged", "f8"),  # consecutive samples at this value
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
        self._clean_air_noise = np.full(channels, np.nan)  # a moving average over exposures
        self._usual_noise = np.full(channels, np.nan)
        self._silent = np.zeros(channels, int)  # consecutive exposures with no response
        self._frozen = np.zeros(channels, bool)  # in the last exposure
        self._seen = self._onset = self._last_check = 0  # counts of samples
        self._taught = np.empty((0, channels))  # responses, as fold changes
        self._recent: deque[Floats] = deque(maxlen=_RECENT_RESPONSES)
        # Samples that repeat the one before: in a row, the most in a row since the onset, and all.
        self._repeats = np.zeros(3)
        self._clean_repeats = self._clean_samples = 0.0

    @property
    def stalled(self) -> bool:
        """Whether the whole array has stood still since the onset, for longer than by chance."""
        longest = self._repeats[1]
        if longest < max(_STALL_SAMPLES, _STALL_SECONDS * self._rate_hz):
            return False
        chance = (self._clean_repeats + 1) / (self._clean_samples + 1)
        pinned = _at_limit(self._sensors["flat_value"]) & (self._sensors["flat"] > 0)
        return bool(-longest * math.log(chance) > _STALL_LOG_ODDS and not pinned.all())

    def expect(self, responses: Floats) -> None:
        """Give the responses of the taught examples, (examples, channels)."""
        self._taught = responses

    def add(self, values: Floats, in_exposure: bool) -> None:
        """Call this with every sample."""
        if not self._seen:
            self._sensors["value"] = values[0]
        before = self._repeats[2]
        _accumulate(values, self._sensors, self._repeats)
        if not in_exposure:
            self._clean_repeats += self._repeats[2] - before
            self._clean_samples += len(values)
        self._seen += len(values)

    def begin(self, baseline: Baseline) -> None:
        self._sensors["start"] = self._sensors["value"]
        self._sensors["total"] = self._sensors["roughness"] = self._sensors["flat"] = 0
        _update_average(
            self._clean_air_noise, baseline.clean_air_noise, baseline.clean_air_noise > 0
        )
        self._onset, self._repeats[:2] = self._seen, 0

    def check(
        self, baseline: Baseline, change: Floats, span: tuple[Floats, Floats], final: bool
    ) -> tuple[Mask, dict[int, str]]:
        """Which sensors responded to the running exposure, and which are at fault.

        `change` is each sensor's response, and `span` its highest and lowest reading. Only a
        `final` result is remembered for later exposures.
        """
        step, level = self._step(baseline.level), np.abs(baseline.level)
        noise = self._noise_since_onset(baseline, span)
        noisy = self._noisy(noise, baseline.level)
        zeroed = self._fell_to_zero(np.maximum(noise, step)) & final
        wander = np.minimum(self._threshold * level, _MAX_WANDER_SIGMAS * np.maximum(noise, step))
        min_response = np.maximum(
            np.maximum(_RESPONSE_SIGMAS * noise, _RESPONSE_STEPS * step), wander
        )
        moved = _responders(np.where(noisy | zeroed, 0, change), min_response)

        negligible = np.maximum(
            np.maximum(_SILENT_SIGMAS * noise, step), wander / _SILENT_WANDER_DIVISOR
        )
        offset = np.abs(self._sensors["total"] / max(self._count, 1) - baseline.level)
        silent = (np.abs(change) <= negligible) & (offset <= negligible / _SILENT_MEAN_DIVISOR)
        silent &= ~noisy & moved.any()
        response = response_of(1 + safe_ratio(change, level))
        expected, excused = self._judge_silence(response, silent, moved, negligible, level)
        frozen, clipped = self._flatness(span, expected, baseline, final)
        silent &= ~frozen
        streak = np.where(silent | (not moved.any()), self._silent + (silent & expected), 0)
        at_zero = (level <= negligible) & (offset <= negligible / _ZERO_MEAN_DIVISOR)
        dead = zeroed | (((streak >= _SILENT_EXPOSURES) | (silent & at_zero)) & ~excused)
        if final:
            if moved.any() and not (expected | dead | frozen | noisy).any():
                self._recent.append(response)
            self._silent, self._frozen, self._last_check = streak, frozen | zeroed, self._seen
            _update_average(self._usual_noise, noise, ~noisy & (noise > 0))
        return moved, self._fault_names(dead, frozen, clipped, noisy)

    def between_exposures(self, recent: Floats) -> dict[int, str]:
        """The faults in clean air, given the newest readings."""
        if not len(recent):
            return {}
        unchanged = self._sensors["unchanged"]
        noise = noise_of(recent)
        dithers = noise > self._sensors["resolution"]
        conclusive = (
            self._dithers | (dithers.mean() >= _DITHERING_ARRAY_SHARE) | _at_limit(recent[-1])
        )
        seconds = np.where(conclusive, _FROZEN_SECONDS, _QUIET_FROZEN_SECONDS)
        frozen = unchanged >= seconds * max(self._rate_hz, _MIN_FROZEN_RATE_HZ)
        frozen |= self._frozen & (unchanged > self._seen - self._last_check)
        noisy = self._noisy(noise, median(recent))
        return self._fault_names(
            self._silent >= _SILENT_EXPOSURES, frozen, np.zeros_like(noisy), noisy
        )

    @property
    def _count(self) -> int:
        return self._seen - self._onset

    @property
    def _dithers(self) -> Mask:
        """Sensors whose noise exceeds the converter's step, so that they cannot hold one value."""
        return np.asarray(self._clean_air_noise > self._sensors["resolution"])

    def _judge_silence(
        self, response: Floats, silent: Mask, moved: Mask, negligible: Floats, level: Floats
    ) -> tuple[Mask, Mask]:
        """Which silent sensors are known to respond to this gas, and which are known not to."""
        neither = np.zeros_like(silent)
        if not silent.any():
            return neither, neither
        known = np.vstack([self._taught, *self._recent])
        product = known[:, moved] @ response[moved]
        squares = np.square(known[:, ~silent]).sum(axis=1) + _TINY
        alike = product > _SAME_PATTERN * np.sqrt(squares) * np.linalg.norm(response[moved])
        if not alike.any():
            return neither, neither
        least = np.abs(known[alike] * (product / squares)[alike, None]).min(axis=0)
        # A sensor that has fallen to zero has no level to take a share of.
        seen = np.where(level > negligible, safe_ratio(negligible, level), self._threshold)
        responds = least > _EXPECTED_FACTOR * seen
        return silent & responds, silent & ~responds

    def _noise_since_onset(self, baseline: Baseline, span: tuple[Floats, Floats]) -> Floats:
        """Noise that set in during the exposure shows as roughness comparable with the span."""
        roughness, count = self._sensors["roughness"], max(self._count, 1)
        rough = roughness > max(_PULSE_ROUGHNESS, _NOISE_ROUGHNESS * count) * (span[0] - span[1])
        return np.asarray(
            np.maximum(baseline.noise, rough * roughness / count / _ROUGHNESS_PER_SIGMA)
        )

    def _fell_to_zero(self, noise: Floats) -> Mask:
        """Sensors that fell to zero during the exposure, and have stayed there."""
        sensors = self._sensors
        if not (zero := sensors["value"] == 0).any():
            return np.asarray(zero)
        lasting = sensors["unchanged"] >= self._count / _ZERO_DURATION_DIVISOR
        was_nonzero = np.abs(sensors["start"]) > _RESPONSE_SIGMAS * noise
        return np.asarray(zero & lasting & was_nonzero)

    def _flatness(
        self, span: tuple[Floats, Floats], expected: Mask, baseline: Baseline, final: bool
    ) -> tuple[Mask, Mask]:
        """Sensors that have frozen, and those that were clipped at the top of their response."""
        sensors, (high, low) = self._sensors, span
        longest = np.maximum(sensors["flat"], sensors["unchanged"])
        if not (flat := (high == low) | (longest >= _MIN_FLAT_SAMPLES)).any():
            return flat, flat
        constant = (high == low) & (self._count >= _MIN_FLAT_SAMPLES)
        array_dithers = np.mean(baseline.noise > sensors["resolution"]) >= _DITHERING_ARRAY_SHARE
        dithers = (self._dithers | array_dithers) & (self._count >= _DITHERING_FLAT_SAMPLES)
        should_move = expected | dithers | constant.all()
        frozen = constant & (should_move | _at_limit(high))
        frozen_samples = max(_DITHERING_FLAT_SAMPLES, _FROZEN_SHARE * self._count)
        frozen |= self._dithers & (sensors["unchanged"] >= frozen_samples) & final
        top, limited = sensors["flat_value"], _at_limit(sensors["flat_value"])
        clipped_samples = max(_MIN_FLAT_SAMPLES, _MIN_CLIPPED_SECONDS * self._rate_hz)
        clipped = ((top == high) | (top == low)) & (sensors["flat"] >= clipped_samples)
        clipped &= limited | (self._dithers & (sensors["flat"] >= _DITHERING_FLAT_SAMPLES))
        return frozen & ~(clipped & limited), clipped

    def _step(self, level: Floats) -> Floats:
        """The converter's step, capped because a sensor that has hardly moved overstates it."""
        largest = _MAX_STEP_SHARE * np.abs(level).max()
        return np.asarray(np.minimum(self._sensors["resolution"], largest))

    def _noisy(self, noise: Floats, level: Floats) -> Mask:
        share = noise / np.maximum(np.abs(level), noise + _TINY)
        if not (large := share > self._threshold).any():
            return large
        above_others = (noise > _NOISY_FACTOR * median(noise)) & (
            share > _NOISY_FACTOR * median(share)
        )
        above_usual = noise > _NOISY_FACTOR * self._usual_noise
        return np.asarray((above_others | above_usual) & large & (noise > self._step(level)))

    def _fault_names(self, dead: Mask, frozen: Mask, clipped: Mask, noisy: Mask) -> dict[int, str]:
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


def _update_average(usual: Floats, latest: Floats, which: Mask) -> None:
    """Update running averages, which are NaN until their first value."""
    average = (1 - _AVERAGE_GAIN) * usual + _AVERAGE_GAIN * latest
    np.copyto(usual, np.where(np.isnan(usual), latest, average), where=which)


def _responders(change: Floats, min_response: Floats) -> Mask:
    """The sensors past `min_response`, provided that there are two, or that one is far past it."""
    strength = safe_ratio(np.abs(change), min_response)
    several = (strength > 1).sum() >= min(_MIN_RESPONDERS, len(change))
    return np.asarray((strength > 1) & (several or strength.max() > _LONE_RESPONSE))


def _at_limit(readings: Floats) -> Mask:
    """Whether readings are at the end of a common converter's range, in counts or volts."""
    column = np.asarray(readings)[..., None]
    volts = np.abs(column - _VOLT_LIMITS) <= _VOLT_LIMITS / _VOLT_STEPS
    return np.asarray((column == _COUNT_LIMITS).any(axis=-1) | volts.any(axis=-1))


@kernel
def _accumulate(values: Floats, sensors: Any, repeats: Floats) -> None:
    for i in range(values.shape[0]):
        repeated = True
        for c in range(values.shape[1]):
            sensor, value = sensors[c], values[i, c]
            step = value - sensor.value
            sensor.total += value
            sensor.roughness += abs(step - sensor.step)
            sensor.value, sensor.step = value, step
            if step:
                sensor.unchanged, repeated = 0, False
                sensor.resolution = min(sensor.resolution, abs(step))
            else:
                sensor.unchanged += 1
                if sensor.unchanged > sensor.flat and value != sensor.start:
                    sensor.flat, sensor.flat_value = sensor.unchanged, value
        repeats[0] = repeats[0] + 1 if repeated else 0
        repeats[1] = max(repeats[1], repeats[0])
        repeats[2] += repeated
