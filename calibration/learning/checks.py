"""What callers give the Recognizer, turned into the arrays it works on or refused with a reason."""

import math
import operator
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from calibration.errors import InputError
from calibration.learning.arrays import Bools, Floats
from calibration.learning.scaling import LARGEST

MAX_FEATURES = 4096
MAX_EXPOSURE_ID = 2**63 - 2


def numbers(values: ArrayLike, name: str) -> Floats:
    """A new float64 array in C order: the one kind that the kernels are compiled for."""
    try:
        return np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def feature_count(count: int) -> int:
    if not 1 <= count <= MAX_FEATURES:
        raise InputError(f"an exposure must have 1 to {MAX_FEATURES} features, not {count}")
    return count


def feature_table(features: ArrayLike) -> Floats:
    table = numbers(features, "features")
    if table.ndim != 2:
        raise InputError(f"features must have one row for each exposure, not shape {table.shape}")
    feature_count(table.shape[1])
    in_range = (np.abs(table) <= LARGEST).all(axis=1)
    if not in_range.all():
        row = in_range.argmin()
        raise InputError(f"row {row}: {bad_feature(table[row])}")
    return table


def bad_feature(features: Floats) -> str:
    """Says which of `features` (d,) is out of range."""
    index = np.argmin(np.abs(features) <= LARGEST)
    return f"feature {index} is {features[index]}; it must be finite, and within ±{LARGEST}"


def feature_mask(missing: ArrayLike, n_features: int) -> Bools | None:
    """None if nothing is missing."""
    mask = np.asarray(missing)
    if mask.shape != (n_features,) or mask.dtype != bool:
        raise InputError(f"missing must be {n_features} booleans, one for each feature")
    if mask.all():
        raise InputError("every feature is missing; there is nothing to classify")
    return mask if mask.any() else None


def concentrations(ppm: ArrayLike | None, count: int) -> Floats:
    """(count,), NaN where there is none."""
    values = np.full(count, math.nan) if ppm is None else numbers(ppm, "ppm")
    if values.shape != (count,):
        raise InputError(f"ppm must have {count} values, one for each label")
    bad = values[(values <= 0) | (values > LARGEST)]
    if len(bad):
        raise InputError(f"ppm must be a finite number above 0, not {bad[0]}; or leave it out")
    return values


def seconds(time: float) -> float:
    with suppress(TypeError, OverflowError):
        if math.isfinite(time):
            return float(time)
    raise InputError(f"time must be a finite number of seconds, not {time!r}")


def exposure_id(value: int, first: int = 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"exposure_id must be a whole number, not {value!r}") from None
    if not first <= number <= MAX_EXPOSURE_ID:
        raise InputError(f"exposure_id must be from {first} to {MAX_EXPOSURE_ID}, not {number}")
    return number
