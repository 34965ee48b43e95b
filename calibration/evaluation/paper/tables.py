"""Trials averaged over their seeds into Tables 2 to 6, beside the published numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibration.evaluation.paper.experiment import Trial
from calibration.evaluation.paper.published import METHODS, PUBLISHED

# Table -> its setting, and whether it gives the average of the accuracy curve or its final point.
TABLES = {2: (1, "average"), 3: (2, "average"), 4: (2, "final"), 5: (3, "average"), 6: (3, "final")}


@dataclass(frozen=True)
class Line:
    """One method in one table. Accuracies are per cent, and lists follow the table's domains."""

    method: str
    by_domain: list[float]
    average: float
    deviation: float  # of `average`, between seeds
    published_by_domain: list[float]
    published: float
    test_then_train: float
    labels: float  # the mean for one domain


@dataclass(frozen=True)
class Table:
    number: int
    setting: int
    score: str
    domains: list[int]
    lines: list[Line]

    def cells(self) -> list[list[str]]:
        domains = [f"D{number}" for number in self.domains]
        rows = [["method", *domains, "average", "paper", "gap", "test-then-train", "labels"]]
        for line in self.lines:
            rows.append([
                line.method,
                *(f"{accuracy:.1f}" for accuracy in line.by_domain),
                f"{line.average:.1f} ± {line.deviation:.1f}",
                f"{line.published:.1f}",
                f"{line.average - line.published:+z.1f}",
                f"{line.test_then_train:.1f}",
                f"{line.labels:.0f}",
            ])  # fmt: skip
        return rows


def tabulate(trials: Sequence[Trial]) -> list[Table]:
    """`trials` must hold every combination of their methods, settings, domains and seeds."""
    ordered = sorted(trials, key=lambda trial: (trial.domain, trial.seed))
    domains = sorted({trial.domain for trial in trials})
    tables = []
    for number, (setting, score) in TABLES.items():
        by_method = [[t for t in ordered if (t.method, t.setting) == (m, setting)] for m in METHODS]
        lines = [_line(own, number, domains) for own in by_method if own]
        if lines:
            tables.append(Table(number, setting, score, domains, lines))
    return tables


def _line(trials: list[Trial], table: int, domains: list[int]) -> Line:
    final = TABLES[table][1] == "final"
    scores = [trial.rescored[-1] if final else trial.rescored.mean() for trial in trials]
    grid = 100 * np.reshape(scores, (len(domains), -1))  # (domains, seeds)
    *printed, printed_average = PUBLISHED[table][trials[0].method]
    published = [printed[number - 1] for number in domains]
    return Line(
        method=trials[0].method,
        by_domain=grid.mean(axis=1).tolist(),
        average=float(grid.mean()),
        deviation=float(grid.mean(axis=0).std()),
        published_by_domain=published,
        published=printed_average if published == printed else float(np.mean(published)),
        test_then_train=100 * float(np.mean([trial.test_then_train for trial in trials])),
        labels=float(np.mean([trial.labels[-1] for trial in trials])),
    )
