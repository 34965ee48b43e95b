"""What the Recognizer asks of a learner and of a label policy.

Both are built as `Class(n_features, options)` and are deterministic. They see only `inputs`: an
exposure's features after scaling, (d,), finite, and near zero mean and unit variance over the
examples. That array is reused, so copy what must be kept. A gas is an id below `options.max_gases`.
After `restore(state())` a new object must behave exactly like the old.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import msgspec

from calibration.learning.arrays import Floats, Ints, State


class Examples(NamedTuple):
    """Every labelled exposure: the `source` calibration rows, then taught ones, oldest first."""

    inputs: Floats  # (n, d)
    gases: Ints  # (n,)
    source: int


class Revision(NamedTuple):
    """How the examples have changed, so that a learner can keep what that does not contradict."""

    before: Examples  # in the new scale
    rescale: Callable[[Floats], Floats]  # inputs (n, d) from the old scale to the new


class Evidence(msgspec.Struct, gc=False):
    """What the model makes of one exposure."""

    inputs: Floats
    scores: list[float]  # by gas id
    gas: int  # the best guess
    leverage: float  # h K⁻¹ hᵀ
    certainty: float  # how clearly that gas wins, in standard errors
    strangeness: float
    novelty: float  # the strangeness over a typical exposure's
    unknown: bool  # unlike anything taught
    examples: int  # labelled examples of that gas
    unchecked: bool  # the learner has moved that gas far on its own, and wants a label


class Learner(Protocol):
    def rebuild(self, examples: Examples) -> None:
        """Start afresh from at least two gases."""

    def revise(self, examples: Examples, revision: Revision) -> None:
        """Relearn after an edit or a new scale, keeping what it can of the unlabelled exposures."""

    def merge(self, gas: int, into: int) -> None:
        """Two gases have become one. `revise` follows."""

    def assess(self, inputs: Floats, scores: Floats) -> float:
        """Write a score for each gas id below `len(scores)`, about 1 for a match and 0 otherwise.

        Returns the leverage, which is positive. Changes nothing.
        """

    def unchecked(self, gas: int) -> bool:
        """Whether so much has been learned of `gas` without labels that it needs a spot check."""

    def notice(self, evidence: Evidence, exposure_id: int, asked: bool) -> None:
        """This exposure has no label yet; `asked` says whether one was requested."""

    def learn(self, examples: Examples, exposure_id: int) -> None:
        """The last example is new. It may never have been noticed, or not since `rebuild`."""

    def healthy(self, examples: Examples) -> bool:
        """Whether rounding has left the model sound. If not, it is rebuilt. Changes nothing."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


class Policy(Protocol):
    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        """Why this exposure is worth a label, in one word, or None.

        `budget_share` is how full the budget is. It passes 1 while a full budget goes unspent.
        It is 0 when no request can be made, and the answer is then ignored.
        """

    def answered(self, inputs: Floats, guessed_right: bool) -> None:
        """A label has come, asked for or not, for an exposure that the model had guessed at."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...
