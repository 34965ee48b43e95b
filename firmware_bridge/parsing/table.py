"""Turns rows, one for each sample, into Blocks.

A Table is made from the first rows, which settle its columns and its clock. Each row is then
parsed into a record: its count, the clock's ticks, phase, temperature, humidity, and the sensors.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from firmware_bridge.errors import NOT_UTF_8, FormatError, MixedRowsError
from firmware_bridge.parsing import bulk
from firmware_bridge.parsing.cells import MISSING, NumberReader, number, phase_number, readers
from firmware_bridge.parsing.clock import MAX_TICKS, Clock, steps_from
from firmware_bridge.parsing.columns import choose, title
from firmware_bridge.parsing.header import RowShape
from firmware_bridge.parsing.lines import Line
from firmware_bridge.parsing.names import celsius_scale, role
from firmware_bridge.samples import Block, Floats, Hello, Phase
from firmware_bridge.settings import WireFormat

DEFAULT_RATE_HZ = 1.0
COUNT, TICKS, PHASE, TEMPERATURE, HUMIDITY, SENSORS = range(6)  # positions in a record
CLIMATE = {"temperature": TEMPERATURE, "humidity": HUMIDITY}


class Table:
    def __init__(
        self,
        shape: RowShape,
        rows: Sequence[Line],
        wire: WireFormat,
        expected: Sequence[str],
        is_file: bool,
    ) -> None:
        """Raises FormatError if the rows hold no sensors, or do not fit the config."""
        self._shape, self._wire, self._is_file = shape, wire, is_file
        names, cells = shape.names, shape.columns(rows)
        self.columns = choose(names, cells, wire, expected)
        roles = self.columns.roles
        numeric = {at: cells[at] for at in (*self.columns.sensors, *roles.values())}
        self._readers = readers(numeric, wire.decimal, strict=is_file)
        self.clock = self._find_clock(rows, cells)
        self.rate_hz = wire.rate_hz or (self.clock.rate_hz if self.clock else None)
        self._hello = Hello(self.columns.channels, self.rate_hz or DEFAULT_RATE_HZ, wire.units)
        self.ignored = {
            title(names, at): why
            for at, why in sorted(self.columns.reasons.items())
            if names[at] or any(cells[at])
        }
        # If one of these changes after all, the rows are from different sensors or heater steps.
        self._keys = {
            at: cells[at][0]
            for at in self.columns.reasons
            if role(names[at]) == "key" and len(set(cells[at])) == 1
        }
        at = roles.get("temperature")
        self._scale = (0, 1) if at is None else celsius_scale(names[at], self._readers[at].unit)
        self._has_phase_words = "phase" in roles and number(cells[roles["phase"]][0]) is None
        self.has_marks = "phase" in roles or bool(wire.markers)  # of the valves
        self._mark = self._bulk_mark()
        self.refuses_restarts = False
        self._count = 0
        self._ticks = math.nan  # of the last row
        self._records: list[Floats | list[list[float]]] = []

    def _find_clock(self, rows: Sequence[Line], cells: Sequence[Sequence[str]]) -> Clock | None:
        """The time column or, failing that, a serial monitor's stamps."""
        if (at := self.columns.roles.get("time")) is not None:
            clock = Clock(self._shape.names[at], cells[at], self._readers[at], self._wire)
            if clock.runs_backwards and self._is_file:
                raise FormatError(
                    f"its time ({title(self._shape.names, at)}) runs backwards; sort the rows "
                    "oldest first, or name another column with `time` in [wire]"
                )
            if not (clock.runs_backwards or (clock.is_stopped and not clock.is_text)):
                return clock
            del self.columns.roles["time"]
            self.columns.reasons[at] = "a time that does not advance"
        stamps = [row.stamp for row in rows]
        if all(stamps):
            return Clock("", stamps, NumberReader([], None, False), self._wire)
        return None

    def _bulk_mark(self) -> str | None:
        """The decimal mark, if rows are plain enough to be read in bulk."""
        first, roles = self._shape.first, self.columns.roles
        used = self._readers.values()
        marks = {reader.mark for reader in used} - {None}
        if first.names or first.tag or first.stamp or first.separator == "[" or len(marks) > 1:
            return None
        if any(reader.unit or any(reader.around) for reader in used) or (
            self.clock and "time" not in roles
        ):
            return None
        return None if marks == {first.separator} else marks.pop() if marks else "."

    @property
    def hello(self) -> Hello:
        return replace(self._hello, rate_hz=self.rate_hz) if self.rate_hz else self._hello

    def add(self, line: Line) -> None:
        """Raises FormatError naming the column at fault."""
        cells, roles = self._shape.cells(line), self.columns.roles
        record = [self._count, math.nan, float(line.phase), math.nan, math.nan]
        record += [self._read(cells, at, self._readers[at]) for at in self.columns.sensors]
        if (at := roles.get("phase")) is not None:
            record[PHASE] = self._read(cells, at, phase_number, "baseline, sample, purge or 0 to 2")
        for name, place in CLIMATE.items():
            if (at := roles.get(name)) is not None and not MISSING.fullmatch(cells[at]):
                record[place] = self._read(cells, at, self._readers[at])
        for at, key in self._keys.items():
            if cells[at] != key:
                raise MixedRowsError(
                    f"{title(self._shape.names, at)} changes from {key!r} to {cells[at][:40]!r}, "
                    "but a row for each sensor or step must come by turns, in order of time"
                )
        if self.clock:
            if (at := roles.get("time")) is not None:
                ticks = self._read(cells, at, self.clock.read, "a time")
            elif (stamp := self.clock.read(line.stamp)) is not None:
                ticks = stamp
            else:
                raise FormatError("it has no time stamp, unlike the other rows")
            if not abs(ticks) < MAX_TICKS:
                raise FormatError(f"its time should be a finite number, not {ticks}")
            is_back = self.refuses_restarts and ticks < self._ticks
            if is_back and self.clock.restarts(np.array([ticks - self._ticks]))[0]:
                raise FormatError("its time is before that of the row above")
            record[TICKS] = self._ticks = ticks
        if self._records and isinstance(self._records[-1], list):
            self._records[-1].append(record)
        else:
            self._records.append([record])
        self._count += 1

    def _read(
        self,
        cells: list[str],
        at: int,
        read: Callable[[str], float | None],
        wanted: str = "a number",
    ) -> float:
        if (value := read(cells[at])) is None:
            if "\ufffd" in cells[at] and self._is_file:
                raise FormatError(NOT_UTF_8)
            name = f" ({self._shape.names[at][:40]!r})" if self._shape.names[at] else ""
            raise FormatError(f"column {at + 1}{name} should be {wanted}, not {cells[at][:40]!r}")
        return value

    def add_plain(self, text: str, marked: Phase) -> bool:
        """Add many lines at once. False, with none added, unless all of them are plain rows."""
        if self._mark is None:
            return False
        first, roles = self._shape.first, self.columns.roles
        places = {"time": TICKS, "phase": PHASE} | CLIMATE
        worded = {"time": self.clock.read} if self.clock and self.clock.is_text else {}
        worded |= {"phase": phase_number} if self._has_phase_words else {}
        numeric = {places[name]: at for name, at in roles.items() if name not in worded}
        wanted = [*map(numeric.get, range(SENSORS)), *self.columns.sensors]
        widths = len(self._shape.names), len(first.cells)
        records = bulk.numbers(text, first.separator, widths, wanted, self._mark)
        if records is None:
            return False
        for at, cell in self._keys.items():
            if set(bulk.column(text, first.separator, at)) != {cell}:
                return False
        records[:, COUNT] = np.arange(self._count, self._count + len(records))
        if "phase" not in roles:
            records[:, PHASE] = marked
        for name, read in worded.items():
            cells = bulk.column(text, first.separator, roles[name])
            read = cache(read) if name == "phase" else read
            records[:, places[name]] = np.array([*map(read, cells)], dtype=np.float64)
        phase, ticks = records[:, PHASE], records[:, TICKS]
        if "phase" in roles and not ((phase == 0) | (phase == 1) | (phase == 2)).all():
            return False
        if self.clock:
            if not abs(ticks).max() < MAX_TICKS or (steps_from(self._ticks, ticks) < 0).any():
                return False
            self._ticks = float(ticks[-1])
        self._records.append(records)
        self._count += len(records)
        return True

    def skip(self) -> None:
        """Leave a jump in the time for a sample that was lost."""
        self._count += 1

    def drain(self) -> list[Hello | Block]:
        """The rows added since the last call. A Hello marks where the clock starts again."""
        if not self._records:
            return []
        parts, self._records = self._records, []
        records = np.asarray(parts[0], np.float64) if len(parts) == 1 else np.concatenate(parts)
        time, restarts = records[:, COUNT] / (self.rate_hz or DEFAULT_RATE_HZ), list[int]()
        if self.clock:
            time, restarts = self.clock.times(records[:, TICKS], time)
        roles = self.columns.roles
        zero, degree = self._scale
        temperature = (records[:, TEMPERATURE] - zero) / degree if "temperature" in roles else None
        block = Block(
            np.ascontiguousarray(records[:, SENSORS:]),
            time,
            records[:, PHASE].astype(np.uint8) if self.has_marks else None,
            temperature,
            records[:, HUMIDITY].copy() if "humidity" in roles else None,
        )
        events: list[Hello | Block] = []
        for start, stop in zip([None, *restarts], [*restarts, None], strict=True):
            events += [] if start is None else [self.hello]
            events += [] if stop == 0 else [block[start:stop]]
        return events
