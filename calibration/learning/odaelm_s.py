"""The default learner: ODAELM-S (Eq. 7, 11 and 12), which also learns from unlabelled exposures.

It is always the exact ridge solution for the examples, weighted as `label_weights` says, and the
`unlabelled_rows` of recent exposures. Each new row is a Woodbury update. Now and then a refit takes
the scale, the metric and the graph afresh, and drops the oldest exposures.
"""

import math

import numpy as np

from calibration.jit import kernel
from calibration.learning import label_weights, memory, selection, unlabelled_rows
from calibration.learning.arrays import Floats, Ints, State, nest, part
from calibration.learning.certainty import misfit
from calibration.learning.embedding import Embedding
from calibration.learning.interfaces import Assessment, Evidence, Examples, Guesses
from calibration.learning.memory import EXAMPLE, Memory
from calibration.learning.neighbours import Graph
from calibration.learning.novelty import UNKNOWN_ABOVE, has_shifted
from calibration.learning.options import Options
from calibration.learning.selection import Design
from calibration.learning.woodbury import Woodbury

VOTE = 0.5  # standard errors that an exposure's neighbours add to their gases' scores
RARE_BONUS, RARE_SHARE = 1.1, 0.04  # standard errors for an absent gas; the share that halves them
SHARE_MEMORY = 100  # exposures
SURE = 1.4  # certainty from which a guess is learned
FAMILIAR = 0.009  # leverage under which a sure exposure would add nothing
SHIFT_SPAN = 20  # latest exposures, which show the array as it is now
LABEL_COUNTS_AS = 32  # stored exposures, towards a refit; a novel exposure counts up to as much
SETTLING = 200  # exposures after the array has changed, whose novelty is put down to that
# With sharp units K's condition number nears 1e8, and sound rounding costs K⁻¹ up to 2e-5.
INVERSE_TOLERANCE, WEIGHTS_TOLERANCE = 2e-4, 1e-6


class OdaelmS:
    def __init__(self, n_features: int, options: Options) -> None:
        self._capacity = label_weights.ANCHORS + 2 * memory.UNLABELLED
        self._embedding = Embedding(n_features, options)
        self._memory = Memory(self._capacity, n_features)
        self._graph = Graph(self._capacity, self._embedding.axes)
        self._design = Design(False, selection.RIDGE)
        self._targets = np.eye(options.max_gases)
        self._model = Woodbury(0, 0)
        self._rows = np.empty((0, 0))  # a hidden row for each node
        self._row = np.empty(0)  # of the exposure in hand
        self._weights = np.empty(0)  # of each example
        self._shares = np.zeros(options.max_gases)  # of recent exposures, for each gas
        self._until_refit = self._settling = 0

    def rebuild(self, examples: Examples, guesses: Guesses | None = None) -> None:
        self._memory.count = 0
        if guesses:
            self._memory.fill(guesses)
        self._graph.gases[:] = -1
        self._shares[:] = 1 / len(np.unique(examples.gases))
        self.revise(examples)

    def revise(self, examples: Examples) -> None:
        self._refit(examples, choose=True)

    def merge(self, gas: int, into: int) -> None:
        for gases in self._memory.gases, self._graph.gases:
            gases[gases == gas] = into

    def adapt(self, examples: Examples) -> None:
        self._memory.count, self._settling = 0, SETTLING
        self._refit(examples)

    def assess(self, features: Floats, inputs: Floats, scores: Floats) -> Assessment:
        self._row, point = self._embedding.one(features)
        leverage, held = self._model.assess(self._row, scores), self._memory
        error = math.sqrt(abs(leverage))
        # Sharp units are local already, and tell near examples apart better than a vote does.
        vote = 0.0 if self._design.sharp else VOTE * error
        gap, gas, link, nearby_novelty = self._graph.locate(
            point, held.novelty, held.gases, vote, scores
        )
        unfavoured = misfit(scores)
        _favour_rare(scores, self._shares, RARE_BONUS * min(error, 1.0))
        return Assessment(leverage, gap, gas, link, nearby_novelty, unfavoured)

    def notice(self, examples: Examples, evidence: Evidence, asked: bool) -> None:
        if not evidence.unknown:
            _count(self._shares, evidence.gas)
        if self._settling:
            self._settling -= 1
        sure = evidence.certainty > SURE and not asked
        if sure and evidence.assessment.leverage < FAMILIAR:
            return
        held, novelty = self._memory, 0.0 if self._settling else evidence.novelty
        held.add(evidence.exposure_id, evidence.features, evidence.gas, sure, novelty)
        self._add_node(len(evidence.scores))
        if novelty > UNKNOWN_ABOVE:
            stored = slice(held.anchors, held.count)
            if has_shifted(held.gases[stored], held.novelty[stored]):
                held.novelty[:], self._settling = 0.0, SETTLING
        self._count_down(examples, min(int(evidence.novelty) or 1, LABEL_COUNTS_AS))

    def learn(self, examples: Examples, exposure_id: int) -> None:
        features, gas = examples.features[-1], int(examples.gases[-1])
        held, outputs = self._memory, int(examples.gases.max()) + 1
        self.assess(features, examples.inputs[-1], np.empty(outputs))
        if exposure_id not in held.exposure_ids[: held.count]:
            held.add(exposure_id, features, gas, False, 0.0)
            self._add_node(outputs)
        node = int(np.argmax(held.exposure_ids[: held.count] == exposure_id))
        reached = self._graph.label(node, gas)
        self._retract(reached[held.guessed[reached] & (held.gases[reached] != gas)], outputs)
        # Nodes of equal novelty took it from one exposure, so they are one cluster.
        held.novelty[held.novelty == held.novelty[node]] = held.novelty[reached] = 0.0
        held.exposure_ids[node], held.gases[node] = EXAMPLE, gas

        self._weights = np.append(self._weights, label_weights.TARGET_WEIGHT)
        self._model.update(
            self._row[None], self._targets[gas : gas + 1, :outputs], self._weights[-1]
        )
        self._count_down(
            examples, LABEL_COUNTS_AS if gas in examples.gases[:-1] else memory.UNLABELLED
        )

    def healthy(self, examples: Examples) -> bool:
        """Whether K⁻¹ and β still solve the normal equations, tried along one direction."""
        inputs = self._embedding.inputs(examples.features[self._weights > 0])
        return _solves(self._model, *self._equations(inputs, examples.gases))

    def state(self) -> State:
        return {
            "weights": self._weights.copy(),
            "shares": self._shares.copy(),
            "settings": np.array([*self._design, self._until_refit, self._settling]),
        } | nest(
            embedding=self._embedding.state(),
            memory=self._memory.state(),
            graph=self._graph.state(),
            model=self._model.state(),
        )

    def restore(self, state: State) -> None:
        self._weights, self._shares = state["weights"].copy(), state["shares"].copy()
        sharp, ridge, *counts = state["settings"].tolist()
        self._design = Design(bool(sharp), ridge)
        self._until_refit, self._settling = map(int, counts)
        self._embedding.restore(part(state, "embedding"))
        self._memory.restore(part(state, "memory"))
        self._graph.restore(part(state, "graph"))
        # In the same blocks as at first, so that the rounding is the same.
        held = self._memory
        self._graph.points[: held.fitted] = self._embed_fitted()
        for node in range(held.fitted, held.count):
            self._rows[node], self._graph.points[node] = self._embedding.one(held.features[node])
        self._model.restore(part(state, "model"))

    def _add_node(self, outputs: int) -> None:
        """Link and learn the exposure in hand, which the memory has just taken."""
        node = self._graph.add()
        self._rows[node] = self._row
        self._model.update(*self._unlabelled(node, outputs))

    def _retract(self, nodes: Ints, outputs: int) -> None:
        """Unlearn the guesses at `nodes`, and keep their links."""
        self._memory.guessed[nodes] = False
        targets = self._targets[self._memory.gases[nodes], :outputs]
        self._model.update(self._rows[nodes], targets, -unlabelled_rows.GUESS_WEIGHT)

    def _unlabelled(self, first: int, outputs: int) -> tuple[Floats, Floats, Floats]:
        return unlabelled_rows.rows_from(first, self._rows, self._memory, self._graph, outputs)

    def _count_down(self, examples: Examples, exposures: int) -> None:
        self._until_refit -= exposures
        if self._until_refit <= 0:
            self._refit(examples)

    def _refit(self, examples: Examples, choose: bool = False) -> None:
        held, graph, embedding = self._memory, self._graph, self._embedding
        kept = held.worth_keeping()
        kept = kept[np.isin(held.gases[kept], examples.gases)]
        self._weights = label_weights.decayed_weights(examples)
        used = np.flatnonzero(self._weights)
        inputs = embedding.fit(
            np.vstack([examples.features[used], held.features[kept]]),
            np.concatenate([examples.gases[used], held.gases[kept]]),
            np.concatenate([self._weights[used], np.full(len(kept), unlabelled_rows.GUESS_WEIGHT)]),
            recent=SHIFT_SPAN if len(kept) >= SHIFT_SPAN else 0,
        )[: len(used)]
        if choose:
            rows = label_weights.earliest(examples)
            self._design = embedding.choose(
                examples.features[rows], examples.gases[rows], label_weights.SOURCE_WEIGHT
            )
        anchors = label_weights.foremost(examples, label_weights.ANCHORS)
        embedding.centre(examples.features[anchors if self._design.sharp else anchors[:0]])

        linked_before = graph.gases[kept]
        held.lay_out(examples.features[anchors], examples.gases[anchors], kept)
        graph.build(self._embed_fitted(), examples.gases[anchors])
        if choose:
            # After an edit, a guess goes if the example that it rested on has gone or changed.
            nodes = slice(held.anchors, held.count)
            guesses = held.gases[nodes]
            held.guessed[nodes] &= (guesses != linked_before) | (guesses == graph.gases[nodes])
        self._model.refactor(*self._equations(inputs, examples.gases))
        self._until_refit = max(len(kept), SHIFT_SPAN)

    def _embed_fitted(self) -> Floats:
        """Fill in the hidden rows of the nodes that a refit laid out, and return their points."""
        size, held = self._embedding.size, self._memory
        if size != self._model.size:
            self._model = Woodbury(size, len(self._targets))
            self._rows = np.zeros((self._capacity, size))
        inputs = self._embedding.inputs(held.features[: held.fitted])
        self._embedding.rows(inputs, self._rows[: held.fitted])
        return self._embedding.points(inputs)

    def _equations(self, inputs: Floats, gases: Ints) -> tuple[Floats, Floats]:
        """K and Hᵀ diag(c) T.

        `gases` are those of all the examples, and `inputs` those of the ones that have a weight.
        """
        held, outputs, used = self._memory, gases.max() + 1, self._weights > 0
        gram = self._design.ridge * self._embedding.penalty()
        moments = np.zeros((len(gram), outputs))
        hidden = self._embedding.rows(inputs, np.empty((len(inputs), len(gram))))
        for rows, targets, weights in [
            (hidden, self._targets[gases[used], :outputs], self._weights[used]),
            self._unlabelled(held.anchors, outputs),
        ]:
            roots = np.sqrt(weights)[:, None]
            rows *= roots
            gram += rows.T @ rows
            moments += rows.T @ (roots * targets)
        return gram, moments


def _solves(model: Woodbury, gram: Floats, moments: Floats) -> bool:
    probe = np.cos(np.arange(len(gram)))
    image = gram @ probe
    return all(
        np.abs(got - expected).max() <= tolerance * np.abs(expected).max()
        for got, expected, tolerance in [
            (model.solve(image), probe, INVERSE_TOLERANCE),
            (model.predict(image)[: moments.shape[1]], probe @ moments, WEIGHTS_TOLERANCE),
        ]
    )


@kernel
def _favour_rare(scores: Floats, shares: Floats, bonus: float) -> None:
    """A gas not seen lately could not be followed, so is likelier for an unfamiliar exposure."""
    for gas in range(len(scores)):
        scores[gas] += bonus * RARE_SHARE / (RARE_SHARE + shares[gas])


@kernel
def _count(shares: Floats, gas: int) -> None:
    for each in range(len(shares)):
        shares[each] += ((each == gas) - shares[each]) / SHARE_MEMORY
