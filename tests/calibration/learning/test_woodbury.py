import numpy as np
import pytest

from calibration.learning.woodbury import Woodbury

RIDGE = 0.1


def normal_equations(rows, targets, weights):
    gram = RIDGE * np.eye(rows.shape[1]) + rows.T @ (weights[:, None] * rows)
    return gram, rows.T @ (weights[:, None] * targets)


def problem(count, size, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, size)), rng.normal(size=(count, 3)), rng.uniform(1, 30, count)


def assert_solves(model, gram, moments, tolerance=1e-8):
    for got, expected in [
        (model.output_weights, np.linalg.solve(gram, moments)),
        (model.inverse_gram(), np.linalg.inv(gram)),
    ]:
        assert np.linalg.norm(got - expected) <= tolerance * np.linalg.norm(expected)


def test_ten_thousand_updates_of_mixed_rank_match_the_batch_solution():
    rng = np.random.default_rng(1)
    size = 329
    mixing = rng.normal(size=(12, size))  # few causes and many inputs, as on a real array
    model = Woodbury(size, 3, RIDGE)
    gram, moments = RIDGE * np.eye(size), np.zeros((size, 3))
    for _ in range(20):
        ranks = rng.choice([1, 1, 1, 2, 3, 8, 40], size=500, p=[0.3] * 3 + [0.04, 0.03, 0.02, 0.01])
        rows = np.cos(0.1 * rng.normal(size=(ranks.sum(), 12)) @ mixing) / np.sqrt(size)
        targets = np.eye(3)[rng.integers(3, size=len(rows))]
        for block in np.split(np.arange(len(rows)), np.cumsum(ranks)[:-1]):
            model.update(rows[block], targets[block], 30.0)
        gram += 30.0 * rows.T @ rows
        moments += 30.0 * rows.T @ targets
    assert_solves(model, gram, moments)


@pytest.mark.parametrize("size", [1, 15, 16, 17, 70])
def test_a_negative_weight_takes_rows_out(size):
    rows, targets, weights = problem(150, size)
    model = Woodbury(size, 3, RIDGE)
    model.update(rows, targets, weights)
    model.update(rows[100:], targets[100:], -weights[100:])
    assert_solves(model, *normal_equations(rows[:100], targets[:100], weights[:100]))


def test_reading_the_model_counts_held_back_updates():
    rows, targets, weights = problem(45, 37)
    model = Woodbury(37, 3, RIDGE)
    model.update(rows, targets, weights)
    gram, moments = normal_equations(rows, targets, weights)
    row, outputs = np.linspace(-1, 1, 37), np.empty(2)
    assert model.assess(row, outputs) == pytest.approx(row @ np.linalg.solve(gram, row))
    assert outputs == pytest.approx(row @ np.linalg.solve(gram, moments)[:, :2])
    assert model.solve(rows) == pytest.approx(np.linalg.solve(gram, rows.T).T)


def test_growing_adds_inputs_between_updates():
    rows, targets, weights = problem(200, 50)
    rows[:100, 45:] = 0.0
    gram, moments = normal_equations(rows[:100], targets[:100], weights[:100])
    model = Woodbury(0, 3, capacity=50)
    for size in range(50):
        model.grow(gram[size, :size], gram[size, size], moments[size])
    model.update(rows[100:], targets[100:], weights[100:])
    assert_solves(model, *normal_equations(rows, targets, weights))
    with pytest.raises(ValueError, match="already has"):
        model.grow(np.zeros(50), 1.0, np.zeros(3))


def test_refactoring_to_a_smaller_size_leaves_nothing_behind():
    model = Woodbury(40, 3, RIDGE)
    model.update(*problem(50, 40))
    rows, targets, weights = problem(60, 21)
    model.refactor(*normal_equations(rows[:20], targets[:20], weights[:20]))
    model.update(rows[20:], targets[20:], weights[20:])
    assert_solves(model, *normal_equations(rows, targets, weights))


def test_fading_scales_everything_learned():
    rows, targets, weights = problem(40, 20)
    model = Woodbury(20, 3, RIDGE)
    model.update(rows, targets, weights)
    model.fade(0.9)
    gram, moments = normal_equations(rows, targets, weights)
    assert_solves(model, 0.9 * gram, 0.9 * moments)


def test_fading_without_end_stays_accurate():
    rows, targets, weights = problem(1500, 10)
    model = Woodbury(10, 3, RIDGE)
    for row, target, weight in zip(rows, targets, weights, strict=True):
        model.fade(0.95)
        model.update(row[None], target[None], weight)
    gram, moments = normal_equations(rows, targets, weights * 0.95 ** np.arange(1500)[::-1])
    assert_solves(model, gram - RIDGE * np.eye(10), moments)


@pytest.mark.parametrize(("value", "weight"), [(1.0, -1e3), (np.nan, 1.0), (np.inf, 1.0)])
def test_an_impossible_row_is_refused_and_the_model_carries_on(value, weight):
    rows, targets, weights = problem(70, 20)
    model = Woodbury(20, 3, RIDGE)
    model.update(rows[:5], targets[:5], weights[:5])
    with pytest.raises(np.linalg.LinAlgError):
        model.update(np.full((1, 20), value), targets[:1], weight)
    model.update(rows[5:], targets[5:], weights[5:])
    assert_solves(model, *normal_equations(rows, targets, weights))


def test_rows_of_another_shape_never_reach_a_kernel():
    model = Woodbury(20, 3)
    with pytest.raises(ValueError, match="do not fit"):
        model.update(np.ones((1, 99)), np.ones((1, 3)))
    with pytest.raises(ValueError, match="do not fit"):
        model.assess(np.ones(20), np.empty(4))


def test_a_restored_model_goes_on_bit_for_bit():
    rows, targets, weights = problem(100, 37)
    model, twin = Woodbury(37, 3, RIDGE), Woodbury(37, 3)
    model.update(rows[:41], targets[:41], weights[:41])
    twin.restore(model.state())
    for each in model, twin:
        each.update(rows[41:], targets[41:], weights[41:])
    assert np.array_equal(model.output_weights, twin.output_weights)
