"""Recordings: files of the lines that a text board prints, read with the same Table.

Unlike the serial port, a file can be mended, so a line that does not fit is an error.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from firmware_bridge.columns import escaped
from firmware_bridge.errors import FormatError
from firmware_bridge.lines import MAX_LINE, Line, number
from firmware_bridge.samples import Block, Floats, Hello, Phase
from firmware_bridge.scanner import OWN_COMMENT, Scanner
from firmware_bridge.settings import WireFormat
from firmware_bridge.table import Table, find_header

MAX_BYTES = 256 << 20
PROBE_LINES = 64
BULK_LINES = 1024
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[,.]\d{3}")


class Row(NamedTuple):
    number: int  # of its line, from 1
    line: Line
    phase: Phase


class _LineError(Exception):
    """A line's number, and what is wrong with it."""


def read_recording(path: str | Path, wire: WireFormat) -> tuple[Hello, Block]:
    """Raises ValueError naming the file and line."""
    try:
        return _read(_lines(Path(path)), wire)
    except _LineError as error:
        raise FormatError(f"{path}, line {error.args[0]}: {error.args[1]}") from None
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def _lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        if path.stat().st_size > MAX_BYTES or len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise FormatError(f"a recording may hold {MAX_BYTES >> 20} MB at most; split it")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise _LineError(line_number, "this is not UTF-8; save the file as CSV UTF-8") from None
    return re.sub(r"\r\r?\n|\r", "\n", text).split("\n")


@contextmanager
def _at_line(line_number: int) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise _LineError(line_number, error) from None


def _read(texts: list[str], wire: WireFormat) -> tuple[Hello, Block]:
    scanner = Scanner(wire)
    lines = _scan(texts, 0, len(texts), scanner)
    first, headings = _first_row(lines, scanner)
    rows = [first, *islice(lines, PROBE_LINES)]
    done = rows[-1].number if len(rows) > PROBE_LINES else len(texts)
    if len(rows) > 1 and _names_columns(first.line, rows[1].line):
        headings.append(rows.pop(0).line)
    table = _make_table(rows, headings, scanner.wire)
    records = [_parse(table, rows)]
    for start in range(done, len(texts), BULK_LINES):
        if some := list(filter(str.strip, texts[start : start + BULK_LINES])):
            plain = table.parse_plain(some, scanner.phase)
            if plain is None:
                plain = _parse(table, list(_scan(texts, start, start + BULK_LINES, scanner)))
            records.append(plain)
    return table.hello, table.block(np.concatenate([part for part in records if len(part)]))


def _scan(texts: list[str], start: int, stop: int, scanner: Scanner) -> Iterator[Row]:
    for line_number, text in enumerate(texts[start:stop], start + 1):
        with _at_line(line_number):
            if len(text) > MAX_LINE:
                raise FormatError(f"a line may have {MAX_LINE} characters at most")
            line = scanner.scan(text)
        if line:
            yield Row(line_number, line, scanner.phase)


def _first_row(lines: Iterator[Row], scanner: Scanner) -> tuple[Row, list[Line]]:
    """The first row of numbers, and the lines of words above it."""
    for row in lines:
        if row.line.is_row() or any(_is_damaged(row.line, above) for above in scanner.headings):
            return row, list(scanner.headings)
        scanner.headings.append(row.line)
    raise FormatError("it has no rows of numbers; a recording has a line for each sample")


def _is_damaged(line: Line, header: Line) -> bool:
    """Whether a line that is not mostly numbers was meant as a row under this header."""
    cells = line.separator.join(line.cells).split(header.separator)
    is_table = header.separator != " " and 2 < header.width <= len(cells) and not header.numbers()
    return is_table and Line(header.separator, cells).numbers() > 0


def _names_columns(first: Line, second: Line) -> bool:
    """Whether a row is really a header that numbers its sensors, such as `time,2600,2602`."""
    numbered = all(cell.isdigit() for cell in first.cells[1 : first.width])
    return numbered and number(first.cells[0]) is None and number(second.cells[0]) is not None


def _make_table(rows: list[Row], headings: list[Line], wire: WireFormat) -> Table:
    rows = [row for row in rows if row.line.is_row()] or rows
    ((shape, _),) = Counter(row.line.shape for row in rows).most_common(1)
    usual = [row for row in rows if row.line.shape == shape]
    header = find_header(headings, usual[0].line)
    with _at_line(usual[0].number):
        if header is None and headings:
            _check_is_title(headings[-1], usual[0].line)
        table = Table([row.line for row in usual], header, wire)
    _check_thousands(usual, table)
    return table


def _check_is_title(heading: Line, row: Line) -> None:
    if row.separator != " " and heading.separator == row.separator and heading.width > 2:
        raise FormatError(
            f"it has {row.width} columns, but the header does not name as many; "
            "if numbers have decimal commas, put semicolons between the columns"
        )


def _check_thousands(rows: list[Row], table: Table) -> None:
    """A comma or point marks decimals, unless the file suggests that it separates thousands."""
    commas = [cell for row in rows for cell in row.line.cells if "," in cell]
    if commas := [cell for cell in commas if re.fullmatch(r"-?\d+,\d+", cell)]:
        cells = [(row.number, row.line.cells[at]) for row in rows for at in table.columns.sensors]
        mark = "," if all(map(THOUSANDS.fullmatch, commas)) else "."
        for line_number, cell in cells:
            if mark in cell and THOUSANDS.fullmatch(cell):
                raise _LineError(
                    line_number,
                    f"the {mark!r} in {cell!r} could mark decimals or thousands; "
                    "save numbers with a decimal point and no thousands separator",
                )


def _parse(table: Table, rows: list[Row]) -> Floats:
    records = []
    for row in rows:
        if row.line != table.header:  # logs that were joined repeat it
            try:
                records.append(table.parse(row.line, row.phase))
            except FormatError as error:
                raise _LineError(row.number, f"{error}; mend it, or put # before it") from None
    return np.array(records)


def write_recording(path: str | Path, hello: Hello, block: Block) -> None:
    Path(path).write_bytes(encode_heading(hello, block) + encode_lines(block))


def encode_heading(hello: Hello, block: Block) -> bytes:
    """A comment with the rate and units, and the header for the columns that `block` has."""
    rate = np.format_float_positional(hello.rate_hz, trim="-")
    units = f" units={hello.units}" if hello.units else ""
    names = ["time_s", *_optional_columns(block), *map(_quoted, map(escaped, hello.channels))]
    return f"{OWN_COMMENT}rate_hz={rate}{units}\n{','.join(names)}\n".encode()


def encode_lines(block: Block) -> bytes:
    """Nine figures, which is all that a board's float32 holds."""
    rows = np.column_stack([block.time, *_optional_columns(block).values(), block.values])
    line: bytes = b"%.15g" + b",%.9g" * (rows.shape[1] - 1) + b"\n"
    return line * len(rows) % tuple(rows.ravel().tolist())


def _optional_columns(block: Block) -> dict[str, Floats]:
    columns = {name: getattr(block, name) for name in ("phase", "temperature", "humidity")}
    return {name: column for name, column in columns.items() if column is not None}


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""')) if re.search(r'[,;|"]', name) else name
