"""Decodes lines of text from a serial port, whatever else the board prints among them.

Lines wait until a dozen have the same shape. They make the Layout, the Hello goes out, and the
waiting rows follow it. From then on a row that does not fit the Layout waits in the same way: if a
good row comes next it was noise, and if a dozen like it come the board has restarted or changed.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firmware_bridge.errors import FormatError, MixedRowsError
from firmware_bridge.parsing.bulk import COMPILED_CHARACTERS
from firmware_bridge.parsing.clock import rounded, steps_from
from firmware_bridge.parsing.header import Heading, fits
from firmware_bridge.parsing.layout import Layout, NoRowsError
from firmware_bridge.parsing.lines import MAX_LINE, Line, Shape, split
from firmware_bridge.parsing.scanner import BOOT_NOISE, Scanner
from firmware_bridge.samples import MIN_RATE_HZ, Block, Hello
from firmware_bridge.settings import WireFormat

# A layout is tried when a shape has come this often. Eight sensors of ten steps need the most.
TRIES = (12, 18, 24, 36, 48, 72, 96, 144, 216, 324, 486, 729)
PATIENT_ROWS = 48  # after this many, a doubt about a column no longer holds the rows back
LONGEST_STEP = 324  # rows for which a heater is expected to hold one step, at most
MAX_WAITING = 1024
HEADERS_KEPT = 8
MEASURE_SECONDS = 2.0
MAX_MEASURED_HZ = 1000  # faster than this is a file being poured into the port, not a board
BULK_LINES = 128  # tried at once, which bounds the work that one odd line wastes


class Waiting(NamedTuple):
    line: Line
    arrived: float
    size: int  # bytes


class TextDecoder:
    def __init__(self, wire: WireFormat, heading: Heading | None, channels: Sequence[str]) -> None:
        self.lost_frames = 0
        self.bad_bytes = 0  # includes the waiting lines, until they turn out to be good
        self.problem: str | None = None
        self.heading = heading
        self.layout: Layout | None = None
        self._channels = channels
        self._scanner = Scanner(wire)
        self._rest = b""  # a line without its end
        self._at_start = True  # the port may have been opened in the middle of a line
        self._expects_keys = False  # its rows have turned out to be from several sensors or steps
        self._lines = 0
        self._waiting: list[Waiting] = []
        self._shapes: Counter[Shape] = Counter()  # of the waiting rows
        self._measured_by: float | None = None  # when a layout that lacks only its rate has it
        self._last_time: float | None = None
        self._events: list[Hello | Block] = []

    def feed(self, data: bytes, now: float) -> list[Hello | Block]:
        whole, _, rest = (self._rest + data).replace(b"\r", b"\n").rpartition(b"\n")
        self._rest = rest[: MAX_LINE + 1]
        self.bad_bytes += len(rest) - len(self._rest)
        text = whole.decode("utf-8-sig", "replace")
        if len(text) < COMPILED_CHARACTERS or not self._take_plain(text):
            texts = list(filter(str.strip, text.split("\n")))
            for start in range(0, len(texts), BULK_LINES):
                some = texts[start : start + BULK_LINES]
                if not self._take_plain("\n".join(some)):
                    for one in some:
                        self._take(one, now)
        if self._measured_by is not None and now >= self._measured_by:
            self._try_layout(is_due=True)
        self._emit()
        events, self._events = self._events, []
        return events

    def _take_plain(self, text: str) -> bool:
        if self.layout is None or self._waiting or not self._scanner.is_plain(text):
            return False
        return self.layout.add_plain(text, self._scanner.phase)

    def _take(self, text: str, now: float) -> None:
        size = len(text) + 1
        if len(text) > MAX_LINE:
            self.bad_bytes += size
            return
        clean = BOOT_NOISE.sub("", text)
        try:
            line = self._scanner.scan(clean)
        except FormatError as error:
            self.problem = f"the board's comment is not valid: {error}"
            return
        if clean != text and (line is None or line.is_row()):  # a header may follow boot noise
            self.bad_bytes += size
            if self.layout and split(text).is_row():
                self.layout.skip()
        elif line:
            line.number = self._lines = self._lines + 1
            if self._add(line):
                self._stop_waiting()
            else:
                self._wait(Waiting(line, now, 0 if line.is_comment else size))

    def _add(self, line: Line) -> bool:
        if (layout := self.layout) is None:
            return False
        try:
            if layout.add(line):
                return True
        except MixedRowsError:
            self._emit()
            self.layout, self._expects_keys = None, True
            return False
        except FormatError as error:
            if line.is_row():
                layout.skip()
                if self._last_time is None:
                    self.problem = str(error)
        is_header = line.separator != " " and not line.is_row() and fits(line, layout.first)
        if is_header and not (layout.header and layout.header.cells == line.cells):
            self._emit()
            self.layout = None  # the columns have new names
        return False

    def _wait(self, new: Waiting) -> None:
        if len(self._waiting) == MAX_WAITING:
            self._make_room()
        self._waiting.append(new)
        self.bad_bytes += new.size
        if new.line.is_row():
            self._shapes[new.line.shape] += 1
            if self._measured_by is None and self._shapes[new.line.shape] in TRIES:
                self._try_layout(is_due=False)
        if len(self._waiting) == MAX_WAITING and self._measured_by is not None:
            self._try_layout(is_due=True)

    def _make_room(self) -> None:
        """Drop the older half of the waiting lines, but for those that may be the header."""
        old, new = self._waiting[: MAX_WAITING // 2], self._waiting[MAX_WAITING // 2 :]
        words = [item for item in old if not item.line.is_row() and item.line.width > 1]
        self._waiting = words[-HEADERS_KEPT:] + new
        self._shapes = Counter(item.line.shape for item in new if item.line.is_row())

    def _stop_waiting(self) -> None:
        if self._waiting:
            self._waiting, self._measured_by = [], None
            self._shapes.clear()

    def _try_layout(self, is_due: bool) -> None:
        """Begin if the waiting lines settle the layout. Unless `is_due`, wait to measure a rate."""
        self._measured_by = None
        if self._at_start and _is_cut([item.line for item in self._waiting]):
            self._shapes[self._waiting.pop(0).line.shape] -= 1
            self._at_start = False
            return
        self._at_start = False
        try:
            layout = Layout(
                [item.line for item in self._waiting],
                self._scanner.wire,
                is_file=False,
                heading=self.heading,
                expected=self._channels,
            )
        except NoRowsError:
            return
        except FormatError as error:
            self.problem = str(error)
            return
        rows = self._shapes[layout.first.shape]
        if self._expects_keys and not layout.keys and rows < LONGEST_STEP:
            return
        is_patient = rows >= PATIENT_ROWS
        if not (layout.sure or (layout.is_usable and is_patient)):
            return
        if layout.table.rate_hz is None:
            arrivals = {item.line.number: item.arrived for item in self._waiting}
            times = [arrivals[row.number] for row in layout.rows]
            if not is_due:
                self._measured_by = times[0] + MEASURE_SECONDS
                return
            layout.table.rate_hz = _measured_rate(times)
        self._begin(layout)

    def _begin(self, layout: Layout) -> None:
        self._emit()
        self._events.append(layout.hello)
        self.layout, self._last_time, self.problem = layout, None, None
        self._expects_keys = False
        self.heading = layout.heading or self.heading
        self._channels = self._channels or layout.hello.channels
        for item in self._waiting:
            is_early = item.line.number < layout.start.number
            if item.line is layout.header or (not is_early and self._replay(layout, item.line)):
                self.bad_bytes -= item.size
        self._stop_waiting()

    def _replay(self, layout: Layout, line: Line) -> bool:
        try:
            return layout.add(line)
        except FormatError as error:
            layout.skip()
            self.problem = str(error)
            return False

    def _emit(self) -> None:
        for event in self.layout.drain() if self.layout else ():
            self._events.append(event)
            if isinstance(event, Hello):
                self._last_time = None
                continue
            assert self.layout
            periods = steps_from(self._last_time, event.time) * (self.layout.table.rate_hz or 1)
            self.lost_frames += int(np.rint(periods[periods > 1.75] - 1).sum())
            self._last_time, self.problem = float(event.time[-1]), None


def _measured_rate(times: Sequence[float]) -> float | None:
    """From when the samples arrived. Those of the first read may have waited in a buffer."""
    later = [time for time in times if time > times[0]]
    rate_hz = len(later) / (later[-1] - times[0]) if later else 0.0
    return rounded(rate_hz) if MIN_RATE_HZ <= rate_hz <= MAX_MEASURED_HZ else None


def _is_cut(lines: Sequence[Line]) -> bool:
    """Whether the first line is a row that lacks the start of its first cell."""
    first = lines[0]
    others = [len(line.cells[0]) for line in lines[1:] if line.shape == first.shape]
    return first.is_row() and not first.names and len(first.cells[0]) < min(others, default=0)
