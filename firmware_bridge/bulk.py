"""Reads many plain rows of numbers at once. Any doubt sends them back to be read one by one."""

from collections.abc import Sequence

import numpy as np

from firmware_bridge.lines import MAX_LINE
from firmware_bridge.samples import Floats

COMPILED_CHARACTERS = 1 << 15  # for less than this, loading the compiled parser does not pay


def numbers(
    text: str, separator: str, widths: tuple[int, int], wanted: Sequence[int], mark: str
) -> Floats | None:
    """The `wanted` columns (n, len(wanted)), or None unless every row is plain.

    `widths` are the number of columns and of cells, which is more after a trailing separator.
    `mark` is the decimal mark. Blank lines are passed over.
    """
    if len(text) >= COMPILED_CHARACTERS:
        from firmware_bridge.bulk_kernel import parse

        return parse(text, separator, widths, wanted, mark)
    if mark == ",":
        if "." in text:
            return None
        text = text.replace(",", ".")
    lines = list(filter(str.strip, text.split("\n")))
    rows = [line.split(separator.strip(" ") or None) for line in lines]
    if set(map(len, rows)) != {widths[1]} or max(map(len, lines)) > MAX_LINE or '"' in text:
        return None
    if widths[0] < widths[1] and any("".join(row[widths[0] :]).strip() for row in rows):
        return None
    cells = [row[at] for row in rows for at in wanted]
    if "_" in text and "_" in "".join(cells):  # which Python allows in a number
        return None
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells)).reshape(len(rows), -1)
    except ValueError:
        return None


def column(text: str, separator: str, at: int) -> list[str]:
    """One column of the rows that `numbers` accepted."""
    split_at = separator.strip(" ") or None
    return [line.split(split_at, at + 1)[at].strip() for line in text.split("\n") if line.strip()]
