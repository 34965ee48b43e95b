"""How much of a gas that was never taught is called unknown: python -m benchmarks.unknown_gas

Each gas of each UCI batch is left out in turn, and the batch is cut in two at random. The second
half, that gas included, is observed with no answers. Before it, the Recognizer has been either
calibrated on the first half, or calibrated on batch 1 and taken through all up to that half.
"""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.uci import uci_batches
from calibration import Recognizer
from calibration.evaluation import lifetime


def without(gas, rows):
    return rows.take(np.flatnonzero(rows.gases != gas))


def halves(gas, batch):
    """The first without `gas`."""
    first, second = np.array_split(np.random.default_rng(0).permutation(len(batch)), 2)
    return without(gas, batch.take(first)), batch.take(second)


def fit(rows):
    return Recognizer.fit(rows.features, rows.gases)


def live(recognizer, rows):
    lifetime.run(recognizer, lifetime.stream([rows], lifetime.Conditions(shuffle=0)))


def meet(gas, recognizer, rows):
    """AUROC of novelty, and the shares of that gas and of the others that are given no name."""
    results = [recognizer.observe(x) for x in rows.features]
    new, unknown = rows.gases == gas, np.array([each.gas is None for each in results])
    auroc = roc_auc_score(new, [each.novelty for each in results])
    return auroc, unknown[new].mean(), unknown[~new].mean()


def after_calibration(gas, batches):
    for first, second in (halves(gas, batch) for batch in batches if gas in batch.gases):
        yield meet(gas, fit(first), second)


def after_drift(gas, batches):
    recognizer = fit(without(gas, batches[0]))
    for batch in batches[1:]:
        if gas in batch.gases:
            (first, second), copy = halves(gas, batch), Recognizer.from_state(recognizer.state())
            live(copy, first)
            yield meet(gas, copy, second)
        live(recognizer, without(gas, batch))


def report(name, trials):
    auroc, caught, mistaken = np.mean(trials, axis=0)
    print(f"| {name} | {len(trials)} | {auroc:.3f} | {caught:.1%} | {mistaken:.1%} |", flush=True)


def main():
    batches = uci_batches()
    gases = np.unique(batches[0].gases)
    print("| first met | cases | AUROC | of that gas unknown | of the others unknown |")
    for name, cases in ("just after calibration", after_calibration), ("after drift", after_drift):
        report(name, [case for gas in gases for case in cases(gas, batches)])


if __name__ == "__main__":
    main()
