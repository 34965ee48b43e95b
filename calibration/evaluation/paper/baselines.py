"""The paper's baselines from scikit-learn. The paper gives no settings, so these are ours."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from calibration.evaluation.paper.domain import Domain
from calibration.evaluation.paper.elms import Method
from calibration.learning.arrays import Floats

SVM_C = 100.0
TREES = 20


class Svm(Method):
    """Refitted to the source and the labelled samples at each label."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self._inputs, self._classes = domain.source
        self._model = self._new_model().fit(self._inputs, self._classes)

    def learn(self, labelled: list[int]) -> None:
        self._inputs = np.vstack([self._inputs, self.domain.target.inputs[labelled]])
        self._classes = np.concatenate([self._classes, self.domain.target.classes[labelled]])
        self._model.fit(self._inputs, self._classes)

    def scores(self) -> Floats:
        return np.asarray(self.domain.codes[self._model.predict(self.domain.target.inputs)])

    def _new_model(self) -> Any:
        return SVC(C=SVM_C)


class Forest(Svm):
    def _new_model(self) -> Any:
        return RandomForestClassifier(TREES, random_state=self.domain.seed)


class SourceForest(Forest):
    """In settings 2 and 3 the paper's forest is given no labels."""

    takes_labels = False


class EnsembleSvm(Method):
    """One SVM for each earlier batch, with a vote weighted by its accuracy on that batch."""

    takes_labels = False

    def scores(self) -> Floats:
        domain, votes = self.domain, np.zeros(len(self.domain.codes))
        for batch in domain.earlier:
            model = SVC(C=SVM_C).fit(*batch)
            votes = votes + model.score(*batch) * domain.codes[model.predict(domain.target.inputs)]
        return votes
