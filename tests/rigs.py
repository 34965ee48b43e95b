"""Made-up rigs for the segmenter's tests, written apart from the product's synthetic array."""

from dataclasses import dataclass

import numpy as np

from calibration.signals.exposure import Exposure
from calibration.signals.segmenter import Segmenter, SignalSettings
from calibration.signals.signatures import Signatures


@dataclass
class Rig:
    """First-order sensors read through a divider as volts or ten-bit counts, or as ohms."""

    channels: int = 8
    rate: float = 2.0
    units: str = "volts"
    polarity: str = "rising"
    rise: float = 5.0  # seconds
    decay: float = 12.0
    noise: float = 0.003  # of the baseline
    seed: int = 0

    def __post_init__(self):
        self.random = random = np.random.default_rng(self.seed)
        self.size = random.uniform(0.3, 1.5, self.channels)
        self.speed = random.uniform(0.7, 1.4, self.channels)
        self.base = random.uniform(0.8, 1.4, self.channels)
        signs = {"rising": [1], "falling": [-1], "mixed": [1, -1]}[self.polarity]
        self.sign = np.resize(signs, self.channels)
        if self.units == "ohms":
            self.base = 10 ** random.uniform(3, 6, self.channels)

    def response(self, *stretches):
        """(n, channels) responses and (n,) marks, for (seconds, strength of gas) in turn."""
        parts, marks, now, seen = [], [], np.zeros(self.channels), False
        for seconds, strength in stretches:
            time = np.arange(1, round(seconds * self.rate) + 1)[:, None] / self.rate
            target = strength * self.size
            lag = self.speed * np.where(target > now, self.rise, self.decay)
            parts.append(target + (now - target) * np.exp(-time / lag))
            marks.append(np.full(len(time), 1 if strength else 2 if seen else 0, np.uint8))
            now, seen = parts[-1][-1], bool(strength)
        return np.concatenate(parts), np.concatenate(marks)

    def read(self, response, drift=1.0):
        noise = self.random.normal(0, self.noise, response.shape)
        values = self.base * drift * ((1 + response) ** self.sign + noise)
        return np.clip(values * 1023 / 5, 0, 1023).round() if self.units == "counts" else values

    def signal(self, *stretches):
        response, marks = self.response(*stretches)
        return self.read(response), marks

    def signatures(self):
        """As if its gas had been taught."""
        return Signatures((self.sign * self.size)[None], ["gas"], self.read(0 * self.size[None]))

    def segmenter(self, **settings):
        return Player(Segmenter(self.channels, self.rate, SignalSettings(**settings)), self.rate)

    def exposures(self, values, marks=None, **settings):
        player = self.segmenter(**settings)
        return exposures_among(player.feed(values, marks) + player.segmenter.finish())


@dataclass
class Player:
    """Feeds a segmenter on one unbroken clock."""

    segmenter: Segmenter
    rate: float
    now: float = 0.0

    def feed(self, values, marks=None, **climate):
        time = self.now + np.arange(len(values)) / self.rate
        self.now += len(values) / self.rate
        return self.segmenter.feed(values, time, marks, **climate)


def exposures_among(events):
    return [event for event in events if isinstance(event, Exposure)]


def table(exposure):
    """(channels, 8)."""
    return exposure.transients
