"""How much each labelled example counts in the default learner: C_S and C_T, decayed by age."""

import numpy as np

from calibration.learning.arrays import Floats
from calibration.learning.interfaces import Examples

SOURCE_WEIGHT = 7.0
TARGET_WEIGHT = 22.0
FADE = 0.95  # for each newer label of the same gas
FADE_FLOOR = 0.03
ODD_SCORE = 0.35  # a label for a gas that scored less than this may be a slip of the finger
ODD_MARGIN = 0.3


def faded_weights(examples: Examples) -> Floats:
    """(n,). Only newer labels of its own gas fade an example, so no gas is lost by disuse."""
    taught = np.arange(len(examples.gases)) >= examples.source
    newer = np.zeros(len(taught))
    for gas in np.unique(examples.gases):
        own = examples.gases == gas
        newer[own] = taught[own].sum() - np.cumsum(taught[own])
    fade = FADE_FLOOR + (1 - FADE_FLOOR) * FADE**newer
    return np.where(taught, TARGET_WEIGHT, SOURCE_WEIGHT) * fade


def trust(scores: Floats, gas: int, leverage: float) -> float:
    """The share of the full weight for a new label, from the model's view before it.

    An odd label gets just enough to win by ODD_MARGIN. The next exposure like it is then uncertain,
    and gets a second opinion before the label can spread.
    """
    if scores[gas] >= ODD_SCORE:
        return 1.0
    lead = float(scores.max() - scores[gas])
    # A row of weight c moves its own scores c·leverage / (1 + c·leverage) of the way to its target.
    return min(1.0, (lead + ODD_MARGIN) / (1 - ODD_MARGIN) / leverage / TARGET_WEIGHT)
