"""From a learner's scores to how sure it is, and from that to a probability."""

import math

MISFIT_COST = 0.85
ODDS_AT_ZERO, ODDS_SLOPE = -0.2, 2.7  # log odds of a right answer, against asinh(certainty)


def misfit(scores: list[float]) -> float:
    """How far the scores are from a clean answer: 1 for the best gas and 0 for the rest."""
    return math.sqrt(max(math.hypot(*scores) ** 2 - 2 * max(scores) + 1, 0.0))


def certainty(margin: float, misfit: float, leverage: float) -> float:
    """The best gas's `margin` over the second, in standard errors.

    Scores with a large misfit are an extrapolation, however wide the margin, so the misfit caps it.
    The result is negative when the scores are wild.
    """
    return min(margin, 1 - MISFIT_COST * misfit) / math.sqrt(leverage)


def confidence(certainty: float) -> float:
    """The chance that the best guess is right."""
    return 1 / (1 + math.exp(-ODDS_AT_ZERO - ODDS_SLOPE * math.asinh(certainty)))
