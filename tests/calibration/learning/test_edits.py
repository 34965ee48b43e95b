"""Editing labels, and rebuilding a Recognizer from its facts."""

import copy

import numpy as np
import pytest

from calibration import Recognizer
from calibration.sources.synthetic import SyntheticArray
from calibration.sources.uci import read_uci


def accuracy(nose, rows):
    return np.mean([nose.classify(x).best_guess for x in rows.features] == rows.gases)


@pytest.fixture(scope="module")
def drifted():
    """A model that has followed an ageing array on one label, the rows of today, and that label."""
    array = SyntheticArray(seed=4)
    source, life = array.rows(120), array.rows(3000, 1000)
    nose = Recognizer.fit(source.features, source.gases, ppm=source.ppm)
    frozen = Recognizer.from_state(nose.state())
    nose.teach(nose.observe(life.features[0]).exposure_id, life.gases[0], 50)
    for x in life.features[1:]:
        nose.observe(x)
    today = array.rows(300)
    assert accuracy(nose, today) > accuracy(frozen, today) + 0.15
    return nose.state(), today, str(life.gases[0])


def add_and_forget(nose, gas):
    nose.teach(nose.observe(-nose.example_of(1).features).exposure_id, "typo")
    nose.forget("typo")


EDITS = {
    "ppm": lambda nose, gas: nose.teach(1, gas, 60),
    "no ppm": lambda nose, gas: nose.remove_ppm(1),
    "withdrawal": lambda nose, gas: nose.withdraw(1),
    "typo and merge": lambda nose, gas: (nose.teach(1, "typo"), nose.merge("typo", gas)),
    "forget": add_and_forget,
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_small_edit_keeps_drift_tracking(drifted, edit):
    state, today, gas = drifted
    nose = Recognizer.from_state(state)
    before = accuracy(nose, today)
    EDITS[edit](nose, gas)
    assert accuracy(nose, today) >= before - 0.02


def test_a_change_of_ppm_on_real_drift_changes_no_guess(uci):
    source, *batches = (read_uci(uci / f"batch{number}.dat") for number in range(1, 8))
    nose, random = Recognizer.fit(source.features, source.gases), np.random.default_rng(0)
    for batch in batches:
        for row in random.permutation(len(batch)):
            if (result := nose.observe(batch.features[row])).wants_label and not nose.labels:
                nose.teach(result.exposure_id, batch.gases[row], 50)
    ((number, _, gas, _),) = nose.examples()[-1:]
    before, withdrawn = accuracy(nose, batches[-1]), Recognizer.from_state(nose.state())
    nose.teach(number, gas, 60)
    assert accuracy(nose, batches[-1]) == before
    withdrawn.withdraw(number)
    assert accuracy(withdrawn, batches[-1]) >= before - 0.03


def test_withdrawing_a_wrong_label_removes_what_was_guessed_from_it():
    array = SyntheticArray(channels=8)
    source, rows = array.rows(150), array.rows(1500)
    source = source.take(source.gases != "methane")
    nose, methane = (
        Recognizer.fit(source.features, source.gases),
        rows.take(rows.gases == "methane"),
    )
    for x in methane.features[:6]:
        nose.teach(nose.observe(x).exposure_id, "ethanol")
    for x in rows.features:
        nose.observe(x)
    for number in range(1, 7):
        nose.teach(number, "methane")
    assert accuracy(nose, methane) > 0.9


def test_merging_moves_every_example_and_a_refused_merge_changes_nothing():
    rows = SyntheticArray(channels=4).rows(90)
    nose = Recognizer.fit(rows.features, rows.gases)
    before = copy.deepcopy(nose.state())
    for gas, into, cause in [("ethanol", "Ethanol", "one gas already"), ("ethanol", "x", "no gas")]:
        with pytest.raises(ValueError, match=cause):
            nose.merge(gas, into)
    np.testing.assert_equal(nose.state(), before)
    nose.merge("ethanol", "toluene")
    merged = np.where(rows.gases == "ethanol", "toluene", rows.gases)
    assert [example.gas for example in nose.examples()] == merged.tolist()
    assert "ethanol" not in nose.gases


def test_a_recognizer_is_rebuilt_from_its_facts():
    array = SyntheticArray(channels=4)
    source, rows = array.rows(90), array.rows(80, 400)
    nose = Recognizer.fit(source.features, source.gases, ppm=source.ppm)
    for x, gas in zip(rows.features, rows.gases, strict=True):
        if (number := nose.observe(x).exposure_id) % 4 == 0:
            nose.teach(number, gas)
    nose.withdraw(8, request=True)
    rebuilt = Recognizer.from_examples(32, nose.examples(), nose.unlabelled())
    np.testing.assert_equal(rebuilt.examples(), nose.examples())
    np.testing.assert_equal(rebuilt.unlabelled(), nose.unlabelled())
    assert 8 in rebuilt.open_requests
    assert rebuilt.labels == nose.labels == 19
    assert rebuilt.observe(rows.features[0]).exposure_id == 81
    today = array.rows(200)
    assert accuracy(rebuilt, today) > accuracy(Recognizer.fit(source.features, source.gases), today)


def test_a_state_of_another_cache_version_is_rebuilt_without_reading_the_cache(drifted):
    state = {key: array for key, array in drifted[0].items() if not key.startswith("model.")}
    nose = Recognizer.from_state(state | {"cache_version": np.array(0)})
    assert nose.label_of(1) == drifted[2]
    assert nose.classify(nose.example_of(1).features).best_guess == drifted[2]
