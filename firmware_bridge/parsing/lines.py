"""Splits one line of text into cells.

A line is JSON, `name:value` pairs, a line of ESPHome's log, a point for InfluxDB, or cells
between tabs, semicolons, commas, bars or spaces. A time stamp and a tag may come first.
"""

import csv
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import msgspec

from firmware_bridge.parsing.cells import KNOWN_UNIT, UNIT, number
from firmware_bridge.parsing.logs import influx_point, without_stamp
from firmware_bridge.parsing.names import names_sensor, role
from firmware_bridge.samples import MAX_NAME, Phase

MAX_LINE = 8192
NAMED = "named"  # in place of a separator, for lines that name their own cells

PLAIN = re.compile(r"[-+.\de]++(?:(,)[-+.\de,]*+|(\t)[-+.\de\t]*+)")
PLAIN_PAIR = re.compile(r"([A-Za-z]\w{0,63})[:=] ?(-?[\d.]+)")
PLAIN_PAIRS = re.compile(rf"{PLAIN_PAIR.pattern}(?:(?:[,;&\t ] ?){PLAIN_PAIR.pattern})*")
ESPHOME = re.compile(r"\[[A-Z]{1,2}\]\[([\w.]+)(?::\d+)?\]")
ESPHOME_STATE = re.compile(r": '(.+)'(?:: Sending state| >>) (.+?)(?: +with \d+ decimals.*)?$")
TOPIC = re.compile(r"([\w./-]+) (?={)")  # as `mosquitto_sub -v` prints
TELEPLOT = re.compile(r">([^\W\d][\w .-]{0,63}):(\d+):(-?[\d.]+)")
FRAME = re.compile(r"^[<($*@!>]+ ?(?=[-+\w])|(?<=\d)(?:[>)]|\*[\dA-F]{2})$")
# A sign and a value, or a list of them. The colons inside a time are not signs.
VALUE = r'"[^"]*"|\d\d?:\d\d:\d\d\S*?(?=[\s,;|]|$)|[^\s,;|:=]++'
MORE_VALUES = r"(?:(?:[,;] ?| +)[-+]?[\d.]+(?:e[-+]?\d+)?)*"
SIGN = re.compile(rf"[:=]\s*((?:{VALUE}){MORE_VALUES})(?![^\s,;|}}])")
LIST = re.compile(r"[-+\d.e]+[,; ]+[-+\d.]")
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
BETWEEN = re.compile(r"[,;|\t]|→|-?>|\]| - |: ")
NAME = re.compile(r"[^\W\d].{0,63}")
TAG = re.compile(r"([^\W\d][\w .-]{0,31}?) ?(?:[:=]|→|-?>) *(?=[-+]?\.?\d[^:]*$)")
# Whatever else comes before a list of numbers. Left in the first cell, it would hide that reading.
LONG_TAG = re.compile(
    r"([^,;|\t]{0,80}?(?:[A-Za-z\])>]:|[\]>]| -(?= ))) *(?=[-+\d.]+(?:[,;\t] ?[-+\d.e]+)+$)"
)
PANDAS_INDEX = re.compile(r"(?<=\bUnnamed): [\d.]+")
PHRASE = re.compile(
    rf"([A-Za-z][\w .-]{{0,63}}?)( is | ?\[| )(-?\d+(?:\.\d+)?)\]?"
    rf"( ?(?:{KNOWN_UNIT}))?(?:[\s,;|]+|$)"
)
QUOTED = re.compile(r'"[^"]*"')
SPACED_UNIT = re.compile(rf"(?<=\d) ({KNOWN_UNIT})(?= |$)")
SPACED_DECIMAL_COMMAS = re.compile(r"(?:-?\d+(?:,\d+)? +)+-?\d+(?:,\d+)?")


class Shape(NamedTuple):
    """What the rows of one table have in common."""

    separator: str
    width: int
    names: frozenset[str]


class Line(msgspec.Struct, dict=True):
    separator: str
    cells: list[str]
    names: tuple[str, ...] = ()  # of the cells, when the line names them itself
    tag: str = ""  # the words before its cells
    stamp: str = ""  # the time that a serial monitor put before it
    section: str = ""  # the last line of words above it
    phase: Phase = Phase.BASELINE  # by the marker lines above it
    number: int = 0  # in its file, from 1
    is_comment: bool = False
    text: str = ""  # as it came, less any stamp

    @cached_property
    def width(self) -> int:
        """The number of cells, without empty ones at the end."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.separator, self.width, frozenset(self.names))

    @property
    def excerpt(self) -> str:
        """Enough of it to find it by, for a message."""
        return repr(self.text[:40])

    def numbers(self) -> int:
        return sum(number(cell) is not None for cell in self.cells)

    def is_row(self) -> bool:
        """Whether it may hold readings. A message, between spaces, often has a number or two."""
        if self.separator == " ":
            return 2 * self.numbers() > self.width - sum(map(_is_date_or_time, self.cells))
        for cell in self.cells:  # noqa: SIM110 (a generator would cost more than the first cell)
            if number(cell) is not None:
                return True
        return False


def _is_date_or_time(cell: str) -> bool:
    return bool(re.fullmatch(r"\d+([-/:])\d+\1[\d.]+", cell))


def split(text: str) -> Line:
    text, stamp = without_stamp(text)
    line = _split(text)
    line.text, line.stamp = text, stamp
    return line


def _split(text: str) -> Line:
    if plain := PLAIN.fullmatch(text):  # the usual case, at speed
        separator = plain[1] or plain[2]
        return Line(separator, text.split(separator))
    if PLAIN_PAIRS.fullmatch(text):
        names, cells = zip(*PLAIN_PAIR.findall(text), strict=True)
        return Line(NAMED, list(cells), names)
    if log := ESPHOME.match(text):
        if log[1] == "sensor" and (state := ESPHOME_STATE.match(text, log.end())):
            return Line(NAMED, [state[2].strip()], (state[1],))
        return Line(" ", [text])
    if text.startswith(("{", "[")) and (line := _split_json(text)):
        return line
    if (topic := TOPIC.match(text)) and (line := _split_json(text[topic.end() :])):
        line.tag = topic[1]
        return line
    if plot := TELEPLOT.fullmatch(text):
        return Line(NAMED, [plot[2], plot[3]], ("millis", plot[1]))
    if "=" in text and (point := influx_point(text)):
        series, fields = point
        return Line(NAMED, [*fields.values()], tuple(fields), series)
    text = PANDAS_INDEX.sub("", text)
    if (":" in text or "=" in text) and (line := _split_pairs(text)):
        return line
    if tag := TAG.match(text := FRAME.sub("", text)) or LONG_TAG.match(text):
        text = text[tag.end() :]
    line = _split_cells(text)
    line.tag = tag[1] if tag else ""
    return _pair_up(line) or (not line.is_row() and _split_phrases(text)) or line


def _split_cells(text: str) -> Line:
    unquoted = QUOTED.sub("", text)
    separator = next((mark for mark in "\t;,|" if mark in unquoted.rstrip(";")), " ")
    if separator != ";":
        text = text.rstrip(";")
    if separator == "," and " " in text and SPACED_DECIMAL_COMMAS.fullmatch(text):
        separator = " "
    if separator == " ":
        text = SPACED_UNIT.sub(r"\1", text)
    return Line(separator, split_at(text, separator))


def split_at(text: str, separator: str) -> list[str]:
    if '"' not in text:
        cells = text.split(None if separator == " " else separator)
    else:
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        except csv.Error:  # a stray line break, or a cell past the csv module's limit
            cells = [text]
    return [cell.strip().rstrip(",") for cell in cells]


def _pair_up(line: Line) -> Line | None:
    """Names and values by turns, with no sign between them: `MQ2 512 MQ3 498`."""
    names, cells = line.cells[: line.width : 2], line.cells[1 : line.width : 2]
    if len(names) != len(cells) or len(names) < (1 if line.separator == " " else 2):
        return None
    if not all(name[:1].isalpha() and (names_sensor(name) or role(name)) for name in names):
        return None
    if any(number(cell) is None for cell in cells) or number(names[0]) is not None:
        return None
    return Line(NAMED, cells, tuple(names), line.tag)


def _split_phrases(text: str) -> Line | None:
    """Readings in words: `The concentration of CO is 4.2 ppm`, `Raw H2 13000` or `CO2[400]`."""
    found, end = [], 0
    while phrase := PHRASE.match(text, end):
        found.append(phrase)
        end = phrase.end()
    names = tuple(phrase[1] for phrase in found)
    if not found or end < len(text) or len(set(names)) < len(names):
        return None
    for name, sign, _, unit in (phrase.groups("") for phrase in found):
        is_reading = unit or sign != " " or name.startswith("Raw ")  # unlike "Sensor 1"
        if (
            not (is_reading and (names_sensor(name) or role(name)))
            or role("", unit.strip()) == "time"
        ):
            return None
    return Line(NAMED, [phrase[3] + (phrase[4] or "") for phrase in found], names)


def _split_pairs(text: str) -> Line | None:
    """What lies between two values is the first one's unit and the second one's name."""
    pairs: list[list[str]] = []
    tag, end = "", 0
    for sign in SIGN.finditer(text):
        *before, name = (part.strip(' "{(') for part in BETWEEN.split(text[end : sign.start()]))
        if not pairs and sign.start() < MAX_NAME and number(sign[1]) is None:
            following = SIGN.search(text, sign.end())
            if following and not BETWEEN.search(text, sign.end(), following.start()):
                continue  # a tag, as in "Bank A: Gas resistance: 80"
        if not pairs:
            tag = " ".join(part for part in before if part and number(part) is None)
            leading = [part for part in before if number(part) is not None]
            pairs += [[f"column{n}", cell] for n, cell in enumerate(leading, 1)]
        else:
            unit, _, rest = name.partition(" ")
            if not before and rest and UNIT.fullmatch(unit):
                before, name = [unit], rest.strip()
            _add_unit(pairs[-1], before[0] if before else "")
        name = name.strip("'") if name.endswith("'") else name  # as Python prints a dict
        if not NAME.fullmatch(name):
            return None
        pairs.append([name, sign[1].strip('"}')])
        end = sign.end()
    if not pairs:
        return None
    rest = BETWEEN.split(text[end:])
    _add_unit(pairs[-1], rest[0].strip())
    is_alone = sum(not name.startswith("column") for name, _ in pairs) == 1
    if is_alone and (len(pairs) > 1 or any(map(number, map(str.strip, rest)))):
        return None  # a row with a note in it
    if is_alone and _is_list(pairs[0][1], has_decimal_commas=bool(role(pairs[0][0]))):
        return None  # a tag before its cells
    names, cells = zip(*_flatten(pairs), strict=True)
    if all(number(cell) is None for cell in cells) and len(cells) < len(BETWEEN.split(text)) - 1:
        return None  # a header with a colon in one of its names
    return Line(NAMED, list(cells), names, tag)


def _add_unit(pair: list[str], unit: str) -> None:
    if unit and number(f"{pair[1]} {unit}") is not None:
        pair[1] += f" {unit}"


def _is_list(value: str, has_decimal_commas: bool) -> bool:
    """Unlike 21,5 where commas mark decimals, and unlike 80,123 Ohms."""
    if not LIST.match(value) or (not value[-1].isdigit() and number(value) is not None):
        return False
    return not (has_decimal_commas and DECIMAL_COMMA.fullmatch(value))


def _flatten(pairs: list[list[str]]) -> Iterator[tuple[str, str]]:
    """A list of values, as in mq:512,498,630, has the names mq1, mq2 and mq3."""
    has_points = any("." in value for _, value in pairs)
    for name, value in pairs:
        if _is_list(value, has_decimal_commas=not has_points):
            items = re.split(r"(?:[,;] ?| +)(?=[-+\d.])", value)
            yield from ((f"{name}{n}", item) for n, item in enumerate(items, 1))
        else:
            yield name, value


def _split_json(text: str) -> Line | None:
    try:
        leaves = list(_leaves("", msgspec.json.decode(text.rstrip(","))))
    except (msgspec.DecodeError, RecursionError):
        return None
    cells = [cell for _, cell in leaves]
    if text.startswith("["):
        return Line("[", cells)
    return Line(NAMED, cells, tuple(name for name, _ in leaves))


def _leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, item)
    elif isinstance(value, list):
        for index, item in enumerate(value, 1):
            yield from _leaves(f"{name}{index}", item)
    else:
        yield name, "nan" if value is None else str(value)
