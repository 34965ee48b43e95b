"""Finds the header of a table's rows, and lines up each row's cells with it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from firmware_bridge.errors import NOT_UTF_8, FormatError, LineError
from firmware_bridge.parsing.cells import KNOWN_UNIT, number
from firmware_bridge.parsing.lines import Line, split_at
from firmware_bridge.parsing.names import is_prose, names_sensor, role

UNIT_CELL = re.compile(rf"[(\[]?(?:{KNOWN_UNIT}|units?|a\.?u\.?|:?-+:?|)[)\]]?")
# Between the names of a header that is spaced otherwise than its rows.
OTHER_GAPS = tuple(map(re.compile, (r"\s*[,;|\t]\s*", r"\s{2,}", r"\s+(?![\s(\[])")))
HEADER_TAG = re.compile(r"^[^\W\d][\w ]*: *(?=\w)")


class Heading(Struct, frozen=True):
    """A board's header, kept for a connection that begins after the header has gone by."""

    separator: str
    names: tuple[str, ...]

    def describes(self, rows: Sequence[Line]) -> bool:
        """Not if the firmware has changed so that its width differs, or its time is no clock."""
        if not fits(Line(self.separator, [*self.names]), rows[-1]):
            return False
        for at, name in enumerate(self.names):
            if role(name) == "time" and name.casefold() != "t":
                ticks = [
                    tick
                    for row in rows
                    if (tick := number("".join(row.cells[at : at + 1]))) is not None
                ]
                if 8 * sum(later < tick for tick, later in pairwise(ticks)) > len(ticks):
                    return False
        return True


def is_units(cells: Sequence[str]) -> bool:
    return all(map(UNIT_CELL.fullmatch, cells))


def fits(header: Line, row: Line) -> bool:
    """Whether it has a name for each of the row's numbers, and reads like a header."""
    if header.separator != row.separator or header.names or row.names:
        return False
    needed = max((n for n, cell in enumerate(row.cells, 1) if number(cell) is not None), default=1)
    if needed > len(header.cells) or not max(needed - 1, min(needed, 2)) <= header.width:
        return False
    if header.width > len(row.cells) or is_units(header.cells):
        return False
    if header.separator == " " and is_prose(header.cells):
        return False
    return all(cell.isdigit() or number(cell) is None for cell in header.cells)


def find_header(above: Sequence[Line], rows: Sequence[Line], is_file: bool) -> Line | None:
    """The header among the lines above the rows, or the first of the rows if that is one."""
    row = rows[min(1, len(rows) - 1)]
    headers = [line for line in above if fits(line, row) and not line.is_row()]
    distinct = [line for line in headers if len(set(line.cells[: line.width])) == line.width]
    if headers:
        header = (distinct or headers)[-1]
        if "\ufffd" in "".join(header.cells) and is_file:
            raise LineError(header.number, NOT_UTF_8)
        return header
    if len(rows) > 1 and fits(rows[0], row) and _numbers_its_columns(rows[0], row):
        return rows[0]
    if spaced := next(filter(None, (_split_like(line, row) for line in reversed(above))), None):
        return spaced
    last = next((line for line in reversed(above) if not line.is_comment), None)
    is_ragged = last and last.separator == row.separator != " " and last.width > 2
    if last and is_file and is_ragged and not (last.names or last.is_row()):
        raise LineError(
            rows[0].number,
            f"it has {rows[0].width} columns, but the header names {last.width}; "
            "if numbers have decimal commas, put semicolons between the columns",
        )
    return None


def _split_like(line: Line, row: Line) -> Line | None:
    """A header such as `Time (s)  MQ 2  Temp (C)`, if it plainly names each of the row's cells."""
    if line.is_row() or row.names:
        return None
    for gap in OTHER_GAPS:
        names = gap.split(line.text.strip())
        if len(names) == row.width > 1 and all(names_sensor(name) or role(name) for name in names):
            return Line(row.separator, names, number=line.number)
    return None


def _numbers_its_columns(first: Line, second: Line) -> bool:
    """As `time,2600,2602` does, with part numbers, and pandas' `0,1,2`."""
    cells = first.cells[: first.width]
    if len(cells) > 2 and cells[cells[0] == "" :] == [
        *map(str, range(len(cells) - (not cells[0])))
    ]:
        return not all(map(str.isdigit, second.cells[: second.width]))
    pairs = zip(cells, second.cells, strict=False)
    return any(
        one[:1].isalpha() and number(one) is None and two[:1].isdigit() for one, two in pairs
    )


class RowShape:
    """The columns of rows like `first`."""

    def __init__(self, first: Line, header: Line | None = None, tag: str = "") -> None:
        self.first = first
        self._tag = tag  # which every row has
        self._numbers = first.numbers()
        self.names: Sequence[str] = first.names or [""] * first.width
        if header and not all(map(str.isdigit, filter(None, header.cells))):
            names = [" ".join(cell.split()) for cell in header.cells] + [""] * first.width
            names[0] = HEADER_TAG.sub("", names[0])
            self.names = names[: max(first.width, header.width)]

    def cells(self, line: Line) -> list[str]:
        """The line's cells, in the order of the columns."""
        if self._tag and line.tag != self._tag:
            raise FormatError(f"expected it to begin with {self._tag!r} like the other rows")
        if self.first.names and line.names != self.first.names:
            named = dict(zip(line.names, line.cells, strict=False))
            return [named.get(name, "") for name in self.names]
        width, line = len(self.names), self._split_again(line)
        if line.separator != self.first.separator or not line.width <= width <= len(line.cells):
            raise FormatError(f"expected {width} columns like the other rows, found {line.width}")
        return line.cells

    def _split_again(self, line: Line) -> Line:
        """A note in a row may hold a character that was taken for its separator."""
        separator = self.first.separator
        if line.separator == separator or separator not in ",;\t|" or separator not in line.text:
            return line
        return Line(separator, split_at(line.text, separator))

    def columns(self, rows: Sequence[Line]) -> list[tuple[str, ...]]:
        """The cells of each column."""
        return list(zip(*map(self.cells, rows), strict=False))[: len(self.names)]

    def resembles(self, line: Line) -> bool:
        """Whether a line that cannot be read is a damaged row, rather than a message."""
        first, line = self.first, line if line.is_comment else self._split_again(line)
        if line.separator != first.separator or line.is_comment:
            return False
        if first.names:
            return 2 * len(set(line.names) & set(first.names)) >= first.width
        is_as_wide = line.separator != " " and len(line.cells) == len(first.cells)
        return is_as_wide or (line.is_row() and 2 * line.numbers() >= self._numbers)
