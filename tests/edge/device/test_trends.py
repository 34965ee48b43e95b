"""The daily summaries and the map of the gases."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from edge import clock
from edge.device import trends
from tests.device import calibrate, crashed_copy, exposure_of, open_desk

START = datetime(2026, 1, 1, 12, tzinfo=UTC)


def on(day):
    return clock.simulated(START + timedelta(days=day))


def sniff(desk, gas="ethanol", gains=1.0):
    """As the daemon does, with each sensor's relative response scaled by `gains`."""
    desk.commands.trends.tick()
    desk.pipeline.onset()
    exposure = exposure_of(desk.array, gas)
    result = desk.pipeline.process(exposure)
    transients = exposure.transients.copy()
    transients[:, 1] = 1 + (transients[:, 1] - 1) * gains
    desk.commands.trends.add_result(result, replace(exposure, transients=transients))
    return result


def test_days_are_counted_and_outlast_a_kill(state, tmp_path):
    array = calibrate(state)
    with open_desk(state, array) as desk:
        with on(0):
            first = sniff(desk)
            desk.ok("announce", sample_id="jar", gas="acetone")
            standard = sniff(desk, "ethanol")
        with on(2):
            sniff(desk)
            desk.ok("label", exposure_id=first.exposure_id, gas="ethanol")
            desk.ok("label", exposure_id=first.exposure_id, gas="ethanol")
            desk.ok("service")
            assert desk.ask("forget", gas="nothing").status == "error"
            copy = crashed_copy(state, tmp_path / "copy")
    with open_desk(copy, array) as desk, on(2):
        then, now = desk.ok("trends").periods
        assert (then.start, now.start) == (date(2026, 1, 1), date(2026, 1, 3))
        assert (then.exposures, then.standards, then.standards_right) == (2, 1, 0)
        assert (now.exposures, now.labels, now.services) == (1, 1, 1)
        assert then.baseline == pytest.approx(array.clean_air(1)[0], rel=0.02)
        assert desk.ok("trends", before="2026-01-03").periods == [then]
        assert standard.known_gas == "acetone"


def test_a_corrected_standard_mends_its_own_day(desk):
    with on(0):
        desk.ok("announce", sample_id="jar", gas="acetone")
        standard = sniff(desk, "ethanol")
    with on(1):
        desk.ok("label", exposure_id=standard.exposure_id, gas=standard.gas)
        assert [p.standards_right for p in desk.ok("trends").periods] == [1, 0]
        assert desk.commands.trends.recent().standards_right == 1
        desk.ok("withdraw", exposure_id=standard.exposure_id)
        assert [p.standards for p in desk.ok("trends").periods] == [0, 0]


def test_a_label_checks_the_day_of_its_exposure_and_not_its_own(desk):
    sniffed = {}
    for day in (0, 50, 195):
        with on(day):
            sniffed[day] = sniff(desk).exposure_id
    with on(200):
        for day, unchecked in [(50, 150), (195, 5), (0, 5)]:
            desk.ok("label", exposure_id=sniffed[day], gas="ethanol")
            assert desk.commands.trends.recent().days_unchecked == unchecked


def test_the_summaries_are_bounded_and_cost_one_commit_a_day(desk, monkeypatch):
    monkeypatch.setattr(trends, "DAYS_KEPT", 200)
    commits = desk.store.ledger.progress.commits
    for tick in range(600):
        with on(tick / 2):
            desk.commands.trends.tick()
    assert desk.store.ledger.progress.commits - commits == 301
    assert len(desk.store.days.ids()) <= 201
    with on(300):
        response = desk.ok("trends", days=3660)
    assert (response.period_days, len(response.periods)) == (3, 67)
    assert desk.commands.trends.recent().days_unchecked == 300
    with clock.simulated(datetime(1970, 1, 1, tzinfo=UTC)):
        sniff(desk)
        assert desk.ok("trends", days=1).periods[0].start == date(2026, 10, 28)


def test_one_fading_sensor_is_told_from_weaker_samples(desk):
    def weak_after(day, gains):
        with on(day):
            for _ in range(60):
                sniff(desk, gains=np.array(gains))
        with on(day + 1):
            desk.commands.trends.tick()
            return desk.commands.trends.recent().weak_sensors

    assert weak_after(0, [1, 1, 1, 1]) == {}
    assert weak_after(1, [0.1, 0.1, 0.1, 0.1]) == {}
    assert weak_after(2, [1, 0.1, 1, 1]) == {"s2": pytest.approx(0.1, abs=0.02)}
    with on(3):
        desk.ok("service")
    assert desk.commands.trends.recent().weak_sensors == {}


def test_the_map_follows_drift_and_places_an_exposure(desk):
    def moved():
        return np.mean([np.hypot(*np.subtract(g.now, g.calibrated)) for g in desk.ok("map").gases])

    assert moved() == 0
    desk.live(120)
    fresh = moved()
    result = desk.sniff("toluene")
    response = desk.ok("map", exposure_id=result.exposure_id)
    assert sum(place.peaks is not None for place in response.gases) == 3
    toluene = next(place for place in response.gases if place.gas == "toluene")
    assert np.hypot(*np.subtract(toluene.now, response.exposure)) < 3 * toluene.spread
    desk.live(300, days=300)
    assert moved() > 2 * fresh
    assert desk.ok("map", exposure_id=10**9).exposure is None
    desk.ok("reset")
    assert desk.ok("map").gases == []


def test_a_typical_curve_is_that_of_a_standard_or_an_answered_request(desk):
    desk.ok("reset")
    desk.ok("label", exposure_id=desk.sniff("ethanol").exposure_id, gas="ethanol")
    desk.ok("announce", sample_id="jar", gas="toluene")
    desk.sniff("toluene")
    response = desk.ok("map", exposure_id=desk.sniff().exposure_id)
    for place in response.gases:
        values = np.array(place.trace.values)
        assert values.max(axis=0) / values[0] - 1 == pytest.approx(place.peaks, rel=0.15)
    assert len(response.gases) == 2
