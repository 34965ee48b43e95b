"""When the Recognizer asks, what that costs, and how long a request lasts."""

import numpy as np
import pytest

from calibration import Recognizer
from calibration.learning.budget import DAY
from calibration.sources.synthetic import SyntheticArray
from calibration.sources.uci import read_uci


@pytest.fixture
def array():
    return SyntheticArray(channels=8)


def calibrated(array, **options):
    rows = array.rows(150)
    return Recognizer.fit(rows.features, rows.gases, hidden_units=50, **options)


def strangers(count):
    return np.random.default_rng(0).lognormal(0, 3, (count, 64))


def test_an_unknown_exposure_is_asked_about_once_while_the_answer_is_awaited(array):
    nose, (x,) = calibrated(array), strangers(1)
    first, second = nose.observe(x), nose.observe(x)
    assert (first.gas, first.reason, first.wants_label) == (None, "unknown", True)
    assert first.best_guess in nose.gases
    assert (second.gas, second.wants_label) == (None, False)
    assert any(nose.observe(x).wants_label for _ in range(130))


def test_the_budget_bounds_requests_and_refills_with_time(array):
    nose = calibrated(array, label_burst=5, labels_per_exposure=0, labels_per_day=0.5)
    for x in strangers(100):
        nose.observe(x, 0.0)
    left = nose.budget
    assert 0 < len(nose.open_requests) == 5 - left
    familiar = array.rows(1).features[0]
    budgets = []
    for time in (2 * DAY, -1e9, 1e9):  # two days, then a clock that jumps both ways
        nose.observe(familiar, time, ask=False)
        budgets.append(nose.budget)
    assert budgets == [left + 1, left + 1, 5]


def test_refilling_the_budget(array):
    nose = calibrated(array)
    nose.observe(strangers(1)[0])
    assert nose.budget == nose.options.label_burst - 1
    nose.refill_budget()
    assert nose.budget == nose.options.label_burst


def test_without_asking_nothing_is_requested_or_learned(array):
    nose, probe = calibrated(array), array.rows(1).features[0]
    before = nose.classify(probe).scores
    for x in [*array.rows(200, 200).features, *strangers(5)]:
        assert not nose.observe(x, ask=False).wants_label
    assert nose.classify(probe).scores == before
    assert nose.open_requests == ()


def test_a_request_outlasts_the_recent_exposures(array):
    nose = calibrated(array, max_recent=10)
    asked = nose.observe(strangers(1)[0]).exposure_id
    unasked, *_ = (nose.observe(x, ask=False).exposure_id for x in array.rows(11).features)
    with pytest.raises(ValueError, match="too old"):
        nose.teach(unasked, "ethanol")
    nose.teach(asked, "smoke")
    assert nose.open_requests == ()


def test_requests_expire_or_are_skipped_and_can_still_be_answered_while_recent(array):
    nose = calibrated(array, max_requests=3)
    asked = [result.exposure_id for result in map(nose.observe, strangers(8)) if result.wants_label]
    assert len(asked) > 3
    nose.skip(asked[-2])
    assert nose.open_requests == (asked[-3], asked[-1])
    nose.teach(asked[0], "smoke")
    nose.teach(asked[-2], "smoke")
    assert nose.labels == 2


def test_a_steady_array_gets_a_spot_check_now_and_then(array):
    nose, rows, reasons = calibrated(array), array.rows(1000), []
    for day, (x, gas) in enumerate(zip(rows.features, rows.gases, strict=True)):
        result = nose.observe(x, day * DAY)
        if result.wants_label:
            reasons.append(result.reason)
            nose.teach(result.exposure_id, gas)
    assert "spot_check" in reasons
    assert len(reasons) < 50


def test_a_spare_budget_is_spent_before_names_are_withheld_for_lack_of_checks():
    array = SyntheticArray()
    source, life = array.rows(200), array.rows(2000, days=700)
    nose, named = Recognizer.fit(source.features, source.gases), []
    for x, gas in zip(life.features, life.gases, strict=True):
        named.append((result := nose.observe(x)).gas == gas)
        if result.wants_label:
            nose.teach(result.exposure_id, gas)
    assert np.mean(named[-500:]) > 0.97
    assert nose.labels < 20


def test_a_drifted_gas_in_a_long_run_is_asked_about_and_named_again(uci):
    source, *batches = (read_uci(uci / f"batch{number}.dat") for number in (1, 2, 3))
    nose, named = Recognizer.fit(source.features, source.gases), []
    for batch in batches:
        for x, gas in zip(batch.features, batch.gases, strict=True):
            named.append((result := nose.observe(x)).gas == gas)
            if result.wants_label:
                nose.teach(result.exposure_id, gas)
    assert np.mean(named) > 0.95
