"""The array types that the learning parts pass to each other, and a few helpers for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

CACHE_LINE = 64

State = dict[str, NDArray[Any]]
"""Plain arrays for `np.savez`. They are copies: later learning does not change them."""


def nest(**parts: State) -> State:
    """Join the states of several parts, with each part's name before its keys."""
    return {f"{name}.{key}": array for name, part in parts.items() for key, array in part.items()}


def part(state: State, name: str) -> State:
    """One part's state, out of what `nest` made."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}


def squared_distances(a: Floats, b: Floats) -> Floats:
    """(n, m), between the rows of `a` (n, d) and those of `b` (m, d)."""
    return np.asarray(np.vecdot(a, a)[:, None] - 2 * a @ b.T + np.vecdot(b, b))


def newer_of_same_gas(gases: Ints) -> Ints:
    """For each of `gases` (n,), how many later entries have the same gas."""
    order = np.argsort(gases, kind="stable")
    newer = np.empty(len(gases), np.int64)
    newer[order] = np.cumsum(np.bincount(gases))[gases[order]] - 1 - np.arange(len(gases))
    return newer


def newest_of_each_gas(gases: Ints, count: int) -> Ints:
    """Up to `count` indices into `gases`, rising, shared as evenly as can be among the gases."""
    return np.sort(np.argsort(newer_of_same_gas(gases), kind="stable")[:count])


def originals(features: Floats, gases: NDArray[Any]) -> Ints:
    """For each row of `features` (n, d): its first copy, or itself if that has another gas."""
    first: dict[bytes, int] = {}
    firsts = np.array([first.setdefault(x.tobytes(), row) for row, x in enumerate(features)], int)
    return np.where(gases[firsts] == gases, firsts, np.arange(len(gases)))


def aligned_zeros(rows: int, width: int) -> Floats:
    """Zeros whose rows start on cache lines: a vector load across two lines costs double."""
    spare = np.zeros(rows * width + CACHE_LINE // 8)
    start = -spare.ctypes.data % CACHE_LINE // 8
    return spare[start : start + rows * width].reshape(rows, width)
