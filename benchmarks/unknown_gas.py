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


def meet(gas, history, batch):
    """AUROC of novelty, and the shares of that gas and of the others that are called unknown."""
    first, second = np.array_split(np.random.default_rng(0).permutation(len(batch)), 2)
    source, *lived = (without(gas, rows) for rows in [*history, batch.take(first)])
    recognizer = Recognizer.fit(source.features, source.gases)
    if lived:
        lifetime.run(recognizer, lifetime.stream(lived, lifetime.Conditions(shuffle=0)))
    results = [recognizer.observe(x) for x in batch.features[second]]
    new, unknown = batch.gases[second] == gas, np.array([each.gas is None for each in results])
    auroc = roc_auc_score(new, [each.novelty for each in results])
    return auroc, unknown[new].mean(), unknown[~new].mean()


def report(name, trials):
    auroc, caught, mistaken = np.mean(trials, axis=0)
    print(f"| {name} | {len(trials)} | {auroc:.3f} | {caught:.1%} | {mistaken:.1%} |", flush=True)


def main():
    batches = uci_batches()
    cases = [(n, gas) for n, batch in enumerate(batches) for gas in np.unique(batch.gases)]
    print("| first met | cases | AUROC | of that gas unknown | of the others unknown |")
    report("just after calibration", [meet(gas, [], batches[n]) for n, gas in cases])
    report("after drift", [meet(gas, batches[:n], batches[n]) for n, gas in cases if n])


if __name__ == "__main__":
    main()
