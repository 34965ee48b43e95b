"""How a board's lines make samples. The port and recordings are both read through a Layout.

It is worked out from the first lines, in steps that each pass rows to the next:

    lines -> Gatherer (several lines a sample) -> Pivot (a row a sensor or step) -> Table -> Blocks

Most boards need only the Table.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby, pairwise

from msgspec import structs

from firmware_bridge.errors import FormatError
from firmware_bridge.parsing.cells import number
from firmware_bridge.parsing.clock import SECONDS_IN
from firmware_bridge.parsing.header import Heading, RowShape, find_header, fits
from firmware_bridge.parsing.lines import Line, Shape
from firmware_bridge.parsing.multiline import Gatherer, sensors_in
from firmware_bridge.parsing.names import names_sensor
from firmware_bridge.parsing.pivot import Pivot, find_keys, may_be_keyed, unmarked_period
from firmware_bridge.parsing.table import Table
from firmware_bridge.samples import Block, Hello, Phase
from firmware_bridge.settings import Column, WireFormat

ENOUGH_ROWS = 12  # to tell a counter from a sensor
ENOUGH_JOINED_ROWS = 4  # to give the rate, where names have settled the rest


class NoRowsError(FormatError):
    """The lines so far are only words."""


class Layout:
    """Add the lines that it was made from, too: making it consumes none."""

    def __init__(
        self,
        lines: Sequence[Line],
        wire: WireFormat,
        *,
        is_file: bool,
        heading: Heading | None = None,
        expected: Sequence[str] = (),
    ) -> None:
        """`heading` stands in for a header that was missed. `expected` is a model's channels."""
        self._wire = wire
        self.ignored: dict[str, str] = {}
        self.notes: list[str] = []
        self.header: Line | None = None
        self.incomplete = 0  # samples that lacked one of their lines
        self._other_lines: set[Shape] = set()
        self._pivot: Pivot | None = None
        rows = _without_countdowns([line for line in lines if line.is_row()])
        anchor = _anchor(rows)
        gatherer = Gatherer(rows, anchor, expected)
        self._gatherer = gatherer if gatherer.is_needed and not _has_header(lines, anchor) else None
        if self._gatherer:
            self.ignored |= gatherer.ignored
            joined = _rehearse(gatherer, rows)
            self._shape = RowShape(joined[0])
        else:
            if not (is_file or wire.sensors or _is_array(anchor)):
                raise NoRowsError("a text board needs two columns, unless `sensors` is set")
            joined = self._read_header(lines, anchor, heading, is_file)
        self._set_aside(rows, anchor)
        self.first = anchor
        self.start = next(row for row in rows if self._is_ours(row) and row is not self.header)
        shape, columns = self._shape, self._shape.columns(joined)
        if keys := find_keys(shape.names, columns, wire):
            self._pivot = pivot = Pivot(shape, columns, keys, wire, expected)
            if pivot.is_grouped:
                raise FormatError("its rows are grouped by sensor or step; sort them by time")
            self.ignored |= pivot.ignored
            joined = _rehearse(pivot, joined)
            shape, wire = RowShape(joined[0]), pivot.wire
        self.table = Table(shape, joined, wire, expected, is_file)
        sensors = [columns[at] for at in self.table.columns.sensors] if not keys else []
        if not wire.sensors and (period := unmarked_period(sensors)):
            raise FormatError(
                f"its rows seem to come by turns from {period} banks, sensors or heater steps, but "
                "nothing in them says which; print a tag or an index in each, name its column with "
                "`channel_by` in [wire], or set `sensors` there to read them as they are"
            )
        self.table.refuses_restarts = not (is_file or self._gatherer or self._pivot)
        self.ignored |= self.table.ignored
        self.notes += self.table.columns.notes + (self._pivot.columns.notes if self._pivot else [])
        self.notes += self.table.clock.notes if self.table.clock else []
        self.keys = keys
        self.rows = joined  # a row for each sample in `lines`
        is_plain = (
            self._pivot.is_plain if self._pivot else all(map(names_sensor, self.hello.channels))
        )
        needed = ENOUGH_JOINED_ROWS if is_plain and (keys or self._gatherer) else ENOUGH_ROWS
        # Whether more lines could not change it, and whether it is fit to use if none come.
        self.is_usable = len(joined) >= needed and (not self._pivot or self._pivot.sure)
        self.sure = self.is_usable and gatherer.sure and self.table.columns.sure
        self.sure = self.sure and bool(keys or not may_be_keyed(shape.names, columns))

    def _read_header(
        self, lines: Sequence[Line], anchor: Line, heading: Heading | None, is_file: bool
    ) -> list[Line]:
        """Sets the shape of rows like `anchor`, and returns those rows."""
        shape = anchor.shape
        alike = [n for n, line in enumerate(lines) if line.shape == shape and line.is_row()]
        rows = [lines[n] for n in alike]
        self.header = find_header(lines[: alike[0]], rows, is_file)
        if self.header is rows[0]:
            rows = [row for row in rows if row.cells != rows[0].cells] or rows
        elif self.header is None and anchor.separator != " ":  # some boards repeat their header
            later = (line for line in lines[alike[0] :] if not line.is_row())
            named = (line for line in later if any(map(names_sensor, line.cells)))
            self.header = next((line for line in named if fits(line, anchor)), None)
        if self.header is None and heading and heading.describes(rows):
            self.header = Line(heading.separator, [*heading.names])
            self.notes.append("the board's header had gone by, so the one it sent before is used")
        tags = {row.tag for row in rows}
        self._shape = RowShape(anchor, self.header, anchor.tag if len(tags) == 1 else "")
        whole = []
        for row in rows:
            with suppress(FormatError):
                self._shape.cells(row)
                whole.append(row)
        return whole or [anchor]

    def _set_aside(self, rows: Sequence[Line], anchor: Line) -> None:
        """Lines of numbers that keep coming between the rows, but cannot be joined to them."""
        others = [row for row in rows if not self._is_ours(row)]
        counts = Counter(row.shape for row in others)
        ours = len(rows) - len(others)
        for row in others:
            if counts[row.shape] < 3 or row.shape in self._other_lines:
                continue
            doubles = any(one.shape == row.shape == two.shape for one, two in pairwise(rows))
            is_alternate = counts[row.shape] >= ours - 1 and len(row.cells) != len(anchor.cells)
            if not doubles and (is_alternate or not self._shape.resembles(row)):
                self._other_lines.add(row.shape)
                self.ignored[f"lines like {row.excerpt}"] = "they do not have the rows' columns"

    def _is_ours(self, line: Line) -> bool:
        if self._gatherer:
            return self._gatherer.accepts(line)
        if line.names and self._shape.first.names:
            return sensors_in(self._shape.first) <= set(line.names)
        return line.shape == self._shape.first.shape

    @property
    def hello(self) -> Hello:
        return self.table.hello

    @property
    def is_multiline(self) -> bool:
        """If so, lines of words are likely to be the titles of its samples."""
        return self._gatherer is not None

    @property
    def heading(self) -> Heading | None:
        return Heading(self.header.separator, tuple(self.header.cells)) if self.header else None

    def add(self, line: Line) -> bool:
        """False for a line that is no row. Raises FormatError for a row that is damaged."""
        if self._gatherer:
            if not (line.is_row() and self._gatherer.accepts(line)):
                return line.shape in self._other_lines
            self._add_rows(self._gatherer.add(line))
        elif line.is_comment:
            return False
        elif not (self.header and line.cells == self.header.cells):  # joined logs repeat it
            try:
                self._add_rows([line])
            except FormatError:
                if self._other_lines and line.shape in self._other_lines:
                    return True
                if self._shape.resembles(line):
                    raise
                return False
        return True

    def _add_rows(self, rows: Iterable[Line | None], is_pivoted: bool = False) -> None:
        for row in rows:
            if row is None:
                self.incomplete += 1
                self.table.skip()
            elif self._pivot and not is_pivoted:
                self._add_rows(self._pivot.add(row), is_pivoted=True)
            else:
                self.table.add(row)

    def add_plain(self, text: str, marked: Phase) -> bool:
        """Add many lines at once. False, with none added, unless all of them are plain rows."""
        return self.table.add_plain(text, marked)

    def skip(self) -> None:
        """A row was damaged. If it was part of a sample, the lack of it shows by itself."""
        if not (self._gatherer or self._pivot):
            self.table.skip()

    def finish(self) -> None:
        """No more lines will come."""
        if self._gatherer:
            self._add_rows(self._gatherer.finish())
        if self._pivot:
            self._add_rows(self._pivot.finish(), is_pivoted=True)

    def drain(self) -> list[Hello | Block]:
        return self.table.drain()

    def pinned(self) -> WireFormat:
        """The config that reads these lines in this way with no guessing, even with no header."""
        shape, clock = self._shape, self.table.clock
        columns = (self._pivot or self.table).columns
        keys: Sequence[Column] = shape.first.names or range(1, len(shape.names) + 1)
        units = (unit for unit, seconds in SECONDS_IN.items() if clock and seconds == clock.unit)
        return structs.replace(
            self._wire,
            rate_hz=self.hello.rate_hz,
            sensors=tuple(keys[at] for at in columns.sensors),
            channel_by=tuple(keys[at] for at in self.keys),
            time_units=next(units, None),
            **{role: keys[at] for role, at in columns.roles.items()},
        )


def _without_countdowns(rows: Sequence[Line]) -> list[Line]:
    """Less each run of lines such as `Heating MQ2: 20`, in which one number counts."""
    kept = []
    for shape, alike in groupby(rows, lambda row: row.shape):
        run = list(alike)
        values = (
            [number(row.cells[0]) or 0 for row in run] if shape.names and shape.width == 1 else []
        )
        if len(values) < 4 or {two - one for one, two in pairwise(values)} not in ({1}, {-1}):
            kept += run
    return kept


def _anchor(rows: Sequence[Line]) -> Line:
    """A typical row. Of the kinds that are common and may hold sensors, the widest."""
    if not rows:
        raise NoRowsError("it has no rows of numbers; a recording has a line for each sample")
    counts = Counter(row.shape for row in rows)
    # Not the first of a shape if there are more: it may be a header, or cut short.
    examples = {row.shape: row for row in rows}
    likely = [row for row in examples.values() if not row.names or sensors_in(row)]
    arrays = [row for row in likely if _is_array(row) and counts[row.shape] > 1]
    candidates = arrays or likely or list(examples.values())
    most = max(counts[row.shape] for row in candidates)
    common = [row for row in candidates if 2 * counts[row.shape] > most]
    shape = max(common, key=lambda row: (row.numbers(), counts[row.shape], row.width)).shape
    alike = [row for row in rows if row.shape == shape]
    return max(alike[1:4] or alike, key=Line.numbers)


def _has_header(lines: Sequence[Line], anchor: Line) -> bool:
    """If so, the rows under it are whole samples, whatever comes between them."""
    return any(not line.is_row() and fits(line, anchor) for line in lines if line.width > 2)


def _is_array(row: Line) -> bool:
    """Unlike a countdown at boot."""
    return row.width > 1 or any(map(names_sensor, row.names))


def _rehearse(step: Gatherer | Pivot, rows: Sequence[Line]) -> list[Line]:
    """What a step makes of the first rows. It is left ready to be given them again."""
    joined: list[Line | None] = []
    for row in rows:
        joined += step.add(row)
    joined += step.finish()
    step.reset()
    if not any(joined):
        raise NoRowsError("it ends before one whole sample")
    return [row for row in joined if row]
