"""The default learner on the lifetime protocol: python -m benchmarks.accuracy"""

from functools import partial

import numpy as np

from benchmarks.uci import uci_batches
from calibration import Recognizer
from calibration.evaluation import lifetime
from calibration.evaluation.lifetime import Conditions

FEW_SHUFFLES = range(10)  # for the harder conditions
SEVENTY_LABELS = {"label_burst": 15, "labels_per_exposure": 55 / 13465}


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
        "right and sure, %": 100 * np.mean(record.correct & (record.confidence >= 0.9)),
        "wrong gas named, %": 100 * np.mean(record.identified & ~record.correct),
        "no gas named, %": 100 * np.mean(~record.identified),
        "median error of ppm, %": 100 * np.nanmedian(np.abs(subject.ppm / stream.rows.ppm - 1)),
    }
    for index in range(len(batches) - 1):
        batch = record.of_batch(index)
        figures[f"batch {index + 2}: right, %"] = 100 * batch.accuracy
        figures[f"batch {index + 2}: labels"] = batch.labels
    return figures


def main():
    batches = uci_batches()
    runs = [shuffled_figures(batches, shuffle) for shuffle in lifetime.SHUFFLES]
    print("| shuffled | mean | least | most |")
    for name in runs[0]:
        values = [figures[name] for figures in runs]
        print(f"| {name} | {np.mean(values):.4g} | {min(values):.4g} | {max(values):.4g} |")

    def new(**options):
        return Recognizer.fit(batches[0].features, batches[0].gases, **options)

    def report(name, share, labels):
        print(f"| {name} | {share:.2%} | {labels:.0f} |", flush=True)

    print("\n| condition | right, or recall | labels |")
    for trial in list(lifetime.TRIALS)[1:]:
        shuffles = FEW_SHUFFLES[:3] if trial == "rare gas" else FEW_SHUFFLES
        report(trial, *lifetime.measure(new, batches[1:], trial, shuffles))
    scarce = partial(new, **SEVENTY_LABELS)
    report("70 labels", *lifetime.measure(scarce, batches[1:], shuffles=FEW_SHUFFLES))
    streams = (lifetime.stream(batches[1:], Conditions(shuffle=n, ignored=1)) for n in FEW_SHUFFLES)
    report("no answers", np.mean([lifetime.run(new(), each).accuracy for each in streams]), 0)


if __name__ == "__main__":
    main()
