"""The top of a feature table: its header, what each column is, and whether it is a table at all.

One column is named `gas`, `label`, `class` or the like, and one may give the `ppm`. A recording
may have a label column too, but its rows are a series in time.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby, islice

import numpy as np

from firmware_bridge.files.pieces import Text
from firmware_bridge.parsing.cells import MISSING, NumberReader, number, usual_unit
from firmware_bridge.parsing.clock import Clock, is_time
from firmware_bridge.parsing.columns import EMPTY, TEXT, numbers
from firmware_bridge.parsing.header import is_units
from firmware_bridge.parsing.lines import Line, split_at
from firmware_bridge.parsing.names import (
    ESCAPE,
    REASONS,
    feature_role,
    lettered,
    names_sensor,
    positions,
    spaced,
)
from firmware_bridge.settings import Column, WireFormat

TITLE_LINES = 60
FIRST_ROWS = 400  # from which the columns are worked out
LABEL_ROWS = 50_000  # in which a second label is looked for
NOISE = 0.005  # of a reading
SERIES_ROWS = 20  # a recording has at least this many rows of one label in a run
SERIES_SECONDS = 30.0  # exposures are further apart than this, and a recording's rows closer
GAS = re.compile(
    r"(gas|label|class|target|analyte|odou?r|smell|substance|compound|category|scent|aroma"
    r"|clase|classe|klasse|kelas|etiqueta|gaz|gás|stoff|substanz|sustancia|geruch|olor|类别|标签|气体)"
    r" ?(e?s|name|type|label|class|id)?"
)
PPM = re.compile(
    r"((gas|target|true|nominal) ?)?(ppm|conc|concentration|konzentration|concentración)"
    r" ?(in )?(ppm|numeric|value)?"
)

EXPORTED = re.compile(r"\w+:\S.*_")  # <feature set>:<channel>_<feature>, from `enose export`

Row = tuple[int, list[str]]  # a line's number and its cells


class TableHeader:
    """`names` is empty if no line can be the header. `rows` gives every row, once."""

    def __init__(self, text: Text) -> None:
        self._text = text
        lines = (line for piece in text() for line in piece.lines())
        top = list(islice(lines, TITLE_LINES))
        header = _find_header([_split(*line) for line in top])
        self.names = [" ".join(cell.split()) for cell in header.cells[: header.width]]
        below = chain((line for line in top if line[0] > header.number), lines)
        self._rest = self._split_rows(below, header.separator)

    def _split_rows(self, lines: Iterator[tuple[int, str]], separator: str) -> Iterator[Row]:
        header, has_begun = [name.casefold() for name in self.names], False
        for line_number, text in lines if header else ():
            cells = split_at(text, separator)
            if not any(cells) or text.startswith(("# ", "```")):
                continue
            if cells[0].casefold() == header[0] and [*map(str.casefold, cells)] == header:
                continue
            if has_begun or not is_units(cells):
                has_begun = True
                yield line_number, cells + [""] * (len(header) - len(cells))

    @cached_property
    def _first(self) -> list[Row]:
        return list(islice(self._rest, FIRST_ROWS))

    def rows(self) -> Iterator[Row]:
        return chain(self._first, self._rest)

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        """The first rows' cells, by column."""
        whole = [cells for _, cells in self._first if not any(cells[len(self.names) :])]
        return list(zip(*whole, strict=False))[: len(self.names)] or [("",)] * len(self.names)

    def positions(self, wanted: Sequence[Column]) -> list[int]:
        """Of the columns with these names, or none unless all are there."""
        return positions(self.names, [*map(str, wanted)])

    @cached_property
    def gas(self) -> list[int]:
        """The columns that may name the gas. One of readings that is called `gas` does not."""
        named = [at for at, name in enumerate(self.names) if GAS.fullmatch(spaced(name))]
        named = [at for at in named if "DATA" not in self.columns[at]]  # PLX-DAQ's LABEL line
        worded = [at for at in named if numbers(self.columns[at], "label") is None]
        coded = [
            at
            for at in named
            if spaced(self.names[at]) != "gas" or max(map(len, self.columns[at])) <= 2
        ]
        found = [at for at in worded if any(self.columns[at])] or coded
        return [at for at in found if spaced(self.names[at]) == "gas"] or found

    @cached_property
    def ppm(self) -> list[int]:
        return [
            at
            for at, name in enumerate(self.names)
            if PPM.fullmatch(spaced(name))
            and (numbers(self.columns[at], name) is not None or not any(self.columns[at]))
        ]

    @cached_property
    def roles(self) -> dict[int, str | None]:
        """For each other column that is not blank: None for a feature, or its role or fault."""
        letters = lettered(self.names)
        return {
            at: self._role(ESCAPE + name if at in letters else name, cells)
            for at, (name, cells) in enumerate(zip(self.names, self.columns, strict=True))
            if at not in self.gas + self.ppm and (name or any(cells))
        }

    def _role(self, name: str, cells: Sequence[str]) -> str | None:
        if EXPORTED.match(name) and numbers(cells, name) is not None:
            return None
        role = feature_role(name, usual_unit(cells)) if name else "counter"
        if GAS.fullmatch(spaced(name)) and self.gas and spaced(name) != "gas":
            return "label"
        if numbers(cells, name or "label") is not None:
            return role
        if is_time(cells[0]):
            return "time"
        if names_sensor(name) and all(map(MISSING.fullmatch, cells)):
            return None  # so that its rows are refused
        return role if name and role in REASONS else TEXT if any(cells) else EMPTY

    @property
    def features(self) -> list[int]:
        """From left to right, or by their numbers if they are named like f1, f2."""
        columns = [at for at, role in self.roles.items() if role is None]
        parts = {at: m for at in columns if (m := re.fullmatch(r"(\D*)(\d{1,9})", self.names[at]))}
        if len(parts) == len(columns) and len({m[1].casefold() for m in parts.values()}) == 1:
            return sorted(columns, key=lambda at: int(parts[at][2]))
        return columns

    def is_series(self) -> bool:
        """Whether its rows are a recording's samples."""
        labels = self.columns[self.gas[0]] if self.gas else [""] * len(self.columns[0])
        runs = [len(list(run)) for _, run in groupby(labels)]
        is_long = len(labels) >= SERIES_ROWS * len(runs)
        if any(spaced(name) == "phase" for name in self.names) and is_long:
            return True
        if len(runs) > 1:
            return is_long and self._is_timed() and self._is_smooth(runs)
        if self._is_timed():
            return True
        return is_long and (self._is_smooth(runs) or self._is_steady()) and self._has_one_label()

    def _has_one_label(self) -> bool:
        """Past the first rows too, since a long table may be sorted by gas."""
        if not self.gas or len(self._first) < FIRST_ROWS:
            return True
        at, label = self.gas[0], self.columns[self.gas[0]][0]
        rows = islice(TableHeader(self._text).rows(), LABEL_ROWS)
        return all(cells[at] in (label, "") for _, cells in rows)

    def _is_steady(self) -> bool:
        """Whether its rows differ by no more than noise."""
        columns = (numbers(self.columns[at], "") for at in self.features)
        with np.errstate(all="ignore"):
            return all(
                np.median(abs(np.diff(values))) <= NOISE * np.median(abs(values))
                for values in columns
                if values is not None
            )

    def _is_timed(self) -> bool:
        for name, cells in zip(self.names, self.columns, strict=True):
            if feature_role(name) == "time" and not EXPORTED.match(name):
                clock = Clock(name, cells, NumberReader(cells, None, False), WireFormat())
                if clock.rate_hz and clock.rate_hz * SERIES_SECONDS >= 1:
                    return True
        return False

    def _is_smooth(self, runs: Sequence[int]) -> bool:
        """Whether each row of a label follows on from the last, as exposures do not."""
        ratios = []
        for at in self.features:
            if (values := numbers(self.columns[at], "")) is not None:
                parts = np.split(values, np.cumsum(runs[:-1], dtype=int))
                with np.errstate(all="ignore"):
                    spread = sum(len(part) * part.var() for part in parts)
                    steps = sum((np.diff(part) ** 2).sum() for part in parts)
                    ratios += [steps / spread] if 0 < spread < np.inf else []
        return bool(ratios and np.median(ratios) < 0.7)  # it is 2 for independent rows


def _split(line_number: int, text: str) -> Line:
    separator = max(",;\t|", key=text.count)
    return Line(separator, split_at(text.removeprefix("# "), separator), number=line_number)


def _names_gas(line: Line) -> bool:
    return any(GAS.fullmatch(spaced(cell)) for cell in line.cells if len(cell) < 20)


def _find_header(lines: Sequence[Line]) -> Line:
    """Of the lines of names above the first row, the last that is wide enough and names the gas."""
    lines = [line for line in lines if line.width > 1] or lines
    rows = [line for line in lines if any(number(cell) is not None for cell in line.cells)]
    rows = rows[1:] if rows and _names_gas(rows[0]) else rows  # as in gas,2600,2602
    width = Counter(row.width for row in reversed(rows)).most_common(1)[0][0] if rows else 0
    first = next((row.number for row in rows if 2 * row.width > width + (width > 1)), None)
    above = [
        line
        for line in lines
        if (first is None or line.number < first) and not (line in rows or is_units(line.cells))
    ]
    return max(
        above,
        key=lambda line: (min(line.width, width), _names_gas(line), line.number),
        default=Line(",", []),
    )
