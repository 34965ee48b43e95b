"""Reads a feature table: a CSV file with a header, and a row for each labelled exposure.

One column is named `gas`, `label`, `class` or the like, and one may be named `ppm`. Every other
column is a feature, but for row numbers, times and notes. Features count from left to right, or by
their numbers if they are named like f1, f2. Cells are separated by commas, semicolons or tabs.
"""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from calibration.errors import InputError
from calibration.gas_names import checked_name
from calibration.sources.rows import Rows

Lines = Iterator[tuple[int, str]]

_TITLE_LINES = 20
_GAS = {"gas", "label", "class", "target", "analyte", "odor", "odour", "substance", "compound"}
_GAS |= {f"{noun}{end}" for noun in _GAS for end in ("s", "name", "type", "label", "class", "id")}
_PPM = {"ppm", "concentration", "conc", "concentrationppm", "concppm"}
_NOT_FEATURES = {"", "id", "index", "unnamed0", "exposureid", "sampleid", "batch", "batchid"}
_NOT_FEATURES |= {"file", "filename", "time", "timestamp", "date", "datetime"}
_NOT_FEATURES |= {"note", "notes", "comment", "comments", "remarks"}
_SUMMARIES = {"total", "sum", "mean", "average"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_table(path: str | PathLike[str], order: Sequence[str] = ()) -> Rows:
    """A table whose features are those named in `order` is put in that order."""
    with _opened(path) as lines:
        for names, separator in _headers(lines):
            if _named(names, _GAS) and len(names) > 1:
                return _read(lines, names, separator, order, labelled=True)
        raise InputError(
            ": no line names a 'gas' column, as a feature table's header does; "
            "for raw recordings, give the folder that holds <gas>/<recording>.csv"
        )


def read_features(path: str | PathLike[str], width: int, order: Sequence[str] = ()) -> Rows | None:
    """The same, but gases and ppm are not read. None if no header names `width` features."""
    with _opened(path) as lines:
        for names, separator in islice(_headers(lines), _TITLE_LINES):
            columns = _feature_columns(names)
            if len(columns) == width and all(math.isnan(_number(names[at])) for at in columns):
                return _read(lines, names, separator, order, labelled=False)
    return None


@contextmanager
def _opened(path: str | PathLike[str]) -> Iterator[Lines]:
    """The numbered lines. An error in them is given the file's name."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            yield enumerate(file, 1)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except ValueError as error:
        raise InputError(f"{path}{error}") from None


def _read(
    lines: Lines, names: list[str], separator: str, order: Sequence[str], labelled: bool
) -> Rows:
    gas_at, ppm_at = (_named(names, kind) if labelled else [] for kind in (_GAS, _PPM))
    columns = _feature_columns(names)
    if sorted(names[at] for at in columns) == sorted(set(order)):
        columns = [names.index(name) for name in order]
    if len(gas_at) > 1 or len(ppm_at) > 1 or not columns:
        raise InputError(": its header must name one gas column, at most one ppm, and features")
    features, gases, ppms = [], [], []
    doubt, decimal_commas = "", False
    for number, line in lines:
        try:
            cells = _cells(line, separator)
            if not any(cells) or line.startswith("# ") or _lowered(cells) == names:
                continue
            if any(cells[len(names) :]) or len(cells) <= max(columns + gas_at):
                raise InputError(f"it has {len(cells)} cells, but the header has {len(names)}")
            cells += [""] * len(names)
            gases.append(_gas(cells[gas_at[0]]) if labelled else "")
            features.append(_numbers(cells, columns, names))
            ppms.append(_ppm(cells, ppm_at, names))
        except ValueError as error:
            raise InputError(f", line {number}: {error}; mend or remove that row") from None
        if not decimal_commas:
            commas = [cells[at] for at in columns + ppm_at if "," in cells[at]]
            decimal_commas = not all(map(_GROUPED.fullmatch, commas))
            doubt = doubt or (f", line {number}: the comma in {commas[0]!r}" if commas else "")
    if doubt and not decimal_commas:
        raise InputError(f"{doubt} could mark decimals or thousands; save numbers without it")
    if not features:
        raise InputError(": it has a header but no rows")
    return Rows(
        np.array(features), np.array(gases), np.array(ppms), tuple(names[at] for at in columns)
    )


def _headers(lines: Lines) -> Iterator[tuple[list[str], str]]:
    """Each line as if it were the header: its cells, in lower case, and their separator."""
    for _, line in lines:
        separator = max(",;\t|", key=line.count)
        yield _lowered(_cells(line[: csv.field_size_limit()], separator)), separator


def _named(names: list[str], wanted: set[str]) -> list[int]:
    """The columns with one of these names, whatever their spaces and punctuation."""
    return [at for at, name in enumerate(names) if re.sub(r"[\W_]", "", name) in wanted]


def _feature_columns(names: list[str]) -> list[int]:
    columns = sorted(set(range(len(names))) - set(_named(names, _GAS | _PPM | _NOT_FEATURES)))
    numbered = {at: m for at in columns if (m := re.fullmatch(r"(\D*)(\d{1,9})", names[at]))}
    if len(numbered) == len(columns) and len({match[1] for match in numbered.values()}) == 1:
        columns.sort(key=lambda at: int(numbered[at][2]))
    return columns


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(str(error)) from None
    return [cell.strip() for cell in cells]


def _lowered(cells: list[str]) -> list[str]:
    return [cell.casefold() for cell in cells]


def _gas(cell: str) -> str:
    if cell.casefold() in _SUMMARIES:
        raise InputError(f"{cell!r} looks like a summary of the rows, not a gas")
    return checked_name(cell)


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def _numbers(cells: list[str], columns: list[int], names: list[str]) -> np.ndarray:
    values = np.empty(len(columns))
    for k, at in enumerate(columns):
        value = _number(cells[at])
        if not math.isfinite(value):
            raise InputError(f"{cells[at][:40]!r} in column {names[at][:40]!r} is not a number")
        values[k] = value
    return values


def _ppm(cells: list[str], ppm_at: list[int], names: list[str]) -> float:
    if not ppm_at or cells[ppm_at[0]].casefold() in ("", "nan", "na", "n/a", "null", "none", "-"):
        return math.nan
    ppm = float(_numbers(cells, ppm_at, names)[0])
    if ppm <= 0:
        raise InputError(f"ppm must be above 0, or empty if unknown, not {ppm:g}")
    return ppm
