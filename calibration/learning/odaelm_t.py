"""ODAELM-T as a device runs it, with no batch boundaries.

A target domain takes in DOMAIN_EXPOSURES unlabelled exposures and is then full. At the next label
its model becomes the source model of a new domain. A domain's model lies in the span of its
labelled rows, and one that began with none would name every exposure after its first label; so each
begins with the latest CARRIED_LABELS examples of every gas.
"""

import numpy as np

from calibration.learning.arrays import Floats, State, nest, part
from calibration.learning.hidden import PAPER_UNITS, HiddenLayer
from calibration.learning.interfaces import Assessment, Evidence, Examples, Guesses
from calibration.learning.options import Options
from calibration.learning.target_model import TargetModel

RIDGE = 0.1
LABELLED_WEIGHT = 30.0
UNLABELLED_WEIGHT = 0.03
DOMAIN_EXPOSURES = 64
CARRIED_LABELS = 24


class OdaelmT:
    def __init__(self, n_features: int, options: Options) -> None:
        self._hidden = HiddenLayer(n_features, options.hidden_units or PAPER_UNITS, options.seed)
        self._model = TargetModel(
            self._hidden.size, options.max_gases, RIDGE, LABELLED_WEIGHT, UNLABELLED_WEIGHT
        )
        self._targets = np.eye(options.max_gases)
        self._members = np.zeros(DOMAIN_EXPOSURES, np.int64)  # ids of the unlabelled exposures
        self._count = 0

    def rebuild(self, examples: Examples, guesses: Guesses | None = None) -> None:
        rows = self._hidden.many(examples.inputs)
        gram = rows.T @ rows + RIDGE / LABELLED_WEIGHT * np.eye(self._hidden.size)
        source_weights = np.linalg.solve(gram, rows.T @ self._targets[examples.gases])
        self._begin(np.asarray(source_weights), examples)

    def revise(self, examples: Examples) -> None:
        self.rebuild(examples)

    def merge(self, gas: int, into: int) -> None:
        pass

    def assess(self, features: Floats, inputs: Floats, scores: Floats) -> Assessment:
        return Assessment(self._model.assess(self._hidden.one(inputs), scores))

    def adapt(self, examples: Examples) -> None:
        pass

    def notice(self, examples: Examples, evidence: Evidence, asked: bool) -> None:
        if self._count < DOMAIN_EXPOSURES:
            self._model.add_unlabelled(self._hidden.one(evidence.inputs)[None])
            self._members[self._count] = evidence.exposure_id
            self._count += 1

    def learn(self, examples: Examples, exposure_id: int) -> None:
        row = self._hidden.one(examples.inputs[-1])[None]
        if exposure_id in self._members[: self._count]:
            self._model.remove_unlabelled(row)
        self._model.add_labelled(row, self._targets[examples.gases[-1:]])
        if self._count == DOMAIN_EXPOSURES:
            self._begin(self._model.output_weights, examples)

    def healthy(self, examples: Examples) -> bool:
        return bool(np.isfinite(self._model.basis_weights).all())

    def state(self) -> State:
        own: State = {"members": self._members[: self._count].copy()}
        return own | nest(hidden=self._hidden.state(), model=self._model.state())

    def restore(self, state: State) -> None:
        self._hidden.restore(part(state, "hidden"))
        self._model.restore(part(state, "model"))
        self._count = len(state["members"])
        self._members[: self._count] = state["members"]

    def _begin(self, source_weights: Floats, examples: Examples) -> None:
        carried = np.concatenate([_carried(examples, gas) for gas in np.unique(examples.gases)])
        self._model.begin(source_weights)
        self._model.add_labelled(
            self._hidden.many(examples.inputs[carried]), self._targets[examples.gases[carried]]
        )
        self._count = 0


def _carried(examples: Examples, gas: int) -> np.ndarray:
    """The latest taught examples of `gas`, made up with an even spread of its calibration rows."""
    found = np.flatnonzero(examples.gases == gas)
    source, taught = found[found < examples.source], found[found >= examples.source]
    taught = taught[-CARRIED_LABELS:]
    spare = min(CARRIED_LABELS - len(taught), len(source))
    return np.concatenate([source[np.linspace(0, len(source) - 1, spare, dtype=int)], taught])
