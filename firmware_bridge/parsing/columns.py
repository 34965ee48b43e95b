"""Decides what each column of a recording is, from the config, its name, or its first values.

The config wins, then a name or unit such as "Time (ms)" or "%RH". A column of numbers that is left
over is a sensor, unless its values show it to be a counter, a clock, a flag or the climate. Values
never overrule a plain sensor's name, so that the files of one rig all get the same channels.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from firmware_bridge.errors import FormatError
from firmware_bridge.parsing.cells import MISSING, affixes, number, usual_unit, without
from firmware_bridge.parsing.clock import is_time, typical_step, unix_unit
from firmware_bridge.parsing.names import (
    ESCAPE,
    REASONS,
    USED,
    lettered,
    names_sensor,
    positions,
    role,
    spaced,
    unsure_note,
)
from firmware_bridge.samples import Floats
from firmware_bridge.settings import Column, WireFormat

MIN_STEPS = 4  # fewer cannot show that a column counts
MIN_FLAG_ROWS = 12
MONTH, YEAR = re.compile("[A-Z][a-z]{2}"), re.compile(r"20\d\d")
TEXT, EMPTY = "text, not numbers", "empty"
COUNTS = "a counter: it moves by even steps"
VOLTS_AT_MOST, CLIMATE_AT_MOST = 5.5, 110  # °C, %RH and kPa all lie between these
WARMEST_ROOM = 45  # °C
PRESSURES = ((80, 110), (800, 1100), (80_000, 110_000))  # kPa, hPa and Pa


@dataclass
class Columns:
    """Positions in a row, from 0."""

    sensors: list[int]
    roles: dict[str, int]  # any of time, phase, temperature and humidity
    channels: tuple[str, ...] = ()
    reasons: dict[int, str] = field(default_factory=dict)  # why each other column is left out
    notes: list[str] = field(default_factory=list)  # guesses that the user should check
    sure: bool = True  # False while more rows might tell a clock from a sensor


def title(names: Sequence[str], at: int) -> str:
    """What to call a column in a report."""
    if not names[at]:
        return f"column {at + 1}"
    return names[at] if names.count(names[at]) == 1 else f"{names[at]} (column {at + 1})"


@np.errstate(all="ignore")  # a damaged cell may hold any number
def choose(
    names: Sequence[str],
    columns: Sequence[Sequence[str]],
    wire: WireFormat,
    expected: Sequence[str] = (),
    keys: Sequence[int] = (),
) -> Columns:
    """`names` has an entry for each column, empty where it has none.

    `expected` is a model's channels, which are kept in their order if the columns have them.
    `keys` are the columns that say which sensor or heater step a row is from.
    """
    roles = {key: find(column, names, key) for key, column in wire.roles().items()}
    chosen = Columns([find(column, names, "sensors") for column in wire.sensors], roles)
    given = [*chosen.sensors, *roles.values(), *keys]
    if len(set(given)) < len(given):
        raise FormatError("[wire] gives one column twice, by name and by number")
    chosen.reasons = dict.fromkeys(keys, REASONS["key"])
    free = [at for at in range(len(names)) if at not in given]
    numeric = {at: values for at in free if (values := numbers(columns[at], names[at])) is not None}
    named = {at: role(names[at], usual_unit(columns[at])) for at in free}
    if not positions(names, expected):
        named |= dict.fromkeys(lettered(names) & named.keys())
    elif "NO" not in expected:  # then it is not one of this model's gases
        named |= {at: "counter" for at in free if names[at] == "NO"}
    unknown = {at: numeric[at] for at in numeric if not (named[at] or names_sensor(names[at]))}
    moving = {at: values for at, values in unknown.items() if _moves_one_way(values)}
    counters = _counters(moving)
    chosen.sure = all(at == 0 and _is_exact(values) for at, values in moving.items())
    has_minutes = any(spaced(name) in ("minute", "min") for name in names)
    for at in free:
        kind, values = named[at], numeric.get(at)
        if at in unknown and _is_unix_time(unknown[at]):
            kind = "time"
        elif at in counters:
            kind = "time" if 0 < typical_step(numeric[at]) != 1 else COUNTS
        elif values is None:
            kind = _text_role(names[at], columns[at], kind)
        elif at == 0 and not names[0] and len(names) > 1 and all(names[1:]):
            kind = kind or ("counter" if len(values) <= MIN_STEPS else None)  # pandas' index
        elif names[at].casefold() == "t" and len(values) > MIN_STEPS and not _rises(values):
            kind = "temperature"
        elif has_minutes and spaced(names[at]) in ("min", "sec", "second", "seconds"):
            kind = "date"
        elif at > 2 and MONTH.fullmatch(columns[at - 3][0]) and is_time(columns[at - 1][0]):
            kind = "date" if YEAR.fullmatch(columns[at][0]) else kind  # Jan 2 10:15:00 2027
        _assign(chosen, at, kind, wire)
    _prefer_a_running_clock(chosen, columns, wire)
    if not wire.sensors:
        unknown = {at: values for at, values in unknown.items() if at in chosen.sensors}
        _leave_out_flags(chosen, unknown, columns)
        if not any(names):
            _leave_out_settings(chosen, unknown)
            _find_climate(chosen, unknown, columns)
        clocks = {at for at in numeric if at in counters or named[at] == "time"}
        readings = sorted(numeric.keys() - clocks - {chosen.roles.get("time")})
        if not _keep_expected(chosen, names, readings, expected):
            chosen.notes += unsure_note([names[at] for at in chosen.sensors], "sensors")
    if not chosen.sensors:
        left = "; ".join(f"{title(names, at)}: {why}" for at, why in chosen.reasons.items())
        raise FormatError(
            f"no column looks like a sensor{f' ({left[:200]})' if left else ''}; "
            "name them with `sensors` in [wire]"
        )
    chosen.channels = chosen.channels or tuple(
        names[at].removeprefix(ESCAPE) or f"s{n}" for n, at in enumerate(chosen.sensors, 1)
    )
    return chosen


def find(column: Column, names: Sequence[str], key: str) -> int:
    if isinstance(column, int):
        if column > len(names):
            raise FormatError(f"[wire] {key} wants column {column}, but rows have {len(names)}")
        return column - 1
    folded = [name.casefold() for name in names]
    if column.casefold() not in folded:
        found = f"the columns are {list(names)}" if any(names) else "there is no header"
        raise FormatError(f"[wire] {key} wants column {column!r}, but {found}; try its number")
    return folded.index(column.casefold())


def numbers(cells: Sequence[str], name: str) -> Floats | None:
    """A column as numbers, or None if it holds hardly any."""
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        around = ("", "") if name and not names_sensor(name) else affixes(cells)
    values = [number(without(around, cell)) for cell in cells]
    found = len(values) - values.count(None)
    if not found or 4 * found < sum(map(bool, cells)):
        return None
    return np.array(values, dtype=np.float64)


def _text_role(name: str, cells: Sequence[str], named: str | None) -> str | None:
    """A sensor whose cells are all missing stays a sensor, so that its rows are refused."""
    if is_time(cells[len(cells) // 2]):
        return "time"
    is_missing = all(map(MISSING.fullmatch, cells))
    if named == "phase" or (is_missing and names_sensor(name)):
        return named
    if named in ("temperature", "humidity") and is_missing:
        return named
    return named if named in REASONS else TEXT if any(cells) else EMPTY


def _assign(chosen: Columns, at: int, kind: str | None, wire: WireFormat) -> None:
    if kind is None and not wire.sensors:
        chosen.sensors.append(at)
    elif kind is None:
        chosen.reasons[at] = "not among `sensors` in [wire]"
    elif kind == "phase" and wire.markers:
        chosen.reasons[at] = "the markers in [wire] give the phase"
    elif kind not in USED:
        chosen.reasons[at] = REASONS.get(kind, kind)
    elif chosen.roles.setdefault(kind, at) != at:
        chosen.reasons[at] = f"a second {kind} column"


def _prefer_a_running_clock(
    chosen: Columns, columns: Sequence[Sequence[str]], wire: WireFormat
) -> None:
    """Of several time columns, the first with the most distinct values times the rows."""
    spare = "a second time column"
    if wire.time is None and (others := [at for at, why in chosen.reasons.items() if why == spare]):
        clocks = [chosen.roles["time"], *others]
        chosen.reasons |= dict.fromkeys(clocks, spare)
        chosen.roles["time"] = max(clocks, key=lambda at: len(set(columns[at])))
        del chosen.reasons[chosen.roles["time"]]


def _leave_out(chosen: Columns, some: Sequence[int], reason: str) -> None:
    chosen.sensors = [at for at in chosen.sensors if at not in some]
    chosen.reasons |= dict.fromkeys(some, reason)


def _leave_out_flags(
    chosen: Columns, unknown: dict[int, Floats], columns: Sequence[Sequence[str]]
) -> None:
    """Bare 0s and 1s, among sensors that print decimals or with both values seen."""
    bits = [at for at in unknown if set(columns[at]) <= {"0", "1"}]
    others = [at for at in chosen.sensors if at not in bits]
    if bits and len(others) > 1 and len(columns[0]) >= MIN_FLAG_ROWS:
        has_decimals = all(not "".join(columns[at]).isdigit() for at in others)
        flags = [at for at in bits if has_decimals or len(set(columns[at])) == 2]
        _leave_out(chosen, flags, "a flag: it is always 0 or 1")


def _leave_out_settings(chosen: Columns, unknown: dict[int, Floats]) -> None:
    """Loggers put settings before the time, and the readings after it."""
    before = [at for at in chosen.sensors if at < chosen.roles.get("time", 0)]
    if before and len(chosen.sensors) > 3 * len(before):
        fixed = [at for at in before if len(np.unique(unknown[at])) <= 2 < len(unknown[at])]
        _leave_out(chosen, fixed, "a setting: it comes before the time and hardly changes")


def _find_climate(
    chosen: Columns, unknown: dict[int, Floats], columns: Sequence[Sequence[str]]
) -> None:
    """Unnamed last columns that read like a room's air, unlike every sensor before them."""
    levels = {at: float(np.median(unknown[at])) for at in chosen.sensors if at in unknown}

    def is_climate(at: int) -> bool:
        return VOLTS_AT_MOST < levels[at] <= CLIMATE_AT_MOST and not "".join(columns[at]).isdigit()

    def is_pressure(at: int) -> bool:
        is_steady = np.ptp(unknown[at]) < 0.005 * levels[at]
        return any(low < levels[at] < high for low, high in PRESSURES) and bool(is_steady)

    for size in (3, 2):
        others, last = list(levels)[:-size], list(levels)[-size:]
        if len(others) < 3 or not all(np.isfinite(unknown[at]).all() for at in last):
            continue
        air = [at for at in last if size == 2 or not is_pressure(at)]
        apart = all(levels[at] > 2 * CLIMATE_AT_MOST for at in others) or all(
            levels[at] < VOLTS_AT_MOST for at in others
        )
        if len(air) < 2 or not all(map(is_climate, air)) or not apart:
            continue
        first = ", ".join(str(at + 1) for at in air[:-1])
        where = f"columns {first} and {air[-1] + 1} have no names, and look like"
        advice = "set `sensors`, `temperature` and `humidity` in [wire]"
        _leave_out(chosen, last, "looks like temperature, humidity or air pressure")
        is_known = chosen.roles.keys() & {"temperature", "humidity"}
        if len(air) == 2 and levels[air[0]] < WARMEST_ROOM and not is_known:
            chosen.roles |= {"temperature": air[0], "humidity": air[1]}
            chosen.reasons = {at: why for at, why in chosen.reasons.items() if at not in air}
            chosen.notes.append(f"{where} temperature and humidity; if they are not, {advice}")
        else:
            chosen.notes.append(f"{where} the climate, so they are left out; to use them, {advice}")
        return


def _keep_expected(
    chosen: Columns, names: Sequence[str], readings: list[int], expected: Sequence[str]
) -> bool:
    """A model's channels overrule the guesses: by name or, with no header, by their number."""
    if not any(names) and len(chosen.sensors) < len(readings) == len(expected):
        found, chosen.notes = readings, []
    elif (found := positions(names, expected)) and set(chosen.sensors) <= set(found):
        chosen.channels = tuple(expected)
    else:
        return False
    chosen.sensors = found
    chosen.roles = {key: at for key, at in chosen.roles.items() if at not in found}
    chosen.reasons = {at: why for at, why in chosen.reasons.items() if at not in found}
    return True


def _counters(moving: dict[int, Floats]) -> set[int]:
    """Sensors can climb too, but they do it together, unevenly, and slow down."""
    exact = {at for at, values in moving.items() if _is_exact(values)}
    if len(moving) > 2:
        return exact
    return exact | {at for at, values in moving.items() if _keeps_pace(values)}


def _is_unix_time(values: Floats) -> bool:
    """However uneven, as when a logger pauses or writes several rows a second."""
    return bool(unix_unit(values) and values[-1] > values[0] and np.ptp(values) < 1e-3 * values[0])


def _moves_one_way(values: Floats) -> bool:
    return _rises(values) or (typical_step(values) == -1 and _rises(-values))


def _rises(values: Floats) -> bool:
    """At nearly every step: a counter may wrap, and a line may be damaged."""
    if len(values) <= MIN_STEPS:
        return False
    if (values[1:] > values[:-1]).mean() >= 0.9:
        return True
    low, high = values.min(), values.max()
    if not 0 <= low <= 1 < high - 1 < len(values):  # or it wraps often, as n % 8 does
        return False
    return bool((values[1:] == np.where(values[:-1] == high, low, values[:-1] + 1)).all())


def _is_exact(values: Floats) -> bool:
    step = typical_step(values)
    even = abs(np.diff(values) - step) <= 0.01 * abs(step)
    return bool((even | (values[1:] == values.min())).mean() >= 0.9)


def _keeps_pace(values: Floats) -> bool:
    paces = [typical_step(third) for third in np.array_split(values, 3)]
    return max(paces) <= 1.15 * min(paces)
