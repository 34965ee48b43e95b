"""Follows the gases of a running exposure: how much of each there is, and when it has gone.

The response is split between at most two patterns. The first is the mean response so far. A second
gas shows as a part of the response that no amount of the first can explain. `gases` holds a record
for each. Amounts are in the units of `size`.
"""

import math
from typing import Any

from calibration.jit import subroutine
from calibration.signals.gust_kernels import FLAT_SECONDS
from calibration.signals.pattern_kernels import (
    FIRST,
    HELD,
    LEVEL,
    LIKE,
    OTHER,
    RESPONSE,
    SCRATCH,
    SECOND,
    TINY,
    approach,
    copy,
    cosine,
    dot,
    fold,
    likeness,
    project,
    size,
    unfold,
    within,
)
from calibration.signals.samples import Floats
from calibration.signals.signatures import PATTERNS_PER_GAS

# The values below are empirical.

# Amounts and ends.
_RECENT_SECONDS = 60  # the time constant of `recent`
_GONE_SHARE = 0.1  # of the highest `recent`: a gas under this has gone
_EDGE_SHARE = 0.5  # of `recent`: the gas was last here when it was above this
_STEADY_WAIT_SECONDS = 20  # before a gas that has gone is reported
_GUSTY_WAIT_SECONDS = 30, 180  # the same for gusts: as long as they have lasted, within these
_PATTERN_SECONDS = 15  # the memory of a young pattern, in which slow sensors are still rising
_DRIFT_SECONDS = 3600  # readings count for less as the held baseline grows older than this

# Suspecting a second gas. Shares are of the first gas's recent amount.
_OTHER_SHARE = 0.1  # a pattern changes by less than this with the concentration
_UNTAUGHT_SHARE = 0.25  # more is needed for a pattern that matches no taught gas
_OTHER_DEVIATIONS = 3  # times its usual size: in gusts, sensors lag by different times
_OTHER_SECONDS = 300  # the time constant of that usual size
_LAG_SECONDS, _LAG_SHARE = 15, 0.5  # a change over this long leaves up to this share unexplained
_LEAVING_SHARE = 1.5  # the same for a decay, in which sensors differ most
_AFTERMATH_SECONDS = 600  # for which a second gas leaves a trace
_CONFIRM_SECONDS = 12, 30  # for which the suspicion must last: in steady gas, and in gusts
_YOUNG_SECONDS = 60  # a pattern from less is still forming; the other gas is taken to stay as it is
_MATCH, _CLOSE_MATCH = 0.9, 0.97  # cosines between the unexplained part and a taught gas's
_OPPOSED_FACTOR = 2  # by which a gas of the other direction must fit better than a decay

# More of the same gas.
_BEND = 0.33  # radians by which a gas's own pattern may turn while its response grows e-fold
_OWN_MATCH = 0.995  # a response this like the first gas's taught patterns is that gas
_GROWTH_SHARE = 0.4  # of a rise: if a fit gives the first gas more, it is the first that grew

# Two gases.
_SECOND_GONE_SHARE = 0.2
_DISTINCT_SINE = 0.2  # between two patterns whose amounts can be told apart
# A first gas weaker than these shares of the second is measured with a bias, or not at all.
_MASKED_SHARE, _HIDDEN_SHARE = 0.3, 0.12
_DROP_SHARE = 0.75  # of its amount: with less, the first gas may be leaving
_PATTERN_ERROR = 0.06  # of the response, which a taught pattern may leave unexplained


@subroutine
def begin_gas(gas: Any, air: Any, start: float) -> None:
    air.serial += 1
    gas.serial, gas.start, gas.last_seen, gas.on_top = air.serial, start, air.clock, 0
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
    if gas.measured < _YOUNG_SECONDS:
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
    least = (_UNTAUGHT_SHARE if air.gusty else _OTHER_SHARE / 2) * _strength(air)
    limit = max(2 * floor, least, _MASKED_SHARE * air.aftermath, _OTHER_DEVIATIONS * air.other)
    steady = air.plateau >= FLAT_SECONDS and air.turns <= 2
    watching = (air.episode or steady) and first.measured >= _YOUNG_SECONDS
    unexplained, air.opposed = watching and other > limit, 0
    if unexplained and amount < air.before and not air.gusty:
        air.opposed = _is_opposed(air, vectors, patterns)
        unexplained = air.opposed > 0 or not _is_decay(air, vectors)
    air.suspected = air.suspected + seconds if unexplained else 0.0
    if air.episode and _is_second_gas(air, vectors, patterns, amount, limit):
        begin_gas(gases[1], air, air.clock - air.suspected)
        air.suspected, gases[1].on_top = 0.0, 1
        return True
    if 0 < air.suspected < 2 * _YOUNG_SECONDS:
        first.gone = 0.0  # a second gas may be hiding it
    else:
        air.other = approach(air.other, other, seconds, min(_OTHER_SECONDS, first.measured + 1))
        if 2 * other < limit or not watching or air.gusty:
            air.before = approach(air.before, amount, seconds, memory)
        if not first.gone and air.aftermath < amount:
            _average(first, vectors, RESPONSE, FIRST, air, seconds)
    return False


@subroutine
def _strength(air: Any) -> float:
    return float(max(air.before, air.unrest * air.gusty))


@subroutine
def _is_decay(air: Any, vectors: Floats) -> bool:
    """Whether the sensors have only moved towards clean air, which each does at its own pace."""
    share = air.before / (size(vectors, FIRST) + TINY)
    for c in range(vectors.shape[1]):
        response = vectors[RESPONSE, c]
        vectors[SCRATCH, c] = response - within(response, share * vectors[FIRST, c])
    return 2 * size(vectors, SCRATCH) < size(vectors, OTHER)


@subroutine
def _is_opposed(air: Any, vectors: Floats, patterns: Floats) -> bool:
    """Whether a fall looks more like a taught gas of the other direction than like a decay.

    Such gases multiply, so the change from the first gas's level has the second's own pattern.
    """
    share = air.before / (size(vectors, FIRST) + TINY)
    for c in range(vectors.shape[1]):
        first = unfold(share * vectors[FIRST, c])
        vectors[SCRATCH, c] = fold(vectors[LEVEL, c] - vectors[HELD, c] - first)
    coming, going = likeness(vectors, SCRATCH, patterns, 1.0), -cosine(vectors, SCRATCH, FIRST)
    return coming > LIKE and _OPPOSED_FACTOR * (1 - coming) < 1 - going


@subroutine
def _is_same_gas(air: Any, vectors: Floats, patterns: Floats, amount: float) -> bool:
    """Whether a change in the first gas's concentration can explain `OTHER`.

    Sensors follow different power laws, so a pattern turns as the response grows.
    """
    bend = _BEND * amount * abs(math.log(max(amount, TINY) / max(air.before, TINY)))
    if amount > 0 and size(vectors, OTHER) < bend + _LAG_SHARE * air.unrest:
        return True
    own = _own_patterns(vectors, patterns)
    return likeness(vectors, RESPONSE, patterns[own : own + PATTERNS_PER_GAS], 1.0) > _OWN_MATCH


@subroutine
def _is_second_gas(
    air: Any, vectors: Floats, patterns: Floats, amount: float, limit: float
) -> bool:
    """Whether `OTHER` has been over `limit` for long enough, and is another gas."""
    if air.suspected < _CONFIRM_SECONDS[1 if air.gusty else 0]:
        return False
    other, lag = size(vectors, OTHER), _LAG_SHARE * air.unrest
    if 0 < amount < air.before and other <= _LEAVING_SHARE * air.unrest:
        return False  # the first gas may be leaving, so wait until that is over
    _subtract_first(vectors, air.before / (size(vectors, FIRST) + TINY), SCRATCH)
    if air.gusty and abs(cosine(vectors, SCRATCH, FIRST)) > _CLOSE_MATCH:
        return False  # the change is a gust
    match, first_share = _match_second(vectors, patterns)
    same_gas = _is_same_gas(air, vectors, patterns, amount)
    growth = first_share * size(vectors, FIRST) - air.before
    if same_gas and growth > _GROWTH_SHARE * (amount - air.before) > 0:
        return False
    if match > _CLOSE_MATCH:
        return bool(other > lag / 2)
    if match >= _MATCH:
        return bool(other > max(lag, _OTHER_SHARE * _strength(air)))
    least = max(_UNTAUGHT_SHARE * _strength(air), 1.5 * limit, 2 * lag)
    return bool(air.suspected < 2 * _YOUNG_SECONDS and other > least and not same_gas)


@subroutine
def _own_patterns(vectors: Floats, patterns: Floats) -> int:
    """Where the patterns of the taught gas that is most like the first gas begin."""
    own, best = 0, -1.0
    for k in range(0, len(patterns), PATTERNS_PER_GAS):
        like = likeness(vectors, FIRST, patterns[k : k + PATTERNS_PER_GAS], 1.0)
        if like > best:
            own, best = k, like
    return own


@subroutine
def _match_second(vectors: Floats, patterns: Floats) -> tuple[float, float]:
    """How well another taught gas explains `OTHER`, and the first gas's share if it is that."""
    first_square, other_square = dot(vectors, FIRST, FIRST) + TINY, dot(vectors, OTHER, OTHER)
    own, taught = _own_patterns(vectors, patterns), likeness(vectors, FIRST, patterns, 1.0) > _MATCH
    best, first_share = 0.0, 0.0
    for k in range(len(patterns)):
        if taught and own <= k < own + PATTERNS_PER_GAS:
            continue
        overlap, square = project(vectors, FIRST, patterns[k])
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
    _subtract_first(vectors, along, OTHER)
    strong = second.amount >= _EDGE_SHARE * (second.recent if air.gusty else second.peak)
    if second.measured < _YOUNG_SECONDS and strong:
        match, share = _match_second(vectors, patterns)
        if match > _CLOSE_MATCH and not air.gusty and _is_replaced(air, vectors, patterns, share):
            # Until now the second was measured as the difference between the two.
            air.before = second.weight = second.peak = second.top = second.recent = 0.0
        if match < _MATCH or not air.gusty:
            share = air.before / first_size
        _subtract_first(vectors, max(share, 0.0), SCRATCH)
        _average(second, vectors, SCRATCH, SECOND, air, seconds)
    # Least squares, for response = first_share * FIRST + second_share * SECOND.
    overlap, second_square = dot(vectors, FIRST, SECOND), dot(vectors, SECOND, SECOND) + TINY
    apart = max(second_square - overlap**2 / first_square, 1e-3 * second_square)
    second_share = (dot(vectors, RESPONSE, SECOND) - along * overlap) / apart
    first_share = along - second_share * overlap / first_square
    amount, sine = first_share * first_size, math.sqrt(apart / second_square)
    blur = max(floor, air.other, _OTHER_SHARE / 2 * amount) / sine
    air.aftermath, air.trailing = max(second.peak, 4 * size(vectors, OTHER)), along * first_size
    _track(second, second_share * size(vectors, SECOND), blur, _SECOND_GONE_SHARE, air, seconds)
    amount = _correct_first(air, second, vectors, patterns, amount, sine > _DISTINCT_SINE, seconds)
    floor = max(floor, min(_GONE_SHARE * second.amount, air.before / 2))
    _track(first, amount, floor, _GONE_SHARE, air, seconds)
    # While the first gas leaves, its decay would spoil the second's pattern.
    first_stays = amount > (0.0 if air.gusty else _DROP_SHARE * air.before)
    if second.measured >= _YOUNG_SECONDS and strong and first_stays:
        _subtract_first(vectors, max(first_share, 0.0), SCRATCH)
        _average(second, vectors, SCRATCH, SECOND, air, seconds)


@subroutine
def _is_replaced(air: Any, vectors: Floats, patterns: Floats, first_share: float) -> bool:
    """Whether the first gas left as the second came. `first_share` is from the best taught fit.

    A strong second gas can hide the first from that fit, but cannot make a sensor fall back.
    One of the other direction can, so its own pattern must be there undistorted.
    """
    first_size = size(vectors, FIRST) + TINY
    if first_share * first_size >= _SECOND_GONE_SHARE * air.before or air.before <= 0:
        return False
    for c in range(vectors.shape[1]):
        first = air.before / first_size * vectors[FIRST, c]
        vectors[SCRATCH, c] = first - within(vectors[RESPONSE, c], first)
    if cosine(vectors, RESPONSE, FIRST) > 0:
        return bool(size(vectors, SCRATCH) > _OTHER_SHARE * air.before)
    visible = air.before > _MASKED_SHARE * size(vectors, RESPONSE)
    return bool(visible and likeness(vectors, RESPONSE, patterns, 1.0) > _OWN_MATCH)


@subroutine
def _only_opposing_second_is_left(air: Any, vectors: Floats) -> bool:
    """Whether the array reads what a second gas of the other direction would give alone.

    If the patterns are nearly opposite, least squares takes that for more of the second gas.
    """
    if dot(vectors, FIRST, SECOND) >= 0:
        return False
    share = air.before / (size(vectors, FIRST) + TINY)
    for c in range(vectors.shape[1]):
        first = share * vectors[FIRST, c]
        alone = unfold(first + vectors[SECOND, c]) - unfold(first)
        vectors[SCRATCH, c] = vectors[LEVEL, c] - vectors[HELD, c] - alone
    return size(vectors, SCRATCH) < _SECOND_GONE_SHARE * math.log1p(max(air.before, 0.0))


@subroutine
def _correct_first(
    air: Any,
    second: Any,
    vectors: Floats,
    patterns: Floats,
    amount: float,
    distinct: bool,
    seconds: float,
) -> float:
    """The first gas's amount, from the one that least squares gives. Gases do not quite add."""
    before = air.before
    if not air.gusty and _only_opposing_second_is_left(air, vectors):
        return 0.0
    steady = not air.gusty and abs(second.amount - second.recent) < _MASKED_SHARE * before
    if before >= _MASKED_SHARE * second.amount:
        air.bias = 0.0
    elif not (steady and distinct) or before < _HIDDEN_SHARE * second.amount:
        air.bias = amount - before
    elif abs(amount - air.bias - before) < (1 - _DROP_SHARE) * before:
        air.bias = approach(air.bias, amount - before, seconds, _RECENT_SECONDS)
    amount -= float(air.bias)
    if distinct and not _DROP_SHARE * before < amount < before / _DROP_SHARE:
        # Something has changed. If a taught gas alone explains the response, the first has gone.
        match, share = _match_second(vectors, patterns)
        left = share * size(vectors, FIRST) - _PATTERN_ERROR * size(vectors, RESPONSE)
        if match >= _MATCH and left < _SECOND_GONE_SHARE * before:
            return float(min(amount, left))
    return amount
