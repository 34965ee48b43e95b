"""Settings 1 to 3: a target batch arrives a sample at a time, and some samples are labelled.

1. Kennard-Stone picks 50 samples from the whole batch beforehand; each is labelled as it arrives.
2. Eq. 6 starts a labelling event, unless the accuracy so far is 90% or more. Kennard-Stone then
   picks from the samples so far.
3. The same, with Eq. 6 multiplied by the error so far.

The paper scores each step by having the current model classify every sample so far, the labelled
ones included. Each run is also scored test-then-train: by the guess made as a sample arrived.
"""

import os
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from multiprocessing import get_context

import numpy as np

from calibration.evaluation.paper import elms
from calibration.evaluation.paper.domain import Domain
from calibration.learning.arrays import Floats, Ints
from calibration.learning.paper_policies import MAX_PICKS, kennard_stone, labelling_chance
from calibration.sources.rows import Rows

TARGET_ACCURACY = 0.9  # at or above it, settings 2 and 3 ask for no labels
ELMS: dict[str, type[elms.Method]] = {
    "ELM": elms.Elm,
    "En-ELM": elms.EnsembleElm,
    "DAELM-S": elms.BatchS,
    "DAELM-T": elms.BatchT,
    "ODAELM-S": elms.OnlineS,
    "ODAELM-T": elms.OnlineT,
}


@dataclass(frozen=True)
class Trial:
    """One method's run on one domain. Arrays are (n,), with an entry for each step."""

    method: str
    setting: int
    domain: int  # from 1: the target is batch `domain + 1`
    seed: int
    rescored: Floats  # the paper's accuracy (Eq. 49)
    test_then_train: float
    labels: Ints  # so far
    seconds: Floats  # spent on the update; NaN where there was none


def run_trial(name: str, setting: int, domain: Domain) -> Trial:
    method = _method(name, setting)(domain)
    inputs, truth = domain.target
    count = len(truth)
    preselected = set(kennard_stone(inputs, MAX_PICKS).tolist()) if setting == 1 else set()
    draws = np.random.default_rng([domain.seed, len(domain.earlier), setting]).random(count)
    rescored, labels, seconds = np.empty(count), np.empty(count, int), np.full(count, np.nan)
    labelled: list[int] = []
    correct, correct_on_arrival = method.guesses(1) == truth[:1], 0
    for step in range(count):
        correct_on_arrival += int(correct[step])
        accuracy = np.count_nonzero(correct) / (step + 1)
        chance = labelling_chance(len(labelled), step + 1, 1 - accuracy if setting == 3 else 1)
        new = []
        if method.takes_labels:
            if step in preselected:
                new = [step]
            elif setting > 1 and step >= 2 and accuracy < TARGET_ACCURACY and draws[step] < chance:
                new = _select(inputs[: step + 1], labelled, method.takes_every_pick)
        labelled += new
        start = time.process_time()
        if method.update(step, new):
            seconds[step] = time.process_time() - start
        correct = method.guesses(step + 2) == truth[: step + 2]
        rescored[step] = np.count_nonzero(correct[: step + 1]) / (step + 1)
        labels[step] = len(labelled)
    number = len(domain.earlier)
    return Trial(
        name, setting, number, domain.seed, rescored, correct_on_arrival / count, labels, seconds
    )


def run_all(
    batches: Sequence[Rows],
    methods: Sequence[str],
    settings: Sequence[int],
    domains: Sequence[int],
    seeds: Sequence[int],
    jobs: int | None,
    progress: Callable[[int], None],
) -> list[Trial]:
    """Every combination, on `jobs` processes or one a core. `progress` counts finished trials."""
    for name in methods:
        _method(name, 1)  # a missing extra is reported now, not after the other methods have run
    # Each worker has a core to itself, so it needs one BLAS thread. It reads this at its start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Ctrl-C ends a worker at once, and without a traceback.
    pool = ProcessPoolExecutor(
        jobs, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_DFL)
    )
    try:
        futures = [
            pool.submit(_run_settings, batches[: number + 1], name, settings, seed)
            for number in sorted(domains, key=lambda number: -len(batches[number]))
            for name in methods
            for seed in seeds
        ]
        for future in as_completed(futures):
            progress(len(future.result()))
        return [trial for future in futures for trial in future.result()]
    finally:
        pool.shutdown(cancel_futures=True)


def _run_settings(
    batches: Sequence[Rows], name: str, settings: Sequence[int], seed: int
) -> list[Trial]:
    domain = Domain(batches, seed)
    return [run_trial(name, setting, domain) for setting in settings]


def _select(received: Floats, labelled: list[int], every_pick: bool) -> list[int]:
    """The samples that one labelling event labels, oldest first."""
    picks = kennard_stone(received, min(max(len(labelled) + 1, 2), MAX_PICKS))
    new = sorted(set(picks.tolist()).difference(labelled))
    return new if every_pick or not labelled else new[:1]


def _method(name: str, setting: int) -> type[elms.Method]:
    if name in ELMS:
        return ELMS[name]
    from calibration.evaluation.paper import baselines  # needs the `bench` extra

    forest = baselines.Forest if setting == 1 else baselines.SourceForest
    return {"SVM": baselines.Svm, "RF": forest, "En-SVM": baselines.EnsembleSvm}[name]
