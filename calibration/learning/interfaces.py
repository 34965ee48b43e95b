"""What the Recognizer asks of a learner and of a label policy.

Both are built as `Class(n_features, options)` and are deterministic. An exposure comes as its raw
`features`, (d,), and as `inputs`: the same after scaling, near zero mean and unit variance over the
examples. The inputs' array is reused, so copy what must be kept. A gas is an id below
`options.max_gases`. After `restore(state())` a new object must behave exactly like the old.
"""

from typing import NamedTuple, Protocol

import msgspec

from calibration.learning.arrays import Floats, Ints, State


class Examples(NamedTuple):
    """Every labelled exposure: the `source` calibration rows, then taught ones, oldest first."""

    features: Floats  # (n, d)
    inputs: Floats  # (n, d)
    gases: Ints  # (n,)
    source: int


class Guesses(NamedTuple):
    """Unlabelled exposures, oldest first, with the gas that each was taken for."""

    exposure_ids: Ints  # (n,)
    features: Floats  # (n, d)
    gases: Ints  # (n,)


class Assessment(msgspec.Struct, gc=False):
    """A learner's view of one exposure. A subclass may carry what `notice` will need."""

    leverage: float  # h K⁻¹ hᵀ, which is positive
    gap: float = 1.0  # the longest step on the best path to an example, over a usual step
    linked_gas: int | None = None  # the gas of that example
    link: float = 1.0  # the step to its nearest neighbour, over a usual one
    nearby_novelty: float = 0.0  # of the exposures most like it, unless a label has reached them
    misfit: float | None = None  # if it is not that of the scores as they were written


class Evidence(msgspec.Struct, gc=False):
    """What the model makes of one exposure."""

    exposure_id: int  # -1 for one that is only classified
    features: Floats
    inputs: Floats
    assessment: Assessment
    scores: list[float]  # by gas id
    gas: int  # the best guess
    lead: float  # of its score over the next
    certainty: float  # that lead, in standard errors
    contested: bool  # its best path to an example leads to another gas
    log_odds: float  # that the guess is right, before the device's own record is counted
    strangeness: float
    novelty: float  # 1 for a typical exposure
    unknown: bool  # unlike anything taught
    examples: int  # labelled examples of that gas
    confidence: float = 1.0  # that `gas` is right, given the device's record
    accuracy: float = 1.0  # the running mean of that, over recent exposures


class Learner(Protocol):
    def rebuild(self, examples: Examples, guesses: Guesses | None = None) -> None:
        """Start afresh from examples of at least two gases, and from what an earlier model saw."""

    def revise(self, examples: Examples) -> None:
        """Relearn after an edit or a new scale, keeping what it can of the unlabelled exposures."""

    def merge(self, gas: int, into: int) -> None:
        """Two gases have become one. `revise` follows."""

    def adapt(self, examples: Examples) -> None:
        """The array has changed, so the exposures seen so far no longer describe it."""

    def assess(self, features: Floats, inputs: Floats, scores: Floats) -> Assessment:
        """Write a score for each gas id below `len(scores)`, about 1 for a match and 0 otherwise.

        Changes nothing.
        """

    def notice(self, examples: Examples, evidence: Evidence, asked: bool) -> None:
        """The exposure just assessed has no label yet; `asked` says whether one was requested."""

    def learn(self, examples: Examples, exposure_id: int) -> None:
        """The last example is new. It may never have been noticed, or not since `rebuild`."""

    def healthy(self, examples: Examples) -> bool:
        """Whether rounding has left the model sound. If not, it is revised. Changes nothing."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


class Policy(Protocol):
    def consider(self, evidence: Evidence, budget_share: float) -> str | None:
        """Why this exposure is worth a label, in one word, or None.

        `budget_share` is how full the budget is. It passes 1 while a full budget goes unspent.
        It is 0 when no request can be made, and the answer is then ignored.
        """

    def answered(self, exposure_id: int, gas: int, guessed_right: bool) -> None:
        """A label has come, asked for or not, for an exposure that the model had guessed at."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...
