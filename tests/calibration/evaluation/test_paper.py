import numpy as np
import pytest

from calibration.evaluation.paper import elms
from calibration.evaluation.paper.domain import Domain
from calibration.evaluation.paper.experiment import ELMS, TARGET_ACCURACY, run_trial
from calibration.evaluation.paper.published import METHODS, PUBLISHED
from calibration.evaluation.paper.tables import tabulate
from calibration.sources.synthetic import SyntheticArray
from calibration.sources.uci import read_uci


@pytest.fixture(scope="module")
def domain():
    """Its 40 hidden units put T's hand-over among setting 1's 50 labels."""
    array = SyntheticArray(channels=4)
    return Domain([array.rows(150, days=400) for _ in range(3)], seed=0, units=40)


@pytest.mark.parametrize("setting", [1, 2, 3])
@pytest.mark.parametrize("kind", ["S", "T"])
def test_online_and_batch_have_no_gap(domain, kind, setting, monkeypatch):
    monkeypatch.setattr(elms, "REFIT_GROWTH", 1.0)
    online, batch = (run_trial(f"{o}DAELM-{kind}", setting, domain) for o in ("O", ""))
    assert online.labels[-1] > 2
    np.testing.assert_array_equal(online.rescored, batch.rescored)
    assert online.test_then_train == batch.test_then_train


def test_online_weights_match_the_batch_solution_on_real_rows(uci):
    domain = Domain([read_uci(uci / f"batch{n}.dat") for n in (4, 5)], seed=0)
    online_s, batch_s, online_t = elms.OnlineS(domain), elms.BatchS(domain), elms.OnlineT(domain)
    labelled = list(range(0, len(domain.target_rows), 8))
    for step in range(len(domain.target_rows)):
        for method in (online_s, batch_s, online_t):
            method.update(step, labelled if step == labelled[-1] else [])
    targets = domain.codes[domain.target.classes[labelled]]
    batch_t = elms.daelm_t(domain.target_rows, labelled, targets, domain.source_weights)
    pairs = (online_s.scores(), batch_s.scores()), (online_t.model.output_weights, batch_t)
    for online, batch in pairs:
        assert np.linalg.norm(online - batch) < 1e-8 * np.linalg.norm(batch)


def test_labelling_follows_the_authors_rules(domain):
    assert run_trial("ODAELM-S", 1, domain).labels[-1] == 50
    trial = run_trial("ODAELM-S", 2, domain)
    added = np.diff(trial.labels, prepend=0)
    events = np.flatnonzero(added)
    assert events[0] >= 2
    assert added[events].tolist() == [2] + [1] * (len(events) - 1)
    # An event follows a step whose model, with one sample more to get wrong, was under the mark.
    assert (trial.rescored[events - 1] * events / (events + 1) < TARGET_ACCURACY).all()


def test_test_then_train_gives_no_credit_for_a_label(domain, monkeypatch):
    def only_labelled(self):
        return np.pad(self.known, ((0, 0), (0, 1)), constant_values=0.5)

    def learn(self, labelled):
        self.known[labelled] = self.domain.codes[self.domain.target.classes[labelled]]

    parts = {"known": np.zeros((150, 6)), "scores": only_labelled, "learn": learn}
    monkeypatch.setitem(ELMS, "parrot", type("Parrot", (elms.Method,), parts))
    trial = run_trial("parrot", 1, domain)
    assert (trial.rescored[-1], trial.test_then_train) == (50 / 150, 0)


def test_every_method_is_tabulated_beside_its_published_number(domain):
    trials = [run_trial(method, 3, domain) for method in METHODS]
    average, final = tabulate(trials)
    assert (average.number, final.number, final.domains) == (5, 6, [2])
    for line, trial in zip(final.lines, trials, strict=True):
        assert line.published == PUBLISHED[6][trial.method][1]
        assert line.average == pytest.approx(100 * trial.rescored[-1])
        assert line.average > 100 / 6
