"""From raw features to the default learner's hidden rows, and to points for its graph."""

import numpy as np

from calibration.learning.arrays import Floats, Ints, State, nest, part
from calibration.learning.hidden import HiddenLayer
from calibration.learning.metric import Metric, learn_metric
from calibration.learning.neighbours import Points
from calibration.learning.options import Options
from calibration.learning.scaling import Scaler
from calibration.learning.selection import Design, choose_design
from calibration.learning.sharp_units import SharpUnits

FREQUENCY, TREND = 0.55, 2.6
KNEE = 0.08


class Embedding:
    """A row holds the smooth units, then the sharp ones if there are any."""

    def __init__(self, n_features: int, options: Options) -> None:
        self._smooth = HiddenLayer(n_features, options.hidden_units, options.seed, FREQUENCY, TREND)
        self._scaler = Scaler(n_features, KNEE)
        self._metric = Metric(np.empty(0), np.empty(0), np.empty(0))
        self._sharp: SharpUnits | None = None

    @property
    def size(self) -> int:
        return self._smooth.size + (len(self._sharp.centres) if self._sharp else 0)

    def fit(self, features: Floats, gases: Ints, weights: Floats, recent: int) -> Floats:
        """Take the scale and the metric from `features` (n, d), and return their inputs.

        The last `recent` rows show the array as it is now.
        """
        self._scaler.fit(features)
        inputs = self._scaler.scaled(features)
        self._metric = learn_metric(inputs, gases, weights, recent)
        return inputs

    def choose(self, inputs: Floats, gases: Ints, weight: float) -> Design:
        """The design that suits these examples."""
        smooth = self._smooth.many(inputs * self._metric.gains)
        sharp = SharpUnits(inputs, self._metric).penalty()
        return choose_design(smooth @ smooth.T, sharp, gases, weight)

    def centre(self, inputs: Floats) -> None:
        """Put a sharp unit on each of `inputs` (m, d), which may be none."""
        self._sharp = SharpUnits(inputs, self._metric) if len(inputs) else None

    def penalty(self) -> Floats:
        """(size, size): what the ridge multiplies."""
        penalty, smooth = np.eye(self.size), self._smooth.size
        if self._sharp:
            penalty[smooth:, smooth:] = self._sharp.penalty()
        return penalty

    def inputs(self, features: Floats) -> Floats:
        return self._scaler.scaled(features)

    def rows(self, inputs: Floats) -> Floats:
        rows = self._smooth.many(inputs * self._metric.gains)
        return np.hstack([rows, self._sharp.rows(inputs)]) if self._sharp else rows

    def one(self, features: Floats) -> tuple[Floats, Points]:
        """The row and the point of one exposure, as new arrays."""
        inputs = self._scaler.scaled(features[None])
        row = self._smooth.one(inputs[0] * self._metric.gains)
        row = np.append(row, self._sharp.rows(inputs)) if self._sharp else row.copy()
        return row, self.points(inputs[0])

    def points(self, inputs: Floats) -> Points:
        return (inputs @ self._metric.whitening).astype(np.float32)

    def state(self) -> State:
        centres = self._sharp.centres if self._sharp else np.empty(0)
        metric = {name: array.copy() for name, array in self._metric._asdict().items()}
        return {"centres": centres.copy()} | nest(
            smooth=self._smooth.state(), scaler=self._scaler.state(), metric=metric
        )

    def restore(self, state: State) -> None:
        self._smooth.restore(part(state, "smooth"))
        self._scaler.restore(part(state, "scaler"))
        self._metric = Metric(*(state[f"metric.{name}"].copy() for name in Metric._fields))
        self.centre(state["centres"].copy())
