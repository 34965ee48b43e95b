"""Reads many plain rows of numbers at once. Any doubt sends them back to be read one by one."""

import sys
from collections.abc import Sequence

import numpy as np

from firmware_bridge.parsing.lines import MAX_LINE
from firmware_bridge.samples import Floats

COMPILED_CHARACTERS = 1 << 15  # for less than this, importing Numba does not pay


def numbers(
    text: str, separator: str, widths: tuple[int, int], wanted: Sequence[int | None], mark: str
) -> Floats | None:
    """The `wanted` columns (n, len(wanted)), or None unless every row is plain.

    `widths` are the number of columns and of cells, which is more after a trailing separator.
    `mark` is the decimal mark. Blank lines are passed over. A None in `wanted` leaves a column for
    the caller to fill.
    """
    if (is_long := len(text) >= COMPILED_CHARACTERS) or "numba" in sys.modules:
        from firmware_bridge.parsing.bulk_kernel import parse

        values = parse(text, separator, widths, wanted, mark)
        if is_long or values is not None:  # NumPy also reads such cells as nan
            return values
    if mark == ",":
        if "." in text:
            return None
        text = text.replace(",", ".")
    lines, split_at = list(filter(str.strip, text.split("\n"))), separator.strip(" ") or None
    if not lines or max(map(len, lines)) > MAX_LINE or '"' in text:
        return None
    if split_at:
        found = {line.count(split_at) + 1 for line in lines}
    else:
        found = {len(line.split()) for line in lines}
    if found != {widths[1]} or any(any(column(text, separator, at)) for at in range(*widths)):
        return None
    filler = next(at for at in wanted if at is not None)
    used = [filler if at is None else at for at in wanted]
    try:
        return np.loadtxt(lines, delimiter=split_at, comments=None, usecols=used, ndmin=2)
    except ValueError:
        return None


def column(text: str, separator: str, at: int) -> list[str]:
    """One column of the rows that `numbers` accepted."""
    split_at = separator.strip(" ") or None
    return [line.split(split_at, at + 1)[at].strip() for line in text.split("\n") if line.strip()]
