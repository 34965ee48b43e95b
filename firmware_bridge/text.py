"""Decodes lines of text from a serial port, whatever else the board prints among them.

Rows wait until a dozen have the same shape. Those make the Table, the Hello goes out, and the
waiting rows follow it. From then on a row that does not fit the Table waits in the same way: if a
good row comes next it was noise, and if a dozen like it come the board has restarted or changed.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from firmware_bridge.errors import FormatError
from firmware_bridge.lines import MAX_LINE, Line, Shape, split
from firmware_bridge.samples import MIN_RATE_HZ, Block, Floats, Hello, Phase
from firmware_bridge.scanner import Scanner
from firmware_bridge.settings import WireFormat
from firmware_bridge.table import Table, find_header, rounded

PROBE_ROWS = 12
LONG_PROBE_ROWS = 48  # when a column climbs, and is not plainly a counter
MAX_WAITING = 512
MEASURE_SECONDS = 2.0
MAX_MEASURED_HZ = 1000  # faster than this is a file being poured into the port, not a board
BULK_LINES = 128  # tried at once, which bounds the work that one odd line wastes
BOOT_NOISE = re.compile(r"^.{0,8}?[\ufffd\0-\x08](?:.*[\ufffd\0-\x08])?")


class Waiting(NamedTuple):
    line: Line
    phase: Phase
    arrived: float
    size: int


class TextDecoder:
    def __init__(self, wire: WireFormat) -> None:
        self.lost_frames = 0
        self.bad_bytes = 0
        self.problem: str | None = None
        self._scanner = Scanner(wire)
        self._rest = b""  # a line without its end
        self._at_start = True  # the port may have been opened in the middle of a line
        self._last_words: tuple[Line | None, int] = (None, 0)  # skipped, but perhaps the header
        self._waiting: list[Waiting] = []
        self._shapes: Counter[Shape] = Counter()  # of the waiting rows
        self._unrated: Table | None = None  # ready, but for the time it takes to measure its rate
        self._table: Table | None = None
        self._last_time: float | None = None
        self._records: list[Floats | list[list[float]]] = []
        self._events: list[Hello | Block] = []

    def feed(self, data: bytes, now: float) -> list[Hello | Block]:
        whole, _, rest = (self._rest + data).replace(b"\r", b"\n").rpartition(b"\n")
        self._rest = rest[: MAX_LINE + 1]
        self.bad_bytes += len(rest) - len(self._rest)
        texts = list(filter(str.strip, whole.decode("utf-8-sig", "replace").split("\n")))
        for start in range(0, len(texts), BULK_LINES):
            some = texts[start : start + BULK_LINES]
            if not self._take_plain(some):
                for text in some:
                    self._take(text, now)
        self._measure(now)
        self._emit()
        events, self._events = self._events, []
        return events

    def pinned(self) -> WireFormat | None:
        return self._table.pinned() if self._table else None

    def _take_plain(self, texts: list[str]) -> bool:
        if self._table is None or self._waiting or max(map(len, texts)) > MAX_LINE:
            return False
        if (records := self._table.parse_plain(texts, self._scanner.phase)) is None:
            return False
        self._records.append(records)
        return True

    def _take(self, text: str, now: float) -> None:
        if len(text) > MAX_LINE:
            self.bad_bytes += len(text)
            return
        clean = BOOT_NOISE.sub("", text)
        try:
            line = self._scanner.scan(clean)
        except FormatError as error:
            self.problem = f"the board's comment is not valid: {error}"
            return
        size = len(text) + 1
        if clean != text:  # a header may follow boot noise, but no row is trusted after it
            self.bad_bytes += size
            if self._table:
                self._table.skip(split(text))
            elif line:
                self._scanner.headings.append(line)
        elif line is None:
            return
        elif self._parse(line, self._scanner.phase):
            self._stop_waiting()
        elif line.is_row() and (line.width > 1 or self._scanner.wire.sensors):  # not a countdown
            self._wait(Waiting(line, self._scanner.phase, now, size))
        elif not self._take_heading(line):
            self.bad_bytes += size
            self._last_words = (line, size)

    def _parse(self, line: Line, phase: Phase) -> bool:
        if (table := self._table) is None:
            return False
        try:
            self._records.append([table.parse(line, phase)])
        except FormatError as error:
            if self._last_time is None and not self._records:
                self.problem = str(error)
            table.skip(line)
            return False
        return True

    def _take_heading(self, line: Line) -> bool:
        """Remember a line of words. True if it is the header of the rows being read."""
        if self._table is None:
            self._scanner.headings.append(line)
            return False
        if line == self._table.header:
            return True
        if not line.numbers():
            self._scanner.headings.append(line)
            if line.separator != " " and find_header([line], self._table.first):
                self._emit()
                self._table = None  # the columns have new names
                return True
        return False

    def _wait(self, row: Waiting) -> None:
        if len(self._waiting) == MAX_WAITING:
            self._stop_waiting()
        self._waiting.append(row)
        self._shapes[row.line.shape] += 1
        count = self._shapes[row.line.shape]
        if self._unrated is None and count in (PROBE_ROWS, LONG_PROBE_ROWS) and self._leads(row):
            self._probe([w.line for w in self._waiting if w.line.shape == row.line.shape])
        if len(self._waiting) == MAX_WAITING:
            self._measure(np.inf)

    def _leads(self, row: Waiting) -> bool:
        """Of two kinds of row that come by turns, the wider holds the sensors."""
        recent = Counter(other.line.shape for other in self._waiting[-PROBE_ROWS:])
        return not any(n > 2 and shape.width > row.line.width for shape, n in recent.items())

    def _stop_waiting(self) -> None:
        self.bad_bytes += sum(row.size for row in self._waiting)
        self._waiting, self._unrated = [], None
        self._shapes.clear()

    def _probe(self, rows: list[Line]) -> None:
        header = find_header(self._scanner.headings, rows[0])
        is_last_try = len(rows) == LONG_PROBE_ROWS
        if self._at_start and not self._scanner.headings and _is_cut(rows):
            self.bad_bytes += self._waiting.pop([w.line for w in self._waiting].index(rows[0])).size
            self._shapes[rows.pop(0).shape] -= 1
            self._at_start = False
            return
        try:
            table = Table(rows, header, self._scanner.wire)
        except FormatError as error:
            self.problem = str(error)
            return
        if table.columns.sure or is_last_try:
            self._unrated = table
            if table.rate_hz:
                self._begin(table)

    def _measure(self, now: float) -> None:
        table = self._unrated
        if table is None or now < self._waiting[0].arrived + MEASURE_SECONDS:
            return
        times = [row.arrived for row in self._waiting if row.line.shape == table.first.shape]
        later = [time for time in times if time > times[0]]
        rate_hz = len(later) / (later[-1] - times[0]) if later else 0.0
        if MIN_RATE_HZ <= rate_hz <= MAX_MEASURED_HZ:
            table.rate_hz = rounded(rate_hz)
        self._begin(table)

    def _begin(self, table: Table) -> None:
        self._emit()
        self._events.append(table.hello)
        if table.header is self._last_words[0]:
            self.bad_bytes -= self._last_words[1]
        self._last_words = (None, 0)
        self._table, self._last_time, self.problem, self._at_start = table, None, None, False
        self._waiting = [row for row in self._waiting if not self._parse(row.line, row.phase)]
        self._stop_waiting()

    def _emit(self) -> None:
        if self._table is None or not self._records:
            return
        block = self._table.block(np.concatenate(self._records))
        self._records = []
        before = block.time[0] if self._last_time is None else self._last_time
        periods = np.diff(block.time, prepend=before) * (self._table.rate_hz or 1)
        self.lost_frames += int(np.rint(periods[periods > 1.75] - 1).sum())
        self._last_time, self.problem = float(block.time[-1]), None
        self._events.append(block)


def _is_cut(rows: list[Line]) -> bool:
    """Whether the first row lacks the start of its first cell."""
    first, *others = (len(row.cells[0]) for row in rows)
    return first < min(others) and not rows[0].names
