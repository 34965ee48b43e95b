"""A file as text, in pieces of whole lines, so that a long one never has to fit in memory."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from firmware_bridge.errors import NOT_UTF_8, FormatError, LineError

MAX_BYTES = 2 << 30
MAX_WHOLE_BYTES = 64 << 20  # for a format that cannot be read in pieces
MAX_FILE_LINE = 1 << 20  # characters; a feature table's lines are long
FIRST_PIECE, PIECE = 1 << 16, 1 << 20
MAX_QUOTED_LINES = 50
OPEN_QUOTE = re.compile(r'(?:^|[,;\t]) *"(?:[^"]|"")*$')


class Piece(NamedTuple):
    number: int  # of its first line, from 1
    text: str

    def lines(self) -> Iterator[tuple[int, str]]:
        """Its lines that are not blank, numbered. A line break in a quoted cell is a space."""
        texts, at = self.text.split("\n"), 0
        while at < len(texts):
            text, end = texts[at], at + 1
            if text.count('"') % 2 and OPEN_QUOTE.search(text):
                rest = range(end, min(end + MAX_QUOTED_LINES, len(texts)))
                end = next((n + 1 for n in rest if texts[n].count('"') % 2), end)
                text = " ".join(texts[at:end])
            if text.strip():
                yield self.number + at, text
            at = end


Text = Callable[[], Iterator[Piece]]  # each call reads it from the start


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before a FormatError."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{path}{',' if isinstance(error, LineError) else ':'} {error}") from None


def check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        raise FormatError(f"a file of this kind may hold {limit >> 20} MB at most; split it")


def text_of(path: Path) -> Text:
    check_size(path, MAX_BYTES)
    if not path.is_file():  # a pipe can be read only once
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_WHOLE_BYTES + 1)
        if len(text) > MAX_WHOLE_BYTES:
            raise FormatError(f"a pipe may carry {MAX_WHOLE_BYTES >> 20} MB at most; use a file")
        return in_memory(text)

    def pieces() -> Iterator[Piece]:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from _pieces(file)

    return pieces


def in_memory(text: str) -> Text:
    return lambda: _pieces(io.StringIO(text))


def _pieces(file: io.TextIOBase) -> Iterator[Piece]:
    number, size = 1, FIRST_PIECE
    while text := file.read(size):
        if number == 1 and 3 * text.count("\0") > len(text):
            raise LineError(1, NOT_UTF_8)
        for _ in range(MAX_QUOTED_LINES):
            text += (rest := file.readline(MAX_FILE_LINE))
            if len(rest) == MAX_FILE_LINE:
                raise LineError(number + text.count("\n"), "it is too long to be a row")
            if not (rest and '"' in text and text.count('"') % 2):
                break
        yield Piece(number, text)
        # Three times as fast as str.count, which would be a tenth of the time to read a recording.
        number += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))
        size = PIECE


def sheet_text(path: Path) -> tuple[Text, list[str]]:
    """The first sheet of a workbook that holds numbers, and a note if others do too."""
    import python_calamine

    check_size(path, MAX_WHOLE_BYTES)
    try:
        with path.open("rb") as file:
            book = python_calamine.load_workbook(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            for name in book.sheet_names
        }
    except python_calamine.CalamineError as error:
        raise FormatError(f"it is not a workbook that can be read ({error})") from None
    first, *others = (
        [name for name, rows in sheets.items() if _has_numbers(rows)] or [*sheets][:1] or [""]
    )
    notes = [f"only its sheet {first!r} is read, not {', '.join(map(repr, others))}"]
    return in_memory(as_text(sheets.get(first, []))), notes if others else []


def _has_numbers(rows: Iterable[Iterable[object]]) -> bool:
    return any(isinstance(cell, int | float) for row in rows for cell in row)


def as_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
