"""Feature tables and UCI batches as the rows that a learner takes."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from calibration.errors import InputError
from calibration.gas_names import checked_name, gas_key
from calibration.sources.rows import Rows
from calibration.sources.uci import read_uci
from edge.setup.spreadsheets import unescaped
from firmware_bridge.reader import NO_CONFIG, FeatureTable, read_table
from firmware_bridge.settings import WireFormat


def is_uci(path: Path) -> bool:
    return path.suffix.lower() == ".dat"


def read_rows(path: Path, features: Sequence[str] = (), wire: WireFormat = NO_CONFIG) -> Rows:
    """A labelled table. One that has all of `features` gives just those, in that order."""
    return read_uci(path) if is_uci(path) else rows_of(read_table(path, wire, features))


def rows_of(table: FeatureTable) -> Rows:
    """Each gas has the spelling of its first row. An unlabelled table's gases are empty."""
    spellings: dict[str, str] = {}  # by the name's letters and digits
    names: dict[str, str] = {}
    for cell, line in zip(table.gases, table.lines, strict=False):
        if cell in names:
            continue
        try:
            name = checked_name(unescaped(cell))
            letters = re.sub(r"[\s.,;:!]+$", "", gas_key(unicodedata.normalize("NFKC", name)))
            names[cell] = first = spellings.setdefault(letters, name)
            if gas_key(first) != gas_key(name):
                raise InputError(
                    f"{name!r} and {first!r}, above it, look like one gas spelled in two ways"
                )
        except InputError as error:
            raise InputError(f"{table.path}, line {line}: {error}; mend the table") from None
    gases = [names[cell] for cell in table.gases] or [""] * len(table)
    columns = tuple(name.casefold() for name in table.names)
    return Rows(table.features, np.array(gases), table.ppm, columns)
