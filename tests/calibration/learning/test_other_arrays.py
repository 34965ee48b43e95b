"""What the default learner must do on any array: choose well, adapt, and know when it is wrong."""

import numpy as np
import pytest

from calibration import Recognizer
from calibration.evaluation.crossval import cross_validate
from calibration.evaluation.lifetime import Conditions, run, stream
from calibration.learning.selection import leave_one_out_error
from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import DEFAULT, TRANSIENTS
from calibration.signals.segmenter import Segmenter
from calibration.sources.rows import Rows
from calibration.sources.synthetic import GASES, SyntheticArray
from edge.daemon.problems import learning_problems


def fit(rows):
    return Recognizer.fit(rows.features, rows.gases)


def accuracy(nose, rows):
    return np.mean([nose.classify(x).best_guess for x in rows.features] == rows.gases)


def rows_of(features, gases):
    return Rows(np.array(features), np.array(gases, str), np.full(len(gases), np.nan))


def test_leave_one_out_equals_refitting_without_each_example():
    rng = np.random.default_rng(0)
    hidden, gases = rng.normal(size=(30, 8)), rng.integers(3, size=30)
    wrong = 0
    for row in range(30):
        rest, targets = np.delete(hidden, row, 0), np.eye(3)[np.delete(gases, row)]
        weights = np.linalg.solve(rest.T @ rest + 0.1 * np.eye(8), rest.T @ targets)
        wrong += (hidden[row] @ weights).argmax() != gases[row]
    assert leave_one_out_error(hidden @ hidden.T, gases, 0.1) == pytest.approx(wrong / 30)


def test_fifty_gases_of_three_examples_are_told_apart_by_the_few_features_that_matter():
    rng = np.random.default_rng(0)
    centres, gases = rng.uniform(10, 20, (50, 3)), np.tile(np.arange(50), 5)
    features = np.hstack([rng.normal(centres[gases], 0.1), rng.uniform(10, 20, (250, 30))])
    rows = rows_of(features, gases)
    nose = fit(rows.take(np.arange(150)))
    assert accuracy(nose, rows.take(np.arange(150, 250))) > 0.9
    twin = Recognizer.from_state(nose.state())
    assert [*map(nose.observe, features[150:])] == [*map(twin.observe, features[150:])]


@pytest.mark.parametrize("channels", [2, 64])
def test_arrays_of_any_width_are_learned(channels):
    array = SyntheticArray(channels)
    assert accuracy(fit(array.rows(90)), array.rows(60)) > (0.95 if channels > 2 else 0.6)


@pytest.mark.parametrize("copied", [np.repeat, np.tile])
def test_copies_of_the_examples_do_not_make_their_gases_unknown(copied):
    rows = SyntheticArray(8).rows(150)
    shown = np.concatenate([np.flatnonzero(rows.gases == gas)[:4] for gas in GASES])

    def share_named(nose):
        return np.mean([nose.classify(x).gas for x in rows.features[90:]] == rows.gases[90:])

    once, thrice = (share_named(fit(rows.take(copied(shown, times)))) for times in (1, 3))
    assert thrice >= once - 0.05 > 0.7


def test_no_gas_is_named_from_features_that_never_varied():
    nose = Recognizer.fit(np.ones((20, 8)), np.repeat(GASES[:4], 5))
    nose.teach(nose.observe(np.ones(8)).exposure_id, GASES[1])
    assert nose.classify(np.ones(8)).gas is None


def test_a_near_tie_between_two_gases_is_never_sure():
    rng = np.random.default_rng(0)
    gases, centres = np.arange(400) % 2, np.array([[10.0, 10.0], [11.0, 11.0]])
    nose = fit(rows_of(rng.normal(centres[gases], 0.2), gases))
    results = [nose.classify([x, x]) for x in np.linspace(10, 11, 201)]
    closest = min(results, key=lambda each: abs(each.scores["0"] - each.scores["1"]))
    assert closest.confidence < 0.75
    assert min(results[0].confidence, results[-1].confidence) > 0.9


def test_random_labels_give_no_confidence_and_are_reported():
    rows = SyntheticArray(4).rows(160)
    rows = rows_of(rows.features, np.random.default_rng(0).permutation(rows.gases))
    nose = fit(rows.take(np.arange(100)))
    results = [nose.observe(x) for x in rows.features[100:]]
    assert np.mean([result.confidence for result in results]) < 1 / 6 + 0.12
    assert np.mean([result.gas is None for result in results]) > 0.95
    assert "estimated accuracy" in learning_problems(nose)[0]
    assert cross_validate(rows, np.arange(160) % 3, fit).learnable is False


def test_copies_of_rows_do_not_flatter_the_cross_validation():
    rng = np.random.default_rng(0)
    rows = rows_of(rng.lognormal(size=(40, 30)), np.arange(40) % 4).take(np.arange(120) // 3)
    assert cross_validate(rows, np.arange(120), fit).learnable is False


def test_a_device_that_is_never_answered_says_so_and_is_seldom_sure_and_wrong():
    array = SyntheticArray(8, seed=4)
    nose = fit(array.rows(120))
    assert learning_problems(nose) == []
    record = run(nose, stream([SyntheticArray(8, seed=5).rows(300)], Conditions(ignored=1)))
    assert record.accuracy < 0.9
    assert np.mean(~record.correct & (record.confidence >= 0.9)) < 0.03
    assert "unanswered" in learning_problems(nose)[-1]
    nose.teach(nose.open_requests[-1], "ethanol")
    assert nose.unanswered == 0


def test_a_young_model_does_not_come_to_name_other_gases():
    rows = SyntheticArray().rows(200)
    taught = np.isin(rows.gases, GASES[:2])
    shown = np.concatenate([np.flatnonzero(rows.gases == gas)[:3] for gas in GASES[:2]])
    nose = fit(rows.take(shown))
    said = np.array([nose.observe(x).gas for x in rows.features])
    assert np.mean((said == rows.gases)[taught]) > 0.75
    assert np.mean([gas is not None for gas in said[~taught]]) < 0.35


def four_gases_and_a_fifth(count, gains=1.0):
    """A model of four gases, and `count` exposures of those and one more."""
    rng = np.random.default_rng(7)
    patterns = rng.lognormal(0, 0.6, (5, 16))
    gases = np.concatenate([np.arange(80) % 4, rng.integers(5, size=count)])
    features = patterns[gases] * rng.lognormal(0, 0.3, (len(gases), 1))
    features *= rng.lognormal(0, 0.08, features.shape)
    nose = fit(rows_of(features[:80], gases[:80]))
    return nose, rows_of(features[80:] * gains, gases[80:])


def test_a_new_gas_stays_unknown_until_it_is_labelled():
    nose, rows = four_gases_and_a_fifth(1000)
    said = np.array([nose.observe(x).gas for x in rows.features[:800]])
    new = rows.gases == "4"
    assert set(said[new[:800]]) == {None}
    assert np.mean((said == rows.gases[:800])[~new[:800]]) > 0.97

    nose = Recognizer.from_state(nose.state(), labels_per_exposure=1)
    assert all(nose.classify(x).unknown for x in rows.features[new])
    for x, gas in zip(rows.features[800:], rows.gases[800:], strict=True):
        if (result := nose.observe(x)).wants_label:
            nose.teach(result.exposure_id, gas)
    assert np.mean([nose.classify(x).gas == "4" for x in rows.features[new]]) > 0.95


def test_a_tight_cluster_of_a_new_gas_is_not_absorbed_by_its_own_first_exposure():
    rng = np.random.default_rng(0)
    patterns, gases = rng.lognormal(0, 0.2, (5, 16)), np.r_[np.arange(120) % 4, [4] * 60]
    features = patterns[gases] * rng.lognormal(0, 0.03, (180, 16))
    nose = fit(rows_of(features[:120], gases[:120]))
    results = [nose.observe(x) for x in features[120:]]
    assert all(result.unknown and result.confidence < 0.9 for result in results)


def test_a_shift_of_the_whole_array_does_not_stay_unknown():
    nose, rows = four_gases_and_a_fifth(600, np.tile([0.6, 1.6], 8))
    unknown = [nose.observe(x).unknown for x in rows.features[rows.gases != "4"]]
    assert unknown[0]
    assert np.mean(unknown[-100:]) < 0.05


def test_a_model_adapts_to_a_twin_without_labels():
    array = SyntheticArray(seed=1)
    nose = fit(array.rows(150))
    for _ in range(5):
        array.shift()
    today, before = array.rows(200), Recognizer.from_state(nose.state())
    nose.adapt()
    for x in array.rows(300).features:
        nose.observe(x)
    assert 1 - accuracy(nose, today) < (1 - accuracy(before, today)) / 2


def test_levels_do_no_harm_when_the_baselines_move():
    array, rng = SyntheticArray(8), np.random.default_rng(0)

    def measure(count, gains):
        exposures, gases = [], [GASES[n % len(GASES)] for n in range(count)]
        for gas in gases:
            values, marks = array.signal(gas, rng.uniform(20, 200))
            events = Segmenter(8, 10.0).feed(values * gains, np.arange(len(marks)) / 10, marks)
            exposures += [event for event in events if isinstance(event, Exposure)]
        return [rows_of([*map(each.extract, exposures)], gases) for each in (TRANSIENTS, DEFAULT)]

    taught, later = measure(48, 1.0), measure(60, rng.lognormal(0, 0.15, 8))
    eight, with_levels = (accuracy(fit(a), b) for a, b in zip(taught, later, strict=True))
    assert taught[1].features.shape[1] == len(DEFAULT.layout(list("abcdefgh")))
    assert with_levels >= eight - 0.05 > 0.7
