"""scikit-learn and River on the lifetime protocol: python -m benchmarks.peers [NAME...]

A peer gets what the default learner gets: compressed features, the same label budget, and margin
sampling whose threshold rises with the budget left. Its settings are tuned on batches 1 to 6, and
the figure is then taken on all ten.
"""

import sys
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
from river import forest, linear_model, neighbors, optim
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from benchmarks.uci import uci_batches
from calibration.evaluation.lifetime import measure
from calibration.learning.budget import Budget
from calibration.learning.options import Options
from calibration.learning.scaling import Scaler

TUNING_SHUFFLES = range(2)


class Peer:
    """A subject for the protocol. Subclasses have `calibrate`, `scores` and `learn`."""

    def __init__(self, source, threshold, weight, **settings):
        self.threshold, self.weight = threshold, weight  # a label counts as `weight` source rows
        self.gases, classes = np.unique(source.gases, return_inverse=True)
        self.scaler, self.budget, self.seen = (
            Scaler(source.features.shape[1]),
            Budget(Options()),
            [],
        )
        self.scaler.fit(source.features)
        self.calibrate(self.scaled(source.features), classes, **settings)

    def scaled(self, features):
        inputs = np.empty_like(features)
        self.scaler.scale(features, inputs)
        return inputs

    def observe(self, x, time):
        self.seen.append(self.scaled(x[None])[0])
        scores = self.scores(self.seen[-1])
        second, best = np.argsort(scores)[-2:]
        self.budget.earn(time)
        share, margin, gas = self.budget.share, scores[best] - scores[second], self.gases[best]
        ask = share > 0 and margin < self.threshold * (0.3 + 0.7 * share)
        if ask:
            self.budget.spend()
        return SimpleNamespace(
            exposure_id=len(self.seen) - 1, best_guess=gas, gas=gas, confidence=0.0, wants_label=ask
        )

    def teach(self, exposure_id, gas, ppm):
        self.learn(self.seen[exposure_id], int(np.searchsorted(self.gases, gas)))


class Refitted(Peer):
    """A scikit-learn model, refitted to every example at each label."""

    def calibrate(self, inputs, classes, **settings):
        self.inputs, self.classes, self.weights = inputs, classes, np.ones(len(classes))
        self.model = self.new_model(**settings).fit(inputs, classes)

    def learn(self, inputs, gas):
        self.inputs, self.classes = np.vstack([self.inputs, inputs]), np.append(self.classes, gas)
        self.weights = np.append(self.weights, self.weight)
        self.model.fit(self.inputs, self.classes, sample_weight=self.weights)


class Logistic(Refitted):
    def new_model(self, c):
        return LogisticRegression(C=c, max_iter=1000, warm_start=True)

    def scores(self, inputs):
        return self.model.coef_ @ inputs + self.model.intercept_


class Svm(Refitted):
    def new_model(self, c, gamma):
        return SVC(C=c, gamma=gamma, decision_function_shape="ovo")

    def scores(self, inputs):
        """Each gas's margin in the closest of its pairwise contests."""
        contests = np.zeros((len(self.gases),) * 2)
        contests[np.triu_indices(len(contests), 1)] = self.model.decision_function(inputs[None])[0]
        return (contests - contests.T + np.diag([np.inf] * len(contests))).min(axis=1)


class Streaming(Peer):
    """A River model. The calibration rows are shuffled, since they come in runs of one gas."""

    def calibrate(self, inputs, classes, passes, **settings):
        self.model, rng = self.new_model(**settings), np.random.default_rng(0)
        for _ in range(passes):
            for row in rng.permutation(len(classes)):
                self.model.learn_one(dict(enumerate(inputs[row].tolist())), int(classes[row]))

    def scores(self, inputs):
        chances = self.model.predict_proba_one(dict(enumerate(inputs.tolist())))
        return np.array([chances.get(gas, 0.0) for gas in range(len(self.gases))])

    def learn(self, inputs, gas):
        for _ in range(self.weight):
            self.model.learn_one(dict(enumerate(inputs.tolist())), gas)


class Softmax(Streaming):
    def new_model(self, rate):
        return linear_model.SoftmaxRegression(optim.SGD(rate))

    def scores(self, inputs):
        return np.log(super().scores(inputs) + 1e-300)


class AdaptiveForest(Streaming):
    def new_model(self, **settings):
        return forest.ARFClassifier(seed=0, **settings)


class Neighbours(Streaming):
    def new_model(self, count, window):
        return neighbors.KNNClassifier(count, neighbors.LazySearch(window))


# Name -> the peer, its thresholds in rising order, and the values tried for each other setting.
PEERS = {
    "logistic": (Logistic, (1, 2, 3, 4, 6), {"c": (1, 0.1, 10, 100), "weight": (10, 3, 30)}),
    "svm": (
        Svm,
        (0.7, 1, 1.4, 2),
        {"gamma": (0.001, 0.0003, 0.003), "c": (100, 10, 1000), "weight": (3, 10)},
    ),
    "softmax": (
        Softmax,
        (0.25, 0.5, 1, 2, 3),
        {"rate": (0.01, 0.003, 0.03), "weight": (3, 1, 10, 30), "passes": (10, 3)},
    ),
    "knn": (
        Neighbours,
        (0.2, 0.5, 1),
        {"count": (3, 5, 9), "window": (500, 200), "weight": (1, 3), "passes": (1,)},
    ),
    "arf": (
        AdaptiveForest,
        (0.05, 0.1, 0.25, 0.5),
        {
            "weight": (5, 1, 20),
            "grace_period": (50, 10),
            "max_features": ("sqrt", 32),
            "leaf_prediction": ("nba", "mc"),
            "n_models": (10, 30),
            "passes": (1, 3),
        },
    ),
}


def tune(kind, thresholds, choices, batches):
    """Try each setting's values in turn, each at its own best threshold.

    A threshold is too high once it asks faster than the budget refills: such settings score well
    on six batches, but have no labels in hand for a later shift.
    """
    affordable = Options().labels_per_exposure * sum(map(len, batches[1:6]))

    @cache
    def best_threshold(*values):
        scores = []
        for threshold in thresholds:
            new = partial(kind, batches[0], threshold, **dict(zip(choices, values, strict=True)))
            share, labels = measure(new, batches[1:6], shuffles=TUNING_SHUFFLES)
            if scores and labels > affordable:
                break
            scores.append((share, threshold))
        return max(scores)

    best = {name: values[0] for name, values in choices.items()}
    for name, values in choices.items():
        trials = (best | {name: value} for value in values)
        best = max(trials, key=lambda settings: best_threshold(*settings.values()))
    return best | {"threshold": best_threshold(*best.values())[1]}


def main():
    batches = uci_batches()
    print("| peer | settings | correct | labels | file order | labels |")
    for name in sys.argv[1:] or PEERS:
        kind, settings = PEERS[name][0], tune(*PEERS[name], batches)
        new = partial(kind, batches[0], **settings)
        shuffled = measure(new, batches[1:])
        ordered = measure(new, batches[1:], "file order")
        figures = " | ".join(f"{share:.2%} | {labels:.0f}" for share, labels in (shuffled, ordered))
        print(f"| {name} | {settings} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
