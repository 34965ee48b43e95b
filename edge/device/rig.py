"""The rig that a model was taught on, and how a board or an exposure departs from it."""

import operator
from collections import Counter
from collections.abc import Sequence
from typing import Self

from msgspec import Struct

from calibration.signals import feature_sets
from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import Feature, Floats
from firmware_bridge.samples import Hello, default_names

OFTEN = 0.1  # a channel saturated in this share of taught exposures is so by design
RATE_TOLERANCE = 0.2
# Quantity -> (flag, factor, margin): it may exceed the taught range by that factor and margin.
RANGES = {
    "temperature": ("temperature_out_of_range", 1.0, 2.0),
    "humidity": ("humidity_out_of_range", 1.0, 5.0),
    "sample_seconds": ("timing_changed", 1.5, 2.0),
    "purge_seconds": ("timing_changed", 3.0, 2.0),
}


class Conditions(Struct, omit_defaults=True):
    """What one exposure shows of its rig."""

    quantities: dict[str, float] = {}  # keys of RANGES
    saturated: list[int] = []
    polarity: tuple[int, ...] = ()

    @classmethod
    def of(cls, exposure: Exposure) -> Self:
        if not len(exposure.trace):  # a row of features says nothing of its rig
            return cls()
        readings = {name: getattr(exposure, name) for name in RANGES}
        return cls(
            {name: float(value) for name, value in readings.items() if value is not None},
            [channel for channel, fault in exposure.faults.items() if fault == "saturated"],
            exposure.polarity,
        )


class Rig(Struct):
    """A board's description, and the conditions of the exposures that were taught on it."""

    channels: tuple[str, ...]
    units: str = ""
    rate_hz: float | None = None
    taught: int = 0
    ranges: dict[str, tuple[float, float]] = {}
    saturations: dict[int, int] = {}  # channel -> taught exposures in which it was saturated
    polarity_votes: dict[int, int] = {}  # channel -> times that it rose, less times that it fell
    columns: tuple[str, ...] = ()  # the features' names, if it was calibrated on a table
    feature_set: str = feature_sets.TRANSIENTS.name

    @classmethod
    def of_table(cls, features: Floats, columns: tuple[str, ...] = ()) -> Self:
        """The rig that rows of features came from. It has no channels unless they are a board's."""
        sensors = feature_sets.TRANSIENTS.sensors_in(features)
        name = feature_sets.TRANSIENTS.name if sensors else feature_sets.TABLE
        return cls(default_names(sensors), columns=columns, feature_set=name)

    def features(self, exposure: Exposure) -> Floats:
        if exposure.row is not None:
            return exposure.row
        return feature_sets.named(self.feature_set).extract(exposure)

    def layout(self) -> list[Feature]:
        return feature_sets.named(self.feature_set).layout(self.channels) if self.channels else []

    @classmethod
    def describe(cls, hello: Hello, exposures: Sequence[Exposure], feature_set: str) -> Self:
        """The rig of these taught exposures."""
        rig = cls(hello.channels, hello.units, hello.rate_hz, feature_set=feature_set)
        for exposure in exposures:
            rig.absorb(Conditions.of(exposure))
        return rig

    @property
    def polarity(self) -> tuple[int, ...]:
        """For each channel +1 if it mostly rose with gas, else -1. Empty until one is taught."""
        return tuple(1 if votes >= 0 else -1 for votes in self.polarity_votes.values())

    def absorb(self, conditions: Conditions) -> None:
        """Widen what is normal to take in a taught exposure."""
        self.taught += 1
        for name, value in conditions.quantities.items():
            low, high = self.ranges.get(name, (value, value))
            self.ranges[name] = min(low, value), max(high, value)
        self.saturations = dict(Counter(self.saturations) + Counter(conditions.saturated))
        for channel, sign in enumerate(conditions.polarity):
            self.polarity_votes[channel] = self.polarity_votes.get(channel, 0) + sign

    def mismatch(self, hello: Hello) -> str | None:
        """Why the model cannot serve this board, or None if it can."""
        count = len(self.channels)
        if not count:
            return "the model is for a table's own features, not the eight that a sensor gives"
        if len(hello.channels) != count:
            return f"the model is for {count} channels, but the array has {len(hello.channels)}"
        if default_names(count) not in (self.channels, hello.channels):
            for ours, theirs in zip(self.channels, hello.channels, strict=True):
                if ours.casefold() != theirs.casefold():
                    return f"the model has the channel {ours!r} where the array has {theirs!r}"
        if self.units and hello.units and self.units != hello.units:
            return f"the model is for readings in {self.units}, but the array gives {hello.units}"
        return None

    def flags(self, hello: Hello | None, conditions: Conditions) -> list[str]:
        """The ways in which an exposure lies outside what was taught."""
        flags = []
        for name, value in conditions.quantities.items():
            flag, factor, margin = RANGES[name]
            low, high = self.ranges.get(name, (value, value))
            if not low / factor - margin <= value <= high * factor + margin and flag not in flags:
                flags.append(flag)
        if hello and self.rate_hz and abs(hello.rate_hz / self.rate_hz - 1) > RATE_TOLERANCE:
            flags.append("rate_changed")
        if sum(map(operator.mul, self.polarity, conditions.polarity)) < 0:
            flags.append("polarity_changed")
        return flags

    def abnormal(self, faults: dict[int, str]) -> dict[int, str]:
        """The faults, less the saturation that is normal for this rig."""
        return {
            channel: fault
            for channel, fault in faults.items()
            if fault != "saturated" or self.saturations.get(channel, 0) <= OFTEN * self.taught
        }
