"""From a learner's scores to how sure it is, and from that to the odds of being right."""

import math

from calibration.jit import kernel
from calibration.learning.arrays import Floats, Ints

MISFIT_COST = 0.85
# Log odds of a right guess: a constant, then the weight of each of `log_odds`' signs. Requests go
# where the model is uncertain; confidence leans more on what labels have confirmed.
FOR_ASKING = (0.8, 1.8, 0.9, -0.3, -1.3)
FOR_CONFIDENCE = (2.4, 0.28, 0.65, -0.56, -1.2)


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


@kernel
def support(scores: Floats, gases: Ints, leverage: float, gas: int) -> float:
    """The lead of `gas` over the best of the other `gases`, in standard errors."""
    rival = -math.inf
    for other in gases:
        if other != gas:
            rival = max(rival, scores[other])
    return float((scores[gas] - rival) / math.sqrt(leverage))


@kernel
def log_odds(
    weights: tuple[float, ...], certainty: float, backing: float, gap: float, contested: bool
) -> float:
    """That the best guess is right. It is `contested` if its neighbours lead to another gas."""
    return (
        weights[0]
        + weights[1] * math.asinh(certainty)
        + weights[2] * math.asinh(backing)
        + weights[3] * math.log1p(gap)
        + weights[4] * contested
    )


def probability(odds: float) -> float:
    """From log odds."""
    return 0.5 + 0.5 * math.tanh(odds / 2)
