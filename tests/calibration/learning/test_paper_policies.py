import numpy as np
import pytest

from calibration import Recognizer
from calibration.learning.paper_policies import kennard_stone, labelling_chance


def test_kennard_stone_starts_in_the_middle_and_then_goes_farthest():
    points = np.array([[0.0], [1.0], [4.0], [5.0], [12.0]])
    assert kennard_stone(points, 4).tolist() == [2, 4, 0, 1]


def test_kennard_stone_picks_no_point_twice():
    assert sorted(kennard_stone(np.ones((3, 2)), 50)) == [0, 1, 2]


def test_equation_6():
    assert labelling_chance(0, 7) == 0.5
    assert labelling_chance(2, 10) == pytest.approx(0.64)
    assert labelling_chance(2, 10, error=0.25) == pytest.approx(0.16)


def two_clusters(count, rng):
    side = rng.integers(2, size=count)
    return 10 + 5 * side[:, None] + rng.normal(0, 0.3, (count, 4)), np.array(["a", "b"])[side]


def requests(policy, features, answers, **options):
    """Which exposures are asked about, with a budget that never runs out."""
    source = two_clusters(60, np.random.default_rng(1))
    nose = Recognizer.fit(*source, policy=policy, labels_per_exposure=1, hidden_units=20, **options)
    asked = []
    for number, (x, gas) in enumerate(zip(features, answers, strict=True)):
        if (result := nose.observe(x)).wants_label:
            nose.teach(result.exposure_id, gas)
            asked.append(number)
    return asked


def test_the_kennard_stone_policy_asks_about_an_outlier_once():
    features, gases = two_clusters(600, np.random.default_rng(0))
    features[[500, 510]] = [10, 15, 10, 15]
    asked = requests("kennard-stone", features, gases)
    assert 500 in asked
    assert 510 not in asked
    assert len(asked) < 80


def test_feedback_asks_less_while_the_answers_agree_but_never_stops():
    rng = np.random.default_rng(0)
    features, gases = two_clusters(2000, rng)
    agreeing = requests("equation-6-feedback", features, gases)
    assert len(agreeing) < 0.9 * len(requests("equation-6", features, gases))
    assert len(agreeing) < len(requests("equation-6-feedback", features, rng.permutation(gases)))
    assert agreeing[-1] > 1800
