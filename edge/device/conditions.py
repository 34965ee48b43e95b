"""The conditions of a model's examples, and how an exposure departs from them."""

from collections.abc import Iterable
from copy import deepcopy

from calibration.signals.exposure import EPISODE, Exposure
from calibration.signals.whole_sample import WHOLE_SAMPLE
from edge.store.records import Conditions, ConditionSummary

OFTEN = 0.1  # a channel saturated or zero in this share of the examples is so by design
# Quantity -> (flag, factor, margin): it may exceed the taught range by that factor and margin.
RANGES = {
    "temperature": ("temperature_out_of_range", 1.0, 2.0),
    "humidity": ("humidity_out_of_range", 1.0, 5.0),
    "sample_seconds": ("timing_changed", 1.5, 2.0),
    "purge_seconds": ("timing_changed", 3.0, 2.0),
}


def conditions_of(exposure: Exposure) -> Conditions:
    if exposure.row is not None:  # a row of features says nothing of its rig
        return Conditions()
    is_whole = WHOLE_SAMPLE in exposure.flags
    timed = EPISODE not in exposure.flags  # an episode may last any time
    readings = {name: getattr(exposure, name) for name in RANGES if timed or "seconds" not in name}
    return Conditions(
        {name: float(value) for name, value in readings.items() if value is not None},
        [channel for channel, fault in exposure.faults.items() if fault == "saturated"],
        exposure.polarity,
        [channel for channel, fault in exposure.faults.items() if fault == "dead" and is_whole],
    )


class TaughtConditions:
    """Derived from the examples in force, so a withdrawn label leaves no trace in it."""

    def __init__(
        self, examples: Iterable[Conditions] = (), earlier: ConditionSummary | None = None
    ) -> None:
        self._summary = deepcopy(earlier) if earlier else ConditionSummary()
        # Each (channel, sign) that an example has shown. An oxidising gas adds the other sign.
        self._directions = {
            (channel, 1 if votes >= 0 else -1)
            for channel, votes in self._summary.polarity_votes.items()
        }
        for conditions in examples:
            self.add(conditions)

    def add(self, conditions: Conditions) -> None:
        summary = self._summary
        summary.count += conditions != Conditions()
        for name, value in conditions.quantities.items():
            low, high = summary.ranges.get(name, (value, value))
            summary.ranges[name] = min(low, value), max(high, value)
        for channel in conditions.saturated:
            summary.saturations[channel] = summary.saturations.get(channel, 0) + 1
        for channel in conditions.zero:
            summary.zeros[channel] = summary.zeros.get(channel, 0) + 1
        self._directions.update(enumerate(conditions.polarity))

    def flags(self, conditions: Conditions) -> list[str]:
        """The ways in which an exposure lies outside what was taught."""
        flags = []
        for name, value in conditions.quantities.items():
            flag, factor, margin = RANGES[name]
            low, high = self._summary.ranges.get(name, (value, value))
            if not low / factor - margin <= value <= high * factor + margin and flag not in flags:
                flags.append(flag)
        agreement = sum(
            ((channel, sign) in self._directions) - ((channel, -sign) in self._directions)
            for channel, sign in enumerate(conditions.polarity)
        )
        if agreement < 0:
            flags.append("polarity_changed")
        return flags

    def abnormal(self, faults: dict[int, str]) -> dict[int, str]:
        """The faults, less the saturation and zero readings that are normal for this rig."""
        summary = self._summary
        seen = {"saturated": summary.saturations, "dead": summary.zeros}
        return {
            channel: fault
            for channel, fault in faults.items()
            if seen.get(fault, {}).get(channel, 0) <= OFTEN * summary.count
        }
