"""Turns a board's MQTT messages into the lines that it would have printed on a serial port.

Tasmota sends all its sensors in one JSON object, which becomes one line. ESPHome sends each sensor
on a topic of its own, so a line is put together from one round of those topics. The lines go to
the ordinary decoder, which tells sensors from other readings and finds the rate and the gaps.
"""

import csv
import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

import msgspec

from firmware_bridge.parsing.lines import MAX_LINE
from firmware_bridge.parsing.names import role
from firmware_bridge.samples import MAX_CHANNELS

ARRIVAL = "time_s"
LEARNING_ROUNDS = 8  # of the fastest sensor, from which the order of a round is worked out
PACING_SHARE = 0.7  # a sensor that is sent less often than the fastest has its last value held
MAX_TOPICS = 2 * MAX_CHANNELS
MAX_DEPTH = 4
# The microcontroller's own temperature is not the air's, and a power meter is no gas sensor.
NOT_THE_AIR = re.compile(
    r"(^|[_.-])(esp(32)?|internal|cpu)[_.-]temperature|^energy\.", re.IGNORECASE
)
NO_READING = ("", "nan", "none", "null")


def line_of(payload: bytes, now: float) -> bytes:
    """A message that holds a whole sample. Anything but a JSON object is a line already."""
    try:
        message = msgspec.json.decode(payload[: 4 * MAX_LINE], type=dict[str, object])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return payload[: 4 * MAX_LINE] + b"\n"
    readings = {name: v for name, v in _flatten(message, "", 0) if not NOT_THE_AIR.search(name)}
    if message.get("TempUnit") == "F":
        for name, value in readings.items():
            if isinstance(value, float) and role(name) == "temperature":
                readings[name] = round((value - 32) / 1.8, 2)
    if not any(role(name) == "time" for name in readings):
        readings = {ARRIVAL: round(now, 4)} | readings
    return msgspec.json.encode(readings) + b"\n"  # NaN becomes null


def _flatten(value: object, name: str, depth: int) -> Iterator[tuple[str, float | str | None]]:
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value, 1)
        for key, inner in items if depth < MAX_DEPTH else ():
            yield from _flatten(inner, f"{name}.{key}" if name else str(key), depth + 1)
    elif isinstance(value, str):
        if depth == 1 and role(name) == "time":
            yield name, value
        elif math.isfinite(number := _number(value)):
            yield name, number
    elif not isinstance(value, bool):
        yield name, _number(str(value))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


class _Message(NamedTuple):
    name: str
    value: float
    time: float


class Rounds:
    """Makes samples of readings that come one at a time. `sensors` are so whatever their names.

    The gas sensors that are sent most often set the pace. A round begins with the one that follows
    the longest pause, and ends when each has been heard. A reading that misses a round is held.
    """

    def __init__(self, sensors: Collection[str] = ()) -> None:
        self._sensors = {name.casefold() for name in sensors}
        self._latest: dict[str, float] = {}
        self._early: list[_Message] = []  # the gas sensors' messages, until the pace is known
        self._pacing: set[str] = set()
        self._leader = ""
        self._heard: set[str] = set()  # in this round
        self._began = 0.0
        self._header: list[str] = []

    def add(self, name: str, payload: bytes, now: float) -> bytes:
        """The lines that this message completes."""
        text = payload[:64].decode(errors="replace").strip()
        value = _number(text)
        is_sensor = name.casefold() in self._sensors or not (self._sensors or role(name))
        is_unwanted = not is_sensor and (role(name) == "time" or NOT_THE_AIR.search(name))
        is_known = name in self._latest
        if math.isnan(value) and not (text.casefold() in NO_READING and is_known):
            return b""  # a text sensor, or one that has not had a reading yet
        if is_unwanted or (not is_known and len(self._latest) == MAX_TOPICS):
            return b""
        message = _Message(name, value, now)
        if self._pacing:
            return self._take(message)
        if not is_known or not is_sensor:
            self._latest[name] = value
        if is_sensor:
            self._early.append(message)
            if sum(each.name == name for each in self._early) == LEARNING_ROUNDS:
                return self._find_pace()
        return b""

    def _find_pace(self) -> bytes:
        early, self._early = self._early, []
        counts, pauses = Counter(each.name for each in early), defaultdict(list)
        self._pacing = {n for n, count in counts.items() if count >= PACING_SHARE * LEARNING_ROUNDS}
        paced = [each for each in early if each.name in self._pacing]
        for before, after in pairwise(paced):
            pauses[after.name].append(after.time - before.time)
        self._leader = max(pauses, key=lambda name: sorted(pauses[name])[len(pauses[name]) // 2])
        start = next(at for at, each in enumerate(early) if each.name == self._leader)
        return b"".join(map(self._take, early[start:]))

    def _take(self, message: _Message) -> bytes:
        name, lines = message.name, b""
        if name in self._heard or (name == self._leader and self._heard):
            lines += self._end_round()
        self._latest[name] = message.value
        if name in self._pacing:
            self._began = self._began if self._heard else message.time
            self._heard.add(name)
            if self._heard == self._pacing:
                lines += self._end_round()
        return lines

    def _end_round(self) -> bytes:
        self._heard.clear()
        names, text = sorted(self._latest), io.StringIO()
        table = csv.writer(text)
        if names != self._header:  # a slow sensor has been heard for the first time
            self._header = names
            table.writerow([ARRIVAL, *names])
        table.writerow([round(self._began, 4), *(self._latest[name] for name in names)])
        return text.getvalue().encode()
