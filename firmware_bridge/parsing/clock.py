"""A table's time column: its unit, its rate, and the time of each row.

A clock may wrap, at midnight or when millis() overflows. Any other step back begins a new run.
"""

import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.parsing.cells import NumberReader
from firmware_bridge.parsing.names import words
from firmware_bridge.samples import Floats
from firmware_bridge.settings import WireFormat

HOUR, DAY = 3600.0, 86_400.0
EPOCH = datetime(1970, 1, 1)
MILLIS_WRAP = 2.0**32
MAX_TICKS = 1e19
SECONDS_IN = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
UNIT_WORDS = {
    1.0: {"s", "sec", "secs", "second", "seconds"},
    1e-3: {"ms", "msec", "millis", "milliseconds"},
    1e-6: {"us", "µs", "μs", "micros", "microseconds"},
    1e-9: {"ns", "nanoseconds"},
    60.0: {"min", "mins", "minutes"},
    HOUR: {"h", "hr", "hours"},
}
CLOCK_TEXT = re.compile(
    r"(?<![\d:])(\d\d?:\d\d?(?::\d\d?)?)(?:[.,:](\d+))?(?![\d:])\s?([ap]m)?", re.IGNORECASE
)
LONGEST_SECONDS = 60  # between the rows of most slow loggers
GAP_TICKS = 2.5  # a coarse clock shows a gap only when it jumps by more than this many ticks


def date_and_time(cell: str) -> float | None:
    """Seconds since 1970, from ISO 8601. A time with no zone is taken as UTC."""
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else (moment - EPOCH).total_seconds()


def time_of_day(cell: str) -> float | None:
    """Seconds since midnight. The date is not needed, so 01/02 need not be understood."""
    if not (found := CLOCK_TEXT.search(cell)):
        return None
    clock, fraction, half = found.groups("")
    seconds = _whole_seconds(clock, half, bool(fraction))
    return None if seconds is None else seconds + float(f"0.{fraction}")


@lru_cache(maxsize=256)  # strptime is slow, and a fast board has many rows in each second
def _whole_seconds(clock: str, half: str, has_fraction: bool) -> float | None:
    shortened = "%M:%S" if has_fraction else "%H:%M"  # as spreadsheets show a time
    form = "%H:%M:%S" if clock.count(":") == 2 else shortened
    try:
        moment = datetime.strptime(clock + half, form.replace("H", "I") + "%p" if half else form)
    except ValueError:
        return None
    return (moment - datetime(1900, 1, 1)).total_seconds()


def is_time(cell: str) -> bool:
    """Whether it is a time written as text."""
    return time_of_day(cell) is not None or ("T" in cell and date_and_time(cell) is not None)


def typical_step(column: Floats) -> float:
    with np.errstate(all="ignore"):
        steps = np.diff(column)
        steps = steps[np.isfinite(steps)]
        step = float(np.median(steps)) if len(steps) else 0.0
    return step if math.isfinite(step) else 0.0


def steps_from(last: float | None, values: Floats) -> Floats:
    """Each value less the one before. `np.diff` takes ten times as long for a few rows."""
    return values - np.concatenate(([values[0] if last is None else last], values[:-1]))


def rounded(rate_hz: float) -> float:
    """A measured rate to two figures, so that a rig measures much the same each time."""
    return float(f"{rate_hz:.2g}")


class Clock:
    """Made from a column's first cells. Its ticks are the column's values as numbers."""

    def __init__(
        self, name: str, cells: Sequence[str], numbers: NumberReader, wire: WireFormat
    ) -> None:
        self.read: Callable[[str], float | None] = numbers
        self._wrap = MILLIS_WRAP
        sample = cells[len(cells) // 2]
        self.is_text = is_time(sample)
        if self.is_text and date_and_time(sample) is not None:
            self.read, self._wrap = date_and_time, DAY
        elif self.is_text:
            is_minutes = re.fullmatch(r"\d+:\d+[.,]\d+", sample)
            self.read, self._wrap = time_of_day, HOUR if is_minutes else DAY
        ticks = np.array([self.read(cell) for cell in cells], dtype=np.float64)
        ticks = ticks[abs(ticks) < MAX_TICKS]
        known = 1.0 if self.is_text else _unit(f"{name} {numbers.unit}", ticks, wire)
        step = typical_step(ticks)
        self.unit = known or (1.0 if step < 5 else 1e-3 if step < 9000 else 1e-6)
        self.notes: list[str] = []
        if not known and 5 <= step <= LONGEST_SECONDS:
            self.notes.append(
                f"its time moves by {step:g} a row, which is taken as milliseconds; "
                'if it is seconds, set `time_units = "s"` in [wire]'
            )
        steps = np.diff(ticks)
        self.runs_backwards = bool((steps < 0).sum() > max(1, (steps > 0).sum()))
        self.is_stopped = len(steps) > 0 and not steps.any()
        self.is_coarse = bool(5 * (steps == 0).sum() > len(steps))  # several rows to a tick
        self._tick = float(np.median(steps[steps > 0])) if (steps > 0).any() else math.inf
        self.rate_hz = self._rate(steps)
        self._last: float | None = None
        self._offset = 0.0  # seconds, for wraps and for the gaps in a coarse clock

    def _rate(self, steps: Floats) -> float | None:
        if not self.is_coarse:
            usual = steps[abs(steps - self._tick) < self._tick / 2]
            return rounded(1 / float(usual.mean()) / self.unit) if len(usual) else None
        changes = np.flatnonzero(steps)
        rows, spans = np.diff(changes), steps[changes[1:]]
        even = (spans > 0) & (spans <= GAP_TICKS * self._tick)
        if not even.any():
            return None
        return rounded(int(rows[even].sum()) / float(spans[even].sum()) / self.unit)

    def restarts(self, steps: Floats) -> NDArray[np.bool_]:
        """Which of these steps in the ticks go back, other than by wrapping."""
        wrapped = steps + self._wrap
        return (steps < 0) & ~((wrapped > 0) & (wrapped < self._wrap / 24))

    def times(self, ticks: Floats, counted: Floats) -> tuple[Floats, list[int]]:
        """The next rows' times in seconds, and which of the rows begin a new run.

        `counted` is their times by the rate alone, which a coarse clock only adds gaps to.
        """
        steps = steps_from(self._last, ticks)
        self._last = float(ticks[-1])
        if not self.is_coarse and steps.min() >= 0:
            return ticks * self.unit + self._offset, []
        restarts = self.restarts(steps)
        wraps = np.where((steps < 0) & ~restarts, self._wrap, 0.0)
        jumps = wraps
        if self.is_coarse:
            jumps = np.where(steps + wraps > GAP_TICKS * self._tick, steps + wraps, 0.0)
        offsets = self._offset + np.cumsum(jumps) * self.unit
        self._offset = float(offsets[-1])
        times = counted if self.is_coarse else ticks * self.unit
        return times + offsets, np.flatnonzero(restarts).tolist()


def _unit(name: str, ticks: Floats, wire: WireFormat) -> float | None:
    """Seconds in a tick, if the config, the name or the ticks themselves show it."""
    if wire.time_units:
        return SECONDS_IN[wire.time_units]
    if named := next((unit for unit, known in UNIT_WORDS.items() if words(name) & known), None):
        return named
    step = typical_step(ticks)
    if not len(ticks):
        return 1.0
    if wire.rate_hz and step > 0:
        ticks_a_second = math.log(step) + math.log(wire.rate_hz)
        return min(SECONDS_IN.values(), key=lambda unit: abs(ticks_a_second + math.log(unit)))
    if 30_000 < ticks[0] < 80_000 and step < 0.001 and (ticks % 1).any():
        return DAY  # a date that a spreadsheet has turned into a number
    return unix_unit(ticks)


def unix_unit(ticks: Floats) -> float | None:
    """Seconds in a tick, if these look like Unix times from 2008 to 2049."""
    units = (1.0, 1e-3, 1e-6, 1e-9) if typical_step(ticks) < 100 else (1e-3, 1e-6, 1e-9)
    return next((u for u in units if 1.2e9 / u < ticks.min() <= ticks.max() < 2.5e9 / u), None)
