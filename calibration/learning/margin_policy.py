"""The default label policy: ask when the best two gases are close, given how unsure the model is."""

import math

from calibration.learning.arrays import Floats, State
from calibration.learning.interfaces import Evidence
from calibration.learning.options import Options


class MarginPolicy:
    def __init__(self, n_features: int, options: Options) -> None:
        pass

    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        if evidence.margin < (0.3 + 0.7 * budget_share) * math.sqrt(evidence.leverage):
            return "unknown" if evidence.unknown else "uncertain"
        return None

    def answered(self, inputs: Floats, guessed_right: bool) -> None:
        pass

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass
