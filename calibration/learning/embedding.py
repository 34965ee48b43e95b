"""From raw features to the default learner's hidden rows, and to points for its graph."""

import numpy as np

from calibration.learning.arrays import Floats, Ints, State, nest, part
from calibration.learning.hidden import HiddenLayer
from calibration.learning.metric import AXES, Metric, learn_metric
from calibration.learning.options import Options
from calibration.learning.scaling import Scaler
from calibration.learning.selection import Design, choose_design
from calibration.learning.sharp_units import SharpUnits

UNITS = 63  # with the constant unit, whole tiles of the inverse
FREQUENCY, TREND = 0.45, 2.6  # see `HiddenLayer`
KNEE = 0.22  # see `Scaler`


class Embedding:
    """A row holds the smooth units, then the sharp ones if there are any."""

    def __init__(self, n_features: int, options: Options) -> None:
        units = options.hidden_units or UNITS
        self._smooth = HiddenLayer(n_features, units, options.seed, FREQUENCY, TREND)
        self._scaler = Scaler(n_features, KNEE)
        self._metric = Metric(*[np.empty(0)] * 4)
        self._sharp: SharpUnits | None = None
        self._inputs = np.empty(n_features)
        self.axes = min(n_features, AXES)  # of a point
        self._point = np.empty(self.axes)

    @property
    def size(self) -> int:
        return self._smooth.size + (len(self._sharp.centres) if self._sharp else 0)

    def fit(self, features: Floats, gases: Ints, weights: Floats, recent: int) -> Floats:
        """Take the scale and the metric from `features` (n, d), and return their inputs.

        The last `recent` rows show the array as it is now.
        """
        inputs = self._scaler.fit(features, every=len(features) // 128 + 1)
        self._use(learn_metric(inputs, gases, weights, recent))
        return inputs

    def choose(self, features: Floats, gases: Ints, weight: float) -> Design:
        """The design that suits these examples."""
        inputs = self.inputs(features)
        smooth = self._smooth.many(inputs)
        sharp = SharpUnits(inputs, self._metric).penalty()
        return choose_design(smooth @ smooth.T, sharp, gases, weight)

    def centre(self, features: Floats) -> None:
        """Put a sharp unit on each of `features` (m, d), which may be none."""
        self._sharp = SharpUnits(self.inputs(features), self._metric) if len(features) else None

    def penalty(self) -> Floats:
        """(size, size): what the ridge multiplies."""
        penalty, smooth = np.eye(self.size), self._smooth.size
        if self._sharp:
            penalty[smooth:, smooth:] = self._sharp.penalty()
        return penalty

    def inputs(self, features: Floats) -> Floats:
        return self._scaler.scaled(features)

    def rows(self, inputs: Floats, rows: Floats) -> Floats:
        """Write the rows (n, size) for `inputs` (n, d), and return them."""
        if self._sharp:
            return np.concatenate([self._smooth.many(inputs), self._sharp.rows(inputs)], 1, rows)
        return self._smooth.many(inputs, rows)

    def points(self, inputs: Floats) -> Floats:
        return inputs @ self._metric.axes

    def one(self, features: Floats) -> tuple[Floats, Floats]:
        """The row and the point of one exposure, in arrays that the next call reuses."""
        self._scaler.scale_one(features, self._inputs)
        row = self._smooth.one(self._inputs)
        if self._sharp:
            row = np.append(row, self._sharp.rows(self._inputs[None]))
        return row, self._inputs.dot(self._metric.axes, self._point)

    def state(self) -> State:
        centres = self._sharp.centres if self._sharp else np.empty(0)
        metric = {name: array.copy() for name, array in self._metric._asdict().items()}
        return {"centres": centres.copy()} | nest(
            smooth=self._smooth.state(), scaler=self._scaler.state(), metric=metric
        )

    def restore(self, state: State) -> None:
        self._smooth.restore(part(state, "smooth"))
        self._scaler.restore(part(state, "scaler"))
        self._use(Metric(*(state[f"metric.{name}"].copy() for name in Metric._fields)))
        centres = state["centres"].copy()
        self._sharp = SharpUnits(centres, self._metric) if len(centres) else None

    def _use(self, metric: Metric) -> None:
        self._metric, self._smooth.gains = metric, metric.gains
