import tracemalloc
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from calibration.signals.exposure import Exposure, Onset, Rise
from calibration.signals.segmenter import Segmenter, SignalSettings
from tests.rigs import Rig, exposures_among, table

CYCLE = (30, 1), (70, 0)
BLANK = 1e-300  # marked as a sample, but with nothing in it


def kinds(events):
    return [type(event) for event in events]


def test_each_marked_cycle_gives_onset_rise_and_exposure():
    rig = Rig()
    values, marks = rig.signal((1.5, 0), *CYCLE * 3, (1, 0))
    events = rig.segmenter().feed(values, marks)
    assert kinds(events) == [Onset, Rise, Exposure] * 3
    rise, exposure = events[1:3]
    assert (exposure.sample_seconds, exposure.purge_seconds, exposure.onset_time) == (30, 70, 1.5)
    assert (exposure.responded, exposure.flags, exposure.faults) == (True, (), {})
    assert rise.so_far.transients[:, :5] == pytest.approx(table(exposure)[:, :5])
    assert not rise.so_far.transients[:, 5:].any()


def test_the_trace_is_the_baseline_then_even_samples():
    rig = Rig(rate=25)
    values, marks = rig.signal((10, 0), *CYCLE)
    (exposure,) = rig.exposures(values, marks)
    assert 32 < len(exposure.trace) <= 64
    assert np.array_equal(exposure.trace[0], exposure.baseline)
    rows = 250 + np.rint(25 * exposure.trace_time).astype(int)
    assert np.array_equal(exposure.trace[1:], values[rows[1:]])
    assert np.array_equal(exposure.trace_phase, marks[rows])
    assert len(set(np.diff(rows[1:]))) == 1


def test_a_rig_that_marks_only_the_sample_still_gets_its_decay():
    rig = Rig()
    values, marks = rig.signal((10, 0), *CYCLE * 2)
    short, full = rig.exposures(values, marks % 2), rig.exposures(values, marks)
    assert [exposure.purge_seconds for exposure in short] == [30, 30]
    assert short[0].transients.ravel() == pytest.approx(full[0].transients.ravel())


@pytest.mark.parametrize("marked", [True, False])
@given(cuts=st.lists(st.integers(0, 2000), max_size=40))
def test_results_do_not_depend_on_chunking(marked, cuts):
    rig = Rig(channels=4, rate=10)
    values, marks = rig.signal((20, 0), (20, 1), (25, 0), (20, 2), (90, 0), (25, 0))
    values[300:320, 1] = np.nan
    time = np.arange(len(values)) / 10 + 5 * (np.arange(len(values)) > 700)

    def results(edges):
        segmenter, events = Segmenter(4, 10), []
        for part in map(slice, *zip(*pairwise(edges), strict=True)):
            phase = marks[part] if marked else None
            events += segmenter.feed(values[part], time[part], phase, values[part, 0])
        return msgspec.json.encode(events + segmenter.finish(), enc_hook=np.ndarray.tolist)

    whole = results([0, 2000])
    assert whole.count(b"responded") - whole.count(b"so_far") == 2
    assert results([0, *sorted(cuts), 2000]) == whole


def test_memory_does_not_grow_with_an_exposures_length():
    rig = Rig(rate=100)
    player, block = rig.segmenter(max_seconds=1e6), rig.read(np.ones((1000, 8)))
    marks = np.ones(1000, np.uint8)
    player.feed(block, marks)
    tracemalloc.start()
    for _ in range(300):
        player.feed(block, marks)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert player.segmenter.state == "sample"
    assert kept < block.nbytes


@pytest.mark.parametrize("units", ["volts", "counts", "ohms"])
def test_a_blank_is_no_response_even_on_a_tail(units):
    rig = Rig(units=units, decay=40)
    values, marks = rig.signal((20, 0), (30, 2), (40, 0), (10, 0), *[(30, BLANK), (200, 0)] * 2)
    player = rig.segmenter()
    events = player.feed(values, marks) + player.segmenter.finish()
    assert [exposure.responded for exposure in exposures_among(events)] == [True, False, False]
    assert kinds(events).count(Rise) == 1


def test_an_unrecovered_baseline_is_flagged():
    rig = Rig()
    values, marks = rig.signal((20, 0), (30, 1), (12, 0), (30, 1), (100, 0), *CYCLE)
    flags = [exposure.flags for exposure in rig.exposures(values, marks)]
    assert flags == [(), ("unrecovered_baseline",), ()]


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize(
    ("lost", "broken"), [((40, 40.1), False), ((40, 43), True), ((45, 99), True)]
)
def test_a_gap_is_flagged_but_a_lost_frame_is_not(marked, lost, broken):
    rig = Rig(rate=50)
    values, marks = rig.signal((20, 0), *CYCLE * 2)
    time = np.arange(len(values)) / 50
    kept = (time < lost[0]) | (time >= lost[1])
    segmenter = Segmenter(8, 50)
    events = segmenter.feed(values[kept], time[kept], marks[kept] if marked else None)
    exposures = exposures_among(events + segmenter.finish())
    assert ["gap" in exposure.flags for exposure in exposures] == [broken, False]


@pytest.mark.parametrize(("lost_from", "flags"), [(52, ("gap",)), (100, ())])
def test_a_gap_that_takes_the_end_of_the_purge(lost_from, flags):
    values, marks = Rig().signal((20, 0), *CYCLE, (10, 0))
    time = np.arange(len(values)) / 2
    kept = (time < lost_from) | (time >= 125)
    assert Segmenter(8, 2).feed(values[kept], time[kept], marks[kept])[-1].flags == flags


@pytest.mark.parametrize("marked", [True, False])
def test_a_lost_link_breaks_one_exposure_only(marked):
    rig = Rig()
    values, marks = rig.signal((20, 0), (60, 1), (70, 0), *CYCLE, (1, 0))
    player = rig.segmenter()
    player.feed(values[:100], marks[:100] if marked else None)
    assert [exposure.flags for exposure in player.segmenter.interrupt()] == [("gap", "never_ended")]
    (after,) = exposures_among(player.feed(values[104:], marks[104:] if marked else None))
    assert (after.flags, after.polarity) == ((), (1,) * 8)


def test_a_stream_that_begins_in_a_sample_has_a_gap():
    rig = Rig()
    exposures = rig.exposures(*rig.signal(*CYCLE * 2))
    assert [exposure.flags for exposure in exposures] == [("gap",), ()]


def test_a_valve_that_never_closes_gives_one_flagged_exposure():
    rig = Rig()
    first, second = rig.exposures(*rig.signal((20, 0), (500, 1), (99, 0), *CYCLE), max_seconds=100)
    assert (first.flags, first.sample_seconds, second.flags) == (("never_ended",), 100, ())


@pytest.mark.parametrize("marked", [True, False])
def test_nothing_is_measured_during_a_set_warm_up(marked):
    rig = Rig()
    values, marks = rig.signal((20, 0), *CYCLE * 2)
    player = rig.segmenter(warm_up_seconds=100)
    assert player.feed(values[:190], marks[:190] if marked else None) == []
    assert player.segmenter.state == "warming_up"
    assert len(rig.exposures(values, marks if marked else None, warm_up_seconds=100)) == 1


@pytest.mark.parametrize("detect", [True, False])
@pytest.mark.parametrize("strength", [1, 0])
def test_start_and_stop_by_command(detect, strength):
    rig = Rig()
    values, _ = rig.signal((20, 0), (30, strength), (100, 0))
    player = rig.segmenter(detect=detect)
    events = player.feed(values[:38])
    player.segmenter.start()
    events += player.feed(values[38:100])
    assert player.segmenter.state == "sample"
    player.segmenter.stop()
    assert player.segmenter.state == "purge"
    (exposure,) = exposures_among(events + player.feed(values[100:]))
    assert (exposure.sample_seconds, exposure.purge_seconds) == (31, 30)
    assert (exposure.responded, exposure.flags) == (bool(strength), ())


def test_a_late_start_takes_over_the_exposure_that_was_found():
    rig = Rig()
    values, marks = rig.signal((20, 0), *CYCLE)
    player = rig.segmenter()
    events = player.feed(values[:60])
    player.segmenter.start()
    events += player.feed(values[60:110])
    player.segmenter.stop()
    events += player.feed(values[110:])
    assert kinds(events) == [Onset, Rise, Exposure]
    assert events[-1].transients.ravel() == pytest.approx(
        rig.exposures(values, marks)[0].transients.ravel(), 0.02
    )


def test_commands_that_cannot_apply_are_refused():
    rig = Rig()
    values, marks = rig.signal((20, 0))
    player = rig.segmenter()
    with pytest.raises(ValueError, match="no readings yet"):
        player.segmenter.start()
    player.feed(values)
    with pytest.raises(ValueError, match="no exposure is running"):
        player.segmenter.stop()
    player.feed(values, marks)
    with pytest.raises(ValueError, match="valves"):
        player.segmenter.start()


def test_temperature_and_humidity_are_those_of_the_exposure():
    rig = Rig()
    values, marks = rig.signal((20, 0), *CYCLE, (1, 0))
    warm = np.where(marks, 25.0, 10.0)
    warm[50:70] = np.nan
    exposure = rig.segmenter().feed(values, marks, temperature=warm)[-1]
    assert (exposure.temperature, exposure.humidity) == (25, None)


@pytest.mark.parametrize(
    "setting",
    [{"threshold": 0}, {"max_seconds": np.inf}, {"purge_seconds": np.nan}, {"warm_up_seconds": -1}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        SignalSettings(**setting)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("readings", "marks"),
    [
        ([[0], [1e17]], [0, 1]),
        ([[0] * 3, [1, 1e-299, 1e-299], [0] * 3, [1e20] * 3, [1e20] * 3], [0, 1, 2, 0, 1]),
    ],
    ids=["from a noiseless zero", "after a tiny response"],
)
def test_a_huge_change_does_not_overflow(readings, marks):
    segmenter, time = Segmenter(len(readings[0]), 0.25), 4.0 * np.arange(len(marks))
    events = segmenter.feed(np.array(readings, float), time, np.array(marks, np.uint8))
    exposures = exposures_among(events + segmenter.finish())
    assert len(exposures) == marks.count(1)
    assert all(np.isfinite(exposure.transients).all() for exposure in exposures)


@pytest.mark.filterwarnings("error")
@given(
    values=arrays(np.float64, st.tuples(st.integers(1, 80), st.integers(1, 3))),
    rate=st.sampled_from([0.001, 1, 10_000]),
    data=st.data(),
)
def test_any_readings_give_finite_features(values, rate, data):
    marks = data.draw(st.none() | arrays(np.uint8, len(values), elements=st.integers(0, 2)))
    segmenter = Segmenter(values.shape[1], rate)
    events = segmenter.feed(values, np.arange(len(values)) / rate, marks) + segmenter.finish()
    assert set(segmenter.faults) <= set(range(values.shape[1]))
    for exposure in exposures_among(events) + [e.so_far for e in events if isinstance(e, Rise)]:
        assert np.isfinite(exposure.transients.ravel()).all()
        assert np.isfinite(exposure.trace).all()


def frozen(values, time):
    values[70:90] = values[70]
    return values, time


def reset(values, time):
    """The clock starts again, and the sensors come back cold."""
    values[80:] *= 1 + 0.5 * np.exp(-(time[80:, None] - time[80]) / 8)
    return values, np.where(time < time[80], time, time - time[80])


def silent_over_the_onset(values, time):
    return np.delete(values, np.s_[36:50], axis=0), np.delete(time, np.s_[36:50])


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("trouble", [frozen, reset, silent_over_the_onset])
def test_a_board_that_stalls_or_resets_gives_only_faults_until_the_next_exposure(trouble, marked):
    values, marks = Rig().signal((20, 0), *CYCLE, (100, 0), *CYCLE, (1, 0))
    both, time = trouble(np.column_stack([values, marks]), np.arange(len(values)) / 2)
    marks = np.rint(both[:, -1]).astype(np.uint8) if trouble is not reset else marks
    events = Segmenter(8, 2).feed(both[:, :-1], time, marks if marked else None)
    *broken, after = exposures_among(events)
    assert broken
    assert all("gap" in exposure.flags for exposure in broken)
    assert after.flags == ()


def test_a_stall_on_a_board_with_no_clock_is_a_gap():
    rig = Rig()
    values, _ = rig.signal((20, 0), *CYCLE, (100, 0), *CYCLE)
    first, second = rig.exposures(np.delete(values, np.s_[90:190], axis=0))
    assert ("gap" in first.flags, second.flags) == (True, ())
