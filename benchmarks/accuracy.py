"""The default learner on the lifetime protocol: python -m benchmarks.accuracy [SHUFFLES]"""

import sys

import numpy as np

from benchmarks.uci import uci_batches
from calibration import Recognizer
from calibration.evaluation import lifetime
from calibration.evaluation.lifetime import Conditions


class Gauged:
    """A calibrated Recognizer that also notes each concentration it estimates."""

    def __init__(self, source):
        self.recognizer = Recognizer.fit(source.features, source.gases, ppm=source.ppm)
        self.teach, self.ppm = self.recognizer.teach, []

    def observe(self, x, time):
        result = self.recognizer.observe(x, time)
        self.ppm.append(result.ppm or np.inf)  # no estimate counts as the worst
        return result


def shuffled_figures(batches, shuffle):
    subject, stream = Gauged(batches[0]), lifetime.stream(batches[1:], Conditions(shuffle=shuffle))
    record = lifetime.run(subject, stream)
    figures = {
        "right, %": 100 * record.accuracy,
        "labels": record.labels,
        "Brier score": record.brier,
        "Brier score of the best constant": record.accuracy * (1 - record.accuracy),
        "AUROC of confidence": record.auroc,
        "unknown, %": 100 * np.mean(~record.identified),
        "median error of ppm, %": 100 * np.nanmedian(np.abs(subject.ppm / stream.rows.ppm - 1)),
    }
    for index in range(len(batches) - 1):
        batch = record.of_batch(index)
        figures[f"batch {index + 2}: right, %"] = 100 * batch.accuracy
        figures[f"batch {index + 2}: labels"] = batch.labels
    return figures


def main(shuffles=lifetime.SHUFFLES):
    batches = uci_batches()
    runs = [shuffled_figures(batches, shuffle) for shuffle in shuffles]
    print("| shuffled | mean | least | most |")
    for name in runs[0]:
        values = [figures[name] for figures in runs]
        print(f"| {name} | {np.mean(values):.4g} | {min(values):.4g} | {max(values):.4g} |")

    def new():
        return Recognizer.fit(batches[0].features, batches[0].gases)

    print("\n| condition | right, or recall | labels |")
    for trial in lifetime.TRIALS:
        share, labels = lifetime.measure(new, batches[1:], trial, shuffles)
        print(f"| {trial} | {share:.2%} | {labels:.0f} |", flush=True)
    streams = (lifetime.stream(batches[1:], Conditions(shuffle=n, ignored=1)) for n in shuffles)
    print(f"| no answers | {np.mean([lifetime.run(new(), s).accuracy for s in streams]):.2%} | 0 |")


if __name__ == "__main__":
    main(*(range(int(count)) for count in sys.argv[1:]))
