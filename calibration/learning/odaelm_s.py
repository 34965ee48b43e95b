"""The default learner: ODAELM-S (Eq. 7, 11 and 12), which also follows drift between labels.

It is always the exact ridge solution for two sets of weighted rows:

- the labelled examples, weighted as `label_weights` says;
- recent exposures that it was sure of and that were new to it, at a low weight, under its own
  guess. A label retracts the guesses that it contradicts, and a gas that has moved far on guesses
  alone is reported as unchecked, so that a mistake cannot feed itself for long.

A gas that has not been seen for a while could not be followed, so its score is raised for an
exposure that is unfamiliar.
"""

import math
from collections.abc import Iterator

import numpy as np

from calibration.jit import kernel
from calibration.learning import label_weights
from calibration.learning.arrays import Floats, Ints, State, nest, part
from calibration.learning.guesses import Guesses
from calibration.learning.hidden import HiddenLayer
from calibration.learning.interfaces import Evidence, Examples, Revision
from calibration.learning.options import Options
from calibration.learning.woodbury import Woodbury

RIDGE = 0.1
FREQUENCY, TREND = 0.32, 1.7
RELEARN_LABELS = 32  # labels between fadings
GUESS_WEIGHT = 1.5
SURE = 1.0  # certainty from which a guess is learned
ORDINARY = 4.0  # novelty up to which it is: the fringe of an unknown gas must not creep in
FAMILIAR = 0.026  # leverage under which a guess would add nothing: AOS-ELM's ALD test
CHECK_AFTER = 4.0  # summed leverage of a gas's guesses since its last label
CHECK_AGAIN = 1.2  # the same since a request, should no answer come
RARE_BONUS, RARE_SHARE = 0.5, 0.04
SHARE_MEMORY = 100  # exposures
HEALTH_TOLERANCE = 1e-6
ROWS_AT_ONCE = 32


class OdaelmS:
    def __init__(self, n_features: int, options: Options) -> None:
        self._hidden = HiddenLayer(n_features, options.hidden_units, options.seed, FREQUENCY, TREND)
        self._model = Woodbury(self._hidden.size, options.max_gases, RIDGE)
        self._guesses = Guesses(n_features, options.max_gases)
        self._targets = np.eye(options.max_gases)
        # For each example: its weight in the model, and the share of its due that it is given.
        self._weights, self._trust = np.empty(0), np.empty(0)
        # For each gas: its share of recent exposures, and what CHECK_AFTER is compared with.
        self._shares, self._unchecked = np.zeros((2, options.max_gases))

    def rebuild(self, examples: Examples) -> None:
        self._guesses.clear()
        self._trust = np.ones(len(examples.gases))
        self._shares[:], self._unchecked[:] = 1 / len(np.unique(examples.gases)), 0.0
        self._relearn(examples)

    def revise(self, examples: Examples, revision: Revision) -> None:
        """Drop the guesses that the examples alone supported before the edit, and no longer do."""
        inputs, gases = self._guesses.all()
        inputs, present = revision.rescale(inputs), np.unique(examples.gases)
        rows, supported = self._hidden.many(inputs), []
        self._guesses.clear()
        for each in (revision.before, examples):
            self._trust = np.ones(len(each.gases))
            self._relearn(each)
            supported.append(self._model.predict(rows).argmax(axis=1) == gases)
        kept = np.isin(gases, present) & (supported[1] | ~supported[0])
        for gas, guess in zip(gases[kept], inputs[kept], strict=True):
            self._guesses.add(gas, guess)
        self._relearn(examples)

    def merge(self, gas: int, into: int) -> None:
        inputs, gases = self._guesses.all()
        for guess in inputs[gases == gas]:
            self._guesses.add(into, guess)

    def assess(self, inputs: Floats, scores: Floats) -> float:
        leverage = self._model.assess(self._hidden.one(inputs), scores)
        _favour_rare(scores, self._shares, RARE_BONUS * math.sqrt(min(abs(leverage), 1.0)))
        return leverage

    def unchecked(self, gas: int) -> bool:
        return bool(self._unchecked[gas] > CHECK_AFTER)

    def notice(self, evidence: Evidence, exposure_id: int, asked: bool) -> None:
        gas = evidence.gas
        _count(self._shares, gas)
        if asked:
            self._unchecked[gas] = min(self._unchecked[gas], CHECK_AFTER - CHECK_AGAIN)
        elif (
            evidence.certainty > SURE
            and evidence.novelty < ORDINARY
            and evidence.leverage > FAMILIAR
        ):
            target = self._targets[gas : gas + 1, : len(evidence.scores)]
            self._model.update(self._hidden.one(evidence.inputs)[None], target, GUESS_WEIGHT)
            self._unchecked[gas] += evidence.leverage
            if (old := self._guesses.add(gas, evidence.inputs)) is not None:
                self._model.update(self._hidden.one(old)[None], target, -GUESS_WEIGHT)

    def learn(self, examples: Examples, exposure_id: int) -> None:
        inputs, gas = examples.inputs[-1], int(examples.gases[-1])
        row, scores = self._hidden.one(inputs), np.empty(examples.gases.max() + 1)
        self._model.assess(row, scores)
        if (rival := int(scores.argmax())) != gas:
            wrong = self._guesses.retract(rival, inputs, examples.inputs[examples.gases == rival])
            targets = self._targets[np.full(len(wrong), rival), : len(scores)]
            self._model.update(self._hidden.many(wrong), targets, -GUESS_WEIGHT)
        leverage = self._model.assess(row, scores)
        is_new = gas not in examples.gases[:-1]
        trust = 1.0 if is_new else label_weights.trust(scores, gas, leverage)
        self._trust = np.append(self._trust, trust)
        self._weights = np.append(self._weights, trust * label_weights.TARGET_WEIGHT)
        self._unchecked[gas] = 0.0
        if (len(examples.gases) - examples.source) % RELEARN_LABELS:
            self._model.update(row[None], self._targets[gas : gas + 1], self._weights[-1])
        else:
            self._relearn(examples)

    def healthy(self, examples: Examples) -> bool:
        """Whether K⁻¹ and β still solve the normal equations, tried along one direction."""
        probe = np.cos(np.arange(self._hidden.size))
        image, moments = RIDGE * probe, np.zeros(len(self._targets))
        for rows, gases, weights in self._blocks(examples):
            along = weights * (rows @ probe)
            image += along @ rows
            moments += along @ self._targets[gases]
        return all(
            np.abs(got - expected).max() <= HEALTH_TOLERANCE * np.abs(expected).max()
            for got, expected in [
                (self._model.solve(image), probe),
                (self._model.predict(image), moments),
            ]
        )

    def state(self) -> State:
        return {
            "examples": np.stack([self._weights, self._trust]),
            "gases": np.stack([self._shares, self._unchecked]),
        } | nest(
            hidden=self._hidden.state(), model=self._model.state(), guesses=self._guesses.state()
        )

    def restore(self, state: State) -> None:
        self._weights, self._trust = state["examples"].copy()
        self._shares[:], self._unchecked[:] = state["gases"]
        self._hidden.restore(part(state, "hidden"))
        self._model.restore(part(state, "model"))
        self._guesses.restore(part(state, "guesses"))

    def _relearn(self, examples: Examples) -> None:
        self._weights = self._trust * label_weights.faded_weights(examples)
        self._model.reset(RIDGE)
        targets = self._targets[:, : examples.gases.max() + 1]
        for rows, gases, weights in self._blocks(examples):
            self._model.update(rows, targets[gases], weights)

    def _blocks(self, examples: Examples) -> Iterator[tuple[Floats, Ints, Floats]]:
        """The hidden rows, gases and weights of all that the model holds, a few at a time."""
        guessed, guessed_gases = self._guesses.all()
        for inputs, gases, weights in [
            (examples.inputs, examples.gases, self._weights),
            (guessed, guessed_gases, np.full(len(guessed), GUESS_WEIGHT)),
        ]:
            for start in range(0, len(inputs), ROWS_AT_ONCE):
                block = slice(start, start + ROWS_AT_ONCE)
                yield self._hidden.many(inputs[block]), gases[block], weights[block]


@kernel
def _favour_rare(scores: Floats, shares: Floats, bonus: float) -> None:
    for gas in range(len(scores)):
        scores[gas] += bonus * RARE_SHARE / (RARE_SHARE + shares[gas])


@kernel
def _count(shares: Floats, gas: int) -> None:
    for each in range(len(shares)):
        shares[each] += ((each == gas) - shares[each]) / SHARE_MEMORY
