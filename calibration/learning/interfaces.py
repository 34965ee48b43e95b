"""What the Recognizer asks of a learner and of a label policy.

Both are built as `Class(n_features, options)`, take all their memory then, and are deterministic.
They see only `inputs`: an exposure's features after scaling, (d,), finite, and near zero mean and
unit variance over the examples. That array is reused, so copy what must be kept. A gas is an id
below `options.max_gases`. After `restore(state())` a new object must behave exactly like the old.
"""

from typing import NamedTuple, Protocol

from calibration.learning.arrays import Floats, Ints, State


class Examples(NamedTuple):
    """Every labelled exposure: the `source` calibration rows, then taught ones, oldest first."""

    inputs: Floats  # (n, d)
    gases: Ints  # (n,)
    exposure_ids: Ints  # (n,), -1 for calibration rows
    ppm: Floats  # (n,), NaN where unknown
    source: int


class Evidence(NamedTuple):
    """What the model makes of one exposure."""

    inputs: Floats
    margin: float  # the best score less the second best
    leverage: float  # h K⁻¹ hᵀ
    unknown: bool  # unlike anything taught


class Learner(Protocol):
    def rebuild(self, examples: Examples) -> None:
        """Start afresh from at least two gases: at first, and after a correction or rescaling."""

    def assess(self, inputs: Floats, scores: Floats) -> float:
        """Write a score for each gas id below `len(scores)`, about 1 for a match and 0 otherwise.

        Returns the leverage, which is positive. Changes nothing.
        """

    def notice(self, inputs: Floats, exposure_id: int, asked: bool) -> None:
        """The exposure just assessed has no label yet; `asked` says whether one was requested."""

    def learn(self, examples: Examples, noticed: bool) -> None:
        """The last example is new; `noticed` says whether `notice` saw it since `rebuild`."""

    def healthy(self, examples: Examples) -> bool:
        """Whether rounding has left the model sound. If not, it is rebuilt. Changes nothing."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


class Policy(Protocol):
    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        """Why this exposure is worth a label, in one word, or None.

        `budget_share` is how full the budget is, from 0 to 1. It is 0 when no request can be made,
        and the answer is then ignored.
        """

    def answered(self, inputs: Floats, guessed_right: bool) -> None:
        """A label has come, asked for or not, for an exposure that the model had guessed at."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...
