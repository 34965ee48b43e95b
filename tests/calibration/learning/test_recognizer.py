"""The Recognizer's interface: teaching, correcting, gases, limits and bad input."""

import math
from pathlib import Path

import numpy as np
import pytest

from calibration import Recognizer
from calibration.sources.synthetic import GASES, SyntheticArray


@pytest.fixture
def array():
    return SyntheticArray(channels=8)


@pytest.fixture
def nose(array):
    rows = array.rows(120)
    return Recognizer.fit(rows.features, rows.gases, hidden_units=50)


def sniff(array, gas):
    rows = array.rows(60)
    return rows.features[rows.gases == gas][0]


def same_state(a, b):
    return a.keys() == b.keys() and all(a[key].tobytes() == b[key].tobytes() for key in a)


def test_it_names_each_gas_with_ids_that_rise(nose, array):
    rows = array.rows(50)
    results = [nose.observe(x) for x in rows.features]
    assert [result.gas for result in results] == rows.gases.tolist()
    assert [result.exposure_id for result in results] == list(range(1, 51))
    assert all(0.5 < result.confidence <= 1 and result.ppm is None for result in results)
    assert set(results[0].scores) == set(nose.gases) == set(GASES)
    assert nose.observe(rows.features[0], exposure_id=900).exposure_id == 900
    assert nose.observe(rows.features[0]).exposure_id == 901


def test_classify_gives_the_same_answer_and_changes_nothing(nose, array):
    x, before = sniff(array, "ethanol"), nose.state()
    preview = nose.classify(x)
    nose.classify(x, missing=np.arange(64) < 8)
    assert same_state(before, nose.state())
    assert preview.scores == nose.observe(x).scores


def test_a_new_gas_is_learned_from_one_late_unasked_label(nose, array):
    other = SyntheticArray(channels=8, seed=9)
    x = sniff(other, "ethanol")
    first = nose.observe(x, ask=False)
    for each in array.rows(30).features:
        nose.observe(each)
    nose.teach(first.exposure_id, "coffee")
    assert nose.classify(x).gas == nose.label_of(first.exposure_id) == "coffee"


def test_a_repeated_label_counts_once_whatever_its_case(nose, array):
    number = nose.observe(sniff(array, "ethanol")).exposure_id
    nose.teach(number, "ethanol", 50)
    once = nose.state()
    nose.teach(number, " Ethanol")
    nose.teach(number, "ethanol", 50)
    assert same_state(once, nose.state())
    assert nose.labels == 1


def test_a_correction_leaves_no_trace_of_the_slip(nose, array):
    x = sniff(array, "ethanol")
    number = nose.observe(x).exposure_id
    twin = Recognizer.from_state(nose.state())
    for each, slip in (nose, "etanol"), (twin, "toluene"):
        each.teach(number, slip)
        each.teach(number, "ethanol")
    assert nose.classify(x) == twin.classify(x)
    assert (nose.labels, set(nose.gases)) == (1, set(GASES))


def test_a_withdrawn_label_has_no_effect_and_can_be_given_again(nose, array):
    x = sniff(array, "ethanol")
    before = nose.observe(x, ask=False)  # or the model would keep its own guess at it
    nose.teach(before.exposure_id, "toluene")
    assert nose.classify(x).scores != pytest.approx(before.scores, abs=0.1)
    nose.withdraw(before.exposure_id)
    assert nose.classify(x).scores == pytest.approx(before.scores)
    assert (nose.labels, nose.label_of(before.exposure_id)) == (0, None)
    nose.teach(before.exposure_id, "ethanol")
    assert nose.labels == 1


def test_renaming_and_forgetting_leave_the_other_gases_alone(nose, array):
    first, second = nose.gases[:2]
    number = nose.observe(sniff(array, second)).exposure_id
    nose.teach(number, second)
    nose.rename(second, "solvent")
    nose.forget(first)
    assert nose.label_of(number) == nose.classify(sniff(array, second)).gas == "solvent"
    assert first not in nose.classify(sniff(array, first)).scores
    for gas in nose.gases[1:]:
        nose.forget(gas)
    assert nose.observe(sniff(array, first)).reason == "untrained"


def test_from_nothing_it_asks_until_it_knows_two_gases_and_then_learns_them_all(array):
    nose, rows, right = Recognizer.untrained(64), array.rows(150), []
    for x, gas in zip(rows.features, rows.gases, strict=True):
        result = nose.observe(x)
        assert (
            (result.best_guess is None) == (result.reason == "untrained") == (len(nose.gases) < 2)
        )
        right.append(result.best_guess == gas)
        if result.wants_label:
            nose.teach(result.exposure_id, gas)
    assert np.mean(right[-75:]) >= 0.97
    assert nose.labels < 60


def test_a_sensor_that_was_dead_at_first_is_used_once_it_lives():
    rng, nose = np.random.default_rng(0), Recognizer.untrained(2)
    for step in range(40):
        x = [rng.uniform(1, 2), 0 if step < 6 else 1 + 4 * (step % 2)]
        nose.teach(nose.observe(x).exposure_id, "ab"[step % 2])
    assert [nose.classify([1.5, value]).best_guess for value in (1, 5)] == ["a", "b"]


def test_a_sensor_that_was_dead_at_calibration_does_no_harm_when_it_comes_back(array):
    rows, later = array.rows(120), array.rows(50)
    rows.features[:, :8] = 0
    nose = Recognizer.fit(rows.features, rows.gases)
    results = [nose.observe(x) for x in later.features]
    assert [result.best_guess for result in results] == later.gases.tolist()
    assert np.mean([result.gas is None for result in results]) < 0.05


@pytest.mark.parametrize("missing", [np.arange(64) < 8, np.arange(64) % 8 >= 5])
def test_missing_features_are_not_read(nose, array, missing):
    rows = array.rows(100)
    rows.features[:, missing] = np.nan
    results = [nose.observe(x, missing=missing) for x in rows.features]
    assert np.mean([result.gas for result in results] == rows.gases) >= 0.97
    nose.teach(results[0].exposure_id, rows.gases[0])
    assert np.isnan(rows.features[:, missing]).all()
    assert np.isfinite(nose.state()["examples.features"]).all()


def test_old_labels_make_room_but_a_rare_gas_keeps_its_own():
    rng, nose = np.random.default_rng(0), Recognizer.untrained(3, max_labels=512, hidden_units=8)
    for step in range(700):
        x = rng.uniform(1, 1.1, 3) * (1 if step else 9)
        nose.teach(nose.observe(x).exposure_id, "common" if step else "rare")
    assert nose.labels == 700
    assert len(nose.state()["examples.gases"]) <= 512
    assert nose.classify([9.5, 9.5, 9.5]).best_guess == nose.label_of(1) == "rare"
    with pytest.raises(ValueError, match="too old"):
        nose.teach(2, "rare")


def test_a_gas_past_the_limit_is_refused():
    nose = Recognizer.fit([[1], [2]], ["a", "b"], max_gases=2)
    with pytest.raises(ValueError, match="limit is 2 gases"):
        nose.teach(nose.observe([3]).exposure_id, "c")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda nose: nose.observe(np.ones(5)), "expected 64 features"),
        (lambda nose: nose.observe(["a"] * 64), "numbers"),
        (lambda nose: nose.observe(np.r_[np.ones(63), np.nan]), "feature 63 is nan"),
        (lambda nose: nose.observe(np.full(64, 1e300)), "feature 0"),
        (lambda nose: nose.observe(np.ones(64), math.inf), "time"),
        (lambda nose: nose.observe(np.ones(64), "noon"), "time"),
        (lambda nose: nose.observe(np.ones(64), exposure_id=1), "from 2"),
        (lambda nose: nose.observe(np.ones(64), missing=[3]), "64 booleans"),
        (lambda nose: nose.observe(np.ones(64), missing=np.ones(64, bool)), "every feature"),
        (lambda nose: nose.teach(7, "new"), "exposure 7 is unknown"),
        (lambda nose: nose.teach(2**70, "new"), "exposure_id"),
        (lambda nose: nose.teach(1.5, "new"), "whole number"),
        (lambda nose: nose.teach(1, " "), "printable"),
        (lambda nose: nose.teach(1, "a\nb"), "printable"),
        (lambda nose: nose.teach(1, "x" * 65), "1 to 64"),
        (lambda nose: nose.teach(1, None), "text"),
        (lambda nose: nose.teach(1, "new", -1), "ppm"),
        (lambda nose: nose.teach(1, "new", math.inf), "ppm"),
        (lambda nose: nose.withdraw(1), "no label"),
        (lambda nose: nose.skip(9), "no open request"),
        (lambda nose: nose.rename("ethanol", "Toluene"), "already"),
        (lambda nose: nose.forget("tea"), "known gases are"),
    ],
)
def test_a_refused_call_says_why_and_changes_nothing(nose, array, call, message):
    nose.observe(sniff(array, "ethanol"))
    before = nose.state()
    with pytest.raises(ValueError, match=message):
        call(nose)
    assert same_state(before, nose.state())


@pytest.mark.parametrize(
    ("features", "labels", "options", "message"),
    [
        ([1, 2], "ab", {}, "one row for each"),
        ([[1], [2, 3]], "ab", {}, "numbers"),
        ([[], []], "ab", {}, "1 to 4096 features"),
        ([[1], [math.inf]], "ab", {}, "row 1: feature 0"),
        ([[1], [2]], "abc", {}, "2 rows of features, but 3 labels"),
        ([[1], [2]], "aa", {}, "two gases"),
        ([[1], [2]], "ab", {"ppm": [1]}, "2 values"),
        ([[1], [2]], "ab", {"sede": 1}, "sede"),
        ([[1], [2]], "ab", {"learner": "magic"}, "magic"),
        ([[1], [2]], "ab", {"labels_per_day": math.nan}, "labels_per_day"),
    ],
)
def test_a_bad_calibration_is_refused(features, labels, options, message):
    with pytest.raises(ValueError, match=message):
        Recognizer.fit(features, list(labels), **options)


@pytest.mark.parametrize("value", [0.0, 1e-300, -1e100, 1e100])
def test_a_long_run_of_one_extreme_input_leaves_it_sound(nose, array, value):
    for step in range(300):
        result = nose.observe(np.full(64, value))
        assert 0 <= result.confidence <= 1
        if step % 50 == 0:
            nose.teach(result.exposure_id, "fault", 1.0)
    assert not nose.repair()
    assert nose.classify(sniff(array, "ethanol")).best_guess == "ethanol"


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "python.md").read_text()
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["result"].gas == names["gas"]
    assert 0 < names["nose"].labels < 100
