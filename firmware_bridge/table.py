"""Turns the rows of one table of text into Blocks, for the serial port and recordings alike.

A Table is made from the first rows, which settle its columns and its clock. Each row is then
parsed into a record: ticks of that clock, phase, temperature, humidity, and the sensors.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from firmware_bridge.columns import (
    DAY,
    SECONDS_IN,
    choose,
    is_prose,
    seconds_per_tick,
    typical_step,
)
from firmware_bridge.errors import FormatError
from firmware_bridge.lines import Line, number, phase_number, time_of_day
from firmware_bridge.samples import Block, Floats, Hello, Phase
from firmware_bridge.settings import Column, WireFormat

DEFAULT_RATE_HZ = 1.0
TICKS, PHASE, TEMPERATURE, HUMIDITY, SENSORS = range(5)  # positions in a record
ROLES = ("time", "phase", "temperature", "humidity")
MILLIS_WRAP = 2.0**32
MAX_TICKS = 1e19
UNIT = re.compile(r"[(\[]?(m?[sV]|k?(Ω|[oO]hms?)|[vV]olts|counts|ppm|°?C|%(RH)?|[hk]Pa|-|)[)\]]?")


def find_header(headings: Iterable[Line], row: Line) -> Line | None:
    """The last heading with a name for each column, if the rows do not name their own."""
    fitting = [
        line
        for line in headings
        if line.separator == row.separator
        and row.width <= len(line.cells)
        and max(row.width - 1, min(row.width, 2)) <= line.width <= len(row.cells)
    ]
    headers = [line for line in fitting if not row.names and _holds_names(line)]
    return headers[-1] if headers else None


def _holds_names(line: Line) -> bool:
    """Unlike a message, units or a damaged row. A sensor may go by its part number."""
    if line.separator == " " and is_prose(line.cells):
        return False
    if all(UNIT.fullmatch(cell) for cell in line.cells):
        return False
    return all(cell.isdigit() or number(cell) is None for cell in line.cells)


class Table:
    def __init__(self, rows: Sequence[Line], header: Line | None, wire: WireFormat) -> None:
        """`rows` all have one shape. Raises ValueError if they do not fit the config."""
        self.header = header
        self.first = rows[0]
        self._wire = wire
        width = self.first.width
        names = header.cells[: max(width, header.width)] if header else [""] * width
        self._names = self.first.names or names
        cells = [self._cells(row) for row in rows]
        self.columns = choose(self._names, cells, wire)
        self._roles = dict(self.columns.roles)
        self._read_time, self._wrap = number, MILLIS_WRAP
        self._last_ticks, self._wrapped = -MAX_TICKS, 0.0
        self._tick_seconds: float | None = None  # None when the ticks just count rows
        self._count = 0
        self.rate_hz = wire.rate_hz  # None when neither config nor clock tells it
        if "time" in self._roles:
            self._set_clock([row[self._roles["time"]] for row in cells])
        self._hello = Hello(self.columns.channels, self.rate_hz or DEFAULT_RATE_HZ, wire.units)

    def _set_clock(self, cells: list[str]) -> None:
        if time_of_day(cells[0]) is not None:
            self._read_time, self._wrap = time_of_day, DAY
        ticks = np.array([self._read_time(cell) for cell in cells], dtype=np.float64)
        name = "s" if self._wrap == DAY else self._names[self._roles["time"]]
        unit = seconds_per_tick(name, ticks, self._wire)
        step = typical_step(ticks)
        with np.errstate(all="ignore"):
            steps = np.diff(ticks)
        if step == 0 or (steps == 0).mean() > 0.2:  # too coarse to time single rows
            del self._roles["time"]
            changes = np.flatnonzero(steps > 0)
            if len(changes) > 1:
                seconds = float(np.median(steps[changes])) * unit
                self.rate_hz = self.rate_hz or rounded(float(np.diff(changes).mean()) / seconds)
            return
        self._tick_seconds = unit
        if step > 0 and len(usual := steps[abs(steps - step) < step / 2]):
            self.rate_hz = self.rate_hz or rounded(1 / float(usual.mean()) / unit)

    @property
    def hello(self) -> Hello:
        return replace(self._hello, rate_hz=self.rate_hz) if self.rate_hz else self._hello

    def pinned(self) -> WireFormat:
        """The config that reads these rows in this way with no guessing, even without a header."""
        keys: Sequence[Column] = self.first.names or range(1, len(self._names) + 1)
        units = (unit for unit, seconds in SECONDS_IN.items() if seconds == self._tick_seconds)
        return structs.replace(
            self._wire,
            rate_hz=self.hello.rate_hz,
            sensors=tuple(keys[at] for at in self.columns.sensors),
            time_units=next(units, None),
            **{role: keys[at] for role, at in self._roles.items()},
        )

    def _cells(self, line: Line) -> list[str]:
        """The line's cells, in the order of the table's columns."""
        width = len(self._names)
        if self.first.names and line.names != self.first.names:
            named = dict(zip(line.names, line.cells, strict=False))
            return [named.get(name, "") for name in self._names]
        if line.separator != self.first.separator or not line.width <= width <= len(line.cells):
            raise FormatError(f"expected {width} columns like the other rows, found {line.width}")
        return line.cells

    def parse(self, line: Line, marked: Phase) -> list[float]:
        """One record. Raises ValueError naming the column at fault."""
        cells = self._cells(line)
        record = [self._count, float(marked), math.nan, math.nan]
        record += [self._read(cells, at, number, "a number") for at in self.columns.sensors]
        if (at := self._roles.get("phase")) is not None:
            record[PHASE] = self._read(cells, at, phase_number, "baseline, sample, purge or 0 to 2")
        for place in (TEMPERATURE, HUMIDITY):
            if (at := self._roles.get(ROLES[place])) is not None and cells[at]:
                record[place] = self._read(cells, at, number, "a number")
        if (at := self._roles.get("time")) is not None:
            record[TICKS] = self._read(cells, at, self._advance, "a time after the row before")
        self._count += 1
        return record

    def _read(
        self, cells: list[str], at: int, read: Callable[[str], float | None], wanted: str
    ) -> float:
        if (value := read(cells[at])) is None:
            name = f" ({self._names[at][:40]!r})" if self._names[at] else ""
            raise FormatError(f"column {at + 1}{name} should be {wanted}, not {cells[at][:40]!r}")
        return value

    def _advance(self, cell: str) -> float | None:
        """Move the clock on to the cell's time, past midnight or an overflow of millis()."""
        ticks = self._read_time(cell)
        if ticks is None or not abs(ticks) < MAX_TICKS:
            return None
        if ticks < self._last_ticks:
            if not 0 < ticks + self._wrap - self._last_ticks < self._wrap / 24:
                return None
            self._wrapped += self._wrap
        self._last_ticks = ticks
        return ticks + self._wrapped

    def parse_plain(self, texts: Sequence[str], marked: Phase) -> Floats | None:
        """Records (n, SENSORS + channels) at C speed, or None unless all lines are plain rows."""
        separator = self.first.separator
        if self.first.names or self._wrap == DAY or separator == "[":
            return None
        try:
            rows = np.loadtxt(texts, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
        except ValueError:
            return None
        if rows.shape[1] != len(self._names):
            return None
        records = rows[:, [self._roles.get(role, 0) for role in ROLES] + self.columns.sensors]
        if "phase" not in self._roles:
            records[:, PHASE] = marked
        elif not (records[:, PHASE, None] == (0, 1, 2)).any(axis=1).all():
            return None
        ticks = records[:, TICKS]
        if "time" not in self._roles:
            ticks[:] = np.arange(self._count, self._count + len(rows))
        elif self._last_ticks <= ticks[0] <= ticks[-1] < MAX_TICKS and _is_sorted(ticks):
            self._last_ticks = float(ticks[-1])
            ticks += self._wrapped
        else:
            return None
        self._count += len(rows)
        return records

    def skip(self, line: Line) -> None:
        """If the line looks like a damaged row rather than a message, leave a jump in the time."""
        first = self.first
        alike = len(set(line.names) & set(first.names)) if first.names else line.numbers()
        self._count += line.separator == first.separator and 2 * alike >= first.width

    def block(self, records: Floats) -> Block:
        ticks, roles = records[:, TICKS], self._roles
        rate_hz = self.rate_hz or DEFAULT_RATE_HZ
        return Block(
            np.ascontiguousarray(records[:, SENSORS:]),
            ticks * self._tick_seconds if self._tick_seconds else ticks / rate_hz,
            records[:, PHASE].astype(np.uint8) if "phase" in roles or self._wire.markers else None,
            records[:, TEMPERATURE].copy() if "temperature" in roles else None,
            records[:, HUMIDITY].copy() if "humidity" in roles else None,
        )


def _is_sorted(ticks: Floats) -> bool:
    return bool((ticks[1:] >= ticks[:-1]).all())


def rounded(rate_hz: float) -> float:
    """A measured rate to two figures, so that a rig measures much the same each time."""
    return float(f"{rate_hz:.2g}")
