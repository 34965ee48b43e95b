"""What a column's name and unit say about it.

A role is one of USED, or one of the kinds of column that REASONS leaves out. A column with no
role is a sensor, unless its values show otherwise.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq
from string import ascii_lowercase

SUMMARIES = (
    "total",
    "totals",
    "sum",
    "mean",
    "average",
)  # at the start of a spreadsheet's last row
ESCAPE = "'"  # before a name: this is a sensor, whatever it is called
USED = ("time", "phase", "temperature", "humidity")
REASONS = {
    "key": "says which sensor or heater step a row is from",
    "heater": "a heater setting",
    "derived": "an index derived from the readings",
    "pressure": "air pressure",
    "altitude": "altitude",
    "position": "a position",
    "environment": "a reading of the surroundings",
    "date": "a date, or part of one",
    "flag": "a flag or status",
    "replicate": "a replicate, run or batch number",
    "counter": "a counter or an identifier",
    "label": "a label",
    "concentration": "the concentration that was given",
    "rig": "a setting or reading of the rig",
    "note": "a note",
}
# A column has the first role that one of the words in its name belongs to.
ROLE_WORDS = {
    "heater": "heater idac",
    "derived": "iaq siaq aqi equivalent equiv eq eco bvoc dew dewpoint heatindex absolute abs "
    "percentage estimate score",
    "temperature": "temperature temp tempc tempf degc degf celsius fahrenheit temperatur "
    "temperatura temperatuur suhu sıcaklık температура 温度 気温 온도",
    "humidity": "humidity humid humi humd hum rh humedad umidade humidade umidita humidite "
    "feuchte feuchtigkeit luftfeuchte luftfeuchtigkeit vochtigheid luchtvochtigheid wilgotnosc "
    "kelembaban kelembapan nem влажность 湿度 相对湿度 습도",
    "pressure": "pressure press pres baro barometer hpa kpa mbar druck luftdruck presion pressao "
    "pression pressione luchtdruk cisnienie tekanan basınc давление 气压 压力 気圧 기압",
    "altitude": "altitude alt elevation altitud altitudine altura hohe hoehe "
    "ketinggian высота 海拔",
    "position": "latitude longitude lat lon lng gps sats satellites hdop",
    "time": "time timestamp datetime ts elapsed uptime epoch unix millis micros seconds timer "
    "clock rtc zeit zeitstempel uhrzeit tiempo tempo temps tijd czas waktu zaman "
    "время 时间 時間 시간",
    "phase": "phase",
    "date": "date year month day days week weekday hour minute datum fecha tanggal дата 日期",
    "flag": "status flag valid stable stab stabilization error err accuracy mode state enabled "
    "alarm ready crc checksum marker event button relay led buzzer motion",
    "replicate": "replicate replica rep repeat repetition trial run batch session experiment cycle "
    "wiederholung messung repeticion repeticao ulangan",
    "counter": "index idx unnamed count counter cnt seq sequence row id serial packet number step "
    "nummer numero nomor номер 序号 编号",
    "label": "label class target category",
    "concentration": "dose dosage",
    "rig": "valve pump fan flow dilution setpoint pwm battery batt vbat vcc supply rssi wifi heap "
    "loop snr",
    "environment": "lux illuminance wind env climate weather",
    "note": "note notes comment comments remark remarks filename",
}
# Words too short or common to count unless they are the whole name.
ROLE_NAMES = {
    "temperature": "tmp",
    "humidity": "h",
    "pressure": "p prs",
    "time": "t ms us sec secs second tick ticks",
    "counter": "n i # no nr num sample samples frame line entry record sn s/n muestra amostra "
    "sampel vial bottle specimen subject patient",
    "concentration": "ppm ppb concentration conc konzentration concentracion concentracao",
    "rig": "board device node version",
    "environment": "light",
    "note": "file",
}
ROLE_UNITS = {
    "temperature": r"[°º*]? ?[CF]|[℃℉]|(?i:deg ?[CF])",
    "humidity": r"% ?(?i:RH)?|(?i:RH)%?",
    "pressure": r"[hk]?Pa|mbar",
    "altitude": "m",
    "time": r"[mµμu]?s|secs?",
    "rig": "dBm",
    "environment": "lx",
}
SENSOR_KEY = re.compile(
    r"(sensor|channel|chip) ?(index|idx|id|no|nr|num|number|name)|(sensor|channel) ?#"
)
STEP_KEY = re.compile(r"gas ?(index|idx)|(heater|profile|scan) ?(profile )?(step( index)?|index)")
# As in DHT22_T. The rest of the name may make it a gas sensor's, so it must be all of the name.
CLIMATE_CHIP = re.compile(r"(?:dht|sht|aht|htu|hdc|bm[ep]|scd|si|am) ?\d* ?([thp])")
CHIP_READINGS = {"t": "temperature", "h": "humidity", "p": "pressure"}
GAS_WORDS = (
    "gas sensor resistance ohm ohms kohm raw adc volt volts voltage mq tgs voc tvoc co nox eth "
    "ethanol alcohol lpg smoke methane propane butane benzene toluene acetone ammonia hydrogen "
    "ozone hcho quality"
)
STATISTICS = (
    "mean avg median min max std var range steady rise decay response recovery peak slope area "
    "auc delta amp amplitude baseline"
)
# What these words say of a column gives way to the rest of a name such as "s1_rise_time".
WEAK_IN_FEATURES = ("time", "phase", "heater", "flag", "replicate", "counter", "derived", "key")
GENERIC = re.compile(r"(col|column|field|var)[ _]?\d+|.*\[\d+\]", re.IGNORECASE)
BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]$")


def words(name: str) -> set[str]:
    """In lower case. A name in camel case counts both whole and in parts."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return set(re.findall(r"[^\W\d_]+", _folded(f"{name} {parted}")))


def _folded(name: str) -> str:
    """In lower case, and without accents."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name.casefold()))
    return unicodedata.normalize("NFC", bare)


@lru_cache(maxsize=1024)
def spaced(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", name.casefold()))


def positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where the wanted names are, whatever their case and punctuation. Empty unless all are."""
    for fold in (str.casefold, lambda name: spaced(name).replace(" ", "")):
        folded = [fold(name.removeprefix(ESCAPE)) for name in names]
        keys = [fold(name.removeprefix(ESCAPE)) for name in wanted]
        if len(set(keys)) == len(keys) and all(key and folded.count(key) == 1 for key in keys):
            return [folded.index(key) for key in keys]
    return []


@lru_cache(maxsize=1024)
def role(name: str, unit: str = "") -> str | None:
    """`unit` is the one in the column's cells."""
    found = words(name)
    if name.startswith(ESCAPE) or name == "NO":  # nitric oxide, unless its values count
        return None
    if chip := CLIMATE_CHIP.fullmatch(spaced(BRACKETED.sub("", name))):
        return CHIP_READINGS[chip[1]]
    if SENSOR_KEY.fullmatch(spaced(name)) or STEP_KEY.fullmatch(spaced(name)):
        return "key"
    if not unit and (bracketed := BRACKETED.search(name)):
        unit = bracketed[1]
    if ("Ω" in unit or "ohm" in unit.casefold() or "resistance" in found) and "heater" not in found:
        return None
    if found & {"count", "step"} and _is_numbered(name):
        found -= {"count", "step", "heater"}  # "MQ3 count" is from an ADC, "step 3" from a scan
    if found & {"adc", "raw"}:
        found -= {"count"}
    if "gas" in found and found & {"compensated", "comp"}:
        return "derived"
    if "index" in found and found & {"heat", "voc", "nox", "quality"}:
        return "derived"
    by_word = next((key for key, known in ROLE_WORDS.items() if found & set(known.split())), None)
    if by_word == "temperature" and found & {"cpu", "mcu", "soc", "core"}:
        return "rig"
    if by_word or _is_numbered(name) or found & set(GAS_WORDS.split()):
        return by_word
    bare = re.sub(r"\.?[ _]?[(\[].*|[ _](s|ms|us|no|nr|num|#|pp[mb])$|\.$", "", _folded(name))
    by_unit = next((key for key, units in ROLE_UNITS.items() if re.fullmatch(units, unit)), None)
    return by_unit or next((key for key, ours in ROLE_NAMES.items() if bare in ours.split()), None)


def feature_role(name: str, unit: str = "") -> str | None:
    """The same for a column of a feature table, whose name may describe a feature at length."""
    found = role(name, unit)
    is_feature = words(name) & set(STATISTICS.split()) or (
        _is_numbered(name) and len(words(name)) > 1 and not words(name) & {"id", "eco", "iaq"}
    )
    is_index = found == "derived" and not words(name) & {"abs", "absolute", "percentage", "score"}
    return None if found in WEAK_IN_FEATURES and is_feature and not is_index else found


def _is_numbered(name: str) -> bool:
    return any(map(str.isdigit, name)) and not GENERIC.fullmatch(name)


@lru_cache(maxsize=1024)
def names_sensor(name: str) -> bool:
    """Whether it is plainly a sensor's name, such as MQ-3, and so never taken for a counter."""
    plain = name.startswith(ESCAPE) or _is_numbered(name) or words(name) & set(GAS_WORDS.split())
    return bool(plain) and role(name) is None


def lettered(names: Sequence[str]) -> set[int]:
    """Where sensors are named A, B, C and so on, in which case H is not the humidity."""
    folded = [name.casefold() for name in names]
    start = folded.index("a") if "a" in folded else len(names)
    pairs = takewhile(lambda pair: eq(*pair), zip(folded[start:], ascii_lowercase, strict=False))
    return set(range(start, start + len(list(pairs))))


def unsure_note(
    names: Sequence[str], noun: str, is_plain: Callable[[str], bool] = names_sensor
) -> list[str]:
    """A note on the few names that mean nothing here, among many that are plainly sensors'."""
    unsure = [name for name in names if name and not is_plain(name)]
    if not unsure or 2 * len(unsure) > len(names):
        return []
    return [
        f"taken as {noun}, though their names do not say so: {', '.join(unsure)[:200]}; "
        "if that is wrong, list the right ones as `sensors` in [wire]"
    ]


def celsius_scale(name: str, unit: str) -> tuple[float, float]:
    """A temperature column's reading at 0 °C, and its degrees in one of Celsius."""
    if unit.endswith(("F", "℉")) or words(name) & {"f", "tempf", "degf", "fahrenheit"}:
        return 32.0, 1.8
    is_kelvin = unit == "K" or "kelvin" in words(name) or spaced(name).endswith(" k")
    return 273.15 if is_kelvin else 0.0, 1.0


def is_prose(cells: Sequence[str]) -> bool:
    """Whether words between spaces read more like a boot message than a header."""
    plain = [
        cell
        for cell in cells
        if len(cell) > 1
        and cell.isalpha()
        and cell.islower()
        and not (role(cell) or names_sensor(cell))
    ]
    return 2 * len(plain) >= len(cells) or any(map(str.isdigit, cells))


def escaped(name: str) -> str:
    """A sensor's name as a header must spell it, lest it be read as a role, number or formula."""
    return ESCAPE + name if role(name) or not name[0].isalpha() else name
