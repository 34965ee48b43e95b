"""Joins rows that each hold one sensor, or one heater step, into a row for each sample.

Key columns say which sensor or step a row is from, and each of their values becomes a channel.
A name such as "Sensor Index" marks a key. So do values that come round in a fixed order while the
readings jump with them.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np
from msgspec import structs

from firmware_bridge.errors import FormatError
from firmware_bridge.parsing.cells import MISSING, number
from firmware_bridge.parsing.columns import choose, find, numbers, title
from firmware_bridge.parsing.cycle import Cycle, Sample, order_of, turns
from firmware_bridge.parsing.header import RowShape
from firmware_bridge.parsing.lines import NAMED, Line
from firmware_bridge.parsing.names import ESCAPE, STEP_KEY, USED, names_sensor, role, spaced, words
from firmware_bridge.samples import MAX_CHANNELS, Floats
from firmware_bridge.settings import WireFormat

Key = tuple[str, ...]
Cells = Sequence[Sequence[str]]  # by column
HEATER_SETTINGS = {"temp", "temperature", "setpoint", "target", "voltage"}
MAX_UNMARKED = 16
LIKELY_KEYS = ("sensor", "channel", "ch", "step", "bank", "board", "device", "node", "id", "name")


def find_keys(names: Sequence[str], columns: Cells, wire: WireFormat) -> list[int]:
    if wire.channel_by:
        return [find(column, names, "channel_by") for column in wire.channel_by]
    given = {find(column, names, key) for key, column in wire.roles().items()}
    given |= {find(column, names, "sensors") for column in wire.sensors}
    free = [at for at in range(len(names)) if at not in given]
    keys: list[int] = []
    found_kinds = set()
    for at in free:
        is_step = bool(STEP_KEY.fullmatch(spaced(names[at])))
        if role(names[at]) == "key" and is_step not in found_kinds:  # a sensor's index or its id
            before, after = (len(set(_keys(columns, some))) for some in (keys, [*keys, at]))
            if max(before, 1) < after <= MAX_CHANNELS:
                keys.append(at)
                found_kinds.add(is_step)
    while len(keys) < 2:
        if keys:  # within one sensor's rows, the heater's steps may show
            own = _keys(columns, keys)
            rows = [row for row, key in enumerate(own) if key == own[0]]
            columns = [[cells[row] for row in rows] for cells in columns]
        if (found := next((at for at in free if _is_key(at, names, columns)), None)) is None:
            break
        keys.append(found)
    return keys


def _keys(columns: Cells, keys: Sequence[int]) -> list[Key]:
    return list(zip(*(columns[at] for at in keys), strict=True))


def _is_key(at: int, names: Sequence[str], columns: Cells) -> bool:
    cells, name = columns[at], names[at]
    period = len(values := set(cells))
    if not 2 <= period <= min(len(cells) // 2, MAX_CHANNELS) or role(name) in USED:
        return False
    is_likely = spaced(name) in LIKELY_KEYS
    if (names_sensor(name) and not is_likely) or any(map(MISSING.fullmatch, values)):
        return False
    is_text = all(number(value) is None for value in values)
    is_index = any(values == {*map(str, range(low, low + period))} for low in (0, 1))
    if not (is_text or is_index or role(name) == "heater"):
        return False
    changes = len(turns(cells))
    if _sets_heater(name, cells):
        return changes > 2 * period and bool(order_of(cells, cells[0]))
    if is_text and is_likely and changes > len(cells) / 2:
        return True  # sensors may report in any order
    if changes < max(2 * period, len(cells) / 2) or not order_of(cells, cells[0]):
        return False
    if is_likely or (is_text and not role(name)):
        return True
    others = (numbers(column, "") for other, column in enumerate(columns) if other != at)
    return any(_repeats(values, period) for values in others if values is not None)


def _sets_heater(name: str, cells: Sequence[str]) -> bool:
    """Whether it is the heater's temperature or voltage, and takes a few values well apart."""
    if not (role(name) == "heater" and words(name) & HEATER_SETTINGS):
        return False
    levels = sorted({value for cell in set(cells) if (value := number(cell)) is not None})
    return len(levels) > 1 and all(high > 1.03 * low for low, high in pairwise(levels))


def unmarked_period(sensors: Cells) -> int | None:
    """The number of banks or steps that the rows come from by turns, if the readings show it."""
    readings = [values for cells in sensors[:4] if (values := numbers(cells, "")) is not None]
    if not readings or not _jumps(readings[0]):
        return None
    periods = range(2, min(len(readings[0]) // 3, MAX_UNMARKED) + 1)
    return next((n for n in periods if all(_repeats(values, n, 20) for values in readings)), None)


def _jumps(values: Floats) -> bool:
    """Whether readings differ from row to row by more than one sensor's would."""
    with np.errstate(all="ignore"):
        steps = values[1:] - values[:-1]
        if not len(steps) or abs(steps).max() <= 0.1 * abs(values).min():  # usual, and quick
            return False
        return bool((steps < 0).any() and np.median(abs(steps)) > 0.1 * np.median(abs(values)))


def _repeats(values: Floats, period: int, factor: float = 5) -> bool:
    """Whether readings jump from row to row, yet are much as they were a period before."""
    if not np.isfinite(values).all() or len(np.unique(values)) <= 2:
        return False
    with np.errstate(all="ignore"):
        jump, drift = (np.median(abs(values[lag:] - values[:-lag])) for lag in (1, period))
        return bool(jump > factor * drift and jump > 0.02 * np.median(abs(values)))


def may_be_keyed(names: Sequence[str], columns: Cells) -> bool:
    """Whether more rows might show a key: a column has words or small counts, and readings jump."""
    keys, readings = False, []
    for name, cells in zip(names, columns, strict=True):
        if _sets_heater(name, cells):
            return True
        is_index = {"1", "2"} <= set(cells) and all(len(cell) < 3 for cell in cells)
        if is_index or (values := numbers(cells, "label")) is None:
            is_free = not (role(name) in USED or names_sensor(name)) or spaced(name) in LIKELY_KEYS
            keys = keys or (is_free and 2 * len(turns(cells)) > len(cells))
        elif len(values) > 2:
            readings.append(values)
    return keys and any(map(_jumps, readings))


class Pivot:
    def __init__(
        self,
        shape: RowShape,
        columns: Cells,
        keys: Sequence[int],
        wire: WireFormat,
        expected: Sequence[str],
    ) -> None:
        self._shape, self._keys = shape, keys
        names, seen = shape.names, _keys(columns, keys)
        counts = Counter(turns(seen))
        self.sure = min(counts.values()) > 1
        self.is_grouped = max(counts.values()) == 1 and len(seen) >= 4 * len(counts) > 4
        order = list(dict.fromkeys(seen))
        if all(number(cell) is not None for key in order for cell in key):
            order.sort(key=lambda key: [number(cell) or 0 for cell in key])
        elif expected and (expected[0],) in order:  # reading may have begun in mid-sample
            start = order.index((expected[0],))
            order = order[start:] + order[:start]
        self._order: dict[Hashable, None] = dict.fromkeys(order)
        # Each chip of a board with several keeps its own time, so their steps have no fixed order.
        self._cycle = Cycle(seen, order_of(seen, order[0]) if len(keys) == 1 else None)
        usual = next((key for key in order if not role(" ".join(key))), order[0])
        rows = [row for row, key in enumerate(seen) if key == usual]
        own = [[cells[row] for row in rows] for cells in columns]
        self.columns = choose(names, own, wire, keys=keys)
        self.ignored = {title(names, at): why for at, why in sorted(self.columns.reasons.items())}
        self.is_plain = all(names_sensor(names[at]) for at in self.columns.sensors)
        roles = self.columns.roles
        self._names = (
            *(names[at] or key for key, at in roles.items()),
            *(name for key in order for name in self._channels(key)),
        )
        # The config for the joined rows, whose columns are not the ones that `wire` numbers.
        places = dict.fromkeys(USED) | {key: n for n, key in enumerate(roles, 1)}
        self.wire = structs.replace(wire, sensors=(), channel_by=(), **places)

    def _channels(self, key: Key) -> list[str]:
        parts: list[str] = []
        for at, cell in zip(self._keys, key, strict=True):
            name = self._shape.names[at]
            is_step = STEP_KEY.fullmatch(spaced(name)) or words(name) & {
                "step",
                "heater",
                "profile",
            }
            noun = "step" if is_step or (parts and not name) else "sensor"
            parts.append(cell if number(cell) is None else f"{noun} {number(cell):.12g}")
        label = " ".join(parts)
        if len(self.columns.sensors) > 1:
            return [f"{ESCAPE}{label} {name}" for name in self.columns.channels]
        return [label if number(key[0]) is None else ESCAPE + label]  # it may be "humidity"

    def add(self, line: Line) -> list[Line | None]:
        """The rows that this one completes, with None for one that was lost."""
        cells = self._shape.cells(line)
        if (key := tuple(cells[at] for at in self._keys)) not in self._order:
            raise FormatError(
                f"{' '.join(key)[:40]!r} is not among the first rows' sensors or steps"
            )
        row = structs.replace(line, cells=cells)
        return [self._join(sample) for sample in self._cycle.add(key, row)]

    def finish(self) -> list[Line | None]:
        return [self._join(sample) for sample in self._cycle.finish()]

    def reset(self) -> None:
        self._cycle.reset()

    def _join(self, sample: Sample | None) -> Line | None:
        if sample is None:
            return None
        first, sensors = next(iter(sample.values())), self.columns.sensors
        cells = [first.cells[at] for at in self.columns.roles.values()]
        for key in self._order:
            cells += [sample[key].cells[at] if key in sample else "nan" for at in sensors]
        return Line(NAMED, cells, self._names, "", first.stamp, "", first.phase, first.number)
