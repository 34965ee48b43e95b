import numpy as np
import pytest

from calibration import Recognizer
from calibration.evaluation.crossval import FOLDS, cross_validate, splits
from calibration.sources.rows import Rows


def fit(rows):
    return Recognizer.fit(rows.features, rows.gases.tolist())


@pytest.mark.parametrize(("count", "folds"), [(12, 12), (300, FOLDS)])
def test_each_row_is_tested_once_and_no_group_is_split(count, folds):
    groups = np.random.default_rng(0).permutation(np.arange(count).repeat(3))
    gases = np.array(["a", "b", "c"])[groups % 3]
    masks = list(splits(gases, groups))
    assert len(masks) == folds
    assert (np.sum(masks, axis=0) == 1).all()
    for tested in masks:
        assert not set(groups[tested]) & set(groups[~tested])
        assert set(gases[~tested]) == {"a", "b", "c"}


def test_remembering_a_recording_earns_nothing():
    groups = np.arange(30).repeat(4)
    features = np.random.default_rng(0).normal(size=(30, 16))[groups]
    features += np.random.default_rng(1).normal(0, 0.01, features.shape)
    rows = Rows(features, np.array(["a", "b", "c"])[groups % 3], np.full(120, np.nan))
    assert cross_validate(rows, np.arange(120), fit).accuracy > 0.9
    honest = cross_validate(rows, groups, fit)
    assert honest.accuracy < 0.6
    assert honest.confusions.total() == round(120 * (1 - honest.accuracy))


def test_a_gas_with_one_group_is_trained_on_but_not_scored():
    rows = Rows(
        np.eye(2)[[0, 0, 1, 1]] * [[1], [1.1], [1], [1.1]],
        np.array(["a", "a", "b", "b"]),
        np.full(4, np.nan),
    )
    partly = cross_validate(rows, np.array([0, 1, 2, 2]), fit)
    assert (partly.truth, partly.untested) == (["a", "a"], ["b"])
    assert cross_validate(rows, np.array([0, 0, 1, 1]), fit).accuracy is None


def test_a_place_is_held_out_with_all_its_gases():
    gases = np.array(["a", "b", "a", "b", "c"])
    rows = Rows(
        np.eye(3)[[0, 1, 0, 1, 2]] * [[1], [1], [1.1], [1.1], [1]], gases, np.full(5, np.nan)
    )
    scored = cross_validate(rows, np.array([0, 0, 1, 1, 1]), fit)
    assert (scored.folds, scored.truth, scored.untested) == (2, ["a", "b", "a", "b"], ["c"])
