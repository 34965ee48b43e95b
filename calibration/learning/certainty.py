"""From a learner's scores to its best guess, and how clearly that guess wins."""

import math

from calibration.jit import kernel
from calibration.learning.arrays import Floats, Ints


@kernel
def weigh(scores: Floats, gases: Ints, leverage: float) -> tuple[int, float, float]:
    """The best of `gases`, its lead over the next, and its certainty.

    Certainty is the lead in standard errors, or NaN if the model is unsound.
    """
    best, first, second = 0, -math.inf, -math.inf
    for gas in gases:
        if scores[gas] >= first:
            best, first, second = gas, scores[gas], first
        else:
            second = max(second, scores[gas])
    if not (leverage > 0 and math.isfinite(leverage + scores.sum())):
        return best, math.nan, math.nan
    lead = min(first - second, 1.0)  # a wider one is an extrapolation
    return best, lead, lead / math.sqrt(leverage)


@kernel
def misfit(scores: Floats) -> float:
    """The distance of the scores from a clean 1-and-0 answer."""
    squares, highest = 0.0, -math.inf
    for score in scores:
        squares, highest = squares + score * score, max(highest, score)
    return math.sqrt(max(squares - 2 * highest + 1, 0.0))
