import numpy as np
import pytest

from calibration import Recognizer
from calibration.evaluation.lifetime import Conditions, run, stream
from calibration.learning.choices import LEARNERS, POLICIES
from calibration.learning.target_model import TargetModel
from calibration.sources.synthetic import SyntheticArray
from calibration.sources.uci import read_uci

SIZE, OUTPUTS, RIDGE, LABELLED, UNLABELLED = 24, 3, 1.0, 100.0, 0.1


def batch_solution(labelled, targets, unlabelled, source):
    """Eq. 17, with case 2 solved in the labelled rows' right singular vectors."""
    basis = np.eye(SIZE)
    if len(labelled) < SIZE:
        _, values, vectors = np.linalg.svd(labelled, full_matrices=False)
        basis = vectors[values > 1e-8 * values[0]]
    pull = UNLABELLED * unlabelled.T @ unlabelled
    gram = RIDGE * np.eye(SIZE) + LABELLED * labelled.T @ labelled + pull
    moments = LABELLED * labelled.T @ targets + pull @ source
    return basis.T @ np.linalg.solve(basis @ gram @ basis.T, basis @ moments)


def new_model(source):
    model = TargetModel(SIZE, OUTPUTS, RIDGE, LABELLED, UNLABELLED)
    model.begin(source)
    return model


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_operations_matches_the_batch_solution_across_the_hand_over(seed):
    rng = np.random.default_rng(seed)
    source = rng.normal(size=(SIZE, OUTPUTS))
    model = new_model(source)
    labelled, targets, unlabelled = np.empty((0, SIZE)), np.empty((0, OUTPUTS)), np.empty((0, SIZE))
    while len(labelled) < 2 * SIZE:
        count = rng.integers(1, 5)
        rows = np.exp(-(rng.normal(size=(count, SIZE)) ** 2))
        operation = rng.choice(["add", "add", "add", "remove", "label", "repeat", "restart"])
        if operation == "add":
            model.add_unlabelled(rows := np.vstack([rows, 0.5 * rows[::-1] ** 2, rows**3]))
            unlabelled = np.vstack([unlabelled, rows])
        elif operation == "remove":
            rows, unlabelled = np.split(rng.permutation(unlabelled), [count])
            model.remove_unlabelled(rows)
        elif operation == "restart":
            state, model = model.state(), new_model(0 * source)
            model.restore(state)
        else:
            rows = labelled[-1:] if operation == "repeat" else rows
            wanted = rng.choice([-1.0, 1.0], (len(rows), OUTPUTS))
            model.add_labelled(rows, wanted)
            labelled, targets = np.vstack([labelled, rows]), np.vstack([targets, wanted])
        assert model.handed_over == (len(labelled) >= SIZE)
        if len(labelled):
            expected = batch_solution(labelled, targets, unlabelled, source)
            error = np.linalg.norm(model.output_weights - expected)
            assert error < 1e-9 * np.linalg.norm(expected)


def test_more_unlabelled_rows_than_the_backlog_holds_are_all_counted():
    rng = np.random.default_rng(0)
    source, rows = rng.normal(size=(SIZE, OUTPUTS)), rng.random((30 * SIZE, SIZE))
    model = new_model(source)
    model.add_unlabelled(rows[OUTPUTS:])
    model.add_labelled(rows[:OUTPUTS], np.eye(OUTPUTS))
    expected = batch_solution(rows[:OUTPUTS], np.eye(OUTPUTS), rows[OUTPUTS:], source)
    np.testing.assert_allclose(model.output_weights, expected, rtol=1e-8)
    assert len(model.state()["sums.rows"]) <= 4 * SIZE


def test_case_2_is_the_papers_formula_where_that_is_well_conditioned():
    rng = np.random.default_rng(1)
    source, labelled, unlabelled = (rng.normal(size=s) for s in [(SIZE, 3), (3, SIZE), (40, SIZE)])
    model = new_model(source)
    model.add_unlabelled(unlabelled)
    model.add_labelled(labelled, np.eye(3))
    p, q = labelled @ labelled.T, labelled @ unlabelled.T
    pq = UNLABELLED * np.linalg.solve(p, q)
    k, right = np.eye(3) + LABELLED * p + pq @ q.T, LABELLED * np.eye(3) + pq @ unlabelled @ source
    np.testing.assert_allclose(model.output_weights, labelled.T @ np.linalg.solve(k, right))


def test_a_new_domain_keeps_nothing_of_the_last():
    rng = np.random.default_rng(2)
    source, rows = rng.normal(size=(SIZE, OUTPUTS)), rng.random((6 * SIZE, SIZE))
    used, fresh = new_model(2 * source), new_model(source)
    used.add_unlabelled(rows)
    used.add_labelled(rows, rng.random((len(rows), OUTPUTS)))
    used.begin(source)
    for model in (used, fresh):
        model.add_unlabelled(rows[3:9])
        model.add_labelled(rows[:3], np.eye(3))
    np.testing.assert_allclose(used.output_weights, fresh.output_weights)


CHOICES = [{"learner": name} for name in LEARNERS] + [{"policy": name} for name in POLICIES]


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_every_choice_follows_drift_and_carries_on_exactly_after_a_restart(choice):
    array = SyntheticArray(channels=4)
    source = array.rows(120)
    first, second = (stream([array.rows(700, days=150)], Conditions(late=5)) for _ in range(2))
    nose = Recognizer.fit(source.features, source.gases, hidden_units=30, **choice)
    frozen = [nose.classify(x).best_guess for x in second.rows.features] == second.rows.gases
    run(nose, first)
    twin = Recognizer.from_state(nose.state())
    record, again = run(nose, second), run(twin, second)
    assert record.labels > 0
    assert record.accuracy > frozen.mean() + 0.05
    np.testing.assert_array_equal(record.confidence, again.confidence)
    np.testing.assert_equal(nose.state(), twin.state())


def test_odaelm_t_over_the_uci_lifetime(uci):
    source, *batches = (read_uci(uci / f"batch{number}.dat") for number in range(1, 11))
    nose = Recognizer.fit(source.features, source.gases, learner="odaelm-t")
    record = run(nose, stream(batches, Conditions(shuffle=0)))
    assert record.accuracy > 0.95
    assert record.labels <= 270
