"""Reads a feature table: a CSV file with a header, and a row for each labelled exposure.

One column is named `gas`, `label`, `class` or the like, and one may be named `ppm`. Every other column
is a feature, but for row numbers, notes and the like. Features count from left to right, or by
their numbers if they are named like f1, f2. Cells are separated by commas, semicolons or tabs.
"""

import csv
import math
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from calibration.learning.gases import checked_name
from calibration.sources.rows import Rows

_GAS = {"gas", "label", "class", "target", "analyte", "odor", "odour", "substance", "compound"}
_GAS |= {f"{noun}{end}" for noun in _GAS for end in ("s", "name", "type", "label", "class", "id")}
_PPM = {"ppm", "concentration", "conc", "concentrationppm", "concppm"}
_NOT_FEATURES = {"", "id", "index", "unnamed0", "exposureid", "sampleid", "batch", "batchid"}
_NOT_FEATURES |= {"file", "filename", "time", "timestamp", "date", "datetime"}
_NOT_FEATURES |= {"note", "notes", "comment", "comments", "remarks"}
_SUMMARIES = {"total", "sum", "mean", "average"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_table(path: str | PathLike[str]) -> Rows:
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            return _read(enumerate(file, 1))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}{error}") from None


def _read(lines: Iterator[tuple[int, str]]) -> Rows:
    names, separator = _header(lines)
    gas_at, ppm_at = _named(names, _GAS), _named(names, _PPM)
    columns = _feature_columns(names)
    if len(gas_at) > 1 or len(ppm_at) > 1 or not columns:
        raise ValueError(": its header must name one gas column, at most one ppm, and features")
    features, gases, ppms = [], [], []
    doubt, decimal_commas = "", False
    for number, line in lines:
        try:
            cells = _cells(line, separator)
            if not any(cells) or line.startswith("# ") or _lowered(cells) == names:
                continue
            if any(cells[len(names) :]) or len(cells) <= max(columns + gas_at):
                raise ValueError(f"it has {len(cells)} cells, but the header has {len(names)}")
            cells += [""] * len(names)
            gases.append(_gas(cells[gas_at[0]]))
            features.append(_numbers(cells, columns, names))
            ppms.append(_ppm(cells, ppm_at, names))
        except ValueError as error:
            raise ValueError(f", line {number}: {error}; mend or remove that row") from None
        if not decimal_commas:
            commas = [cells[at] for at in columns + ppm_at if "," in cells[at]]
            decimal_commas = not all(map(_GROUPED.fullmatch, commas))
            doubt = doubt or (f", line {number}: the comma in {commas[0]!r}" if commas else "")
    if doubt and not decimal_commas:
        raise ValueError(f"{doubt} could mark decimals or thousands; save numbers without it")
    if not features:
        raise ValueError(": it has a header but no rows")
    return Rows(np.array(features), np.array(gases), np.array(ppms))


def _header(lines: Iterator[tuple[int, str]]) -> tuple[list[str], str]:
    """The column names, in lower case, and their separator. Titles above them are passed over."""
    for _, line in lines:
        separator = max(",;\t|", key=line.count)
        names = _lowered(_cells(line[: csv.field_size_limit()], separator))
        if _named(names, _GAS) and len(names) > 1:
            return names, separator
    raise ValueError(
        ": no line names a 'gas' column, as a feature table's header does; "
        "for raw recordings, give the folder that holds <gas>/<recording>.csv"
    )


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
        raise ValueError(str(error)) from None
    return [cell.strip() for cell in cells]


def _lowered(cells: list[str]) -> list[str]:
    return [cell.casefold() for cell in cells]


def _gas(cell: str) -> str:
    if cell.casefold() in _SUMMARIES:
        raise ValueError(f"{cell!r} looks like a summary of the rows, not a gas")
    return checked_name(cell)


def _numbers(cells: list[str], columns: list[int], names: list[str]) -> np.ndarray:
    values = np.empty(len(columns))
    for k, at in enumerate(columns):
        try:
            value = float(cells[at].replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(f"{cells[at][:40]!r} in column {names[at][:40]!r} is not a number")
        values[k] = value
    return values


def _ppm(cells: list[str], ppm_at: list[int], names: list[str]) -> float:
    if not ppm_at or cells[ppm_at[0]].casefold() in ("", "nan", "na", "n/a", "null", "none", "-"):
        return math.nan
    ppm = float(_numbers(cells, ppm_at, names)[0])
    if ppm <= 0:
        raise ValueError(f"ppm must be above 0, or empty if unknown, not {ppm:g}")
    return ppm
