"""The rows that the default learner takes from an exposure with no label.

A link row is the exposure's hidden row less the mean of its neighbours', with a target of zero. It
is a manifold penalty: a cluster gets one answer, and one label moves all of it. A guess row is the
hidden row itself, with the gas that the model was sure of as its target.
"""

import numpy as np

from calibration.jit import vector_kernel
from calibration.learning.arrays import Bools, Floats, Ints
from calibration.learning.memory import Memory
from calibration.learning.neighbours import Graph

LINK_WEIGHT = 5.0
LINK_REACH = 7.0  # the length, over the usual one, at which a link has half its weight
GUESS_WEIGHT = 1.6


def rows_from(
    first: int, hidden: Floats, memory: Memory, graph: Graph, outputs: int
) -> tuple[Floats, Floats, Floats]:
    """The rows, targets and weights of the nodes from `first` on. `hidden` has a row a node."""
    return _rows(
        hidden[: memory.count],
        first,
        graph.links,
        graph.lengths,
        LINK_REACH * graph.usual_link,
        LINK_WEIGHT,
        memory.guessed,
        memory.gases,
        GUESS_WEIGHT,
        outputs,
    )


@vector_kernel
def _rows(
    hidden: Floats,
    first: int,
    links: Ints,
    lengths: Floats,
    reach: float,
    link_weight: float,
    guessed: Bools,
    gases: Ints,
    guess_weight: float,
    outputs: int,
) -> tuple[Floats, Floats, Floats]:
    total = len(hidden) - first + guessed[first : len(hidden)].sum()
    rows, targets = np.empty((total, hidden.shape[1])), np.zeros((total, outputs))
    weights, done = np.empty(total), 0
    for node in range(first, len(hidden)):
        pulls = 1 / (1 + (lengths[node] / reach) ** 2)
        row, own = rows[done], hidden[node]
        for j in range(len(row)):
            row[j] = own[j]
        for k in range(len(pulls)):
            share, other = pulls[k] / pulls.sum(), hidden[links[node, k]]
            for j in range(len(row)):
                row[j] -= share * other[j]
        weights[done] = link_weight * pulls.sum()
        done += 1
        if guessed[node]:
            for j in range(len(row)):
                rows[done, j] = own[j]
            targets[done, gases[node]], weights[done] = 1.0, guess_weight
            done += 1
    return rows, targets, weights
