"""Reads the batch files of the UCI Gas Sensor Array Drift data sets.

A line is `class;ppm 1:v 2:v ...` (set 270) or `class 1:v 2:v ...` (set 224).
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np

from calibration.errors import InputError
from calibration.sources.rows import Rows

GASES = ("ethanol", "ethylene", "ammonia", "acetaldehyde", "acetone", "toluene")
CHUNK_ROWS = 1000
_NUMBERS = msgspec.json.Decoder(list[float])
_CLASSES = {str(number): gas for number, gas in enumerate(GASES, 1)}


def read_uci(path: str | PathLike[str]) -> Rows:
    return Rows.join(list(uci_chunks(path)))


def uci_chunks(path: str | PathLike[str]) -> Iterator[Rows]:
    """The file's rows, CHUNK_ROWS at a time."""
    rows = _rows(path)
    if not (chunk := list(islice(rows, CHUNK_ROWS))):
        raise InputError(f"{path} has no rows; `enose data fetch` downloads the UCI batches")
    while chunk:
        features, gases, ppms = zip(*chunk, strict=True)
        yield Rows(np.array(features), np.array(gases), np.array(ppms))
        chunk = list(islice(rows, CHUNK_ROWS))


def _rows(path: str | PathLike[str]) -> Iterator[tuple[np.ndarray, str, float]]:
    numbering: list[float] = []
    with Path(path).open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip() or line.lstrip().startswith("# "):
                continue
            label, *rest = line.replace(":", " ").split(None, 1) or [line]
            try:
                gas, ppm = _label(label)
                fields = _numbers("".join(rest))
                numbering = numbering or [k + 1.0 for k in range(len(fields) // 2)]
                features = _features(fields, numbering)
            except ValueError as error:
                raise InputError(
                    f"{path}, line {number}: {error}; a line must read 'class;ppm 1:v 2:v ...'"
                ) from None
            yield features, gas, ppm


def _label(text: str) -> tuple[str, float]:
    name, _, amount = text.partition(";")
    if name not in _CLASSES:
        raise InputError(f"the class is {name[:20]!r}, not one of 1 to {len(GASES)}")
    ppm = float(amount) if amount else math.nan
    if amount and not 0 < ppm < math.inf:
        raise InputError(f"the concentration is {ppm}, not a positive number")
    return _CLASSES[name], ppm


def _numbers(text: str) -> list[float]:
    """As JSON if it can be, which is twice as fast."""
    if "," not in text:
        with suppress(msgspec.DecodeError):
            return _NUMBERS.decode(f"[{text.rstrip().replace(' ', ',')}]")
    return [*map(float, text.split())]


def _features(fields: list[float], numbering: list[float]) -> np.ndarray:
    if not numbering:
        raise InputError("it has no features")
    if fields[::2] != numbering or len(fields) % 2:
        raise InputError(f"its features are not numbered 1 to {len(numbering)}, each with a value")
    values = np.array(fields[1::2])
    if not (math.isfinite(sum(fields)) or np.isfinite(values).all()):
        raise InputError(f"feature {np.isfinite(values).argmin() + 1} is not a finite number")
    return values
