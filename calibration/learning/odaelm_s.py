"""The default learner: ODAELM-S (Eq. 7, 11 and 12)."""

import numpy as np

from calibration.learning.arrays import Floats, State, nest, part
from calibration.learning.hidden import HiddenLayer
from calibration.learning.interfaces import Examples
from calibration.learning.options import Options
from calibration.learning.woodbury import Woodbury

RIDGE = 0.1
SOURCE_WEIGHT = 10.0
TARGET_WEIGHT = 30.0


class OdaelmS:
    def __init__(self, n_features: int, options: Options) -> None:
        self._hidden = HiddenLayer(n_features, options.hidden_units, options.seed)
        self._model = Woodbury(self._hidden.size, options.max_gases, RIDGE)
        self._targets = np.eye(options.max_gases)

    def rebuild(self, examples: Examples) -> None:
        rows = self._hidden.many(examples.inputs)
        weighted = rows.T * np.where(examples.exposure_ids < 0, SOURCE_WEIGHT, TARGET_WEIGHT)
        gram = weighted @ rows + RIDGE * np.eye(self._hidden.size)
        self._model.refactor(gram, weighted @ self._targets[examples.gases])

    def assess(self, inputs: Floats, scores: Floats) -> float:
        return self._model.assess(self._hidden.one(inputs), scores)

    def notice(self, inputs: Floats, exposure_id: int, asked: bool) -> None:
        pass

    def learn(self, examples: Examples, noticed: bool) -> None:
        row = self._hidden.one(examples.inputs[-1])
        self._model.update(row[None], self._targets[examples.gases[-1:]], TARGET_WEIGHT)

    def healthy(self, examples: Examples) -> bool:
        return bool(np.isfinite(self._model.output_weights).all())

    def state(self) -> State:
        return nest(hidden=self._hidden.state(), model=self._model.state())

    def restore(self, state: State) -> None:
        self._hidden.restore(part(state, "hidden"))
        self._model.restore(part(state, "model"))
