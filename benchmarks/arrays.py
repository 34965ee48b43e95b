"""One set of defaults on every public set, beside scikit-learn: python -m benchmarks.arrays

Name some of `recordings`, `streams`, `peers`, `confidence` and `young` to run only those tables.
"""

import sys
from dataclasses import replace
from functools import cache
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from benchmarks import sets
from calibration import Recognizer
from calibration.evaluation import lifetime
from calibration.evaluation.crossval import cross_validate
from calibration.evaluation.lifetime import Conditions
from calibration.evaluation.record import Record
from calibration.learning.scaling import Scaler

PEERS = {
    "random forest": lambda: RandomForestClassifier(random_state=0),
    "extra trees": lambda: ExtraTreesClassifier(random_state=0),
    "SVM": lambda: SVC(C=100),
    "nearest neighbours": lambda: KNeighborsClassifier(3, weights="distance"),
}
SHUFFLES = range(5)
SURE = 0.9


@cache
def recordings_sets():
    return sets.present(sets.RECORDINGS)


@cache
def stream_sets():
    return sets.present(sets.STREAMS)


def fit(rows, **options):
    return Recognizer.fit(rows.features, rows.gases, **options)


def live(parts, shuffle, ignored=0.0, **options):
    stream = lifetime.stream(parts[1:], Conditions(shuffle=shuffle, ignored=ignored))
    return lifetime.run(fit(parts[0], **options), stream)


def line(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


class Peer:
    """A scikit-learn model on the default's features, scaled as the default scales them."""

    def __init__(self, new, rows):
        self.scaler = Scaler(rows.features.shape[1])
        self.scaler.fit(rows.features)
        self.model = new().fit(self.scaler.scaled(rows.features), rows.gases)

    def predict(self, features):
        return self.model.predict(self.scaler.scaled(features))

    def classify(self, x):
        return SimpleNamespace(best_guess=self.predict(x[None])[0])


def recordings():
    """Cross-validated as `enose calibrate` does it."""
    line("set", "exposures", "gases", "the default", *PEERS)
    fits = [fit, *(lambda rows, new=new: Peer(new, rows) for new in PEERS.values())]
    table = []
    for name, (rows, groups) in recordings_sets().items():
        table.append([cross_validate(rows, groups, each).accuracy for each in fits])
        line(name, len(rows), len(set(rows.gases)), *(f"{share:.1%}" for share in table[-1]))
    if table:
        line("mean", "", "", *(f"{share:.1%}" for share in np.mean(table, axis=0)))


def streams():
    """benchmarks.accuracy has UCI's."""
    line("set", "right", "worst shuffle", "labels", "gas right / null / wrong", "no answers")
    for name, parts in stream_sets().items():
        if name != "uci-drift":
            runs = [live(parts, shuffle) for shuffle in SHUFFLES]
            alone = np.mean([live(parts, n, ignored=1).accuracy for n in SHUFFLES])
            joined = Record.join(runs)
            named, right = joined.identified, joined.correct
            line(
                name,
                f"{joined.accuracy:.2%}",
                f"{min(run.accuracy for run in runs):.2%}",
                f"{joined.labels / len(runs):.1f}",
                " / ".join(f"{s.mean():.1%}" for s in (named & right, ~named, named & ~right)),
                f"{alone:.1%}",
            )


def peers():
    """On one shuffle. Each peer is refitted at each label that the default was given."""
    line("set", "labels", "the default", *PEERS)
    for name, parts in stream_sets().items():
        rows, record = lifetime.stream(parts[1:], Conditions(shuffle=0)).rows, live(parts, 0)
        taught, shares = np.flatnonzero(record.taught), [record.accuracy]
        for new in PEERS.values():
            guesses = [
                Peer(new, rows.join([parts[0], rows.take(taught[:count])])).predict(
                    rows.features[start:end]
                )
                for count, (start, end) in enumerate(pairwise([0, *(taught + 1), len(rows)]))
                if start < end
            ]
            shares.append(np.mean(np.concatenate(guesses) == rows.gases))
        line(name, record.labels, *(f"{share:.1%}" for share in shares))


def with_random_labels(parts, seed):
    rng = np.random.default_rng(seed)
    return [replace(rows, gases=rng.permutation(rows.gases)) for rows in parts]


def confidence(shuffles=range(1)):
    line("set", "answers", "right", "mean confidence", "wrong and sure", "right and sure")
    for name, parts in stream_sets().items():
        for answers, ignored in ("all", 0), ("a tenth", 0.9), ("none", 1), ("random", 0):
            record = Record.join(
                [
                    live(
                        with_random_labels(parts[:3], n) if answers == "random" else parts,
                        n,
                        ignored,
                    )
                    for n in shuffles
                ]
            )
            right, sure = record.correct, record.confidence >= SURE
            shares = right, record.confidence, sure & ~right, sure & right
            line(name, answers, *(f"{each.mean():.1%}" for each in shares))


def young(draws=20):
    """Taught two gases at random with three exposures each, it then observes all the others."""
    line("set", "taught gases named rightly", "untaught gases given a name")
    for name, (rows, _) in recordings_sets().items():
        rng, taught, untaught = np.random.default_rng(0), [], []
        for _ in range(draws):
            gases = rng.choice(np.unique(rows.gases), 2, replace=False)
            shown = np.concatenate(
                [rng.choice(np.flatnonzero(rows.gases == gas), 3, replace=False) for gas in gases]
            )
            model = fit(rows.take(shown))
            for row in rng.permutation(np.setdiff1d(np.arange(len(rows)), shown)):
                said = model.observe(rows.features[row]).gas
                if rows.gases[row] in gases:
                    taught.append(said == rows.gases[row])
                else:
                    untaught.append(said is not None)
        line(name, f"{np.mean(taught):.0%}", f"{np.mean(untaught):.0%}")


TABLES = {each.__name__: each for each in (recordings, streams, peers, confidence, young)}

if __name__ == "__main__":
    for table in sys.argv[1:] or TABLES:
        TABLES[table]()
        print()
