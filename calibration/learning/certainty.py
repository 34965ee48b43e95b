"""From a learner's scores to how sure it is, and from that to a probability."""

import math

from calibration.jit import kernel
from calibration.learning.arrays import Floats, Ints

MISFIT_COST = 0.85
ODDS_AT_ZERO, ODDS_SLOPE = -0.2, 2.7  # log odds of a right answer, against asinh(certainty)


@kernel
def weigh(scores: Floats, gases: Ints, leverage: float) -> tuple[int, float, float]:
    """The best of `gases`, its certainty, and the misfit of the `scores`.

    The misfit is how far the scores are from a clean answer: 1 for the best gas and 0 for the rest.
    The certainty is the best gas's margin over the second, in standard errors. Scores with a large
    misfit are an extrapolation, however wide the margin, so the misfit caps it: wild scores make
    it negative. Scores that are not finite, or a leverage that is not positive, make it NaN.
    """
    best, first, second = 0, -math.inf, -math.inf
    for gas in gases:
        if scores[gas] >= first:
            best, first, second = gas, scores[gas], first
        else:
            second = max(second, scores[gas])
    squares, highest = 0.0, first
    for score in scores:
        squares, highest = squares + score * score, max(highest, score)
    if not (leverage > 0 and math.isfinite(leverage + squares)):
        return best, math.nan, math.nan
    misfit = math.sqrt(max(squares - 2 * highest + 1, 0.0))
    return best, min(first - second, 1 - MISFIT_COST * misfit) / math.sqrt(leverage), misfit


def confidence(certainty: float) -> float:
    """The chance that the best guess is right."""
    return 1 / (1 + math.exp(-ODDS_AT_ZERO - ODDS_SLOPE * math.asinh(certainty)))
