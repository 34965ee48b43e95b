"""Tells a gas that leaves from one that comes, when what was taken for clean air was not.

That happens after a start in gas, or after gas has built too slowly to be found. There are three
kinds of evidence: the change is the opposite of a taught pattern; it heads for a level that is
known to be clean; or, with nothing taught, every sensor moves as it does when most gases leave.
"""

import math
from typing import Any

from calibration.jit import subroutine
from calibration.signals.pattern_kernels import (
    FIRST,
    HELD,
    LEVEL,
    LIKE,
    SCRATCH,
    TAUGHT,
    USUAL,
    WEIGHT,
    copy,
    cosine,
    fill,
    fold,
    likeness,
    size,
    way_to,
)
from calibration.signals.samples import Floats

# The values below are empirical.
_MIRROR_MARGIN = 0.02  # a gas must match this much better than a gas leaving, to be believed
_TOWARDS = 0.6  # the least cosine between a change and the way to the usual clean level
_STRAIGHT = 0.97  # the same for the taught level, where that is the only evidence
_NEARER_SHARE = 0.6  # of the distance to that level: any nearer is a return to it


@subroutine
def may_be_leaving(air: Any, vectors: Floats, patterns: Floats, row: int) -> bool:
    """Whether the response in that row looks like a gas going."""
    if _heads_for_taught_level(air, vectors, patterns, row):
        return True
    going, coming = likeness(vectors, row, patterns, -1.0), likeness(vectors, row, patterns, 1.0)
    if not len(patterns):
        if not against_habit(air, vectors, row):
            return False
    elif going < coming - _MIRROR_MARGIN or (going < LIKE and not air.confirmed):
        return False
    if math.isnan(way_to(vectors, HELD, USUAL)):
        return bool(len(patterns) and not air.confirmed)
    return cosine(vectors, row, SCRATCH) > _TOWARDS


@subroutine
def has_left(air: Any, vectors: Floats, patterns: Floats, row: int) -> bool:
    """Whether it has also brought the array nearer a clean level, which becomes the usual one."""
    if not may_be_leaving(air, vectors, patterns, row):
        return False
    target = TAUGHT if _heads_for_taught_level(air, vectors, patterns, row) else USUAL
    before = way_to(vectors, HELD, target)
    if way_to(vectors, LEVEL, target) >= (_NEARER_SHARE if row == FIRST else 1.0) * before:
        return False
    copy(vectors, target, USUAL, 1.0)
    return True


@subroutine
def _heads_for_taught_level(air: Any, vectors: Floats, patterns: Floats, row: int) -> bool:
    """Whether, soon after the first start, a response leads straight to the taught clean level.

    That is a gas leaving, taught or not, even if sniffs have come and gone on top of it.
    """
    if air.clock > air.unproven_until or not way_to(vectors, HELD, TAUGHT) > 0:
        return False
    for c in range(vectors.shape[1]):
        vectors[SCRATCH, c] = fold(vectors[SCRATCH, c])
    straight = cosine(vectors, row, SCRATCH)
    return straight > max(_STRAIGHT, likeness(vectors, row, patterns, 1.0) - _MIRROR_MARGIN / 2)


@subroutine
def left_by_habit(air: Any, vectors: Floats, start: float) -> bool:
    """Whether a long exposure was the first air clearing, where no clean level was taught."""
    unproven = start < air.unproven_until and math.isnan(vectors[TAUGHT, 0])
    return unproven and against_habit(air, vectors, FIRST)


@subroutine
def against_habit(air: Any, vectors: Floats, row: int) -> bool:
    """Whether every sensor moved as such sensors usually do when gas leaves."""
    fill(vectors, SCRATCH, air.habit)
    for c in range(vectors.shape[1]):
        if air.habit * vectors[WEIGHT, c] * vectors[row, c] > size(vectors, row) / 10:
            return False
    return cosine(vectors, row, SCRATCH) < 0
