"""From a learner's scores to how sure it is, and from that to a probability."""

import math

MISFIT = 0.85
# Log odds of a right answer: a constant, and slopes on asinh(certainty) and log(novelty).
ODDS = 1.0, 3.0, -0.5


def certainty(scores: list[float], best: int, second: int, leverage: float) -> float:
    """The best gas's lead over the second, in standard errors.

    Scores far from 1 for the best and 0 for the rest are an extrapolation, however large the lead,
    so that distance caps it. The result is then negative when the scores are wild.
    """
    top = scores[best]
    misfit = math.sqrt(max(math.hypot(*scores) ** 2 - 2 * top + 1, 0.0))
    return min(top - scores[second], 1 - MISFIT * misfit) / math.sqrt(leverage)


def confidence(certainty: float, novelty: float) -> float:
    """The chance that the best guess is right."""
    constant, per_certainty, per_novelty = ODDS
    log_odds = constant + per_certainty * math.asinh(certainty) + per_novelty * math.log(novelty)
    return 1 / (1 + math.exp(-log_odds))
