"""A bench test's result: the mean over its runs, beside the same model with learning off."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from calibration.evaluation.record import Record

HEADINGS = ["exposures", "gas right", "gas wrong", "best guess", "learning off", "labels"]


@dataclass(frozen=True)
class Score:
    """One slice of the stream: a batch, a gas or all of it. Counts are means over the runs."""

    exposures: int
    accuracy: float  # of `best_guess`
    frozen_accuracy: float
    requests: float
    labels: float
    gas_accuracy: float  # of `gas`, which subscribers act on; a null is not right
    gas_wrong: float  # nor is it wrong

    def cells(self) -> list[str]:
        labels = f"{self.labels:.0f}"
        if round(self.requests) > round(self.labels):
            labels += f" of {self.requests:.0f} asked"
        shares = self.gas_accuracy, self.gas_wrong, self.accuracy, self.frozen_accuracy
        return [str(self.exposures), *(f"{share:.2%}" for share in shares), labels]


@dataclass(frozen=True)
class Summary:
    overall: Score
    batches: list[tuple[str, Score]]
    gases: dict[str, Score]  # `accuracy` here is the gas's recall
    accuracy_by_run: list[float]
    gas_accuracy_by_run: list[float]
    unknown: float  # share of exposures called unlike anything taught
    confusion: dict[str, dict[str, int]]  # true gas -> guess -> count, summed over the runs

    def tables(self) -> list[list[list[str]]]:
        """By batch and by gas, as text, each under its heading row."""
        batches, gases = [*self.batches, ("all", self.overall)], self.gases.items()
        return [
            [[kind, *HEADINGS], *([name, *score.cells()] for name, score in scores)]
            for kind, scores in (("batch", batches), ("gas", gases))
        ]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self.overall) | {
            "unknown": self.unknown,
            "accuracy_by_run": self.accuracy_by_run,
            "gas_accuracy_by_run": self.gas_accuracy_by_run,
            "batches": [{"file": name} | asdict(score) for name, score in self.batches],
            "recall": {gas: score.accuracy for gas, score in self.gases.items()},
            "gas_recall": {gas: score.gas_accuracy for gas, score in self.gases.items()},
            "frozen_recall": {gas: score.frozen_accuracy for gas, score in self.gases.items()},
            "confusion": self.confusion,
        }

    def shortfalls(self, min_accuracy: float, min_recall: float) -> list[str]:
        """One sentence for each pass mark that `gas` missed."""
        marks = [("accuracy", self.overall.gas_accuracy, min_accuracy)]
        marks += [(f"recall of {g}", s.gas_accuracy, min_recall) for g, s in self.gases.items()]
        return [
            f"{what} is {got:.2%}, under the pass mark of {mark:.2%}"
            for what, got, mark in marks
            if got < mark
        ]


def summarise(live: Sequence[Record], frozen: Sequence[Record], names: Sequence[str]) -> Summary:
    """`live` and `frozen` are the same runs with learning on and off; `names` are the batches'."""
    on, off, runs = Record.join(live), Record.join(frozen), len(live)
    correct, frozen_correct = on.correct, off.correct

    def score(chosen: np.ndarray) -> Score:
        return Score(
            exposures=round(int(chosen.sum()) / runs),
            accuracy=float(correct[chosen].mean()),
            frozen_accuracy=float(frozen_correct[chosen].mean()),
            requests=int(on.asked[chosen].sum()) / runs,
            labels=int(on.taught[chosen].sum()) / runs,
            gas_accuracy=float((correct & on.identified)[chosen].mean()),
            gas_wrong=float((~correct & on.identified)[chosen].mean()),
        )

    streamed = np.unique(on.truth).tolist()
    guessed = sorted({*streamed, *np.unique(on.guess).tolist()} - {""})
    pairs = Counter(zip(on.truth.tolist(), on.guess.tolist(), strict=True))
    return Summary(
        overall=score(np.ones(len(on.truth), bool)),
        batches=[(names[i], score(on.batch == i)) for i in np.unique(on.batch)],
        gases={gas: score(on.truth == gas) for gas in streamed},
        accuracy_by_run=[record.accuracy for record in live],
        gas_accuracy_by_run=[float((r.correct & r.identified).mean()) for r in live],
        unknown=float(1 - on.identified.mean()),
        confusion={gas: {name: pairs[gas, name] for name in guessed} for gas in streamed},
    )
