"""A recording that is read as it is needed, by the same Layout as a port.

Unlike a board, a file can be mended, so a damaged row is an error. Messages among the rows are
passed over, and counted in the notes.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby, islice
from pathlib import Path

from firmware_bridge.errors import FormatError, LineError
from firmware_bridge.files.pieces import Piece, Text, naming
from firmware_bridge.parsing.layout import ENOUGH_ROWS, Layout, NoRowsError
from firmware_bridge.parsing.lines import MAX_LINE, Line
from firmware_bridge.parsing.names import SUMMARIES
from firmware_bridge.parsing.scanner import BOOT_NOISE, Scanner
from firmware_bridge.samples import Block, Hello
from firmware_bridge.settings import WireFormat

TRIES = (64, 256, 1024, 4096)  # lines from which to work out the layout
SUMMARY = re.compile(rf'^"?({"|".join(SUMMARIES)})"?[,;\t]', re.IGNORECASE | re.MULTILINE)
PATIENT_ROWS = 200  # after this many, more would not settle a doubt about a column
BULK_LINES = 256  # tried at once, in a piece that has an odd line
KEPT_BYTES = 1 << 20  # of samples: a recording this short is parsed only once
BLOCKS_AHEAD = 2  # that a longer one is parsed ahead of its use


class Recording:
    """It holds no open file, and can be read again. `notes` is complete once it has been read."""

    def __init__(self, path: Path, text: Text, wire: WireFormat, channels: Sequence[str]) -> None:
        self.path = path
        self.labels: list[tuple[float, str]] = []  # in an instrument's file; "" ends a label
        self._text, self._wire, self._channels = text, wire, channels
        with naming(path):
            layout = self._find_layout()
        self._unused: Layout | None = layout
        self.hello, self.ignored = layout.hello, layout.ignored
        self.timed = layout.table.rate_hz is not None  # or else 1 Hz is assumed
        self.has_marks = layout.table.has_marks
        self.doubts = [*layout.notes]
        self.has_guessed = bool(layout.notes)  # which a model's channels might have settled
        if not self.timed:
            self.doubts.append(
                "nothing gives its rate, so 1 Hz is assumed; set `rate_hz` in [wire]"
            )
        self._found: list[str] = []
        self._kept: list[Hello | Block] | None = None  # the events of a short one, once read

    @property
    def notes(self) -> list[str]:
        """Guesses to check, and what was passed over."""
        return self.doubts + self._found

    @property
    def label(self) -> str | None:
        """The label that the file carries, if it has just one."""
        labels = {label for _, label in self.labels if label}
        return labels.pop() if len(labels) == 1 else None

    def _find_layout(self) -> Layout:
        scanner, lines = Scanner(self._wire), list[Line]()
        source = (line for piece in self._text() for line in _scan(piece, scanner))
        for size in TRIES:
            lines += islice(source, size - len(lines))
            if not lines:
                raise FormatError("it has no rows, nor a header")
            is_last = len(lines) < size or size == TRIES[-1]
            try:
                layout = Layout(lines, scanner.wire, is_file=True, expected=self._channels)
            except NoRowsError:
                if is_last:
                    raise
                continue
            clock = layout.table.clock
            is_settled = len(layout.rows) >= ENOUGH_ROWS and not (clock and clock.is_coarse)
            if is_last or (is_settled and (layout.sure or len(layout.rows) >= PATIENT_ROWS)):
                break
        layout.rows = []  # which only the search needed
        self._above = [line.cells for line in lines if line.number < layout.start.number]
        return layout

    def events(self) -> Iterator[Hello | Block]:
        """A Hello and Blocks, and the Hello again where a run begins, as a Decoder gives them."""
        if self._kept is not None:
            yield from self._kept
            return
        kept, size = list[Hello | Block](), 0
        with naming(self.path):
            # A layout keeps count of its rows, so each reading needs its own.
            layout, self._unused = self._unused or self._find_layout(), None
            reading = _Reading(layout, Scanner(self._wire), self._above)
            events = chain([self.hello], reading.events(self._text()))
            for event in events:
                yield event
                size += event.values.nbytes if isinstance(event, Block) else 0
                if size > KEPT_BYTES:
                    kept.clear()
                    yield from _read_ahead(events)
                    break
                kept.append(event)
        self._found, self._kept = reading.notes(), kept if size <= KEPT_BYTES else None

    def runs(self) -> Iterator[Iterator[Block]]:
        """The blocks of each run. A clock that starts again begins a new run."""

        def numbered() -> Iterator[tuple[int, Block]]:
            run = 0
            for event in self.events():
                if isinstance(event, Hello):
                    run += 1
                else:
                    yield run, event

        for _, run in groupby(numbered(), key=lambda item: item[0]):
            yield (block for _, block in run)


def _read_ahead(events: Iterator[Hello | Block]) -> Iterator[Hello | Block]:
    """The same events, and any error in its turn, parsed on another thread."""
    with ThreadPoolExecutor(1, "reader") as reader:
        coming = deque(reader.submit(next, events, None) for _ in range(BLOCKS_AHEAD))
        while (event := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, events, None))
            yield event


def _scan(piece: Piece, scanner: Scanner) -> Iterator[Line]:
    for number, text in piece.lines():
        if len(text) > MAX_LINE:
            raise LineError(number, f"a line may have {MAX_LINE} characters at most")
        try:
            line = scanner.scan(text)
            if BOOT_NOISE.match(text) and not (line and line.is_row()):
                line = scanner.scan(BOOT_NOISE.sub("", text))
        except FormatError as error:
            raise LineError(number, error) from None
        if line:
            line.number = number
            yield line


class _Reading:
    """One pass over a recording."""

    def __init__(self, layout: Layout, scanner: Scanner, above: Sequence[list[str]]) -> None:
        self._layout, self._scanner = layout, scanner
        self._above = above  # titles and units, which joined logs repeat
        self._skipped = 0
        self._first_skipped: Line | None = None
        self._strangers = 0  # rows of numbers in a run, none of which is the layout's
        self._cut: int | None = None
        self._runs = 1
        self._has_begun = False

    def events(self, pieces: Iterator[Piece]) -> Iterator[Hello | Block]:
        samples = 0
        for piece in pieces:
            self._add_piece(piece)
            for event in self._layout.drain():
                self._runs += isinstance(event, Hello)
                samples += isinstance(event, Block)
                yield event
        self._layout.finish()
        yield from (last := self._layout.drain())
        if not (samples or last):
            raise NoRowsError("it has no whole row of numbers")

    def _add_piece(self, piece: Piece) -> None:
        if self._add_plain(piece):
            return
        texts = piece.text.split("\n")
        last = piece.number + len(texts) - 1  # a file's last line, if that has no line end
        if '"' in piece.text:  # a cell may span lines
            cuts = [0]
        else:
            first = max(0, self._layout.start.number - piece.number + 1)
            is_plain = self._scanner.is_plain
            odd = (
                [] if is_plain(piece.text) else [n for n, t in enumerate(texts) if not is_plain(t)]
            )
            cuts = sorted({0, *range(first, len(texts), BULK_LINES), *odd, *(n + 1 for n in odd)})
        for start, stop in zip(cuts, [*cuts[1:], len(texts)], strict=True):
            part = Piece(piece.number + start, "\n".join(texts[start:stop]))
            if not self._add_plain(part):
                for line in _scan(part, self._scanner):
                    self._add(line, is_unfinished=line.number == last)

    def _add_plain(self, piece: Piece) -> bool:
        if not (self._has_begun and self._scanner.is_plain(piece.text)):
            return False
        if SUMMARY.search(piece.text, len(piece.text) - MAX_LINE // 4):
            return False
        return self._layout.add_plain(piece.text, self._scanner.phase)

    def _add(self, line: Line, is_unfinished: bool) -> None:
        layout = self._layout
        self._has_begun = line.number >= layout.start.number
        is_title = not self._has_begun and not (
            layout.header and line.number > layout.header.number
        )
        if line.is_comment or (line.cells in self._above and not line.is_row()):
            return
        try:
            if SUMMARY.match(line.text) and line.is_row():
                raise FormatError("it looks like a summary of the rows, not a sample")
            if layout.add(line):
                self._strangers = 0
                return
        except FormatError as error:
            if is_unfinished and self._has_begun and len(line.cells) < len(layout.first.cells):
                self._cut = line.number
                return
            if not is_title:
                raise LineError(line.number, f"{error}; mend it, or put # before it") from None
        if line.is_row() and self._has_begun and line.width > 1:
            self._strangers += 1
            if self._strangers == ENOUGH_ROWS:
                raise LineError(line.number, "the columns have changed; split the file above it")
        if line.is_row() or (self._has_begun and not layout.is_multiline):
            self._skipped += 1
            self._first_skipped = self._first_skipped or line

    def notes(self) -> list[str]:
        notes = []
        if first := self._first_skipped:
            notes.append(
                f"lines that are not rows were passed over: {self._skipped}, "
                f"from line {first.number} ({first.excerpt})"
            )
        if self._cut:
            notes.append(f"its last line, {self._cut}, is cut short and was passed over")
        if self._layout.incomplete:
            notes.append(f"samples that lack a line were passed over: {self._layout.incomplete}")
        if self._runs > 1:
            notes.append(f"its clock starts again, so it is read as {self._runs} runs")
        return notes
