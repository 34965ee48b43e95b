"""A benchmark result, and the timer that the benchmarks share."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Row:
    """Our figure beside a peer's, with a required (`must`) and a desired (`aim`) result."""

    what: str
    peer: str
    ours: float
    theirs: float
    must: float
    aim: float
    unit: str = "s"
    # "faster": theirs / ours, at least the goal. "within": ours / theirs, at most the goal.
    # "extra": ours - theirs, at most the goal.
    goal: Literal["faster", "within", "extra"] = "faster"

    @classmethod
    def limit(cls, what: str, ours: float, must: float, aim: float, unit: str) -> "Row":
        """A figure that has no peer, and may be at most the goal."""
        return cls(what, "", ours, 0, must, aim, unit, "extra")

    @property
    def result(self) -> float:
        if self.goal == "extra":
            return self.ours - self.theirs
        return self.theirs / self.ours if self.goal == "faster" else self.ours / self.theirs

    def reaches(self, target: float) -> bool:
        return self.result >= target if self.goal == "faster" else self.result <= target


def seconds(work: Callable[[], object], calls: int = 1, rounds: int = 5) -> float:
    """Mean time of one call, in the best of several rounds, after one call to warm up."""
    work()
    return min(timeit.repeat(work, number=calls, repeat=rounds)) / calls
