"""Feature tables: a header, and a row for each exposure.

Counters, clocks, flags and the like are not features: in a table that is sorted by gas, they would
give the answer away. Most show by their names, and the rest by their values.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from firmware_bridge.errors import NOT_UTF_8, FormatError, LineError
from firmware_bridge.files.table_header import EXPORTED, Row, TableHeader
from firmware_bridge.parsing.cells import MISSING, readers
from firmware_bridge.parsing.columns import title
from firmware_bridge.parsing.names import (
    ESCAPE,
    REASONS,
    STATISTICS,
    SUMMARIES,
    celsius_scale,
    names_sensor,
    unsure_note,
    words,
)
from firmware_bridge.samples import Floats
from firmware_bridge.settings import WireFormat

MAX_TABLE_BYTES = 256 << 20
MIN_SORTED_ROWS = 12  # fewer may rise all the way by chance
MIN_ROWS = 5  # fewer cannot show that a column counts
RISES = "a counter or a clock: it never falls from one row to the next"
NOT_FEATURES = REASONS | {
    "time": "a clock",
    "phase": "a phase",
    "temperature": "the air's temperature",
    "humidity": "the air's humidity",
}


@dataclass
class FeatureTable:
    path: Path
    names: tuple[str, ...]
    features: Floats  # (n, d)
    gases: tuple[str, ...]  # as written; empty if the table was read as unlabelled
    ppm: Floats  # (n,), NaN where unknown
    lines: tuple[int, ...]  # each row's line in the file
    temperature: Floats | None = None
    humidity: Floats | None = None
    ignored: dict[str, str] = field(default_factory=dict)  # column -> why it is not a feature
    notes: list[str] = field(default_factory=list)
    texts: dict[str, tuple[str, ...]] = field(default_factory=dict)  # ignored columns, as written

    def __len__(self) -> int:
        return len(self.lines)


def read_chunks(
    path: Path,
    header: TableHeader,
    wire: WireFormat,
    features: Sequence[str],
    labelled: bool,
    size: int | None = None,
) -> Iterator[FeatureTable]:
    """The table under `header`, `size` rows at a time. The first chunk settles its features.

    Those are `features`, or the config's `sensors`, if it has them all.
    """
    if labelled and not header.gas:
        raise FormatError(
            "no line names a 'gas' column, as a feature table's header does; "
            "for raw recordings, give the folder that holds <gas>/<recording>.csv"
        )
    asked = header.positions(features) or header.positions(wire.sensors)
    parser, rows = _Parser(header, asked or header.features, wire, labelled), header.rows()
    if not len(first := parser.parse(path, islice(rows, size))):
        raise FormatError("it has a header but no rows" if header.names else "it has no header")
    roles = {at: role for at, role in header.roles.items() if at not in parser.features}
    for at, column in zip(parser.features, first.features.T, strict=True):
        if not asked and (why := _not_a_feature(header.names[at], column, first.gases)):
            roles[at] = why
    if not (kept := [place for place, at in enumerate(parser.features) if at not in roles]):
        raise FormatError(f"no column is a feature; put {ESCAPE} before a name to make it one")
    ignored = {
        title(header.names, at): NOT_FEATURES.get(role, role) if role else "not a feature asked for"
        for at, role in sorted(roles.items())
    }
    names, chunk = tuple(first.names[place] for place in kept), first
    names = tuple(features) if header.positions(features) else names
    if not asked:
        written = [header.names[at] for at in parser.features if at not in roles]
        first.notes += unsure_note(written, "features", _is_feature)
    while len(chunk):
        yield replace(chunk, names=names, features=chunk.features.take(kept, 1), ignored=ignored)
        chunk = parser.parse(path, islice(rows, size))


class _Parser:
    def __init__(
        self, header: TableHeader, features: Sequence[int], wire: WireFormat, labelled: bool
    ) -> None:
        self._header, self._names, self.features = header, header.names, features
        self._gas, ppm = (header.gas, header.ppm) if labelled else ([], [])
        if len(self._gas) > 1 or len(ppm) > 1:
            both = [self._names[at] for at in (self._gas if len(self._gas) > 1 else ppm)]
            raise FormatError(f"the columns {both} may mean the same; rename all but one")
        if any("\ufffd" in self._names[at] for at in features):
            raise FormatError(NOT_UTF_8)
        self.optional = {"ppm": ppm[0]} if ppm else {}  # columns whose cells may be empty
        for at, role in header.roles.items():
            if role in ("temperature", "humidity") and at not in features:
                self.optional.setdefault(role, at)
        cells = {at: header.columns[at] for at in (*features, *self.optional.values())}
        self._readers = readers(cells, wire.decimal, strict=True)
        self._is_plain = all(reader.mark != "," for reader in self._readers.values())

    def parse(self, path: Path, rows: Iterable[Row]) -> FeatureTable:
        names, width = self._names, len(self.features)
        lines, gases, values = [], [], []
        texts: dict[int, list[str]] = {
            at: [] for at in self._header.roles if at not in self._readers
        }
        for line_number, cells in rows:
            try:
                values.append(self._parse(cells))
                gases += [_gas(cells, at) for at in self._gas]
            except FormatError as error:
                raise LineError(line_number, f"{error}; mend or remove that row") from None
            lines.append(line_number)
            for at, column in texts.items():
                column.append(cells[at])
        numbers = np.array(values).reshape(len(lines), width + len(self.optional))
        extra = dict(zip(self.optional, numbers[:, width:].T.copy(), strict=True))
        if (place := self.optional.get("temperature")) is not None:
            zero, degree = celsius_scale(names[place], self._readers[place].unit)
            extra["temperature"] = (extra["temperature"] - zero) / degree
        ppm = extra.get("ppm", np.full(len(lines), math.nan))
        zeros = int((ppm == 0).sum())
        return FeatureTable(
            path,
            tuple(names[at].removeprefix(ESCAPE) for at in self.features),
            numbers[:, :width],
            tuple(gases),
            np.where(ppm == 0, math.nan, ppm),
            tuple(lines),
            extra.get("temperature"),
            extra.get("humidity"),
            notes=[f"a ppm of 0 is taken as unknown, in {zeros} rows"] if zeros else [],
            texts={title(names, at): tuple(column) for at, column in texts.items()},
        )

    def _parse(self, cells: list[str]) -> Floats:
        if any(cells[len(self._names) :]):
            width = max(at for at, cell in enumerate(cells, 1) if cell)
            raise FormatError(f"it has {width} cells, but the header has {len(self._names)}")
        values = self._plain(cells) or [self._read(cells, at) for at in self.features]
        for name, at in self.optional.items():
            values.append(math.nan if MISSING.fullmatch(cells[at]) else self._read(cells, at))
            if name == "ppm" and values[-1] < 0:
                raise FormatError(f"ppm must be above 0, or empty if unknown, not {values[-1]:g}")
        return np.array(values)

    def _plain(self, cells: list[str]) -> list[float]:
        """The features at speed, or nothing if a cell needs more care."""
        try:
            values = [float(cells[at]) for at in self.features] if self._is_plain else []
        except ValueError:
            return []
        return values if math.isfinite(sum(values)) else []

    def _read(self, cells: list[str], at: int) -> float:
        value = self._readers[at](cells[at])
        if value is None or not math.isfinite(value):
            name = self._names[at][:40]
            raise FormatError(f"{cells[at][:40]!r} in column {name!r} is not a number")
        return value


def _gas(cells: list[str], at: int) -> str:
    for cell in (cells[at], cells[0]):
        if cell.casefold() in SUMMARIES:
            raise FormatError(f"{cell!r} looks like a summary of the rows, not a gas")
    if "\ufffd" in cells[at]:
        raise FormatError(NOT_UTF_8)
    return cells[at]


def _is_feature(name: str) -> bool:
    return bool(names_sensor(name) or EXPORTED.match(name) or words(name) & set(STATISTICS.split()))


def _not_a_feature(name: str, values: Floats, gases: Sequence[str]) -> str | None:
    """What the values of a column with no telling name show it to be."""
    if _is_feature(name) or len(values) < MIN_ROWS:
        return None
    with np.errstate(all="ignore"):
        steps, distinct = np.diff(values), np.unique(values)
        is_sorted = len(values) >= MIN_SORTED_ROWS and (steps >= 0).all()
        rises = RISES if is_sorted and len(distinct) > len({*gases}) > 1 else None
        if (values % 1).any():
            is_even = steps[0] and np.allclose(steps, steps[0], rtol=0.01, atol=0)
            return "a clock: it moves by even steps" if is_even else rises
        is_run = len(distinct) > 1 and (np.diff(distinct) == 1).all()
    if len(distinct) == len(values) and (is_run or (steps > 0).all() or (steps < 0).all()):
        return "a counter or a clock: whole numbers in order"
    if is_run and distinct[0] in (0, 1) and (steps == 1).mean() >= 0.5:
        return "a replicate number: it counts up and starts again"
    if set(distinct) == {0, 1}:
        return "a flag: it is always 0 or 1"
    if is_run and gases and len({*zip(gases, values, strict=True)}) == len({*gases}):
        return "a code for the gas"
    return rises
