"""A graph that links each exposure to its nearest neighbours, examples among them.

A link's length is a squared distance between whitened inputs. A node's gap is the longest link on
the best path from it to an example. So a cluster that no label has reached keeps a wide gap however
dense it grows, while a gas that drifts in small steps keeps a narrow one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration.jit import kernel, vector_kernel
from calibration.learning.arrays import Floats, Ints, State

LINKS = 3  # for each node
NO_LINK = 1e30  # the length of a link that a small graph has no node for

Points = NDArray[np.float32]  # single precision halves the time of a search


class Place(NamedTuple):
    """Where a point would join the graph."""

    links: Ints  # (LINKS,), nearest first
    lengths: Floats  # (LINKS,)
    gap: float
    gas: int  # of the example that the best path leads to


class Graph:
    """Its arrays have a row for each node, and are valid up to `count`."""

    def __init__(self, capacity: int, width: int) -> None:
        self.count = 0
        self.points: Points = np.zeros((capacity, width), np.float32)
        self.links, self.lengths = (
            np.zeros((capacity, LINKS), np.int64),
            np.zeros((capacity, LINKS)),
        )
        self.gaps, self.gases = np.zeros(capacity), np.zeros(capacity, np.int64)
        self.usual_link = self.usual_gap = 1.0  # among all nodes, and among the examples

    def build(self, points: Points, gases: Ints) -> None:
        """Link `points` (n, d), the first `len(gases)` of which are examples."""
        self.count = count = len(points)
        self.points[:count] = points
        own, nearest = self.points[:count], np.empty(len(gases))
        _link_all(own, own @ own.T, gases, self.links, self.lengths, self.gaps, self.gases, nearest)
        _spread(count, self.links, self.lengths, self.gaps, self.gases)
        self.usual_link, self.usual_gap = _usual(self.lengths[:count, 0]), _usual(nearest)

    def locate(self, point: Points) -> Place:
        links, lengths = np.empty(LINKS, np.int64), np.empty(LINKS)
        gap, gas = _locate(self.points, self.count, point, self.gaps, self.gases, links, lengths)
        return Place(links, lengths, gap, gas)

    def add(self, point: Points, place: Place) -> None:
        node = self.count
        self.points[node] = point
        self.links[node], self.lengths[node], self.gaps[node], self.gases[node] = place
        self.count += 1

    def label(self, node: int, gas: int) -> None:
        """Make a node an example."""
        self.gaps[node], self.gases[node] = 0.0, gas
        _spread(self.count, self.links, self.lengths, self.gaps, self.gases)

    def state(self) -> State:
        """Without the points, which the owner can work out again."""
        arrays = {name: getattr(self, name)[: self.count].copy() for name in _SAVED}
        return arrays | {"usual": np.array([self.usual_link, self.usual_gap])}

    def restore(self, state: State) -> None:
        self.count = len(state["gaps"])
        self.usual_link, self.usual_gap = state["usual"].tolist()
        for name in _SAVED:
            getattr(self, name)[: self.count] = state[name]


_SAVED = "links", "lengths", "gaps", "gases"


def _usual(lengths: Floats) -> float:
    """The median, leaving out repeats of one exposure."""
    real = lengths[(lengths > 0) & (lengths < NO_LINK)]
    return float(np.median(real)) if len(real) else 1.0


@vector_kernel
def _length(a: Points, b: Points) -> float:
    total = np.float32(0.0)
    for j in range(len(a)):
        total += (a[j] - b[j]) * (a[j] - b[j])
    return float(total)


@kernel
def _extended(gap: float, length: float) -> float:
    """The gap of a path with one more link. The small second term breaks ties."""
    return max(gap, length) + 0.02 * min(gap, length)


@kernel
def _insert(links: Ints, lengths: Floats, node: int, length: float) -> None:
    """Put a link in its place among the shortest, and drop the longest."""
    slot = LINKS - 1
    while slot and lengths[slot - 1] > length:
        links[slot], lengths[slot] = links[slot - 1], lengths[slot - 1]
        slot -= 1
    links[slot], lengths[slot] = node, length


@vector_kernel
def _locate(
    points: Points,
    count: int,
    point: Points,
    gaps: Floats,
    gases: Ints,
    links: Ints,
    lengths: Floats,
) -> tuple[float, int]:
    links[:], lengths[:] = 0, NO_LINK
    for node in range(count):
        length = np.float32(0.0)
        for j in range(len(point)):
            length += (points[node, j] - point[j]) * (points[node, j] - point[j])
        if length < lengths[LINKS - 1]:
            _insert(links, lengths, node, float(length))
    gap, gas = np.inf, 0
    for k in range(LINKS):
        path = _extended(gaps[links[k]], lengths[k])
        if path < gap:
            gap, gas = path, gases[links[k]]
    return gap, gas


@kernel
def _link_all(
    points: Points,
    products: Points,
    labels: Ints,
    links: Ints,
    lengths: Floats,
    gaps: Floats,
    gases: Ints,
    nearest: Floats,
) -> None:
    """Give each node its links, and a first gap: its distance to the nearest example.

    `nearest` gets each example's distance to the nearest that is not a copy of it. Distances from
    the `products` lose digits, so they only pick the nodes, whose lengths are then measured.
    """
    squares = np.diag(products)
    for node in range(len(points)):
        links[node], lengths[node] = node, NO_LINK
        example, least, longest = node, NO_LINK, NO_LINK
        for other in range(len(points)):
            length = squares[node] + squares[other] - 2 * products[node, other]
            if length < longest and other != node:
                _insert(links[node], lengths[node], other, length)
                longest = lengths[node, LINKS - 1]
            nearer = other < len(labels) and length < least
            if nearer and (node >= len(labels) or _length(points[node], points[other]) > 0):
                example, least = other, length
        for k in range(min(LINKS, len(points) - 1)):
            lengths[node, k] = _length(points[node], points[links[node, k]])
        gaps[node], gases[node] = _length(points[node], points[example]), labels[example]
        if node < len(labels):
            nearest[node], gaps[node], gases[node] = gaps[node], 0.0, labels[node]


@kernel
def _spread(count: int, links: Ints, lengths: Floats, gaps: Floats, gases: Ints) -> None:
    """Narrow the gaps along the links, both ways, until no path improves."""
    improved = True
    while improved:
        improved = False
        for node in range(count):
            for k in range(LINKS):
                near, far = node, links[node, k]
                if gaps[far] < gaps[near]:
                    near, far = far, near
                gap = _extended(gaps[near], lengths[node, k])
                if gap < gaps[far]:
                    gaps[far], gases[far], improved = gap, gases[near], True
