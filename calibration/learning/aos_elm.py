"""AOS-ELM, reconstructed from its abstract and appendices, and the three ELMs it is compared with.

Each is a regression on hidden-layer rows, fitted once and then taught a row at a time. One-hot
targets make it a classifier, and `SequentialLearner` puts that behind the Recognizer.

- `OsElm` learns every row for good, so K⁻¹ shrinks and new rows count for ever less.
- `FosElm` also unlearns the oldest row of a window.
- `DuOsElm` forgets faster the larger its error, and skips a row that it already predicts well.
- `AosElm` skips a row that is approximately linearly dependent (ALD) on those learned, and its
  forgetting falls back on the first fit, so K⁻¹ cannot wind up in directions that no row excites.
"""

import math

import numpy as np

from calibration.learning.arrays import Floats, State, nest, part
from calibration.learning.hidden import PAPER_UNITS, HiddenLayer
from calibration.learning.interfaces import Assessment, Evidence, Examples, Guesses
from calibration.learning.options import Options
from calibration.learning.woodbury import Woodbury

# Rows here weigh 1. Policies expect the leverage of a model whose labels weigh LABEL_WEIGHT.
LABEL_WEIGHT = 30.0
RIDGE = 0.1 / LABEL_WEIGHT
MEMORY = 200  # rows: the window, and the time constant of forgetting at the usual error
MAX_SURPRISE = 10.0


class OsElm:
    """Rows are (size,), and targets (outputs,)."""

    def __init__(self, size: int, outputs: int) -> None:
        self.model = Woodbury(size, outputs, RIDGE)

    def fit(self, rows: Floats, targets: Floats) -> None:
        """Start afresh from a first block of rows."""
        self.model.refactor(rows.T @ rows + RIDGE * np.eye(self.model.size), rows.T @ targets)

    def learn(self, row: Floats, target: Floats) -> None:
        self.model.update(row[None], target[None])

    def state(self) -> State:
        return nest(model=self.model.state())

    def restore(self, state: State) -> None:
        self.model.restore(part(state, "model"))


class FosElm(OsElm):
    """The first block leaves the window a row at a time too, so the window is at least as long."""

    def fit(self, rows: Floats, targets: Floats) -> None:
        super().fit(rows, targets)
        # Rows of zeros fill a short window: unlearning one changes nothing.
        self._window = np.pad(np.hstack([rows, targets]), ((max(MEMORY - len(rows), 0), 0), (0, 0)))
        self._oldest = 0

    def learn(self, row: Floats, target: Floats) -> None:
        super().learn(row, target)
        old = self._window[self._oldest]
        self.model.update(old[None, : len(row)], old[None, len(row) :], -1.0)
        old[: len(row)], old[len(row) :] = row, target
        self._oldest = (self._oldest + 1) % len(self._window)

    def state(self) -> State:
        return super().state() | {"window": np.roll(self._window, -self._oldest, axis=0)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._window, self._oldest = state["window"].copy(), 0


class DuOsElm(OsElm):
    """A row's surprise is its squared error over the usual one, so targets may have any scale."""

    LEAST_RIDGE = 1e-4  # share of the ridge at which it is put back: only enough to stay finite

    def fit(self, rows: Floats, targets: Floats) -> None:
        super().fit(rows, targets)
        self._prior = self.model.output_weights.copy()
        self._ridge_left, self._usual_error, self._seen = 1.0, 0.0, 0

    def learn(self, row: Floats, target: Floats) -> None:
        outputs = np.empty(len(target))
        leverage = self.model.assess(row, outputs)
        # Error is expected of a row unlike those learned, and says nothing against them.
        error = float(np.sum((target - outputs) ** 2)) / (1 + leverage)
        self._seen += 1
        self._usual_error += (error - self._usual_error) / min(self._seen, MEMORY)
        surprise = min(error / self._usual_error, MAX_SURPRISE) if error else 0.0
        if not self._adds_nothing(leverage, surprise):
            self._forget(math.exp(-surprise / MEMORY))
            super().learn(row, target)

    def state(self) -> State:
        counters = np.array([self._ridge_left, self._usual_error, self._seen])
        return super().state() | {"prior": self._prior.copy(), "counters": counters}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._prior = state["prior"].copy()
        self._ridge_left, self._usual_error, self._seen = state["counters"].tolist()

    def _adds_nothing(self, leverage: float, surprise: float) -> bool:
        return surprise < 0.1

    def _forget(self, factor: float) -> None:
        self.model.fade(factor)
        self._ridge_left *= factor
        if self._ridge_left < self.LEAST_RIDGE:
            lost = RIDGE * (1 - self._ridge_left)
            self.model.update(np.eye(self.model.size), self._prior, lost)
            self._ridge_left = 1.0


class AosElm(DuOsElm):
    """ALD is taken in its ridge form, where δ (Eq. 49) is the ridge times the row's leverage."""

    LEAST_RIDGE = 0.5
    DEPENDENT = 0.1  # leverage under which a row is nearly a mix of those learned

    def _adds_nothing(self, leverage: float, surprise: float) -> bool:
        # A familiar row with a new target is how a change in the process first shows.
        return leverage < self.DEPENDENT and surprise < 1


class SequentialLearner:
    """One of the ELMs above as a classifier: fitted on the calibration set, then taught."""

    def __init__(self, kind: type[OsElm], n_features: int, options: Options) -> None:
        self._hidden = HiddenLayer(n_features, options.hidden_units or PAPER_UNITS, options.seed)
        self._elm = kind(self._hidden.size, options.max_gases)
        self._targets = np.eye(options.max_gases)

    def rebuild(self, examples: Examples, guesses: Guesses | None = None) -> None:
        rows, targets = self._hidden.many(examples.inputs), self._targets[examples.gases]
        self._elm.fit(rows[: examples.source], targets[: examples.source])
        for row, target in zip(rows[examples.source :], targets[examples.source :], strict=True):
            self._elm.learn(row, target)

    def revise(self, examples: Examples) -> None:
        self.rebuild(examples)

    def merge(self, gas: int, into: int) -> None:
        pass

    def assess(self, features: Floats, inputs: Floats, scores: Floats) -> Assessment:
        return Assessment(self._elm.model.assess(self._hidden.one(inputs), scores) / LABEL_WEIGHT)

    def adapt(self, examples: Examples) -> None:
        pass

    def notice(self, examples: Examples, evidence: Evidence, asked: bool) -> None:
        pass

    def learn(self, examples: Examples, exposure_id: int) -> None:
        self._elm.learn(self._hidden.one(examples.inputs[-1]), self._targets[examples.gases[-1]])

    def healthy(self, examples: Examples) -> bool:
        return bool(np.isfinite(self._elm.model.output_weights).all())

    def state(self) -> State:
        return nest(hidden=self._hidden.state(), elm=self._elm.state())

    def restore(self, state: State) -> None:
        self._hidden.restore(part(state, "hidden"))
        self._elm.restore(part(state, "elm"))
