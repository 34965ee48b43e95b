"""Decides what each column of a table of text is, from the config, its name, or its first values.

The config wins, then a name such as "Time (ms)" or "RH". A column of numbers that is left over is
a sensor, unless it climbs at an even pace: then it is a counter, or a clock such as millis().
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firmware_bridge.errors import FormatError
from firmware_bridge.lines import number, time_of_day
from firmware_bridge.samples import Floats
from firmware_bridge.settings import Column, WireFormat

DAY = 86_400.0
SECONDS_IN = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
UNIT_WORDS = {
    "s": {"s", "sec", "secs", "seconds"},
    "ms": {"ms", "msec", "millis", "milliseconds"},
    "us": {"us", "µs", "μs", "micros", "microseconds"},
}
# A column has the first role that one of the words in its name belongs to.
ROLE_WORDS = {
    "temperature": "temperature temp tempc degc celsius",
    "humidity": "humidity humid hum rh",
    "time": "time timestamp datetime ts elapsed uptime epoch unix millis micros seconds",
    "phase": "phase",
    "other": "index idx unnamed count counter seq sequence row id date label class target "
    "pressure valve pump heater battery vcc rssi",
}
ROLE_NAMES = {
    "humidity": "h",
    "time": "t ms sec",
    "other": "n i no nr sample frame line ppm concentration",
}
ESCAPE = "'"  # before a name: this is a sensor, whatever it is called
SENSOR_NAME = re.compile(rf"^{ESCAPE}|\d")  # such as "MQ-3", which is never taken for a counter
MIN_STEPS = 4  # fewer cannot show that a column counts


@dataclass(frozen=True)
class Columns:
    """Positions in a row, from 0."""

    sensors: list[int]
    channels: tuple[str, ...]
    roles: dict[str, int]  # any of time, phase, temperature and humidity
    sure: bool  # False while more rows might tell a clock from a sensor


def choose(names: Sequence[str], rows: Sequence[Sequence[str]], wire: WireFormat) -> Columns:
    """`names` has one entry for each column, empty where it has none."""
    roles = {role: _find(column, names, role) for role, column in wire.roles().items()}
    sensors = [_find(column, names, "sensors") for column in wire.sensors]
    given = [*sensors, *roles.values()]
    if len(set(given)) < len(given):
        raise FormatError("[wire] gives one column twice, by name and by number")
    cells = {at: [row[at] for row in rows] for at in range(len(names)) if at not in given}
    values = {at: _numbers(column) for at, column in cells.items()}
    numeric = {at: column for at, column in values.items() if column is not None}
    rising = {
        at: column
        for at, column in numeric.items()
        if _rises(column) and not (_role(names[at]) or SENSOR_NAME.search(names[at]))
    }
    counters = _counters(rising)
    for at, column in cells.items():
        role = _role(names[at])
        if at in counters:
            role = "other" if typical_step(numeric[at]) == 1 else "time"
        elif at not in numeric:
            if time_of_day(column[0]) is not None:
                role = "time"
            elif role != "phase" and (role or not SENSOR_NAME.search(names[at])):
                role = "other"
        elif names[at].casefold() == "t" and len(column) > MIN_STEPS and not _rises(numeric[at]):
            role = "temperature"
        if role is None and not wire.sensors:
            sensors.append(at)
        elif role and role != "other" and not (role == "phase" and wire.markers):
            roles.setdefault(role, at)
    if not sensors:
        raise FormatError("no column looks like a sensor; name them with `sensors` in [wire]")
    channels = tuple(names[at].removeprefix(ESCAPE) or f"s{n}" for n, at in enumerate(sensors, 1))
    sure = all(at == 0 and _is_exact(column) for at, column in rising.items())
    return Columns(sensors, channels, roles, sure)


def _find(column: Column, names: Sequence[str], key: str) -> int:
    if isinstance(column, int):
        if column > len(names):
            raise FormatError(f"[wire] {key} wants column {column}, but rows have {len(names)}")
        return column - 1
    folded = [name.casefold() for name in names]
    if column.casefold() not in folded:
        found = f"the columns are {list(names)}" if any(names) else "there is no header"
        raise FormatError(f"[wire] {key} wants column {column!r}, but {found}; try its number")
    return folded.index(column.casefold())


def _numbers(cells: Sequence[str]) -> Floats | None:
    """A column as numbers, or None if it holds hardly any."""
    values = [number(cell) for cell in cells]
    if 4 * values.count(None) > 3 * len(values):
        return None
    return np.array(values, dtype=np.float64)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _role(name: str) -> str | None:
    words = _words(name)
    if name.startswith(ESCAPE) or ("count" in words and SENSOR_NAME.search(name)):
        return None  # "MQ3 count" is a reading from an ADC
    for role, known in ROLE_WORDS.items():
        if set(words) & set(known.split()):
            return role
    bare = re.sub(r"[ _]?[(\[].*|_(s|ms|us|no|number)$|\.$", "", name.casefold())
    return next((role for role, known in ROLE_NAMES.items() if bare in known.split()), None)


def is_prose(words: Sequence[str]) -> bool:
    """Whether words between spaces read more like a boot message than a header."""
    plain = [w for w in words if len(w) > 1 and w.isalpha() and w.islower() and not _role(w)]
    return 2 * len(plain) >= len(words) or any(map(str.isdigit, words))


def escaped(name: str) -> str:
    """A sensor's name as a header must spell it, lest it be read as a role, number or formula."""
    return ESCAPE + name if _role(name) or not name[0].isalpha() else name


def _counters(rising: dict[int, Floats]) -> set[int]:
    """Sensors can climb too, but they do it together, unevenly, and slow down."""
    exact = {at for at, column in rising.items() if _is_exact(column)}
    return exact if len(rising) > 2 else exact | {at for at in rising if _keeps_pace(rising[at])}


def _rises(column: Floats) -> bool:
    """At nearly every step: a counter may wrap, and a line may be damaged."""
    return len(column) > MIN_STEPS and bool((column[1:] > column[:-1]).mean() >= 0.9)


def _is_exact(column: Floats) -> bool:
    step = typical_step(column)
    with np.errstate(all="ignore"):
        return bool((abs(np.diff(column) - step) <= 0.01 * step).mean() >= 0.9)


def _keeps_pace(column: Floats) -> bool:
    paces = [typical_step(third) for third in np.array_split(column, 3)]
    return max(paces) <= 1.15 * min(paces)


def typical_step(column: Floats) -> float:
    with np.errstate(all="ignore"):
        step = float(np.median(np.diff(column))) if len(column) > 1 else 0.0
    return step if math.isfinite(step) else 0.0


def seconds_per_tick(name: str, ticks: Floats, wire: WireFormat) -> float:
    """The unit of a time column: as stated, or else the one that makes the rate likely."""
    words = set(_words(name))
    named = next((unit for unit, known in UNIT_WORDS.items() if words & known), None)
    if stated := wire.time_units or named:
        return SECONDS_IN[stated]
    step = typical_step(ticks)
    if wire.rate_hz and step > 0:
        ticks_a_second = math.log(step) + math.log(wire.rate_hz)
        return min(SECONDS_IN.values(), key=lambda unit: abs(ticks_a_second + math.log(unit)))
    if 30_000 < ticks[0] < 80_000 and step < 0.001:
        return DAY  # a date that a spreadsheet has turned into a number
    is_unix_time = 1.2e9 < ticks[0] < 2.5e9 and step < 100
    if step < 5 or is_unix_time:
        return SECONDS_IN["s"]
    return SECONDS_IN["ms" if step < 9000 else "us"]
