"""The paper's ELMs, online and batch. A sample is given by its index in the target domain."""

import numpy as np

from calibration.evaluation.paper.domain import LABELLED_WEIGHT, UNLABELLED_WEIGHT, Domain
from calibration.learning.arrays import Floats, Ints
from calibration.learning.target_model import NEW_DIRECTION, TargetModel
from calibration.learning.woodbury import Woodbury

REFIT_GROWTH = 1.05  # batch DAELM-T is refitted at a label, or when the samples grow by this factor
PLAIN_WEIGHT = 1.0  # of every row in the ELM baselines


class Method:
    """A model that changes only at a label. `update` is timed, and scoring is not."""

    takes_labels = True
    takes_every_pick = False  # whether a labelling event labels all new picks, or only the oldest

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._guesses: Ints | None = None

    def update(self, arrived: int, labelled: list[int]) -> bool:
        """Add a new sample, and then any labels. Returns whether the model was updated."""
        if labelled:
            self.learn(labelled)
            self._guesses = None
        return bool(labelled)

    def learn(self, labelled: list[int]) -> None:
        raise NotImplementedError

    def scores(self) -> Floats:
        """(n, classes), for the whole target domain."""
        raise NotImplementedError

    def guesses(self, count: int) -> Ints:
        """The current model's class for each of the first `count` samples."""
        if self._guesses is None:
            self._guesses = self.scores().argmax(axis=1)
        return self._guesses[:count]

    def _examples(self, labelled: list[int]) -> tuple[Floats, Floats]:
        domain = self.domain
        return domain.target_rows[labelled], domain.codes[domain.target.classes[labelled]]


class OnlineS(Method):
    """ODAELM-S. Case 1 is the exact minimiser whatever the source's shape, so it is always used."""

    label_weight = LABELLED_WEIGHT

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self._model = Woodbury(domain.units, len(domain.codes))
        self._model.refactor(*self._source_equations())

    def learn(self, labelled: list[int]) -> None:
        self._model.update(*self._examples(labelled), self.label_weight)

    def scores(self) -> Floats:
        return self._model.predict(self.domain.target_rows)

    def _source_equations(self) -> tuple[Floats, Floats]:
        return self.domain.source_equations


class Elm(OnlineS):
    """A plain ELM of the source and the labelled samples, with equal weights."""

    label_weight = PLAIN_WEIGHT

    def _source_equations(self) -> tuple[Floats, Floats]:
        return self.domain.normal_equations(self.domain.source, PLAIN_WEIGHT)


class BatchS(Method):
    """DAELM-S: Eq. 9 solved from scratch at each label, reusing the source's part of K."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self._labelled: list[int] = []
        self._weights = domain.source_weights

    def learn(self, labelled: list[int]) -> None:
        self._labelled += labelled
        rows, targets = self._examples(self._labelled)
        gram, moments = self.domain.source_equations
        weighted = LABELLED_WEIGHT * rows.T
        solution = np.linalg.solve(gram + weighted @ rows, moments + weighted @ targets)
        self._weights = np.asarray(solution)

    def scores(self) -> Floats:
        return self.domain.target_rows @ self._weights


class OnlineT(Method):
    """ODAELM-T. Until there is a label, the source model answers."""

    takes_every_pick = True

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self.model = TargetModel(
            domain.units, len(domain.codes), 1.0, LABELLED_WEIGHT, UNLABELLED_WEIGHT
        )
        self.model.begin(domain.source_weights)
        self._coordinates = domain.target_rows[:, :0]  # of every sample, in the model's basis

    def update(self, arrived: int, labelled: list[int]) -> bool:
        self.model.add_unlabelled(self.domain.target_rows[arrived : arrived + 1])
        if labelled:
            rows, targets = self._examples(labelled)
            self.model.remove_unlabelled(rows)
            self.model.add_labelled(rows, targets)
        return True

    def scores(self) -> Floats:
        return self.domain.target_rows @ self.domain.source_weights

    def guesses(self, count: int) -> Ints:
        model, rows, known = self.model, self.domain.target_rows, self._coordinates.shape[1]
        if not model.labels:
            return super().guesses(count)
        if model.handed_over:
            self._coordinates = rows
        elif known < len(model.basis):
            self._coordinates = np.hstack([self._coordinates, rows @ model.basis[known:].T])
        return np.asarray((self._coordinates[:count] @ model.basis_weights).argmax(axis=1))


class BatchT(Method):
    """DAELM-T: Eq. 17 solved from scratch."""

    takes_every_pick = True

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self._labelled: list[int] = []
        self._weights, self._fitted_at = domain.source_weights, 0

    def update(self, arrived: int, labelled: list[int]) -> bool:
        self._labelled += labelled
        if not self._labelled or not (labelled or arrived >= REFIT_GROWTH * self._fitted_at):
            return False
        rows, targets = self.domain.target_rows[: arrived + 1], self._examples(self._labelled)[1]
        self._weights = daelm_t(rows, self._labelled, targets, self.domain.source_weights)
        self._fitted_at, self._guesses = arrived, None
        return True

    def scores(self) -> Floats:
        return self.domain.target_rows @ self._weights


def daelm_t(rows: Floats, labelled: list[int], targets: Floats, source_weights: Floats) -> Floats:
    """β_T for `rows` (n, L), of which those at `labelled` have `targets`."""
    if len(labelled) < rows.shape[1]:
        basis, triangle = np.linalg.qr(rows[labelled].T)
        lengths = np.linalg.norm(triangle, axis=0)
        independent = np.abs(triangle.diagonal()) > NEW_DIRECTION * lengths
        if not independent.all():
            basis = np.linalg.qr(rows[labelled][independent].T)[0]
    else:
        basis = np.eye(rows.shape[1])
    coordinates, all_targets = rows @ basis, rows @ source_weights
    weights = np.full(len(rows), UNLABELLED_WEIGHT)
    weights[labelled], all_targets[labelled] = LABELLED_WEIGHT, targets
    weighted = coordinates.T * weights
    gram = np.eye(basis.shape[1]) + weighted @ coordinates
    return np.asarray(basis @ np.linalg.solve(gram, weighted @ all_targets))


class EnsembleElm(Method):
    """One ELM for each earlier batch, with a vote weighted by its accuracy on that batch."""

    takes_labels = False

    def scores(self) -> Floats:
        domain, votes = self.domain, np.zeros(len(self.domain.codes))
        for batch in domain.earlier:
            weights = np.linalg.solve(*domain.normal_equations(batch, PLAIN_WEIGHT))
            correct = (domain.hidden(batch.inputs) @ weights).argmax(axis=1) == batch.classes
            guessed = (domain.target_rows @ weights).argmax(axis=1)
            votes = votes + correct.mean() * domain.codes[guessed]
        return votes
