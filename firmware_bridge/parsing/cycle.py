"""Collects lines that come by turns, one of each kind, into samples.

Where the kinds keep one order, a sample ends when the order starts again. Where they do not, as
with sensors that report at different rates, it ends when each has come, and takes the latest of
each. A sample that lacks a line is lost, unless the lack goes on: then that sensor has failed, and
the others must not wait for it.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import groupby, pairwise
from typing import TypeVar

from firmware_bridge.parsing.lines import Line

Kind = TypeVar("Kind", bound=Hashable)
Sample = dict[Hashable, Line]  # in the order in which the kinds came
MAX_LOST = 2  # samples in a row


def turns(kinds: Sequence[Kind]) -> list[Kind]:
    """Without immediate repeats."""
    return [kind for kind, _ in groupby(kinds)]


def order_of(seen: Sequence[Kind], start: Kind) -> list[Kind] | None:
    """The order that the kinds keep, from `start`, or None if they keep none."""
    steps = Counter(pairwise(turns(seen)))
    following = {before: after for (before, after), _ in reversed(steps.most_common())}
    order = [start]
    while (kind := following.get(order[-1], start)) not in order:
        order.append(kind)
    kept = sum(steps[step] for step in following.items())
    return order if len(order) == len(set(seen)) and kept >= 0.85 * steps.total() else None


class Cycle:
    def __init__(self, seen: Sequence[Hashable], order: Sequence[Hashable] | None) -> None:
        """`seen` is the kinds of the first lines."""
        counts = Counter(seen)
        slowest = min(counts.values())
        self._limits = {kind: 2 * math.ceil(n / slowest) + 1 for kind, n in counts.items()}
        self._places = {kind: place for place, kind in enumerate(order or ())}
        # A heater may hold each step for several readings. The last of them is the settled one.
        self._dwells = bool(order) and len(seen) > 1.5 * len(turns(seen))
        self.reset()

    def reset(self) -> None:
        self._sample: Sample = {}
        self._counts: Counter[Hashable] = Counter()
        self._place = -1
        self._lost = 0
        self._has_begun = False

    def add(self, kind: Hashable, line: Line) -> list[Sample | None]:
        """The samples that this line ends, with None for one that was lost."""
        if self._places:
            place = self._places[kind]
            starts_again = place < self._place or (place == self._place and not self._dwells)
            self._place = place
        else:
            starts_again = self._counts[kind] >= self._limits[kind]
        done = self._end() if starts_again and self._sample else []
        self._sample[kind] = line
        self._counts[kind] += 1
        return done if self._dwells else done + self.finish()

    def finish(self) -> list[Sample | None]:
        """The sample in hand, if it is whole."""
        return self._end() if len(self._sample) == len(self._limits) else []

    def _end(self) -> list[Sample | None]:
        sample, self._sample = self._sample, {}
        self._counts.clear()
        self._lost = 0 if len(sample) == len(self._limits) else self._lost + 1
        if 0 < self._lost <= MAX_LOST:
            return [None] if self._has_begun else []  # reading may begin in the middle of one
        self._has_begun = True
        return [sample]
