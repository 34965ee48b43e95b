"""The ODAELM paper's label selection: Eq. 6 says when to ask, and Kennard-Stone says about what.

The paper goes back over a whole batch, and knows its own accuracy. A device can ask only about the
exposure in hand, has no batch whose start would reset its counts, and hears of an error only from
an answered label. So the policies look back over a bounded past.
"""

import numpy as np

from calibration.learning.arrays import Floats, Ints, State, nest, part
from calibration.learning.interfaces import Evidence
from calibration.learning.options import Options

MAX_PICKS = 50  # the paper's limit on one Kennard-Stone selection
FEW_RIVALS = 10  # the fewest exposures that a pick must beat
HORIZON = 300  # exposures over which Eq. 6's counts fade
FEEDBACK_LABELS = 10  # answers over which the error fades
LEAST_ERROR = 0.1  # at zero, Eq. 6 would never ask again, and so never hear of a new error


def kennard_stone(points: Floats, count: int) -> Ints:
    """Indices of `count` spread-out `points` (n, d): the most central, then each next farthest."""
    centred = points - points.mean(axis=0)
    squares = np.einsum("ij,ij->i", centred, centred)
    picks, gaps = [squares.argmin()], np.full(len(points), np.inf)
    while len(picks) < min(count, len(points)):
        last = picks[-1]
        np.minimum(gaps, squares - 2 * (centred @ centred[last]) + squares[last], out=gaps)
        gaps[last] = -np.inf
        picks.append(gaps.argmax())
    return np.array(picks)


def labelling_chance(labelled: float, received: float, error: float = 1.0) -> float:
    """Eq. 6. With nothing labelled it would be certain; the authors' code makes it a half."""
    return float((1 - labelled / received) ** labelled * error) if labelled else 0.5


class KennardStonePolicy:
    """Asks if Kennard-Stone would pick this exposure before the latest `rivals` passed over."""

    def __init__(self, n_features: int, options: Options, rivals: int = 50) -> None:
        self._picks = np.zeros((MAX_PICKS, n_features))
        self._rivals = np.zeros((rivals, n_features))
        self._gaps = np.zeros(rivals)  # each rival's squared distance to its nearest pick
        self._counts = np.zeros(2, np.int64)  # exposures picked, and passed over

    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        inputs, (picked, passed) = evidence.inputs, self._counts.tolist()
        gap = _squared_distances(self._picks[:picked], inputs).min(initial=np.inf)
        if not budget_share or passed < FEW_RIVALS or gap == 0 or gap < self._gaps.max():
            slot = passed % len(self._rivals)
            self._rivals[slot], self._gaps[slot] = inputs, gap
            self._counts[1] += 1
            return None
        self._picks[picked % MAX_PICKS] = inputs
        self._counts[0] += 1
        np.minimum(self._gaps, _squared_distances(self._rivals, inputs), out=self._gaps)
        return "representative"

    def answered(self, exposure_id: int, gas: int, guessed_right: bool) -> None:
        pass

    def state(self) -> State:
        return {name: array.copy() for name, array in self._arrays().items()}

    def restore(self, state: State) -> None:
        for name, array in self._arrays().items():
            array[:] = state[name]

    def _arrays(self) -> State:
        return {
            "picks": self._picks,
            "rivals": self._rivals,
            "gaps": self._gaps,
            "counts": self._counts,
        }


class Equation6Policy:
    """Once Eq. 6 calls for a label, asks about the next exposure that Kennard-Stone would pick."""

    def __init__(self, n_features: int, options: Options, feedback: bool = False) -> None:
        self._chooser = KennardStonePolicy(n_features, options, rivals=FEW_RIVALS)
        self._seed, self._feedback = options.seed, feedback
        self._received, self._labelled, self._error = 0.0, 0.0, 1.0
        self._seen, self._due = 0, False

    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        self._seen += 1
        self._received = self._received * (1 - 1 / HORIZON) + 1
        self._labelled *= 1 - 1 / HORIZON
        if not self._due:
            # Seeding by the count leaves no generator to save.
            draw = np.random.default_rng([self._seed, self._seen]).random()
            error = max(self._error, LEAST_ERROR)
            self._due = draw < labelling_chance(self._labelled, self._received, error)
        reason = self._chooser.consider(evidence, budget_share if self._due else 0.0)
        if reason:
            self._labelled, self._due = self._labelled + 1, False
        return reason

    def answered(self, exposure_id: int, gas: int, guessed_right: bool) -> None:
        if self._feedback:
            self._error += ((not guessed_right) - self._error) / FEEDBACK_LABELS

    def state(self) -> State:
        counts = [self._received, self._labelled, self._error, self._seen, self._due]
        return {"counts": np.array(counts)} | nest(chooser=self._chooser.state())

    def restore(self, state: State) -> None:
        self._received, self._labelled, self._error, seen, due = state["counts"].tolist()
        self._seen, self._due = int(seen), bool(due)
        self._chooser.restore(part(state, "chooser"))


def _squared_distances(points: Floats, point: Floats) -> Floats:
    return np.asarray(np.square(points - point).sum(axis=1))
