"""Splits one line of text into cells, and reads a cell as a number.

A line is JSON, `name:value` pairs, or cells between tabs, semicolons, commas or spaces.
"""

import csv
import math
import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec

from firmware_bridge.samples import Phase

MAX_LINE = 8192
NAMED = "named"  # in place of a separator, for JSON objects and pairs

MONITOR_STAMP = re.compile(r"^\d\d:\d\d:\d\d[.:]\d+ -> ")  # the Arduino serial monitor adds these
PAIR = re.compile(r"(?<![^\s,;|])([^\W\d][^\s,;|:=]*(?: \d+)?) ?[:=] *([^\s,;|]+)")
QUOTED = re.compile(r'"[^"]*"')
UNIT_SUFFIX = re.compile(r"(?<=\d) ?(?:°?C|%|%RH|V|ppm)$")
GROUPED = re.compile(r"-?\d{1,3}([\s'’.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")  # 12 345,6
SPACED_DECIMAL_COMMAS = re.compile(r"(?:-?\d+(?:,\d+)? +)+-?\d+(?:,\d+)?")
CLOCK = re.compile(r"(?<!\d)(\d\d?:\d\d:\d\d)(?:[.,](\d+))? ?([ap]m)?", re.IGNORECASE)
PHASES = {phase.name: float(phase) for phase in Phase}


class Shape(NamedTuple):
    """What the rows of one table have in common."""

    separator: str
    width: int
    names: frozenset[str]


class Line(NamedTuple):
    separator: str
    cells: list[str]
    names: tuple[str, ...] = ()  # of the cells, when the line names them itself

    @property
    def width(self) -> int:
        """The number of cells, without empty ones at the end."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width

    @property
    def shape(self) -> Shape:
        return Shape(self.separator, self.width, frozenset(self.names))

    def numbers(self) -> int:
        return sum(number(cell) is not None for cell in self.cells)

    def is_row(self) -> bool:
        """Whether it is mostly numbers, as titles, headers and boot messages are not."""
        return 2 * self.numbers() > sum(map(bool, self.cells))


def split(text: str) -> Line:
    text = MONITOR_STAMP.sub("", text.strip(" \r\n"))
    if text.startswith(("{", "[")) and (line := _split_json(text)):
        return line
    if (":" in text or "=" in text) and len(pairs := PAIR.findall(text)) > 1:
        return Line(NAMED, [cell for _, cell in pairs], tuple(name for name, _ in pairs))
    unquoted = QUOTED.sub("", text)
    separator = next((mark for mark in "\t;,|" if mark in unquoted), " ")
    if separator == "," and " " in text and SPACED_DECIMAL_COMMAS.fullmatch(text):
        separator = " "
    if '"' in text and "\r" not in text:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    else:
        cells = text.split(None if separator == " " else separator)
    return Line(separator, [cell.strip().rstrip(",") for cell in cells])


def _split_json(text: str) -> Line | None:
    try:
        leaves = list(_leaves("", msgspec.json.decode(text)))
    except (msgspec.DecodeError, RecursionError):
        return None
    cells = [cell for _, cell in leaves]
    if text.startswith("["):
        return Line("[", cells)
    return Line(NAMED, cells, tuple(name for name, _ in leaves))


def _leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, item)
    elif isinstance(value, list):
        for index, item in enumerate(value, 1):
            yield from _leaves(f"{name}{index}", item)
    else:
        yield name, "nan" if value is None else str(value)


def number(cell: str) -> float | None:
    """A decimal point or comma will do. Arduino prints "ovf" for a number too large for it."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        if grouped := GROUPED.fullmatch(cell):
            return number(cell.replace(grouped[1], ""))
        if unit := UNIT_SUFFIX.search(cell):
            return number(cell[: unit.start()])
        return math.nan if cell == "ovf" else None


def time_of_day(cell: str) -> float | None:
    """Seconds since midnight. The date, however it is spelled, is not needed."""
    if not (found := CLOCK.search(cell)):
        return None
    clock, fraction, half = found.groups("")
    try:
        moment = datetime.strptime(clock + half, "%I:%M:%S%p" if half else "%H:%M:%S")
    except ValueError:
        return None
    return (moment - datetime(1900, 1, 1)).total_seconds() + float(f"0.{fraction}")


def phase_number(cell: str) -> float | None:
    value = PHASES.get(cell.upper(), number(cell))
    return value if value in PHASES.values() else None
