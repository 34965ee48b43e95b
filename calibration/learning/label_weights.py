"""How much each example counts in the default learner: C_S and C_T, decayed by newer labels."""

import numpy as np

from calibration.learning.arrays import Floats, Ints, newer_of_same_gas, newest_of_each_gas
from calibration.learning.interfaces import Examples

SOURCE_WEIGHT = 3.4
TARGET_WEIGHT = 100.0
DECAY = 0.04  # for each newer label of the same gas
LEAST_SHARE = 0.03  # of its first weight, which an example always keeps
SURPRISING_SCORE = 0.2  # a label for a gas that scored less than this may be a mistake
SURPRISING_MARGIN = 0.3
ANCHORS = 320


def decayed_weights(examples: Examples) -> Floats:
    """(n,). Only newer labels of its own gas decay an example, so no gas is lost by disuse."""
    gases, source = examples.gases, examples.source
    newer = np.bincount(gases[source:], minlength=gases.max() + 1)[gases]
    newer[source:] = newer_of_same_gas(gases[source:])
    weights = np.where(np.arange(len(gases)) < source, SOURCE_WEIGHT, TARGET_WEIGHT)
    return np.asarray(weights * (LEAST_SHARE + (1 - LEAST_SHARE) * np.exp(-DECAY * newer)))


def anchors(examples: Examples) -> Ints:
    """The rows that stand for all: each gas's latest labels, then a sample of its calibration."""
    order = np.arange(len(examples.gases))
    order[: examples.source] = np.argsort(np.sin(order[: examples.source] ** 2))  # a fixed shuffle
    return np.sort(order[newest_of_each_gas(examples.gases[order], ANCHORS)])


def trust(scores: Floats, gas: int, leverage: float) -> float:
    """The share of the full weight for a new label, from the model's view before it.

    A surprising label gets just enough to win narrowly. The next exposure like it is then
    uncertain, and gets a second opinion before the label can spread.
    """
    if scores[gas] >= SURPRISING_SCORE:
        return 1.0
    lead = float(scores.max() - scores[gas]) + SURPRISING_MARGIN
    # A row of weight c moves its own scores c·leverage / (1 + c·leverage) of the way to its target.
    return min(1.0, lead / (1 - SURPRISING_MARGIN) / leverage / TARGET_WEIGHT)
