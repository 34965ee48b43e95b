"""A simulated array of metal-oxide sensors, so that the demo and the tests need no data.

A sensor reads its baseline times (1 + response). The response to a gas is a power law of the
concentration, with first-order kinetics in rise and decay. With age the array loses
sensitivity and slows, and each sensor's baseline, gain and selectivity wander over years. The
baseline also follows the daily temperature. All of that is a function of the age alone, so
`rows` can give the features of many exposures in closed form, without making their signals.
"""

import math

import numpy as np
from numpy.typing import NDArray

from calibration.errors import InputError
from calibration.signals.exposure import (
    BASELINE,
    PURGE,
    SAMPLE,
    TRANSIENT_NAMES,
    ema_decays,
    ema_gain,
)
from calibration.signals.samples import Floats
from calibration.sources.rows import Rows

GASES = ("acetone", "ammonia", "ethanol", "ethylene", "methane", "toluene")
PPM_RANGE = (20.0, 200.0)
# One cycle. It ends in the baseline phase, which tells a reader that the purge is over.
CYCLE = ((BASELINE, 6.0), (SAMPLE, 10.0), (PURGE, 14.0), (BASELINE, 1.0))

_DAY = 86400.0
_NOISE = 3e-4  # standard deviation of each reading, as a share of the baseline
_SCATTER = 0.04  # relative standard deviation of a sensor's responses to the same sample
_DAILY_SWING = 0.05  # as a share of the baseline
_WANDER_DAYS = (500.0, 1500.0)  # the range of periods of the slow drift
_CHUNK_ROWS = 2048


class SyntheticArray:
    units = "volts"
    gases = GASES

    def __init__(self, channels: int = 16, rate_hz: float = 10.0, seed: int = 0) -> None:
        if channels < 1 or not 1 <= rate_hz < math.inf:
            raise InputError("a synthetic array needs at least one channel, at 1 Hz or more")
        self.channels, self.rate_hz = channels, rate_hz
        self.days = 0.0
        self._random = random = np.random.default_rng(seed)
        pairs = (len(GASES), channels)
        self._baseline = random.uniform(0.3, 0.7, channels)
        self._swing = _DAILY_SWING * random.uniform(0.5, 1.5, channels)
        # Sensors differ from each other more than gases do: these sensors are barely selective.
        self._log_sensitivity = random.normal(0, 0.3, channels) + random.normal(0.3, 0.25, pairs)
        self._exponent = random.uniform(0.45, 0.65, channels)
        speed = random.uniform(0.8, 1.25, channels) * random.lognormal(0, 0.03, pairs)
        self._rise_seconds, self._decay_seconds = 1.6 * speed, 2.6 * speed
        # Rows: selectivity for each gas, then gain, then baseline.
        wanders = (len(GASES) + 2, channels)
        self._wander_size = np.array([0.3] * len(GASES) + [0.45, 0.15])[:, None]
        self._wander_speed = 2 * np.pi / random.uniform(*_WANDER_DAYS, wanders)
        self._wander_phase = random.uniform(0, 2 * np.pi, wanders)
        self._shift = np.zeros((2, channels))  # log gain, log baseline
        self._counts = [max(1, round(seconds * rate_hz)) for _, seconds in CYCLE]

    def age(self, days: float) -> None:
        self.days += days

    def shift(self) -> None:
        """A sudden change, as after a poisoning or a month without power."""
        step = self._random.normal(0, [[0.3], [0.1]], self._shift.shape)
        self._shift = 0.7 * self._shift + step

    def clean_air(self, seconds: float) -> Floats:
        """(n, channels) readings with no gas. The array ages by that long."""
        return self._read(np.zeros((round(seconds * self.rate_hz), self.channels)))

    def signal(self, gas: str, ppm: float) -> tuple[Floats, NDArray[np.uint8]]:
        """One cycle: (n, channels) readings and (n,) valve marks. At 0 ppm it is a blank."""
        if gas not in GASES:
            raise InputError(f"the synthetic array knows {', '.join(GASES)}, not {gas!r}")
        size, rising, decaying = self._response(
            np.array([GASES.index(gas)]), np.array([ppm]), np.array([self.days])
        )
        before, sample, purge, after = self._counts
        rise = size * (1 - rising ** np.arange(1, sample + 1)[:, None])
        decay = rise[-1] * decaying ** np.arange(1, purge + after + 1)[:, None]
        response = np.concatenate([np.zeros((before, self.channels)), rise, decay])
        marks = np.array([mark for mark, _ in CYCLE], np.uint8)
        return self._read(response), np.repeat(marks, self._counts)

    def rows(self, n: int, days: float = 0.0) -> Rows:
        """The features of `n` random exposures, spread evenly over the next `days`."""
        gas = self._random.integers(len(GASES), size=n)
        ppm = np.exp(self._random.uniform(math.log(PPM_RANGE[0]), math.log(PPM_RANGE[1]), n)).round(
            1
        )
        age = self.days + np.linspace(0, days, n, endpoint=False)
        features = np.empty((n, len(TRANSIENT_NAMES) * self.channels))
        for start in range(0, n, _CHUNK_ROWS):
            part = slice(start, start + _CHUNK_ROWS)
            features[part] = self._features(gas[part], ppm[part], age[part])
        self.age(days)
        return Rows(features, np.array(GASES)[gas], ppm)

    def _wander(self, row: int | NDArray[np.int64], age: Floats) -> Floats:
        phase = self._wander_phase[row]
        moved = np.sin(self._wander_speed[row] * age[:, None] + phase) - np.sin(phase)
        return np.asarray(self._wander_size[row] * moved)

    def _baseline_at(self, age: Floats) -> Floats:
        daily = 1 + self._swing * np.sin(2 * np.pi * age[:, None])
        return np.asarray(self._baseline * daily * np.exp(self._wander(-1, age) + self._shift[1]))

    def _read(self, response: Floats) -> Floats:
        age = self.days + np.arange(len(response)) / self.rate_hz / _DAY
        self.age(len(response) / self.rate_hz / _DAY)
        noise = self._random.normal(0, _NOISE, response.shape)
        return self._baseline_at(age) * (1 + response + noise)

    def _response(
        self, gas: NDArray[np.int64], ppm: Floats, age: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each (n, channels): the steady-state response, and per-sample rise and decay factors."""
        wear = 1 - np.exp(-age[:, None] / 700)
        drift = self._wander(gas, age) + self._wander(-2, age) + self._shift[0] - 0.5 * wear
        scatter = self._random.normal(0, _SCATTER, drift.shape)
        size = np.exp(self._log_sensitivity[gas] + drift + scatter)
        size *= (ppm[:, None] / 100) ** self._exponent
        exponent = -1 / (self.rate_hz * (1 + 0.2 * wear))
        rising = np.exp(exponent / self._rise_seconds[gas])
        decaying = np.exp(exponent / self._decay_seconds[gas])
        return size, rising, decaying

    def _features(self, gas: NDArray[np.int64], ppm: Floats, age: Floats) -> Floats:
        size, rising, decaying = self._response(gas, ppm, age)
        baseline = self._baseline_at(age)
        _, sample, purge, _ = self._counts
        peak = size * (1 - rising**sample)
        rises, decays = [], []
        for ema_decay in ema_decays(self.rate_hz):
            # An EMA of steps that shrink by q each sample is a * q**k + b * ema_decay**k.
            gain = ema_gain(ema_decay, self.rate_hz) * baseline
            up = gain * size * (1 - rising) / (rising - ema_decay)
            down = gain * peak * (1 - decaying) / (decaying - ema_decay)
            left = up * (rising**sample - ema_decay**sample)
            rises.append(_peak_of_exponentials(up, rising, -up, ema_decay, sample))
            decays.append(-_peak_of_exponentials(down, decaying, -down - left, ema_decay, purge))
        columns = [baseline * peak, 1 + peak, *rises, *decays]
        return np.stack(columns, axis=-1).reshape(len(gas), -1)


def _peak_of_exponentials(a: Floats, q: Floats, b: Floats, p: float, count: int) -> Floats:
    """The maximum of a * q**k + b * p**k for k from 1 to count, given a single peak."""
    log_q, log_p = np.log(q), math.log(p)
    with np.errstate(invalid="ignore"):
        top = np.log(-b * log_p / (a * log_q)) / (log_q - log_p)
    k = np.clip(np.nan_to_num(top, nan=count).round(), 1, count)
    return np.asarray(a * np.exp(k * log_q) + b * np.exp(k * log_p))
