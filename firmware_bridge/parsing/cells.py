"""Reads a cell as a number, whatever its unit, decimal mark or thousands separator."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from firmware_bridge.errors import FormatError
from firmware_bridge.samples import Phase

KNOWN_UNIT = (
    r"[kKM]?(?:[ΩΩ]|(?i:ohms?))|[mµμu]?[VAs]|(?i:volts?|counts?|pp[mbt]|secs?|deg ?[CF])"
    r"|[°º*]? ?[CF]|[℃℉kKM]|% ?(?i:RH)?|(?i:RH)%?|[hk]?Pa|mbar|m|dBm|lx|[mµμu]g/m[3³]"
)
UNIT = re.compile(KNOWN_UNIT)
# An unknown unit must stand apart from its number, or a hexadecimal 0b would be a quantity.
WITH_UNIT = re.compile(rf"(.{{0,40}}\d|(?i:nan))(?:\s?({KNOWN_UNIT})|\s([^\W\d][^\s\d]{{0,7}}))")
SCALED_UNIT = re.compile(r"([kKMmµμuh]?)([ΩΩVAs]|Pa|(?i:ohms?)|(?<=[kKM]))")
PREFIXES = {"": 1.0, "h": 1e2, "k": 1e3, "K": 1e3, "M": 1e6, "m": 1e-3}  # any other is micro
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([\s'’.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")  # 12 345,6
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}")  # 1,250 is 1250 or 1.25
TWO_POINTS = re.compile(r"\.\d+\.")
DECIMAL_POINT = re.compile(
    r"\.(?:\d\d?(?!\d)|\d{4}|\d{3}[eE])|(?:\d{4}|(?<!\d)0)\.\d"
)  # not as in 1.250
AFFIXED = re.compile(r"(\D{0,32}?)(-?\d+(?:\.\d+)?)((?:[^\w\s]\D{0,7})?)")
ANY_WORDS = " "  # in place of an affix: whatever a space parts from the number
ENDS_IN_READING = re.compile(r"(?![-\d.,]+ +[^-\d]).+ \S+")  # not as in "498 rssi -60"
HAS_REMARK = re.compile(r"\S+ +[^-+\w\s].*")
MISSING = re.compile(r"|-+|\?|n/?a|nan|null|none|err(or)?|#[\w/]+[!?]?", re.IGNORECASE)
UNIT_CELLS = 12  # as many as a port waits for, so that a file of its lines has the same unit
PHASES = {phase.name: float(phase) for phase in Phase}


def number(cell: str) -> float | None:
    """A lone comma is taken for a decimal mark. Arduino prints "ovf" for too large a number."""
    if cell.replace(".", "", 1).isdecimal():  # the usual case, at speed
        return float(cell)
    if (value := _bare_number(cell)) is not None:
        return value
    if found := WITH_UNIT.fullmatch(cell):
        return _bare_number(found[1])
    return math.nan if cell == "ovf" else None


def _bare_number(cell: str) -> float | None:
    cell = cell.replace("−", "-")
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        grouped = GROUPED.fullmatch(cell)
        return _bare_number(cell.replace(grouped[1], "")) if grouped else None


def phase_number(cell: str) -> float | None:
    value = PHASES.get(cell.upper(), number(cell))
    return value if value in PHASES.values() else None


def split_unit(cell: str) -> tuple[str, str]:
    """The number's text and its unit, which is "" if it has none."""
    found = None if cell[-1:].isdigit() else WITH_UNIT.fullmatch(cell)
    return (found[1], found[2] or found[3]) if found else (cell, "")


def usual_unit(cells: Sequence[str]) -> str:
    units = [split_unit(cell)[1] for cell in cells[:UNIT_CELLS] if cell]
    return max(units, key=units.count) if any(units) else ""


def decimal_mark(cells: Collection[str]) -> str | None:
    """The decimal mark that these numbers prove, or None if they prove neither or both."""
    joined = "\n".join(cells)
    if "," not in joined and not TWO_POINTS.search(joined):  # the usual case, at speed
        return "." if DECIMAL_POINT.search(joined) else None
    marks = set()
    for cell in cells:
        text = split_unit(cell)[0].lstrip("+-−")
        if ("." in text or "," in text) and not AMBIGUOUS.fullmatch(text):
            last = max(".,", key=text.rfind)
            if _bare_number(text) is not None:
                marks.add(last if text.count(last) == 1 else ".,".replace(last, ""))
    return marks.pop() if len(marks) == 1 else None


def _mark_by_size(cells: Sequence[str]) -> str | None:
    """In a column that holds both 987 and 1,023, the comma separates thousands."""
    if "".join(cells).isdigit() or not any(len(cell.partition(" ")[0]) == 3 for cell in cells):
        return None
    texts = [split_unit(cell)[0] for cell in cells if cell]
    small = [text for text in texts if len(text) == 3 and text.isdigit()]
    marks = [found[1] for text in texts if (found := AMBIGUOUS.fullmatch(text))]
    if small and len(set(marks)) == 1 and len(small) + len(marks) == len(texts):
        return ".,".replace(marks[0], "")
    return None


class NumberReader:
    """Reads one column's cells in the unit and with the decimal mark of its first `cells`.

    `mark` is the decimal mark of the table as a whole, if known. A `strict` reader refuses a
    number such as 1,250 when nothing shows what its comma means.
    """

    def __init__(
        self,
        cells: Sequence[str],
        mark: str | None,
        strict: bool,
        around: tuple[str, str] = ("", ""),
    ) -> None:
        self.around = around  # text that is glued to each number
        self.unit = "" if (unit := usual_unit(cells)) in ("k", "M") else unit  # 4.7k is 4700
        self.mark = _mark_by_size(cells) or mark or decimal_mark(cells)
        self._strict = strict

    def __call__(self, cell: str) -> float | None:
        if self.mark != "," and cell.replace(".", "", 1).isdecimal():  # the usual case, at speed
            return float(cell)
        text, unit = split_unit(without(self.around, cell))
        if ("," in text or self.mark == ",") and (found := AMBIGUOUS.fullmatch(text)):
            if self.mark is None and self._strict:
                raise FormatError(
                    f"the ',' in {cell!r} could mark decimals or thousands; save numbers with no "
                    "thousands separator and a decimal point, or set `decimal` in [wire]"
                )
            if self.mark not in (None, found[1]):
                text = text.replace(found[1], "")
        value = number(text)
        if value is None or not unit or unit == self.unit:
            return value
        (theirs, base), (ours, our_base) = _scale(unit), _scale(self.unit)
        if base == our_base:
            return value * theirs / ours
        return value if not self.unit and theirs == 1 and UNIT.fullmatch(unit) else None


def _scale(unit: str) -> tuple[float, str]:
    """A unit as a multiple of its base unit: kOhm is 1000 Ω."""
    if not (found := SCALED_UNIT.fullmatch(unit)):
        return 1.0, unit
    base = found[2] if found[2] in ("", "V", "A", "s", "Pa") else "Ω"
    return PREFIXES.get(found[1], 1e-6), base


def readers(
    columns: Mapping[int, Sequence[str]], stated: str | None, strict: bool
) -> dict[int, NumberReader]:
    """A reader for each of a table's columns of numbers. `stated` is the config's decimal mark."""
    mark = stated or decimal_mark({cell for cells in columns.values() for cell in cells})
    return {at: NumberReader(cells, mark, strict, affixes(cells)) for at, cells in columns.items()}


def affixes(cells: Sequence[str]) -> tuple[str, str]:
    """The text around each number in a column such as D2.10, D2.09, or 512], 498].

    Codes such as B1, F010 or an unchanging node101 are not numbers.
    """
    if not cells or number(cells[0]) is not None:
        return "", ""
    same = _same_affixes(cells)
    return same if any(same) else _words_beside(cells)


def _same_affixes(cells: Sequence[str]) -> tuple[str, str]:
    found = AFFIXED.fullmatch(cells[0])
    if not found or (found[1][-1:].isalpha() and not re.search(r"\.|^-?[1-9]\d\d", found[2])):
        return "", ""
    same = sum(
        bool(m and m.group(1, 3) == found.group(1, 3)) for m in map(AFFIXED.fullmatch, cells)
    )
    is_reading = "." in found[2] or len(set(cells)) > 1 or not re.search("[A-Za-z]", found[1])
    return (found[1], found[3]) if is_reading and 10 * same >= 9 * len(cells) else ("", "")


def _words_beside(cells: Sequence[str]) -> tuple[str, str]:
    """A line's first or last reading may share its cell with any text: `lab/3 512`, `498 # 17`."""
    for around, form in (((ANY_WORDS, ""), ENDS_IN_READING), (("", ANY_WORDS), HAS_REMARK)):
        texts = [without(around, cell) for cell in cells if form.fullmatch(cell)]
        readings = [text for text in texts if re.fullmatch(r"-?\d+(?:[.,]\d+)?", text)]
        if 10 * len(readings) >= 9 * len(cells) and ("." in readings[0] or len({*readings}) > 2):
            return around
    return "", ""


def without(around: tuple[str, str], cell: str) -> str:
    if ANY_WORDS in around:
        return cell.rpartition(" ")[2] if around[0] else cell.partition(" ")[0]
    return cell.removeprefix(around[0]).removesuffix(around[1])
