import numpy as np
import pytest

from calibration.learning.aos_elm import MEMORY, RIDGE, AosElm, DuOsElm, FosElm, OsElm

SIZE = 8


def ridge_fit(rows, targets):
    return np.linalg.solve(rows.T @ rows + RIDGE * np.eye(SIZE), rows.T @ targets)


def taught(kind, rows, targets, first=20):
    elm = kind(SIZE, targets.shape[1])
    elm.fit(rows[:first], targets[:first])
    for row, target in zip(rows[first:], targets[first:], strict=True):
        elm.learn(row, target)
    return elm


@pytest.mark.parametrize(("kind", "kept"), [(OsElm, 700), (FosElm, MEMORY)])
def test_it_is_the_ridge_fit_of_the_rows_that_it_keeps(kind, kept):
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(size=(700, SIZE)), rng.normal(size=(700, 2))
    expected = ridge_fit(rows[-kept:], targets[-kept:])
    np.testing.assert_allclose(taught(kind, rows, targets).model.output_weights, expected, 1e-7)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_only_os_elm_saturates_on_a_regression_that_changes(scale):
    rng = np.random.default_rng(0)
    rows, (before, after) = rng.normal(size=(5000, SIZE)), rng.normal(size=(2, SIZE, 1))
    targets = np.vstack([rows[:4500] @ before, rows[4500:] @ after])
    targets = scale * (targets + rng.normal(0, 0.1, targets.shape))

    def share_unlearned(kind):
        weights = taught(kind, rows, targets).model.output_weights / scale
        return np.linalg.norm(weights - after) / np.linalg.norm(before - after)

    assert share_unlearned(OsElm) > 0.8
    assert max(map(share_unlearned, (FosElm, DuOsElm, AosElm))) < 0.1


def test_aos_elm_does_not_wind_up_on_one_input_for_ever():
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(size=(15_000, SIZE)), rng.normal(size=(15_000, 1))
    rows[20:, 1:] = 0.0
    model = taught(AosElm, rows, targets).model
    assert np.linalg.eigvalsh(model.inverse_gram()).max() < 2.01 / RIDGE
    first_fit = ridge_fit(rows[:20], targets[:20])
    np.testing.assert_allclose(model.output_weights[1:], first_fit[1:], atol=1e-3)


def test_ald_skips_a_familiar_row_unless_its_target_is_new():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, SIZE)) * (np.arange(SIZE) > 0)
    elm = taught(AosElm, rows, rows[:, 1:2] + rng.normal(0, 0.1, (400, 1)))

    def changes(row, offset):
        before = elm.model.inverse_gram()
        elm.learn(row, elm.model.predict(row) + offset)
        return not np.array_equal(before, elm.model.inverse_gram())

    assert not changes(rows.mean(axis=0) + 0.3 * rows[0], 0.0)
    assert changes(0.3 * rows[0], 5.0)
    assert changes(np.eye(SIZE)[0], 0.0)
