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

LINK_WEIGHT = 12.0
LINK_REACH = 5.0  # the length, over the usual one, at which a link has half its weight
GUESS_WEIGHT = 1.8


def rows_from(
    first: int, hidden: Floats, memory: Memory, graph: Graph, outputs: int
) -> tuple[Floats, Floats, Floats]:
    """The rows, targets and weights of the nodes from `first` on. `hidden` has a row a node."""
    links = graph.links, graph.lengths, LINK_REACH * graph.usual_link, LINK_WEIGHT
    guesses = memory.guessed, memory.gases, GUESS_WEIGHT
    return _rows(first, memory.count, outputs, hidden, *links, *guesses)


@vector_kernel
def _rows(
    first: int,
    end: int,
    outputs: int,
    hidden: Floats,
    links: Ints,
    lengths: Floats,
    reach: float,
    link_weight: float,
    guessed: Bools,
    gases: Ints,
    guess_weight: float,
) -> tuple[Floats, Floats, Floats]:
    total = end - first + guessed[first:end].sum()
    rows, targets = np.empty((total, hidden.shape[1])), np.zeros((total, outputs))
    weights, done = np.empty(total), 0
    for node in range(first, end):
        to_a = 1 / (1 + (lengths[node, 0] / reach) ** 2)
        to_b = 1 / (1 + (lengths[node, 1] / reach) ** 2)
        to_c = 1 / (1 + (lengths[node, 2] / reach) ** 2)
        pull = to_a + to_b + to_c + 1e-300
        of_a, of_b, of_c = to_a / pull, to_b / pull, to_c / pull
        row, own = rows[done], hidden[node]
        a, b, c = hidden[links[node, 0]], hidden[links[node, 1]], hidden[links[node, 2]]
        for j in range(len(row)):
            row[j] = own[j] - of_a * a[j] - of_b * b[j] - of_c * c[j]
        weights[done] = link_weight * pull
        done += 1
        if guessed[node]:
            for j in range(len(row)):
                rows[done, j] = own[j]
            targets[done, gases[node]], weights[done] = 1.0, guess_weight
            done += 1
    return rows, targets, weights
