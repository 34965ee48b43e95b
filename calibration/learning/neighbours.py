"""A graph that links each exposure to its nearest neighbours, examples among them.

A link's length is a squared distance between whitened inputs. A node's gap is the longest link on
the best path from it to an example. So a cluster that no label has reached keeps a wide gap however
dense it grows, while a gas that drifts in small steps keeps a narrow one.
"""

import numpy as np
from numpy.typing import NDArray

from calibration.jit import kernel, subroutine, vector_kernel
from calibration.learning.arrays import Floats, Ints, State

LINKS = 3  # for each node
NO_LINK = 1e30  # the length of a link that a small graph has no node for
CLOSE = 2.0  # a neighbour this many times nearer than the gap is of the same cluster
BLOCK = 32  # nodes that a search passes over at once if none is near

Singles = NDArray[np.float32]  # single precision halves the time of a search


class Graph:
    """Its arrays have an entry for each node, and are valid up to `count`."""

    def __init__(self, capacity: int, width: int) -> None:
        self.count = 0
        capacity += 1  # the entry after the last node is for the exposure in hand
        self._points: Singles = np.zeros((-(-width // 4) * 4, capacity + BLOCK), np.float32)
        self._scratch: Singles = np.zeros(capacity + BLOCK, np.float32)
        self.points = self._points[:width].T  # (capacity, width)
        self.links = np.zeros((capacity, LINKS), np.int64)
        self.lengths = np.zeros((capacity, LINKS))
        self.gaps, self.gases = np.zeros(capacity), np.zeros(capacity, np.int64)
        self.usual_link = self.usual_gap = 1.0  # among all nodes, and among the examples
        self._arrays = self._points, self._scratch, self.links, self.lengths, self.gaps, self.gases

    def build(self, points: Floats, gases: Ints) -> None:
        """Link `points` (n, width), the first `len(gases)` of which are examples."""
        self.count = count = len(points)
        self.points[:count], self.gases[: len(gases)] = points, gases
        _link_all(count, len(gases), *self._arrays)
        self.usual_link = _usual(self.lengths[:count, 0])
        self.usual_gap = _usual(self.gaps[: len(gases)])
        self.gaps[: len(gases)] = 0.0
        _spread(count, self.links, self.lengths, self.gaps, self.gases)

    def locate(
        self, point: Floats, marks: Floats, guesses: Ints, vote: float, scores: Floats
    ) -> tuple[float, int, float, float]:
        """Find where `point` would join, and share `vote` among its neighbours' gases in `scores`.

        `marks` and `guesses` have an entry for each node. Returns its gap, the gas that its best
        path leads to, its shortest link, and the median of its neighbours' marks, or the nearest's
        if that is close and greater. The gap and the link are in usual ones.
        """
        gap, gas, link, mark = _locate(
            self.count, point, marks, guesses, vote, scores, *self._arrays
        )
        return gap / self.usual_gap, gas, link / self.usual_link, mark

    def add(self) -> int:
        """Keep the point that was last located, and return its node."""
        self.count += 1
        return self.count - 1

    def label(self, node: int, gas: int) -> Ints:
        """Make a node an example. Returns the nodes whose best paths now lead to it."""
        before = self.gaps[: self.count].copy()
        self.gaps[node], self.gases[node], before[node] = 0.0, gas, NO_LINK
        _spread(self.count, self.links, self.lengths, self.gaps, self.gases)
        return np.flatnonzero(self.gaps[: self.count] < before)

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
    real = np.sort(lengths[(lengths > 0) & (lengths < NO_LINK)])
    return float(real[len(real) // 2]) if len(real) else 1.0


@subroutine
def _extended(gap: float, length: float) -> float:
    """The gap of a path with one more link. The small second term breaks ties."""
    return max(gap, length) + 0.02 * min(gap, length)


@subroutine
def _insert(links: Ints, lengths: Floats, node: int, other: int, length: float) -> None:
    """Put a link in its place among a node's shortest, and drop the longest."""
    slot = LINKS - 1
    while slot and lengths[node, slot - 1] > length:
        links[node, slot], lengths[node, slot] = links[node, slot - 1], lengths[node, slot - 1]
        slot -= 1
    links[node, slot], lengths[node, slot] = other, length


@vector_kernel
def _link_back(node: int, points: Singles, found: Singles, links: Ints, lengths: Floats) -> None:
    """Link `node` to the nearest earlier nodes. `found` gets the length to each of those."""
    padded = (node + BLOCK - 1) // BLOCK * BLOCK
    for other in range(padded):
        found[other] = 0.0
    for j in range(0, len(points), 4):
        a, b, c, d = points[j], points[j + 1], points[j + 2], points[j + 3]
        own_a, own_b, own_c, own_d = a[node], b[node], c[node], d[node]
        for other in range(padded):
            w, x, y, z = a[other] - own_a, b[other] - own_b, c[other] - own_c, d[other] - own_d
            found[other] += w * w + x * x + y * y + z * z
    for k in range(LINKS):
        links[node, k], lengths[node, k] = node, NO_LINK
    longest = np.float32(NO_LINK)
    for other in range(node - 1, -1, -1):  # the latest are likeliest to be near
        if found[np.uint64(other)] < longest:
            _insert(links, lengths, node, other, float(found[other]))
            longest = np.float32(lengths[node, LINKS - 1])


@kernel
def _locate(
    node: int,
    point: Floats,
    marks: Floats,
    guesses: Ints,
    vote: float,
    scores: Floats,
    points: Singles,
    found: Singles,
    links: Ints,
    lengths: Floats,
    gaps: Floats,
    gases: Ints,
) -> tuple[float, int, float, float]:
    for j in range(len(point)):
        points[j, node] = point[j]
    _link_back(node, points, found, links, lengths)
    gap, gas = np.inf, 0
    for k in range(min(LINKS, node)):
        path = _extended(gaps[links[node, k]], lengths[node, k])
        if path < gap:
            gap, gas = path, gases[links[node, k]]
    gaps[node], gases[node] = gap, gas
    total = 0.0
    for k in range(min(LINKS, node)):
        total += 1 / (lengths[node, k] + 1e-12)
    for k in range(min(LINKS, node)):
        scores[guesses[links[node, k]]] += vote / (lengths[node, k] + 1e-12) / total
    a, b, c = marks[links[node, 0]], marks[links[node, 1]], marks[links[node, min(2, node - 1)]]
    mark = max(min(a, b), min(max(a, b), c))
    if CLOSE * lengths[node, 0] < gap:
        mark = max(mark, a)
    return gap, gas, lengths[node, 0], mark


@kernel
def _link_all(
    count: int,
    examples: int,
    points: Singles,
    found: Singles,
    links: Ints,
    lengths: Floats,
    gaps: Floats,
    gases: Ints,
) -> None:
    """Give each node its links, and for a first gap its distance to the nearest example.

    For an example, that is the nearest one that is not a copy of it.
    """
    longest = np.empty(count, np.float32)
    for node in range(count):
        _link_back(node, points, found, links, lengths)
        longest[node] = lengths[node, LINKS - 1]
        for other in range(node):
            if found[other] < longest[other]:
                _insert(links, lengths, other, node, float(found[other]))
                longest[other] = lengths[other, LINKS - 1]
        gap = NO_LINK
        if node < examples:
            for other in range(node):
                if found[other] > 0:
                    gap, gaps[other] = min(gap, found[other]), min(gaps[other], found[other])
        else:
            for other in range(examples):
                if found[other] < gap:
                    gap, gases[node] = found[other], gases[other]
        gaps[node] = gap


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
