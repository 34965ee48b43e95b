"""Whole learners beside their peers, on the UCI batches: python -m benchmarks learners"""

from functools import partial

from benchmarks.peers import AdaptiveForest, Svm
from benchmarks.timing import Row, seconds
from benchmarks.uci import uci_batches
from calibration import Recognizer
from calibration.evaluation import lifetime
from calibration.evaluation.paper.domain import LABELLED_WEIGHT, UNLABELLED_WEIGHT, Domain
from calibration.evaluation.paper.elms import daelm_t
from calibration.learning.paper_policies import MAX_PICKS, kennard_stone
from calibration.learning.target_model import TargetModel

REFIT_EVERY = 90  # batch DAELM-T is timed at one sample in so many, and the total estimated


def target_domain(batches):
    """Setting 1 on batch 10, from scaled inputs to β_T after each sample, with L = 1000."""
    domain = Domain(batches, seed=0)
    inputs, targets = domain.target.inputs, domain.codes[domain.target.classes]
    picks = set(kennard_stone(inputs, MAX_PICKS).tolist())
    model = TargetModel(domain.units, len(domain.codes), 1.0, LABELLED_WEIGHT, UNLABELLED_WEIGHT)

    def online():
        model.begin(domain.source_weights)
        for step in range(len(inputs)):
            row = domain.hidden(inputs[step : step + 1])
            model.add_unlabelled(row)
            if step in picks:
                model.remove_unlabelled(row)
                model.add_labelled(row, targets[step : step + 1])

    def batch():
        for step in range(REFIT_EVERY // 2, len(inputs), REFIT_EVERY):
            labelled = sorted(pick for pick in picks if pick <= step)
            rows = domain.hidden(inputs[: step + 1])
            daelm_t(rows, labelled, targets[labelled], domain.source_weights)

    peer = f"batch DAELM-T refitted at each sample (estimated from one in {REFIT_EVERY})"
    theirs = REFIT_EVERY * seconds(batch, rounds=3)
    return Row("ODAELM-T on batch 10", peer, seconds(online), theirs, must=200, aim=1000)


def lifetime_protocol(batches):
    """Calibration and one shuffle. The forest has River's default size and settings."""
    source, stream = batches[0], lifetime.stream(batches[1:], lifetime.Conditions(shuffle=0))
    ours = seconds(lambda: lifetime.run(Recognizer.fit(source.features, source.gases), stream))

    def beside(name, new, must, aim):
        theirs = seconds(lambda: lifetime.run(new(), stream), rounds=2)
        return Row("lifetime protocol through `Recognizer`", name, ours, theirs, must, aim)

    forest = partial(AdaptiveForest, source, threshold=0.6, weight=1, passes=1)
    svm = partial(Svm, source, threshold=1, weight=3, c=100, gamma=0.001)
    return [
        beside("River's adaptive random forest", forest, must=2, aim=4),
        beside("an SVM refitted at each label", svm, must=10, aim=30),
    ]


def measure() -> list[Row]:
    batches = uci_batches()
    return [target_domain(batches), *lifetime_protocol(batches)]
