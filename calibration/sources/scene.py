"""Simulated open air: an array drawn from a seed, its weather, and a script of episodes.

A sensor's conductance is its clean value times (1 + response). The clean value follows temperature
and humidity with a lag, and drifts at random. The response is a power law of the concentration,
with first-order kinetics and a slow tail, and it also depends on the humidity. Gases add. One gas
is oxidising, and moves the array the other way. Some arrays have selective sensors, which ignore
most gases. None of this is evidence about real sensors.

A `nonlinear` array is harder. Its sensors' exponents differ more, gases compete for a sensor's
surface instead of adding, and counts and volts come from a voltage divider. So a gas's pattern
changes with its concentration, and a second gas adds less than it would give alone.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibration.jit import kernel
from calibration.signals.samples import Floats

GASES = ("ammonia", "ethanol", "methane", "smoke", "nitrogen dioxide")  # the last is oxidising
EPISODE_KINDS = ("long", "slow", "gusty", "overlap")
PARTS = (*EPISODE_KINDS, "weather", "humidity", "selective", "restarts")
RATE_HZ = 1.0
SNIFF = 40, 30, 130  # seconds of clean air, of gas and of recovery
SNIFF_PPM, EPISODE_PPM = (20.0, 200.0), (15.0, 300.0)
DAY = 86400

_HOUR = 3600
_EPISODE_SECONDS = 60, 12 * _HOUR
_ONSET_SECONDS = 300, _HOUR  # of a slow episode
_PAUSE_SECONDS = 900, 6 * _HOUR
_GUST_SECONDS, _GUST_SPREAD = (4, 40), (0.4, 1.0)  # of the log of the concentration
_PUFF_SECONDS = 60, 1800  # of a second gas
_HUMIDITY_STEPS_A_DAY, _RESTARTS_A_DAY = 2, 0.5
_DRIFT_A_DAY = 0.01  # the standard deviation of a sensor's random walk
_LOAD_CONDUCTANCE = 4.0  # of the voltage divider, where a sensor in clean air has about 1


@dataclass(frozen=True)
class Episode:
    gas: str
    kind: str  # one of EPISODE_KINDS; "overlap" is the gas that comes second
    start: int
    end: int
    ppm: float
    onset_seconds: int = 0


class Stretch(NamedTuple):
    """Readings (n, channels), and the rest (n,)."""

    values: Floats
    time: Floats
    temperature: Floats
    humidity: Floats
    restarted: bool = False  # some samples before these were lost


class Scene:
    """`parts` are some of `PARTS`. With no kind of episode among them, the air is clean."""

    def __init__(
        self, seed: int, days: float, parts: Collection[str] = PARTS, nonlinear: bool = False
    ) -> None:
        self._random = random = np.random.default_rng([seed, 0])
        self._parts, self.seconds = parts, round(days * DAY)
        self.channels = channels = int(random.integers(5, 13))
        self.units = str(random.choice(["counts", "volts", "ohms"]))
        pairs = len(GASES), channels
        self._clean = random.uniform(0.6, 1.6, channels)
        if self.units == "ohms":
            self._clean = 10 ** random.uniform(-6, -4, channels)
        self._noise = _log_uniform(random, 0.001, 0.005)
        self._sensitivity = 0.5 * random.lognormal(random.normal(0, 0.3, channels), 0.6, pairs)
        ignored = random.random(pairs) < 0.7 * (random.random(channels) < 0.5)
        ignored[:, :2] = False
        if "selective" in parts:
            self._sensitivity[ignored] = 0
        self._exponent = random.uniform(0.45, 0.7, channels) + random.normal(0, 0.02, pairs)
        self._nonlinear = nonlinear
        if nonlinear:
            self._exponent[:] = np.random.default_rng([seed, 3]).uniform(0.5, 0.9, channels)
        self._rise = random.uniform(3, 12, channels)
        self._decay = self._rise * random.uniform(1.5, 3, channels)
        self._tail_share = random.uniform(0, 0.08, channels)
        self._per_degree = random.normal(0.008, 0.005, channels)
        self._humidity_power = random.uniform(0.05, 0.35, channels)
        self._humid_gain = random.normal(0, 0.08, channels)
        self._weather_lag = random.uniform(5, 40, channels)
        self._script = np.random.default_rng([seed, 1])
        self.episodes = list(self._draw_episodes())
        self._climate = self._draw_climate(np.random.default_rng([seed, 2]))
        count = round(_RESTARTS_A_DAY * days) if "restarts" in parts else 0
        self._restarts = set(self._script.integers(1, 2 + self.seconds // _HOUR, count).tolist())

    def sniffs(self, each: int = 5) -> Iterator[tuple[str, Stretch]]:
        """Short samples to teach with, from weak to strong, in the weather of the first minutes."""
        before, during, _ = SNIFF
        for ppm in np.geomspace(*SNIFF_PPM, each):
            for k, gas in enumerate(GASES):
                gases = np.zeros((sum(SNIFF), len(GASES)))
                gases[before : before + during, k] = ppm
                time = np.arange(len(gases), dtype=float)
                yield gas, self._read(gases, time, np.full((4, self.channels), np.nan), 0.0)

    def play(self) -> Iterator[Stretch]:
        """The whole scene, an hour at a time."""
        state, drift = np.full((4, self.channels), np.nan), np.zeros(self.channels)
        for hour, start in enumerate(range(0, self.seconds, _HOUR)):
            time = np.arange(start, min(start + _HOUR, self.seconds), dtype=float)
            step = self._random.normal(0, _DRIFT_A_DAY / 24**0.5, self.channels)
            step *= "weather" in self._parts
            drifted = drift + step * (time[:, None] - start) / _HOUR
            drift = drift + step
            stretch = self._read(self._concentrations(time), time, state, drifted)
            if hour in self._restarts:
                lost = int(self._random.integers(5, 120))
                stretch = Stretch._make([*(part[lost:] for part in stretch[:4]), True])
            yield stretch

    def _draw_episodes(self) -> Iterator[Episode]:
        random, end = self._script, 0
        kinds = [kind for kind in EPISODE_KINDS if kind in self._parts]
        while kinds:
            start = end + round(_log_uniform(random, *_PAUSE_SECONDS))
            kind, length = str(random.choice(kinds)), _log_uniform(random, *_EPISODE_SECONDS)
            onset = round(_log_uniform(random, *_ONSET_SECONDS)) if kind == "slow" else 0
            puff = round(_log_uniform(random, *_PUFF_SECONDS)) if kind == "overlap" else 0
            end = start + round(max(length, onset + 60, puff and puff + 600))
            if end > self.seconds - _PAUSE_SECONDS[0]:
                return
            gas, other = random.choice(GASES, 2, replace=False).tolist()
            ppm, other_ppm = (_log_uniform(random, *EPISODE_PPM) for _ in range(2))
            yield Episode(gas, "long" if puff else kind, start, end, ppm, onset)
            if puff:
                comes = int(random.integers(start + 300, end - puff - 120))
                yield Episode(other, kind, comes, comes + puff, other_ppm)

    def _draw_climate(self, random: np.random.Generator) -> Floats:
        """(2, minutes): temperature and humidity, with daily swings, fronts and humidity steps."""
        minutes = np.arange(self.seconds // 60 + 10)
        climate = np.array([[random.uniform(12, 26)], [random.uniform(40, 60)]]) + 0 * minutes
        if "weather" in self._parts:
            knots = np.arange(0, len(minutes) + 1440, 720)
            swing, warm, damp = (
                np.interp(minutes, knots, random.normal(mean, spread, len(knots)))
                for mean, spread in ((5, 1.5), (0, 3), (0, 7))
            )
            daily = swing * np.sin(2 * np.pi * (minutes / 1440 + random.random()))
            climate += [daily + warm, damp - 2 * daily]
        steps = _HUMIDITY_STEPS_A_DAY * self.seconds / DAY if "humidity" in self._parts else 0
        for start in random.uniform(10, len(minutes), math.ceil(steps)):
            edges = start + np.cumsum([0, random.uniform(1, 4), random.uniform(10, 180), 5])
            height = random.uniform(8, 25) * random.choice([-1, 1])
            climate[1] += np.interp(minutes, edges, [0, height, height, 0])
        climate[1] = climate[1].clip(10, 98)
        return np.asarray(climate)

    def _concentrations(self, time: Floats) -> Floats:
        """(n, gases), in ppm."""
        gases = np.zeros((len(time), len(GASES)))
        for episode in self.episodes:
            if episode.start <= time[-1] and episode.end > time[0]:
                inside = (episode.start <= time) & (time < episode.end)
                ages = (time[inside] - episode.start).astype(int)
                gases[inside, GASES.index(episode.gas)] += episode.ppm * _shape(episode)[ages]
        return gases

    def _read(self, gases: Floats, time: Floats, state: Floats, drift: Floats | float) -> Stretch:
        """`state` carries the sensors' lags from one stretch to the next, and starts as NaN."""
        random, minutes = self._random, np.arange(self._climate.shape[1])
        temperature, humidity = (np.interp(time / 60, minutes, each) for each in self._climate)
        damp = np.log(humidity / 50)[:, None]
        weather = self._per_degree * (temperature[:, None] - 20) + self._humidity_power * damp
        _lag(weather, state[0], self._weather_lag, self._weather_lag)
        response = np.zeros((2, *weather.shape))  # to reducing gases, and to the oxidising one
        power = self._exponent[0] if self._nonlinear else 1.0  # responses add under this root
        for k in np.flatnonzero(gases.any(axis=0)):
            amount = self._sensitivity[k] * (gases[:, k, None] / 100) ** self._exponent[k]
            amount *= 1 + self._humid_gain * damp
            response[int(k == len(GASES) - 1)] += amount ** (1 / power)
        if self._nonlinear:
            response **= power
        _lag(response[0], state[1], self._rise, self._decay)
        _lag(response[1], state[2], self._rise, self._decay)
        fast = np.log1p(response[0]) - np.log1p(response[1])
        tail, slowly = fast.copy(), np.full(self.channels, 400.0)
        _lag(tail, state[3], slowly, slowly)
        level = self._clean * np.exp(weather + drift + fast + self._tail_share * (tail - fast))
        level *= 1 + self._noise * random.standard_normal(level.shape, np.float32)
        output = level / (1 + level / _LOAD_CONDUCTANCE) if self._nonlinear else level
        values = {"counts": np.rint(200 * output).clip(0, 4095), "volts": output / 4}
        noise = random.standard_normal((2, len(time)))
        return Stretch(
            1 / level if self.units == "ohms" else values[self.units],
            time,
            np.round(temperature + 0.03 * noise[0], 1),
            np.round(humidity + 0.15 * noise[1], 1),
        )


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def _shape(episode: Episode) -> Floats:
    """The concentration in each second, as a share of the episode's."""
    ages = np.arange(episode.end - episode.start)
    if episode.kind != "gusty":
        return np.minimum(1.0, (ages + 1) / max(episode.onset_seconds, 1))
    random = np.random.default_rng(episode.start)
    seconds = np.array([_log_uniform(random, *_GUST_SECONDS)])
    gusts = random.normal(0, np.sqrt(2 * seconds), (len(ages), 1))
    _lag(gusts, random.normal(size=1), seconds, seconds)
    return np.asarray(np.exp(random.uniform(*_GUST_SPREAD) * gusts[:, 0].clip(-2.5, 2.5)))


@kernel
def _lag(signal: Floats, state: Floats, rise: Floats, decay: Floats) -> None:
    """Pass (n, channels) through first-order lags in place, with these time constants."""
    for c in range(signal.shape[1]):
        up, down = -math.expm1(-1 / rise[c]), -math.expm1(-1 / decay[c])
        level = signal[0, c] if math.isnan(state[c]) else state[c]
        for i in range(signal.shape[0]):
            level += (signal[i, c] - level) * (up if signal[i, c] > level else down)
            signal[i, c] = level = level if abs(level) > 1e-30 else 0.0
        state[c] = level
