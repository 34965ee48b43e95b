"""Follows the gases of a running exposure: how much of each there is, and when it has gone.

The response is split between at most two patterns. The first is the mean response so far. A second
gas shows as a part of the response that no amount of the first can explain. `gases` holds a record
for each, with the fields that `finder.py` lists. Amounts are in the units of `size`.
"""

import math
from typing import Any

from calibration.jit import subroutine
from calibration.signals.pattern_kernels import (
    FIRST,
    OTHER,
    RESPONSE,
    SCRATCH,
    SECOND,
    TINY,
    WEIGHT,
    approach,
    copy,
    cosine,
    dot,
    likeness,
    project,
    size,
)
from calibration.signals.samples import Floats

# The values below are empirical.

# Amounts and ends.
_RECENT_SECONDS = 60  # the time constant of `recent`
_GONE_SHARE = 0.1  # of the highest `recent`: a gas under this has gone
_EDGE_SHARE = 0.5  # of `recent`: the gas was last here when it was above this
_STEADY_WAIT_SECONDS = 20  # before a gas that has gone is reported
_GUSTY_WAIT_SECONDS = 30, 180  # the same for gusts: as long as they have lasted, within these
_PATTERN_SECONDS = 15  # the memory of a young pattern, in which slow sensors are still rising
_DRIFT_SECONDS = 3600  # readings count for less as the held baseline grows older than this

# Gusts. A sniff's slope has one maximum and one minimum, and gusts have many.
_SLOPE_SECONDS = 2
_TURN_SHARE = 0.08  # of the steepest slope: a smaller turn is ripple
_TURN_NOISE = 6  # in standard deviations of the slope
FLAT_SECONDS, _FLAT_SHARE, _FLAT_LEVEL = 25, 0.05, 0.75  # a plateau, which gusts do not have

# A second gas. Shares are of the first gas's recent peak.
_OTHER_SHARE = 0.1  # a pattern changes by less than this with the concentration
_UNTAUGHT_SHARE = 0.25  # more is needed for a pattern that matches no taught gas
_OTHER_DEVIATIONS = 3  # times its usual size: in gusts, sensors lag by different times
_OTHER_SECONDS = 300  # the time constant of that usual size
_LAG_SECONDS, _LAG_SHARE = 15, 0.5  # a change over this long leaves up to this share unexplained
_LEAVING_SHARE = 1.5  # the same for a decay, in which sensors differ most
_AFTERMATH_SECONDS = 600  # for which a second gas leaves a trace
_CLOSE_MATCH = 0.97
_SECOND_CONFIRM_SECONDS = 12
_SECOND_YOUNG_SECONDS = 60  # for this long, the first gas is taken to stay as it was
_SECOND_MATCH = 0.9  # the least cosine between the unexplained part and a taught gas's
_SAME_GAS_MARGIN = 0.01  # a taught pattern this near the first's best match is the first gas
_SECOND_GONE_SHARE = 0.2
_MASKED_SHARE = 0.3  # a gas weaker than this share of the other cannot be seen to leave


@subroutine
def begin_gas(gas: Any, air: Any, start: float) -> None:
    air.serial += 1
    gas.serial, gas.start, gas.last_seen = air.serial, start, air.clock
    gas.amount = gas.recent = gas.top = gas.peak = gas.gone = gas.weight = gas.measured = 0.0


@subroutine
def _track(gas: Any, amount: float, floor: float, share: float, air: Any, seconds: float) -> None:
    gas.amount = amount
    if not air.suspected:  # or part of the amount may be another gas
        gas.peak = max(gas.peak, amount)
    gas.recent = approach(gas.recent, amount, seconds, _RECENT_SECONDS)
    gas.top = max(gas.top, gas.recent)
    here = amount > max(floor, share * gas.top)
    gas.gone = 0.0 if here else gas.gone + seconds
    if here and amount > _EDGE_SHARE * gas.recent:
        gas.last_seen = air.clock


@subroutine
def _average(gas: Any, vectors: Floats, source: int, row: int, air: Any, seconds: float) -> None:
    """Add a response to a gas's mean. Strong responses count for most."""
    age = air.clock - gas.start
    weight = seconds * size(vectors, source) ** 2 / (1 + age / _DRIFT_SECONDS) + TINY
    if gas.measured < _SECOND_YOUNG_SECONDS:
        gas.weight *= max(0.0, 1 - seconds / _PATTERN_SECONDS)
    gas.weight += weight
    gas.measured += seconds
    for c in range(vectors.shape[1]):
        vectors[row, c] += (vectors[source, c] - vectors[row, c]) * weight / gas.weight
    gas.size = size(vectors, row)


@subroutine
def _subtract_first(vectors: Floats, share: float, row: int) -> None:
    for c in range(vectors.shape[1]):
        vectors[row, c] = vectors[RESPONSE, c] - share * vectors[FIRST, c]


@subroutine
def count_turns(air: Any, amount: float, peak: float, noise: float, seconds: float) -> None:
    """Count the turning points of the slope of the amount of gas."""
    time_constant = max(_SLOPE_SECONDS, seconds)
    noise *= 1 + abs(amount)
    slope = (amount - air.lagged) / time_constant
    air.lagged = approach(air.lagged, amount, seconds, time_constant)
    air.steepest = max(air.steepest, abs(slope))
    margin = max(_TURN_SHARE * air.steepest, _TURN_NOISE * noise / time_constant)
    flat = abs(amount - air.flat_at) < max(_FLAT_SHARE * amount, _TURN_NOISE / 2 * noise)
    air.flat_at, air.flat_for = (air.flat_at, air.flat_for + seconds) if flat else (amount, 0.0)
    if amount > (1 - _FLAT_SHARE / 2) * peak:
        air.peak_at, air.fastest_fall, air.lowest = air.clock, 0.0, amount
    elif slope < (1 + _FLAT_SHARE) * air.fastest_fall:
        air.fall_at, air.fastest_fall = air.clock, slope
    air.lowest = min(air.lowest, amount)
    air.plateau = max(air.plateau, air.flat_for * (amount > _FLAT_LEVEL * peak))
    if air.flat_for >= FLAT_SECONDS and not air.gusty and amount > _FLAT_LEVEL * peak:
        air.turns, air.extreme = 1, slope  # a rise in stages, and then a plateau
    heading = -1 if air.turns % 2 else 1
    if heading * (slope - air.extreme) > 0:
        air.extreme = slope
    elif abs(slope - air.extreme) > margin:
        air.turns, air.extreme = air.turns + 1, slope


@subroutine
def has_gone(gas: Any, air: Any) -> bool:
    shortest, longest = _GUSTY_WAIT_SECONDS
    wait = min(max(gas.last_seen - gas.start, shortest), longest)
    return bool(gas.gone >= (wait if air.gusty else _STEADY_WAIT_SECONDS))


@subroutine
def follow_one(
    air: Any, gases: Any, vectors: Floats, patterns: Floats, floor: float, seconds: float
) -> bool:
    """Follow a lone gas for one tick. Returns whether a second has come."""
    first = gases[0]
    if not first.weight:
        copy(vectors, RESPONSE, FIRST, 1.0)
    share = dot(vectors, RESPONSE, FIRST) / (dot(vectors, FIRST, FIRST) + TINY)
    _subtract_first(vectors, share, OTHER)
    other, amount = size(vectors, OTHER), share * size(vectors, FIRST)
    _track(first, amount, floor, _GONE_SHARE, air, seconds)
    # Sensors lag by different times, so a change in the amount also bends the pattern for a while.
    air.trailing = approach(air.trailing, amount, seconds, _LAG_SECONDS)
    memory = _RECENT_SECONDS if air.gusty else _PATTERN_SECONDS
    air.unrest = max(abs(amount - air.trailing), approach(air.unrest, 0.0, seconds, memory))
    air.aftermath = approach(air.aftermath, 0.0, seconds, _AFTERMATH_SECONDS)
    strength = max(air.before, air.unrest * air.gusty)
    share = _UNTAUGHT_SHARE if air.gusty else _OTHER_SHARE
    limit = max(
        2 * floor, share * strength, _MASKED_SHARE * air.aftermath, _OTHER_DEVIATIONS * air.other
    )
    watching = air.episode and first.measured >= _SECOND_YOUNG_SECONDS
    air.suspected = air.suspected + seconds if watching and other > limit else 0.0
    young = 0 < air.suspected < 2 * _SECOND_YOUNG_SECONDS
    if air.suspected >= _SECOND_CONFIRM_SECONDS:
        match = _match_second(vectors, patterns)[0]
        if match >= _SECOND_MATCH:
            found = other > _LAG_SHARE * air.unrest * (0.5 if match > _CLOSE_MATCH else 1.0)
        else:
            least = max(_UNTAUGHT_SHARE * strength, 1.5 * limit, 2 * _LAG_SHARE * air.unrest)
            found = young and other > least
        if 0 < amount < air.before:  # the first gas may be leaving, so wait until that is over
            found = found and other > _LEAVING_SHARE * air.unrest
        _subtract_first(vectors, air.before / (size(vectors, FIRST) + TINY), SCRATCH)
        if found and not (air.gusty and abs(cosine(vectors, SCRATCH, FIRST)) > _CLOSE_MATCH):
            begin_gas(gases[1], air, air.clock - air.suspected)
            air.suspected = 0.0
            return True
    if young:
        first.gone = 0.0  # a second gas may be hiding it
    else:
        air.other = approach(air.other, other, seconds, min(_OTHER_SECONDS, first.measured + 1))
        if 2 * other < limit or not watching or air.gusty:
            air.before = approach(air.before, amount, seconds, memory)
        if not first.gone and air.aftermath < amount:
            _average(first, vectors, RESPONSE, FIRST, air, seconds)
    return False


@subroutine
def _match_second(vectors: Floats, patterns: Floats) -> tuple[float, float]:
    """How well another taught gas explains `OTHER`, and the first gas's share if it is that."""
    first_square, other_square = dot(vectors, FIRST, FIRST) + TINY, dot(vectors, OTHER, OTHER)
    own = likeness(vectors, FIRST, patterns, 1.0)
    best, first_share = 0.0, 0.0
    for k in range(len(patterns)):
        overlap, square = project(vectors, FIRST, patterns[k])
        if overlap / math.sqrt(square * first_square) > own - _SAME_GAS_MARGIN:
            continue
        apart = square - overlap**2 / first_square + TINY
        product = project(vectors, OTHER, patterns[k])[0]
        match = product / math.sqrt(apart * other_square + TINY)
        if match > best:
            best = match
            first_share = (dot(vectors, RESPONSE, FIRST) - product / apart * overlap) / first_square
    return best, first_share


@subroutine
def follow_two(
    air: Any, gases: Any, vectors: Floats, patterns: Floats, floor: float, seconds: float
) -> None:
    """Follow two gases for one tick."""
    first, second = gases[0], gases[1]
    first_square, first_size = dot(vectors, FIRST, FIRST) + TINY, size(vectors, FIRST) + TINY
    along = dot(vectors, RESPONSE, FIRST) / first_square
    strong = second.amount >= _EDGE_SHARE * (second.recent if air.gusty else second.peak)
    if second.measured < _SECOND_YOUNG_SECONDS and strong:
        _subtract_first(vectors, along, OTHER)
        match, share = _match_second(vectors, patterns)
        if match < _SECOND_MATCH or not air.gusty:
            share = air.before / first_size
        _subtract_first(vectors, max(share, 0.0), SCRATCH)
        _average(second, vectors, SCRATCH, SECOND, air, seconds)
    # Least squares, for response = first_share * FIRST + second_share * SECOND.
    overlap, second_square = dot(vectors, FIRST, SECOND), dot(vectors, SECOND, SECOND) + TINY
    apart = max(second_square - overlap**2 / first_square, 1e-3 * second_square)
    second_share = (dot(vectors, RESPONSE, SECOND) - along * overlap) / apart
    first_share = along - second_share * overlap / first_square
    amount, second_amount = first_share * first_size, second_share * size(vectors, SECOND)
    blur = max(floor, air.other, _OTHER_SHARE / 2 * amount) * math.sqrt(second_square / apart)
    air.aftermath, air.trailing = second.peak, along * first_size
    _track(second, second_amount, blur, _SECOND_GONE_SHARE, air, seconds)
    if air.before < _MASKED_SHARE * second_amount:
        amount = air.before
    _track(first, amount, max(floor, _GONE_SHARE * second_amount), _GONE_SHARE, air, seconds)
    if second.measured >= _SECOND_YOUNG_SECONDS and strong:
        _subtract_first(vectors, max(first_share, 0.0), SCRATCH)
        _average(second, vectors, SCRATCH, SECOND, air, seconds)


@subroutine
def amount_noise(sensors: Any, vectors: Floats) -> float:
    """Roughly the standard deviation of an amount, from one tick to the next."""
    total = 0.0
    for c in range(len(sensors)):
        reading = max(abs(sensors[c].baseline), sensors[c].threshold)
        total += (vectors[WEIGHT, c] * max(sensors[c].jitter, sensors[c].floor / 5) / reading) ** 2
    return math.sqrt(total / len(sensors) / 2)
