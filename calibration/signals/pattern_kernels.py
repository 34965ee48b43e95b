"""The vectors that the Finder's open-air rules share, and the arithmetic on them.

A reading is taken on a logarithmic scale, so that weather, drift and gas all add. A *response* is
each sensor's fold change from clean air: +1 for twice the clean reading, -1 for half of it. Its
direction is the gas's *pattern*. Noisy sensors count for less, by `WEIGHT`.
"""

import math

from calibration.jit import subroutine
from calibration.signals.samples import Floats
from calibration.signals.signatures import MAX_FOLD

# The rows of `vectors`, each with a value for every sensor.
(
    SCALE,  # below this reading the scale is linear, so that zero is safe
    WEIGHT,
    LEVEL,  # the reading now, smoothed
    CLEAN,  # the reading that clean air would give now
    OFFSET,  # `CLEAN`, less the weather's part
    USUAL,  # `OFFSET` over days; NaN until it is known
    TAUGHT,  # `OFFSET` when the model was taught; NaN if that is not known
    WEATHER,  # the weather's part of `CLEAN`
    TAIL,  # what is left of past exposures
    RECENT,  # the last minute's mean distance from `CLEAN` + `TAIL`
    SHIFT,  # `RECENT` at the onset: drift that is no part of the response
    HELD,  # what the response is measured from: `CLEAN` + `TAIL` + `SHIFT`
    RESPONSE,
    SETTLING,  # the direction in which the array may creep after an exposure; zero for any
    MINUTE,  # the sum of this minute's clean readings
    UNCHANGED,  # seconds for which the reading has been the same
    MUTED,  # 1 if the sensor has failed in this exposure
    ONSET_WEATHER,  # `WEATHER` at the onset
    SCRATCH,
    HELD_SNIFF,  # the response to the oldest sniff that is being held back
    OTHER,  # the part of the response that the first gas does not explain
    FIRST,  # the mean response to each gas of the running exposure
    SECOND,
    ROWS,
) = range(24)

TINY = 1e-30
LIKE, VERY_LIKE = 0.93, 0.98  # cosines between patterns


@subroutine
def fold(distance: float) -> float:
    """A distance on the logarithmic scale, as a fold change."""
    return math.copysign(min(math.expm1(min(abs(distance), MAX_FOLD)), MAX_FOLD), distance)


@subroutine
def unfold(response: float) -> float:
    """A fold change, as a distance on the logarithmic scale."""
    return math.copysign(math.log1p(abs(response)), response)


@subroutine
def approach(value: float, target: float, seconds: float, time_constant: float) -> float:
    """One step of a moving average."""
    return value + (target - value) * min(1.0, seconds / time_constant)


@subroutine
def within(value: float, bound: float) -> float:
    """The value, clipped to lie between zero and `bound`."""
    return min(max(value, min(bound, 0.0)), max(bound, 0.0))


@subroutine
def dot(vectors: Floats, a: int, b: int) -> float:
    total = 0.0
    for c in range(vectors.shape[1]):
        total += vectors[WEIGHT, c] ** 2 * vectors[a, c] * vectors[b, c]
    return total


@subroutine
def cosine(vectors: Floats, a: int, b: int) -> float:
    return dot(vectors, a, b) / math.sqrt(dot(vectors, a, a) * dot(vectors, b, b) + TINY)


@subroutine
def size(vectors: Floats, row: int) -> float:
    """The typical response of the sensors that respond, however many others there are."""
    squares, fourths = TINY, 0.0
    for c in range(vectors.shape[1]):
        square = (vectors[WEIGHT, c] * vectors[row, c]) ** 2
        squares += square
        fourths += square**2
    return math.sqrt(fourths / squares)


@subroutine
def way_to(vectors: Floats, start: int, offset: int) -> float:
    """Put the way from a row to the clean level with that offset in `SCRATCH`. Returns its size."""
    for c in range(vectors.shape[1]):
        vectors[SCRATCH, c] = vectors[offset, c] + vectors[WEATHER, c] - vectors[start, c]
    return size(vectors, SCRATCH)


@subroutine
def project(vectors: Floats, row: int, pattern: Floats) -> tuple[float, float]:
    """The row's dot product with a pattern, and the pattern's with itself."""
    product, square = 0.0, TINY
    for c in range(len(pattern)):
        weighted = vectors[WEIGHT, c] ** 2 * pattern[c]
        product += weighted * vectors[row, c]
        square += weighted * pattern[c]
    return product, square


@subroutine
def likeness(vectors: Floats, row: int, patterns: Floats, sign: float) -> float:
    """The row's highest cosine with a taught pattern, or with `sign` -1, with its opposite."""
    best, length = -1.0, dot(vectors, row, row) + TINY
    for k in range(len(patterns)):
        product, square = project(vectors, row, patterns[k])
        best = max(best, sign * product / math.sqrt(square * length))
    return best


@subroutine
def is_like(vectors: Floats, row: int, patterns: Floats, least: float) -> bool:
    """Whether `likeness` is at least that. It is quicker, since it stops at the first match."""
    bound = least**2 * (dot(vectors, row, row) + TINY)
    for k in range(len(patterns)):
        product, square = project(vectors, row, patterns[k])
        if product > 0 and product**2 >= bound * square:
            return True
    return False


@subroutine
def fill(vectors: Floats, row: int, value: float) -> None:
    for c in range(vectors.shape[1]):
        vectors[row, c] = value


@subroutine
def copy(vectors: Floats, source: int, target: int, factor: float) -> None:
    for c in range(vectors.shape[1]):
        vectors[target, c] = factor * vectors[source, c]
