"""Writing a CSV file in which users' text stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

# Where a spreadsheet would start a formula. One that splits on semicolons or tabs makes a cell of
# what follows them, whatever the quoting.
_FORMULA = re.compile(r"""(?:^|[;\t])(?=[\s"]*[-=+@])""")
_ESCAPE = re.compile(r"""(^|[;\t])'(?=[\s"]*[-=+@])""")


def write_table(path: Path, rows: Iterator[Sequence[object]]) -> int:
    """The first of `rows` is the header. Returns the number of the others."""
    header, count = next(rows), 0
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        table.writerow(map(_escaped, header))
        for row in rows:
            table.writerow(map(_escaped, row))
            count += 1
    return count


def unescaped(cell: str) -> str:
    """The text that `write_table` was given."""
    return _ESCAPE.sub(r"\1", cell)


def _escaped(value: object) -> object:
    return _FORMULA.sub(r"\g<0>'", value) if isinstance(value, str) else value
