"""Finding exposures with no valve marks."""

from dataclasses import replace

import numpy as np
import pytest

from calibration.signals.exposure import Exposure, Onset, Rise
from calibration.signals.feature_sets import DEFAULT, missing_mask
from calibration.signals.segmenter import Segmenter
from calibration.sources.synthetic import SyntheticArray
from tests.rigs import Rig, exposures_among

CYCLE = (30, 1), (80, 0)
RIGS = [
    Rig(channels, rate, units, polarity, rise, 2.5 * rise, noise, seed)
    for seed, (channels, rate, units, polarity, rise, noise) in enumerate(
        [
            (4, 1, "counts", "rising", 5, 0),
            (4, 100, "counts", "falling", 1, 0.01),
            (6, 10, "volts", "mixed", 3, 0.003),
            (7, 1, "ohms", "falling", 5, 0.001),
            (16, 25, "ohms", "mixed", 5, 0.01),
            (64, 2, "volts", "rising", 2, 0.01),
            (64, 20, "counts", "mixed", 5, 0.001),
        ]
    )
]
every_rig = pytest.mark.parametrize("rig", RIGS, ids=lambda r: f"{r.channels}x{r.rate}-{r.units}")


@pytest.fixture(autouse=True)
def reseed():
    for rig in RIGS:
        rig.__post_init__()


def seconds(rig, length):
    return np.arange(round(length * rig.rate))[:, None] / rig.rate


@every_rig
def test_found_exposures_match_marked_ones(rig):
    values, marks = rig.signal((15, 0), *CYCLE * 3)
    events = rig.segmenter().feed(values)
    assert [type(event) for event in events] == [Onset, Rise, Exposure] * 3
    for found, marked in zip(exposures_among(events), rig.exposures(values, marks), strict=True):
        assert np.median(np.abs(found.transients.ravel() / marked.transients.ravel() - 1)) < 0.02
        assert (found.polarity, found.flags, found.faults) == (tuple(rig.sign), (), {})


@every_rig
def test_the_rise_is_reported_once_level_and_before_the_purge(rig):
    player = rig.segmenter()
    values, _ = rig.signal((15, 0), (10 * rig.rise + 5, 1))
    _, rise = player.feed(values)
    change = values[-1] - values[0]
    assert np.median(rise.so_far.transients[:, 0] / change) == pytest.approx(1, abs=0.1)


@every_rig
@pytest.mark.parametrize("hump", [0, 1])
def test_warm_up_gives_nothing_and_then_gas_is_found(rig, hump):
    time = seconds(rig, 900)
    cold = 2 * rig.size * (np.exp(-time / 60) - hump * np.exp(-time / 8))
    values, player = rig.read(cold), rig.segmenter()
    start = round(20 * rig.rate)
    assert player.feed(values[:start]) == []
    assert hump or player.segmenter.state == "warming_up"
    assert player.feed(values[start:]) == []
    assert player.segmenter.state == "baseline"
    assert len(exposures_among(player.feed(rig.signal(*CYCLE)[0]))) == 1


def test_a_board_that_comes_back_cold_gives_nothing():
    rig = Rig()
    player = rig.segmenter()
    player.feed(rig.signal((600, 0))[0])
    player.segmenter.interrupt()
    time = seconds(rig, 900)
    assert player.feed(rig.read(rig.size * (np.exp(-time / 60) - np.exp(-time / 8)))) == []


@pytest.mark.parametrize(("units", "polarity"), [("counts", "rising"), ("ohms", "mixed")])
def test_a_week_of_clean_air_gives_nothing(units, polarity):
    rig = Rig(channels=4, rate=1, units=units, polarity=polarity)
    time = seconds(rig, 7 * 86400)
    swing = 1 + 0.2 * np.sin(2 * np.pi * time / 86400) + 0.01 * np.sin(2 * np.pi * time / 1200)
    player = rig.segmenter()
    assert player.feed(rig.read(np.zeros((len(time), 4)), swing)) == []
    assert player.segmenter.faults == {}
    assert len(exposures_among(player.feed(rig.signal(*CYCLE)[0]))) == 1


def test_the_synthetic_arrays_week_of_clean_air_gives_nothing():
    array, player = SyntheticArray(4, 1), Rig(4, 1).segmenter()
    assert player.feed(array.clean_air(7 * 86400)) == []


@every_rig
def test_an_exposure_on_the_tail_of_another_is_found_and_flagged(rig):
    slow = replace(rig, decay=20)
    exposures = slow.exposures(slow.signal((15, 0), (30, 1), (25, 0), *CYCLE)[0])
    assert [exposure.flags for exposure in exposures] == [(), ("unrecovered_baseline",)]


@every_rig
def test_incomplete_recovery_ends_the_exposure(rig):
    exposures = rig.exposures(rig.signal((15, 0), (30, 1), (200, 0.4), (30, 1.5), (99, 0.4))[0])
    assert [exposure.flags for exposure in exposures] == [(), ("unrecovered_baseline",)]


def test_a_long_exposure_is_reported_once_and_its_end_is_no_gas():
    rig = Rig()
    first, second = rig.exposures(rig.signal((15, 0), (20_000, 1), (200, 0), *CYCLE)[0])
    assert (first.flags, second.flags) == (("episode",), ())
    assert first.polarity == second.polarity == (1,) * 8


@pytest.mark.parametrize("polarity", ["rising", "falling", "mixed"])
def test_a_start_in_gas_is_understood_when_gases_have_been_taught(polarity):
    rig = Rig(polarity=polarity)
    values = rig.signal((90, 1), (100, 0), *CYCLE)[0][100:]
    player = rig.segmenter()
    player.segmenter.expect(rig.signatures())
    assert [e.polarity for e in exposures_among(player.feed(values))] == [tuple(rig.sign)]


def test_a_start_in_gas_is_understood_when_the_polarity_is_set():
    rig = Rig()
    values = rig.signal((90, 1), (100, 0), *CYCLE)[0][100:]
    assert [e.polarity for e in rig.exposures(values, polarity="rising")] == [(1,) * 8]


def test_a_start_in_gas_rights_itself_with_nothing_known():
    rig = Rig()
    values = rig.signal((90, 1), *[(1200, 0), (30, 1)] * 3, (100, 0))[0][100:]
    assert [(e.polarity, e.flags) for e in rig.exposures(values)] == [((1,) * 8, ())] * 3


@pytest.mark.parametrize("pause", [90, 300, 1000])
@pytest.mark.parametrize("strengths", [(1, -0.4, 1, -0.4), (-0.4, -0.2, 1, 0.3, -0.4)])
@pytest.mark.parametrize("taught", [True, False])
def test_a_gas_that_moves_the_array_the_other_way(pause, strengths, taught):
    rig = Rig()
    player = rig.segmenter()
    player.segmenter.expect(rig.signatures() if taught else None)
    stretches = [stretch for strength in strengths for stretch in ((30, strength), (pause, 0))]
    exposures = exposures_among(player.feed(rig.signal((15, 0), *stretches)[0]))
    assert [exposure.polarity[0] for exposure in exposures] == np.sign(strengths).tolist()


def test_one_sensor_alone_can_show_a_gas():
    rig = Rig(channels=4)
    rig.size = np.array([0, 0, 1, 0])
    (exposure,) = rig.exposures(rig.signal((15, 0), *CYCLE)[0])
    assert exposure.transients[:, 0].argmax() == 2


@every_rig
def test_steps_spikes_and_a_pulled_plug_are_no_gas(rig):
    values, _ = rig.signal((200, 0))
    at = np.rint(np.array([30, 60, 90, 120, 150]) * rig.rate).astype(int) + 1
    values[at[0]] *= 2
    values[at[1] :] *= 1.5
    values[at[2] :, 0] = 0
    values[at[3] : at[4]] = 0
    assert rig.exposures(values) == []


def test_readings_repeated_faster_than_they_are_taken_are_not_steps():
    values, _ = Rig(rate=1).signal((15, 0), *CYCLE * 2)
    assert len(Rig(rate=10).exposures(values.repeat(10, axis=0))) == 2


def test_a_join_between_recordings_ends_the_exposure_without_its_step():
    rig = Rig(decay=100)
    cut, whole = rig.signal((20, 0), (30, 1), (60, 0))[0], rig.signal((20, 0), *CYCLE)[0]
    joined = rig.exposures(np.vstack([cut, whole]))
    assert len(joined) == 2
    assert joined[0].transients.ravel() == pytest.approx(rig.exposures(cut)[0].transients.ravel())


def test_a_draught_does_not_teach_the_wrong_polarity():
    rig = Rig()
    exposures = rig.exposures(rig.signal((40, 0), (15, -0.08), (60, 0), *CYCLE * 2)[0])
    assert [exposure.polarity for exposure in exposures] == [(-1,) * 8, (1,) * 8, (1,) * 8]


def test_air_that_wanders_raises_the_bar():
    rig = Rig(rate=1)
    wander = np.convolve(rig.random.normal(size=86400), np.exp(-np.arange(200) / 30), "same")
    values = rig.read(np.zeros((86400, 8)), 1 + 0.02 * wander[:, None] / wander.std())
    player = rig.segmenter()
    player.feed(values[:7200])
    assert player.feed(values[7200:]) == []
    assert len(exposures_among(player.feed(rig.signal(*CYCLE)[0]))) == 1


@pytest.mark.parametrize(("rise", "pause"), [(2, 30), (20, 60)])
def test_a_busy_rig_stays_as_sensitive(rise, pause):
    rig = Rig(channels=4, rate=1, rise=rise, decay=pause / 2)
    values, _ = rig.signal((20, 0), *[(40, 1), (pause, 0)] * 1000, (300, 0), (40, 0.15), (99, 0))
    assert len(rig.exposures(values)) == 1001


def test_short_sniffs_on_each_others_tails_are_not_taken_for_gusts():
    array = SyntheticArray(12, 2.0)
    sniffs = [array.signal("ethanol", 100)[0] for _ in range(3)]
    values = np.vstack([array.clean_air(30), *sniffs, array.clean_air(300)])
    events = Segmenter(12, 2.0).feed(values, np.arange(len(values)) / 2)
    found = [event for event in events if isinstance(event, Exposure)]
    assert [(each.sample_seconds, each.flags) for each in found] == [(10.5, ())] * 3


@pytest.mark.parametrize("marked", [False, True])
def test_the_features_of_an_early_report_are_near_the_final_ones_or_missing(marked):
    rig = Rig()
    values, marks = rig.signal((60, 0), (100, 1), (80, 0))
    player = rig.segmenter()
    _, rise, final = player.feed(values, marks if marked else None) + player.segmenter.finish()
    early = rise.so_far
    missing = missing_mask(DEFAULT.layout("abcdefgh"), (), False, early.sampling)
    assert (~missing).sum() == 8 * (7 if marked else 6)
    known, expected = (DEFAULT.extract(each)[~missing] for each in (early, final))
    assert known == pytest.approx(expected, rel=0.05)
