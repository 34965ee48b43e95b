"""The default learner: ODAELM-S (Eq. 7, 11 and 12), which also learns from unlabelled exposures.

It is always the exact ridge solution for the examples, weighted as `label_weights` says, and the
`unlabelled_rows` of recent exposures. Each new row is a Woodbury update. Now and then a refit takes
the scale, the metric and the graph afresh, and drops the oldest exposures.

A model that learns its own guesses grows sure of them, right or wrong. So a second one is kept, of
the examples alone. It says how far labels back a guess, and which guesses a new label bears on.
"""

import math
from collections.abc import Iterator

import numpy as np

from calibration.jit import kernel
from calibration.learning import label_weights, memory, selection, unlabelled_rows
from calibration.learning.arrays import Bools, Floats, Ints, State, nest, part
from calibration.learning.embedding import Embedding
from calibration.learning.interfaces import Assessment, Evidence, Examples, Guesses
from calibration.learning.memory import EXAMPLE, Memory
from calibration.learning.neighbours import LINKS, Graph, Place, Points
from calibration.learning.novelty import UNKNOWN_ABOVE, has_shifted
from calibration.learning.options import Options
from calibration.learning.selection import Design
from calibration.learning.unlabelled_rows import rows_from
from calibration.learning.woodbury import Woodbury

SHARP_SHARE = 0.7  # of the unlabelled rows' weights: sharp units can fit any guess, right or wrong
SURE = 1.0  # certainty from which a guess is learned
FAMILIAR = 0.01  # leverage under which a sure exposure would add nothing
RETRACT_SHARE = 0.05  # of a label's correction, which a guess must get to be retracted
LONE_INFLUENCE = 0.2  # of a label for an exposure that is like no other
SPARSE = 3.0  # the length of the last link, over the usual one, that halves the influence
INFLUENCE_SPAN = 400  # latest nodes
SHIFT_SPAN = 24  # latest exposures
REFIT_LEAST, REFIT_MOST = 32, 256  # exposures between refits
LABEL_COUNTS_AS = 32  # exposures, towards a refit
RARE_BONUS, RARE_SHARE = 0.7, 0.04
SHARE_MEMORY = 100  # exposures
# With sharp units K's condition number nears 1e8, and sound rounding costs K⁻¹ up to 2e-5.
INVERSE_TOLERANCE, WEIGHTS_TOLERANCE = 2e-4, 1e-6
SETTLING = 200  # exposures after the array has changed, whose novelty is put down to that


class _Sighting(Assessment, kw_only=True):
    row: Floats
    point: Points
    place: Place
    model: Woodbury
    recent: Floats  # the hidden rows of the latest nodes
    usual_link: float

    def influence(self) -> float:
        """Larger the more recent exposures a label would move, and the denser they lie here."""
        shares = np.clip(_moved(self.model, self.row, self.recent), 0, 1)
        sparseness = self.place.lengths[-1] / self.usual_link
        return float((LONE_INFLUENCE + shares @ shares) / (1 + sparseness / SPARSE))


class OdaelmS:
    def __init__(self, n_features: int, options: Options) -> None:
        self._capacity = label_weights.ANCHORS + memory.UNLABELLED + REFIT_MOST
        self._embedding = Embedding(n_features, options)
        self._memory = Memory(self._capacity, n_features)
        self._graph = Graph(self._capacity, n_features)
        self._design = Design(False, selection.RIDGE)
        self._targets = np.eye(options.max_gases)
        self._model = self._labelled = Woodbury(0, 0)
        self._rows = np.empty((0, 0))  # a hidden row for each node
        # For each example: its weight in the model, and the share of its due that it is given.
        self._weights, self._trust = np.empty(0), np.empty(0)
        self._shares = np.zeros(options.max_gases)  # of recent exposures, for each gas
        self._until_refit = self._settling = 0

    def rebuild(self, examples: Examples, guesses: Guesses | None = None) -> None:
        self._memory.count = 0
        self._shares[:] = 1 / len(np.unique(examples.gases))
        if guesses:
            self._memory.fill(guesses)
        self._graph.gases[:] = -1
        self.revise(examples)

    def revise(self, examples: Examples) -> None:
        self._trust = np.ones(len(examples.gases))
        self._refit(examples, choose=True)

    def merge(self, gas: int, into: int) -> None:
        for gases in self._memory.gases, self._graph.gases:
            gases[gases == gas] = into

    def adapt(self, examples: Examples) -> None:
        self._memory.count, self._settling = 0, SETTLING
        self._refit(examples)

    def assess(self, features: Floats, inputs: Floats, scores: Floats) -> Assessment:
        row, point = self._embedding.one(features)
        leverage, place = self._model.assess(row, scores), self._graph.locate(point)
        _favour_rare(scores, self._shares, RARE_BONUS * math.sqrt(min(abs(leverage), 1.0)))
        held = self._memory
        labelled_scores = np.empty(len(scores))
        return _Sighting(
            leverage,
            place.gap / self._graph.usual_gap,
            place.gas,
            labelled_scores,
            self._labelled.assess(row, labelled_scores),
            self._design.sharp,
            sorted(held.novelty[place.links].tolist())[LINKS // 2],
            row=row,
            point=point,
            place=place,
            model=self._model,
            recent=self._rows[max(held.anchors, held.count - INFLUENCE_SPAN) : held.count],
            usual_link=self._graph.usual_link,
        )

    def notice(self, examples: Examples, evidence: Evidence, asked: bool) -> None:
        seen, gas, held = evidence.assessment, evidence.gas, self._memory
        assert isinstance(seen, _Sighting)
        _count(self._shares, gas)
        self._settling = max(self._settling - 1, 0)
        sure = evidence.certainty > SURE and not asked
        if sure and seen.leverage < FAMILIAR:
            return
        node = held.count
        self._rows[node] = seen.row
        novelty = 0.0 if self._settling else evidence.novelty
        held.add(evidence.exposure_id, evidence.features, gas, sure, novelty)
        stored = slice(held.anchors, held.count)
        if novelty > UNKNOWN_ABOVE and has_shifted(held.gases[stored], held.novelty[stored]):
            held.novelty[:], self._settling = 0.0, SETTLING
        self._graph.add(seen.point, seen.place)
        outputs = len(evidence.scores)
        self._model.update(*self._unlabelled(node, outputs))
        self._count_down(examples, 1)

    def learn(self, examples: Examples, exposure_id: int) -> None:
        features, gas = examples.features[-1], int(examples.gases[-1])
        held, scores = self._memory, np.empty(examples.gases.max() + 1)
        row, is_new = self._embedding.one(features)[0], gas not in examples.gases[:-1]
        for node in np.flatnonzero(held.exposure_ids[: held.count] == exposure_id):
            self._graph.label(int(node), gas)
            held.exposure_ids[node] = EXAMPLE
        leverage = self._labelled.assess(row, scores)
        # Sharp units keep a mistaken label to its own neighbourhood.
        trust = 1.0 if is_new or self._design.sharp else label_weights.trust(scores, gas, leverage)
        moved = _moved(self._labelled, row, self._rows[: held.count])
        held.novelty[: held.count][moved > RETRACT_SHARE] = 0.0
        self._retract(row, gas, len(scores), trust * moved > RETRACT_SHARE)
        self._trust = np.append(self._trust, trust)
        self._weights = np.append(self._weights, trust * label_weights.TARGET_WEIGHT)
        for model in self._model, self._labelled:
            model.update(row[None], self._targets[gas : gas + 1, : len(scores)], self._weights[-1])
        self._count_down(examples, REFIT_MOST if is_new else LABEL_COUNTS_AS)

    def healthy(self, examples: Examples) -> bool:
        """Whether K⁻¹ and β still solve the normal equations, tried along one direction."""
        rows = self._embedding.rows(self._embedding.inputs(examples.features))
        return all(
            _solves(model, *equations)
            for model, *equations in self._equations(rows, examples.gases)
        )

    def state(self) -> State:
        return {
            "examples": np.stack([self._weights, self._trust]),
            "shares": self._shares.copy(),
            "settings": np.array([*self._design, self._until_refit, self._settling]),
        } | nest(
            embedding=self._embedding.state(),
            memory=self._memory.state(),
            graph=self._graph.state(),
            model=self._model.state(),
            labelled=self._labelled.state(),
        )

    def restore(self, state: State) -> None:
        self._weights, self._trust = state["examples"].copy()
        self._shares[:] = state["shares"]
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
        self._labelled.restore(part(state, "labelled"))

    def _embed_fitted(self) -> Points:
        """Fill in the hidden rows of the nodes that a refit laid out, and return their points."""
        size, held = self._embedding.size, self._memory
        if size != self._model.size:
            self._model, self._labelled = (Woodbury(size, len(self._targets)) for _ in range(2))
            self._rows = np.zeros((self._capacity, size))
        inputs = self._embedding.inputs(held.features[: held.fitted])
        self._rows[: held.fitted] = self._embedding.rows(inputs)
        return self._embedding.points(inputs)

    @property
    def _share(self) -> float:
        return SHARP_SHARE if self._design.sharp else 1.0

    def _unlabelled(self, first: int, outputs: int) -> tuple[Floats, Floats, Floats]:
        rows, targets, weights = rows_from(first, self._rows, self._memory, self._graph, outputs)
        return rows, targets, self._share * weights

    def _retract(self, row: Floats, gas: int, outputs: int, moved: Bools) -> None:
        """Unlearn the guesses that a label, of `gas` for `row`, casts doubt on."""
        held, scores = self._memory, np.empty(outputs)
        self._model.assess(row, scores)
        if (rival := scores.argmax()) == gas:
            return
        wrong = np.flatnonzero(moved & (held.guessed & (held.gases == rival))[: held.count])
        held.guessed[wrong] = False
        targets = self._targets[held.gases[wrong], :outputs]
        self._model.update(self._rows[wrong], targets, -self._share * unlabelled_rows.GUESS_WEIGHT)

    def _count_down(self, examples: Examples, exposures: int) -> None:
        self._until_refit -= exposures
        if self._until_refit <= 0:
            self._refit(examples)

    def _refit(self, examples: Examples, choose: bool = False) -> None:
        held, graph, embedding = self._memory, self._graph, self._embedding
        kept, anchors = held.worth_keeping(), label_weights.anchors(examples)
        kept = kept[np.isin(held.gases[kept], examples.gases)]
        self._weights = self._trust * label_weights.decayed_weights(examples)
        inputs = embedding.fit(
            np.vstack([examples.features, held.features[kept]]),
            np.concatenate([examples.gases, held.gases[kept]]),
            np.concatenate([self._weights, np.full(len(kept), unlabelled_rows.GUESS_WEIGHT)]),
            recent=SHIFT_SPAN if len(kept) >= SHIFT_SPAN else 0,
        )[: len(examples.gases)]
        if choose:
            # Later labels were asked for where the design in use failed, so would count against it.
            first = label_weights.ANCHORS
            rows = np.arange(min(max(examples.source, first), len(inputs)))
            rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), first), dtype=int)]
            self._design = embedding.choose(
                inputs[rows], examples.gases[rows], label_weights.SOURCE_WEIGHT
            )
        embedding.centre(inputs[anchors if self._design.sharp else anchors[:0]])

        linked_before = graph.gases[kept]
        held.lay_out(examples.features[anchors], examples.gases[anchors], kept)
        graph.build(self._embed_fitted(), examples.gases[anchors])
        if choose:
            # After an edit, a guess goes if the example that it rested on has gone or changed.
            nodes = slice(held.anchors, held.count)
            guesses = held.gases[nodes]
            held.guessed[nodes] &= (guesses != linked_before) | (guesses == graph.gases[nodes])
        for model, gram, moments in self._equations(embedding.rows(inputs), examples.gases):
            model.refactor(gram, moments)
        self._until_refit = min(max(len(kept), REFIT_LEAST), REFIT_MOST)

    def _equations(
        self, example_rows: Floats, gases: Ints
    ) -> Iterator[tuple[Woodbury, Floats, Floats]]:
        """Each model with its K and its Hᵀ diag(c) T. The arrays are reused."""
        held, outputs = self._memory, gases.max() + 1
        gram = self._design.ridge * self._embedding.penalty()
        moments = np.zeros((len(gram), outputs))
        for model, (rows, targets, weights) in [
            (self._labelled, (example_rows, self._targets[gases, :outputs], self._weights)),
            (self._model, self._unlabelled(held.anchors, outputs)),
        ]:
            roots = np.sqrt(weights)[:, None]
            rows *= roots
            gram += rows.T @ rows
            moments += rows.T @ (roots * targets)
            yield model, gram, moments


def _moved(model: Woodbury, row: Floats, others: Floats) -> Floats:
    """The share of the correction by a label for `row` that each of `others` would get."""
    gain = model.solve(row)
    return np.asarray(others @ gain / (row @ gain + 1 / label_weights.TARGET_WEIGHT))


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
