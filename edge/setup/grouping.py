"""Which examples must be held out together for a score to be honest.

Examples from one place, board or sitting share its air and its sensors' state, so a model that is
tested on one after learning from another can score well by recognising the occasion.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration.gas_names import gas_key
from calibration.signals.whole_sample import WHOLE_SAMPLE
from edge.setup.folders import Example

SITTING_GAP_SECONDS = 3600.0  # a longer pause between two files of a gas begins a new sitting
# Columns of a table that name an occasion, the widest first.
OCCASIONS = "board|device|unit", "place|location|site|room", "day|date", "session|sitting|batch"


class Grouping(NamedTuple):
    by: str  # what a group is, as in "held out by board"
    keys: list[str]  # for each example
    caveat: str | None = None


def of_recordings(examples: Sequence[Example]) -> Grouping:
    gases = [gas_key(example.gas) for example in examples]
    places = [example.file.place for example in examples]
    if _can_score(gases, places):
        return Grouping("folder", places)
    caveat = None
    if all(example.file.time is not None for example in examples):
        if _can_score(gases, sittings := _sittings(examples)):
            return Grouping("sitting", sittings)
        caveat = (
            "By the times in the files' names, most gases were recorded in one sitting, which "
            "flatters the accuracy: record them again on another day."
        )
    elif WHOLE_SAMPLE in examples[0].exposure.flags:
        caveat = (
            "Nothing shows which files share a sitting. If each gas's files do, that flatters the "
            "accuracy: keep each day's or place's files in a folder of their own."
        )
    # A copy of a file is held out with it.
    firsts: dict[bytes, str] = {}
    owners: dict[str, str] = {}
    for file, _, exposure in examples:
        owner = firsts.setdefault(exposure.trace.tobytes(), str(file.path))
        owners.setdefault(str(file.path), owner)
    return Grouping("recording", [owners[str(example.file.path)] for example in examples], caveat)


def of_table(gases: Sequence[str], texts: Mapping[str, Sequence[str]]) -> Grouping | None:
    """By the widest occasion among the columns that are not features, if there is one."""
    for words in OCCASIONS:
        for name, cells in texts.items():
            is_occasion = re.fullmatch(rf"({words})[ _-]?(id|no|name|number)?", name.casefold())
            if is_occasion and _can_score(list(map(gas_key, gases)), cells):
                return Grouping(name, list(cells))
    return None


def of_rows(path: Path, count: int, is_export: bool = False) -> Grouping:
    caveat = "An export does not show which rows share a sitting, which may flatter the accuracy."
    return Grouping("row", [f"{path}:{row}" for row in range(count)], caveat if is_export else None)


def numbered(groupings: Sequence[Grouping]) -> NDArray[np.int64]:
    """Each example's group as a number. Two tables may name the same board or day."""
    numbers: dict[tuple[str, str], int] = {}
    keys = ((each.by, key) for each in groupings for key in each.keys)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _sittings(examples: Sequence[Example]) -> list[str]:
    keys, sitting, last_gas, end = [""] * len(examples), 0, "", 0.0
    order = sorted((gas_key(e.gas), e.file.time or 0.0, at) for at, e in enumerate(examples))
    for gas, start, at in order:
        sitting += gas != last_gas or start - end > SITTING_GAP_SECONDS
        keys[at], last_gas, end = str(sitting), gas, start + examples[at].exposure.sample_seconds
    return keys


def _can_score(gases: Sequence[str], keys: Sequence[str]) -> bool:
    """Whether most gases are in two groups or more."""
    groups = defaultdict(set)
    for gas, key in zip(gases, keys, strict=True):
        groups[gas].add(key)
    return sum(len(each) > 1 for each in groups.values()) > len(groups) / 2
