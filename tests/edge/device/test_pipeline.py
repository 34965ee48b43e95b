from dataclasses import replace

import pytest

from calibration.signals.exposure import Rise
from calibration.sources.synthetic import SyntheticArray
from edge.bench.simulation import hello_of
from edge.device import standards
from edge.store.store import Store
from tests.device import Desk, exposure_of


def process(desk, **changes):
    return desk.pipeline.process(replace(exposure_of(desk.array), **changes))


def test_a_taught_gas_is_identified(desk):
    result = desk.sniff("ammonia")
    assert (result.outcome, result.gas, result.flags) == ("identified", "ammonia", [])
    assert set(result.scores) == set(desk.array.gases)


def test_a_blank_gives_no_response(desk):
    result = desk.sniff(ppm=0)
    assert (result.outcome, result.gas, result.best_guess) == ("no_response", None, None)


def test_an_exposure_with_a_gap_is_never_learned_from(desk):
    result = process(desk, flags=("gap",))
    assert (result.outcome, result.gas, result.flags) == ("fault", None, ["gap"])
    assert "fault" in desk.ask("label", exposure_id=result.exposure_id, gas="ethanol").error


def test_a_bad_channel_is_named_and_its_features_do_not_count(desk):
    exposure = replace(exposure_of(desk.array), faults={1: "noisy"})
    wild = exposure.transients.copy()
    wild[1] *= 1000
    result = desk.pipeline.preview(replace(exposure, transients=wild))
    assert result.sensor_faults == {"s2": "noisy"}
    assert result.scores == desk.pipeline.preview(exposure).scores != {}


def test_an_exposure_that_never_ended_is_judged_by_its_rise(desk):
    exposure = exposure_of(desk.array, "toluene")
    exposure.transients[:, 5:] = 0
    result = desk.pipeline.process(replace(exposure, flags=("never_ended",)))
    assert (result.gas, result.flags) == ("toluene", ["never_ended"])


def test_a_disconnected_array_gives_no_gas(desk):
    result = process(desk, faults=dict.fromkeys(range(3), "dead"))
    assert (result.outcome, result.best_guess) == ("fault", None)


def test_saturation_is_a_fault_until_it_is_often_taught(desk):
    first = process(desk, faults={0: "saturated"})
    assert first.sensor_faults == {"s1": "saturated"}
    desk.ok("label", exposure_id=first.exposure_id, gas="ethanol")
    assert process(desk, faults={0: "saturated"}).sensor_faults == {}


@pytest.mark.parametrize(
    ("change", "flag"),
    [
        ({"temperature": 35.0}, "temperature_out_of_range"),
        ({"humidity": 80.0}, "humidity_out_of_range"),
        ({"sample_seconds": 60.0}, "timing_changed"),
        ({"polarity": (-1,) * 4}, "polarity_changed"),
    ],
)
def test_conditions_outside_the_taught_ones_are_flagged(desk, change, flag):
    usual = {"temperature": 20.0, "humidity": 40.0}
    desk.ok("label", exposure_id=process(desk, **usual).exposure_id, gas="ethanol")
    assert process(desk, **usual).flags == []
    assert process(desk, **usual | change).flags == [flag]


def test_a_taught_gas_that_moves_the_array_the_other_way_is_not_flagged(desk):
    falling = {"polarity": (-1,) * 4}
    for _ in range(2):
        desk.ok("label", exposure_id=process(desk).exposure_id, gas="ethanol")
    oxidising = process(desk, **falling).exposure_id
    desk.ok("label", exposure_id=oxidising, gas="no2")
    assert process(desk, **falling).flags == process(desk).flags == []
    desk.ok("withdraw", exposure_id=oxidising)
    assert process(desk, **falling).flags == ["polarity_changed"]


def test_another_rate_is_flagged(desk):
    desk.pipeline.hello = replace(desk.pipeline.hello, rate_hz=20.0)
    assert desk.sniff().flags == ["rate_changed"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"channels": ("a", "b")}, "for 4 channels"),
        ({"channels": ("b", "a", "c", "d")}, "channel 'a' where"),
        ({"units": "ohms"}, "in volts"),
    ],
)
def test_another_array_is_refused(desk, change, cause):
    desk.model.rig.channels = tuple("abcd")
    desk.pipeline.hello = replace(desk.pipeline.hello, **change)
    assert cause in desk.pipeline.mismatch
    result = desk.sniff()
    assert (result.outcome, result.best_guess, result.flags) == ("fault", None, ["wrong_array"])


@pytest.fixture
def empty_store():
    with Store.in_memory() as store:
        yield store


def test_starting_from_nothing(empty_store):
    desk = Desk(empty_store, SyntheticArray(2))
    desk.sniff()
    desk.array = SyntheticArray(4)  # nothing is learned yet, so the array may still change
    desk.pipeline.hello = hello_of(desk.array)
    for gas in ("ethanol", "ammonia"):
        result = desk.sniff(gas)
        assert (result.outcome, result.label_requested) == ("untrained", True)
        desk.ok("label", exposure_id=result.exposure_id, gas=gas)
    assert desk.sniff("ammonia").best_guess == "ammonia"


def test_background_is_never_reported_as_a_gas(desk):
    desk.ok("rename", gas="methane", to="Background")
    result = desk.sniff("methane")
    assert (result.outcome, result.gas, result.best_guess) == ("no_response", None, None)
    assert result.flags == ["background"]
    assert "Background" not in result.scores


def test_a_standard_is_scored_before_it_is_learned(desk):
    desk.ok("announce", sample_id="jar 7", gas="toluene", ppm=50, by="bench")
    result = desk.sniff("ethanol")
    assert (result.sample_id, result.known_gas, result.gas) == ("jar 7", "toluene", "ethanol")
    assert desk.pipeline.standards.passed == (False,)
    said = desk.store.labels.get(result.exposure_id).event
    assert (said.gas, said.ppm, said.by, said.sample_id) == ("toluene", 50, "bench", "jar 7")
    assert desk.sniff().sample_id is None


def test_an_announcement_made_during_an_exposure_is_for_the_next(desk):
    desk.pipeline.onset()
    desk.ok("announce", sample_id="next")
    assert process(desk).sample_id is None
    assert desk.sniff().sample_id == "next"


def test_a_forgotten_announcement_lapses(desk, monkeypatch):
    desk.ok("announce", sample_id="old", gas="toluene")
    monkeypatch.setattr(standards, "ANNOUNCEMENT_SECONDS", 0)
    assert desk.sniff().known_gas is None


def test_after_service_results_are_unverified_until_three_standards_pass_in_a_row(desk):
    desk.ok("service")
    for gas in ("ammonia", "ethanol", "ammonia", "ammonia", "ammonia"):
        desk.ok("announce", sample_id="standard", gas="ammonia")
        assert "unverified" in desk.sniff(gas).flags
    assert desk.sniff().flags == []


def test_the_early_answer_has_the_id_of_its_classification(desk):
    exposure = exposure_of(desk.array, "toluene")
    features = exposure.transients.copy()
    features[:, 5:] = 0
    early = desk.pipeline.provisional(Rise(replace(exposure, transients=features)))
    final = desk.pipeline.process(exposure)
    assert (early.exposure_id, early.best_guess) == (final.exposure_id, "toluene")
