"""Adding stored days up: into the periods of `trends`, and to find a sensor that is fading."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from statistics import median

from edge.device.verdict import significant
from edge.protocol.summaries import Period
from edge.store.records import Day

COMPARED_EXPOSURES = 50  # at each end of the comparison for a fading sensor
FADED = 0.2  # of its first response, once the change of the whole array is taken out


def counts_until(days: Iterable[Day], name: str, enough: float) -> Counter[str]:
    """The total counts of as many of `days` as it takes to have enough of one of them."""
    counts: Counter[str] = Counter()
    for day in days:
        counts.update(day.counts)
        if counts[name] >= enough:
            break
    return counts


def period_of(start: int, days: Sequence[Day], channels: Sequence[str]) -> Period:
    """`start` is a date's ordinal. Days of an array with other channels give no sensor figures."""
    alike = [day for day in days if day.channels == tuple(channels)]
    readings = [sum(day.readings for day in alike)] * len(channels)
    counts = counts_until(days, "exposures", math.inf)
    return Period(
        start=date.fromordinal(start),
        estimated_accuracy=_mean([day.estimated_accuracy for day in days]),
        drift=_mean([day.drift for day in days]),
        baseline=_ratios(_sums(day.baseline for day in alike), readings),
        sensitivity=_sensitivity(alike),
        **{name: counts[name] for name in Period.__struct_fields__ if name in counts},
    )


def first_measured(days: Iterable[Day], channels: Sequence[str]) -> list[Day]:
    """The first of `days` that hold enough exposures to compare, or none if all are too few."""
    taken, exposures = [], 0
    for day in days:
        if day.channels == tuple(channels) and day.measured:
            taken.append(day)
            if (exposures := exposures + day.measured) >= COMPARED_EXPOSURES:
                return taken
    return []


def weak_sensors(first: Sequence[Day], last: Sequence[Day]) -> dict[str, float]:
    """The sensors that have faded from the `first` days to the `last`, with the share left.

    Each is judged against the array's median, since weaker samples lower them all alike.
    """
    if not (first and last):
        return {}
    pairs = zip(first[0].channels, _sensitivity(first), _sensitivity(last), strict=True)
    left = {name: now / then for name, then, now in pairs if then and now is not None}
    usual = median(left.values()) if left else 0
    return {name: round(share / usual, 2) for name, share in left.items() if share < FADED * usual}


def _sensitivity(days: Sequence[Day]) -> list[float | None]:
    return _ratios(_sums(day.response for day in days), _sums(day.expected for day in days))


def _sums(rows: Iterable[list[float]]) -> list[float]:
    return [sum(column) for column in zip(*filter(None, rows), strict=True)]


def _ratios(sums: Sequence[float], divisors: Sequence[float]) -> list[float | None]:
    ratios = (a / b if b else math.nan for a, b in zip(sums, divisors, strict=False))
    return [significant(ratio, 4) if math.isfinite(ratio) else None for ratio in ratios]


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(sum(known) / len(known), 4) if known else None
