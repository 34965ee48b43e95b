"""How much each example counts in the default learner: C_S and C_T, decayed by newer labels."""

import numpy as np

from calibration.learning.arrays import Floats, Ints, newer_of_same_gas, newest_of_each_gas
from calibration.learning.interfaces import Examples

SOURCE_WEIGHT = 2.6
TARGET_WEIGHT = 30.0
DECAY = 0.06  # for each newer label of the same gas
LEAST_SHARE = 0.03  # of its first weight, which an example always keeps
ANCHORS = 320  # examples that stand for all in the graph, and carry the sharp units
FITTED = 4096  # examples that a refit takes at most, which bounds its time


def decayed_weights(examples: Examples) -> Floats:
    """(n,). Only newer labels of its own gas decay an example, so no gas is lost by disuse."""
    gases, source = examples.gases, examples.source
    newer = np.bincount(gases[source:], minlength=gases.max() + 1)[gases]
    newer[source:] = newer_of_same_gas(gases[source:])
    weights, rows = np.zeros(len(gases)), foremost(examples, FITTED)
    share = LEAST_SHARE + (1 - LEAST_SHARE) * np.exp(-DECAY * newer[rows])
    weights[rows] = np.where(rows < source, SOURCE_WEIGHT, TARGET_WEIGHT) * share
    return weights


def foremost(examples: Examples, count: int) -> Ints:
    """Up to `count` rows: each gas's latest labels, then a sample of its calibration."""
    order = np.arange(len(examples.gases))
    if len(order) <= count:
        return order
    order[: examples.source] = np.argsort(np.sin(order[: examples.source] ** 2))  # a fixed shuffle
    return np.sort(order[newest_of_each_gas(examples.gases[order], count)])


def earliest(examples: Examples) -> Ints:
    """Up to ANCHORS rows to choose a design on: the calibration's, or failing those, first labels.

    Later labels were asked for where the design in use failed, so would count against it.
    """
    count = min(max(examples.source, ANCHORS), len(examples.gases))
    return np.linspace(0, count - 1, min(count, ANCHORS), dtype=np.int64)
