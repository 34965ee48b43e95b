"""Instruments' own files, turned into the text of an ordinary recording."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import msgspec

from firmware_bridge.errors import FormatError
from firmware_bridge.files.pieces import MAX_WHOLE_BYTES, as_text, check_size
from firmware_bridge.parsing.cells import number
from firmware_bridge.parsing.lines import MAX_LINE
from firmware_bridge.parsing.names import role
from firmware_bridge.samples import Units

T = TypeVar("T")


@dataclass
class Converted:
    text: str
    rate_hz: float | None = None
    units: Units = ""
    labels: list[tuple[float, str]] = field(default_factory=list)  # from when, in seconds
    notes: list[str] = field(default_factory=list)


def _decode(path: Path, kind: type[T], what: str) -> T:
    check_size(path, MAX_WHOLE_BYTES)
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig", "replace"), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        cause = error if path.stat().st_size else "the file is empty"
        raise FormatError(f"it is not {what}: {cause}") from None


class _Named(msgspec.Struct):
    name: str
    units: str = ""


class _ImpulsePayload(msgspec.Struct):
    interval_ms: float
    sensors: list[_Named]
    values: list[list[float | None] | float]


class _Impulse(msgspec.Struct):
    payload: _ImpulsePayload


def json_document(path: Path) -> Converted | None:
    """Edge Impulse's, or a list with an item for each sample. None if each line is a sample."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first, second = file.readline(MAX_LINE).strip(), file.readline(MAX_LINE).strip()
    if first.endswith(("}", "]")) and second.startswith(("{", "[")):
        return None
    if first.startswith("{"):
        return edge_impulse(path)
    samples = _decode(path, list[object], "a list of samples")
    return Converted(msgspec.json.Encoder().encode_lines(samples).decode())


def edge_impulse(path: Path) -> Converted:
    """Edge Impulse's data acquisition format. Its label is the start of the file's name."""
    payload = _decode(path, _Impulse, "Edge Impulse's JSON").payload
    if not payload.interval_ms > 0:
        raise FormatError(f"interval_ms must be above 0, not {payload.interval_ms:g}")
    names: list[object] = [
        f"{sensor.name} ({sensor.units})"
        if role(sensor.name) != role(sensor.name, sensor.units) or sensor.units.endswith("F")
        else sensor.name
        for sensor in payload.sensors
    ]
    rows: list[list[float | None]] = [r if isinstance(r, list) else [r] for r in payload.values]
    return Converted(_table(names, rows, "values"), rate_hz=1000 / payload.interval_ms)


def _table(names: list[object], rows: list[list[float | None]], key: str) -> str:
    for n, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise FormatError(f"row {n} of {key} has {len(row)} numbers for {len(names)} columns")
    # The empty last column gives a single sensor's lines a separator too.
    cells: list[list[object]] = [[*("nan" if v is None else v for v in row), ""] for row in rows]
    return as_text([[*names, ""], *cells])


class _BoschBody(msgspec.Struct, rename="camel"):
    data_columns: list[_Named]
    data_block: list[list[float | bool | None]]


class _BoschProfile(msgspec.Struct, rename="camel"):
    id: str = ""
    temperature_time_vectors: list[object] = []


class _BoschSensor(msgspec.Struct, rename="camel"):
    sensor_index: int
    heater_profile: str | None = None


class _BoschConfig(msgspec.Struct, rename="camel"):
    heater_profiles: list[_BoschProfile] = []
    sensor_configurations: list[_BoschSensor] = []


class _Bosch(msgspec.Struct, rename="camel"):
    raw_data_body: _BoschBody
    config_body: _BoschConfig = msgspec.field(default_factory=_BoschConfig)


class _BoschLabel(msgspec.Struct, rename="camel"):
    label_tag: int
    label_name: str


class _BoschLabels(msgspec.Struct, rename="camel"):
    label_information: list[_BoschLabel]


BOSCH_TIME, BOSCH_TAG, BOSCH_GAS = "Time Since PowerOn", "Label Tag", "Resistance Gassensor"
BOSCH_KEYS = ("Sensor Index", "Heater Profile Step Index")
BOSCH_DEFAULT_LABEL = re.compile(r"Initial|Button [12+]+|Specimen \d+")


def bosch(path: Path) -> Converted:
    """BME AI-Studio's raw data: a row for each heater step of each sensor."""
    raw = _decode(path, _Bosch, "Bosch's raw data")
    names = [column.name for column in raw.raw_data_body.data_columns]
    rows = [[v if v is None else float(v) for v in row] for row in raw.raw_data_body.data_block]
    header: list[object] = [f"{name} (ms)" if name == BOSCH_TIME else name for name in names]
    converted = Converted(_table(header, rows, "dataBlock"), units="ohms")
    is_scanned = rows and {BOSCH_GAS, *BOSCH_KEYS} <= set(names)
    if is_scanned and (unread := _unread_steps(raw.config_body, names, rows)):
        converted.text = _table(header, rows + unread, "dataBlock")
        converted.notes.append(f"it ends within its first scan: {len(unread)} steps are NaN")
    if {BOSCH_TIME, BOSCH_TAG} <= set(names) and path.with_suffix(".bmelabelinfo").exists():
        known = _decode(
            path.with_suffix(".bmelabelinfo"), _BoschLabels, "readable with its .bmelabelinfo"
        )
        labels = {float(label.label_tag): label.label_name for label in known.label_information}
        time, tag = names.index(BOSCH_TIME), names.index(BOSCH_TAG)
        for value, tagged in groupby(rows, lambda row: row[tag]):
            label = labels.get(value or 0.0, "")
            label = "" if BOSCH_DEFAULT_LABEL.fullmatch(label) else label
            if label != (converted.labels[-1][1] if converted.labels else ""):
                converted.labels.append(((next(tagged)[time] or 0.0) / 1000, label))
    return converted


def _unread_steps(
    config: _BoschConfig, names: list[str], rows: list[list[float | None]]
) -> list[list[float | None]]:
    """Rows without a reading, which give a file of less than one scan the board's channels."""
    sensor, step = map(names.index, BOSCH_KEYS)
    seen = {(row[sensor], row[step]) for row in rows}
    steps = {p.id: len(p.temperature_time_vectors) for p in config.heater_profiles}
    unread = []
    for setting in config.sensor_configurations if len(rows) < 2 * len(seen) else ():
        for index in range(steps.get(setting.heater_profile or "", 0)):
            if (setting.sensor_index, index) not in seen:
                row = [*rows[-1]]
                row[sensor], row[step] = setting.sensor_index, index
                row[names.index(BOSCH_GAS)] = None
                unread.append(row)
    return unread


def pen3(path: Path) -> Converted:
    """Airsense WinMuster's measurement file. Lines keep their numbers, for messages."""
    check_size(path, MAX_WHOLE_BYTES)
    section, names, interval, header_at = "", [], None, None
    lines = path.read_text("utf-8-sig", "replace").split("\n")
    for at, line in enumerate(map(str.strip, lines)):
        key, _, value = line.partition("=")
        if line.startswith("["):
            section = line
            header_at = at if section == "[Data]" else header_at
        elif section == "[Channels]" and "\t" in line:
            name, kind, *_ = line.split("\t")
            # The instrument's own settings have a unit in brackets where a sensor has its kind.
            is_setting = kind.startswith(("(", "[")) and not role(name)
            names.append(f"{name} setpoint" if is_setting else name)
        elif key.strip() == "SampleInterval":
            interval = number(value.strip())
        is_data = section == "[Data]" and not line.startswith((";", "["))
        lines[at] = "\t".join(line.split()) if is_data else ""
    if header_at is None or not names:
        raise FormatError("it is not a PEN3 measurement: it needs [Channels] and [Data] sections")
    width = next((line.count("\t") + 1 for line in lines if line), 0)
    extra = ["marker", "counter", *(f"flag {n}" for n in range(width))]
    lines[header_at] = "\t".join([*names, *extra][: max(width, len(names))])
    return Converted("\n".join(lines), rate_hz=1 / interval if interval else None)


BY_SUFFIX: dict[str, Callable[[Path], Converted]] = {".bmerawdata": bosch, ".nos": pen3}
