"""What a recording's path says about it: its gas, its concentration and its sitting."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from calibration.gas_names import gas_key

GasFrom = Literal["folder", "top-folder", "name", "label"]

_SPLIT = re.compile(r"(?:^|[\W_])(?:train|test|valid|val)(?:ing|ation)?(?:$|[\W_])", re.IGNORECASE)
_OCCASION = re.compile(
    r"(?:day|week|session|sitting|run|batch|board|trial|rep)?[\d\W_]*\d(?:\s*ppm)?", re.IGNORECASE
)
_PPM = re.compile(r"(?<![\d.,])(\d+(?:\.\d+)?)[ _-]?ppm(?![a-z])", re.IGNORECASE)
_NUMBERING = re.compile(
    r"\..*|[ _(#-]+(?:(?:day|session|run|trial|rep|replicate|sample|test|take)[ _-]?)?\d.*"
    r"| - copy.*",
    re.IGNORECASE,
)
# A date, a time or a serial number before the gas. Not the locant of 2-propanol.
_LEADING = re.compile(
    r"^(?:\d+[-.]\d+[-.]\d+|\d{2,})(?:[T ._-]\d{2,})*[ _-]+(?=(?:\d[,-])*[^\W\d])"
)
_SITTING = re.compile(r"(?:day|week|session|sitting|run|trial|rep)[\W_]*\d+", re.IGNORECASE)
_UNIX_TIME = re.compile(r"(?<!\d)(1\d{9})(?:\d{3})?(?!\d)")
_DATE = re.compile(
    r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)(?:[T _-]?(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)?)?(?!\d)"
)


def gases_by_name(paths: Sequence[Path]) -> list[str]:
    """The start of each name: `ethanol` of ethanol.7f3a.csv, ethanol_2.csv or ethanol2.csv."""
    stems = [path.stem for path in paths]
    if all(map(_LEADING.match, stems)):
        stems = [_LEADING.sub("", stem) for stem in stems]
    starts = [_NUMBERING.sub("", stem) for stem in stems]
    # Digits that touch the name may be part of it, as in co2, unless every file is numbered so.
    if all(s == stem and s[-1:].isdigit() for s, stem in zip(starts, stems, strict=True)):
        return [start.rstrip("0123456789") for start in starts]
    return ["" if start.isdigit() else start for start in starts]


def gas_folders(paths: Sequence[Path]) -> list[Path]:
    """The folder that each is in, or the one above a folder such as day1, 100ppm or train."""
    folders = [path.parent for path in paths]
    above = list(map(_above_occasions, folders))
    return above if len({folder.name for folder in above}) > 1 else folders


def _above_occasions(folder: Path) -> Path:
    above = folder
    while _OCCASION.fullmatch(above.name) or _SPLIT.search(above.name):
        above = above.parent
    return above if above.name else folder


def where_gases_are(paths: Sequence[Path], labelled: bool) -> GasFrom:
    """`paths` are relative to the folder given, and `labelled` if each file carries a label.

    Folders win, since names such as low_1.csv and high_1.csv need not be gases. The exceptions,
    with the same names in several folders, are Edge Impulse's <label>.<id>.csv and day1/<gas>.csv.
    """
    folders, names = [folder.name for folder in gas_folders(paths)], gases_by_name(paths)
    if all(not folder or _SPLIT.search(folder) for folder in folders):
        return "label" if labelled else "name"
    dotted = all(re.fullmatch(r"[^.]+\.[^.]{6,}", path.stem) for path in paths)
    sittings = all(_SITTING.fullmatch(folder) or _DATE.fullmatch(folder) for folder in folders)
    return "name" if (dotted or sittings) and names_cross_folders(folders, names) else "folder"


def names_cross_folders(folders: Sequence[str], names: Sequence[str]) -> bool:
    """Whether two or more starts of names each occur in several folders, as gases would."""
    places = defaultdict(set)
    for folder, name in zip(folders, names, strict=True):
        places[gas_key(name)].add(folder)
    return all(names) and sum(len(each) > 1 for each in places.values()) > 1


def place_of(path: Path, gas: str) -> str:
    """The folders above a recording that name no gas, concentration or split."""
    return "/".join(
        part
        for part in path.parent.parts
        if gas_key(part) != gas_key(gas) and not (_SPLIT.search(part) or _PPM.search(part))
    )


def ppm_of(path: Path) -> float | None:
    """From the file's name, as in 3_100ppm.csv, or else from the nearest folder's."""
    matches = (_PPM.search(part) for part in reversed(path.with_suffix("").parts))
    return next((float(match[1]) or None for match in matches if match), None)


def time_of(path: Path) -> float | None:
    """The Unix time or the date in a file's name, in seconds."""
    if match := _UNIX_TIME.search(path.stem):
        return float(match[1])
    if match := _DATE.search(path.stem):
        try:
            moment = datetime.fromisoformat("{}-{}-{}T{}:{}:{}Z".format(*match.groups("00")))
        except ValueError:  # some other number
            return None
        return moment.timestamp()
    return None
