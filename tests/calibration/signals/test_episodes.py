"""Gas that stays, builds slowly or comes in gusts."""

import tracemalloc
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibration.errors import InputError
from calibration.signals.exposure import Update
from calibration.signals.segmenter import Segmenter
from calibration.signals.signatures import Signatures
from tests.rigs import Rig, exposures_among

OTHER = np.array([1.2, 0.1, 0.2, 1.0, 0.1, 0.9, 0.1, 0.3])  # a second gas's responses


def taught(rig):
    player = rig.segmenter()
    responses = rig.sign * np.array([rig.size, OTHER])
    player.segmenter.expect(Signatures(responses, ["first", "other"], rig.base[None]))
    return player


def gusts(rig, seconds):
    """Stretches of one second, whose strength wanders over a factor of ten."""
    wander = np.convolve(rig.random.normal(size=seconds), np.exp(-np.arange(60) / 12), "same")
    return [(1, strength) for strength in np.exp(0.5 * wander / wander.std())]


def two_gases(rig, first, second):
    """Readings, for the stretches of the rig's own gas and those of the other."""
    return rig.read(rig.response(*first)[0] + rig.response(*second)[0] * OTHER / rig.size)


def spans(exposures):
    return np.array([(e.onset_time, e.onset_time + e.sample_seconds) for e in exposures])


def ratios(exposure):
    return exposure.transients[:, 1] - 1


@pytest.mark.parametrize("polarity", ["rising", "falling", "mixed"])
@pytest.mark.parametrize("seconds", [1000, 12 * 3600])
def test_a_long_smell_is_one_exposure_and_its_end_is_none(polarity, seconds):
    rig = Rig(rate=1, polarity=polarity)
    (episode,) = exposures_among(taught(rig).feed(rig.signal((100, 0), (seconds, 1), (3000, 0))[0]))
    assert (episode.flags, episode.faults) == (("episode",), {})
    assert spans([episode])[0] == pytest.approx([100, 100 + seconds], abs=20)
    assert 1 + ratios(episode) == pytest.approx((1 + rig.size) ** rig.sign, rel=0.02)
    assert episode.intensity == pytest.approx(np.abs(ratios(episode)).max(), rel=0.05)


def test_a_plume_is_one_exposure():
    firsts = []
    for seed in range(20):
        rig = Rig(rate=1, seed=seed)
        player = rig.segmenter()
        first, second = (
            exposures_among(player.feed(rig.signal((100, 0), *gusts(rig, 900), (2000, 0))[0]))
            for _ in range(2)
        )
        assert spans(second) == pytest.approx(np.array([[3100, 4000]]), abs=30)
        firsts.append(len(first))
    assert firsts.count(1) >= 19


@pytest.mark.parametrize(
    "first",
    [[(6, 0.3), (25, 0)], [(8, 1), (50, 0)], [(10, 0.2), (20, 0), (22, 0.5), (20, 0)]],
    ids=["weak", "apart", "two"],
)
def test_a_plume_includes_a_first_gust_that_passes_for_a_sniff(first):
    rig = Rig(rate=1, decay=25)
    values, _ = rig.signal((100, 0), *first, *gusts(rig, 600), (1000, 0))
    (episode,) = exposures_among(taught(rig).feed(values))
    assert (episode.serial, episode.flags) == (1, ("episode",))
    assert spans([episode])[0] == pytest.approx([100, len(values) - 1000], abs=40)


@pytest.mark.parametrize("ending", ["time", "finish", "interrupt", "start"])
def test_a_sniff_that_may_be_a_gust_waits_and_is_never_lost(ending):
    rig = Rig(rate=1, decay=150)
    player, (values, _) = taught(rig), rig.signal((100, 0), (30, 1), (300, 0))
    assert exposures_among(player.feed(values[:290])) == []
    assert (player.segmenter.state, len(player.segmenter.present())) == ("baseline", 1)
    if ending == "time":
        events = player.feed(values[290:])
    else:
        events = getattr(player.segmenter, ending)() or player.feed(values[290:291])
    (sniff,) = exposures_among(events)
    assert (sniff.serial, sniff.flags) == (1, ())
    assert sniff.onset_time + sniff.age_seconds == pytest.approx(
        340 if ending == "time" else 290, abs=10
    )


def test_a_plain_sniff_does_not_wait():
    rig = Rig(rate=1)
    assert len(exposures_among(taught(rig).feed(rig.signal((100, 0), (30, 1), (45, 0))[0]))) == 1


@pytest.mark.parametrize("seconds", [100, 145, 2000])
def test_sensors_that_recover_at_very_different_rates_show_no_second_gas(seconds):
    rig = Rig(rate=1, decay=40)
    rig.speed = np.array([0.2, 3, 0.3, 4, 0.2, 2, 0.5, 3])
    values, _ = rig.signal((100, 0), (seconds, 1), (3000, 0))
    assert len(exposures_among(taught(rig).feed(values))) == 1


def test_a_slow_leak_is_told_from_weather_that_moves_the_array_as_much():
    rig = Rig(rate=1)
    time = np.arange(3 * 86400)
    temperature = 20 + 8 * np.sin(2 * np.pi * time / 86400)
    humidity = 50 + 20 * np.interp(time % 30_000, [0, 9000, 9100, 15_000, 15_100], [0, 0, 1, 1, 0])
    leak = 0.15 * np.interp(time, [230_000, 233_600, 236_000, 236_020], [0, 1, 1, 0])
    drift = np.exp(0.015 * (temperature - 20) + 0.006 * (humidity - 50))
    values = rig.read(leak[:, None] * rig.size, drift[:, None])
    events = taught(rig).feed(values, temperature=temperature, humidity=humidity)
    (episode,) = exposures_among(events)
    assert spans([episode])[0] == pytest.approx([230_000, 236_000], abs=400)
    assert ratios(episode) / rig.size == pytest.approx(np.full(8, 0.13), abs=0.02)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("end", [1060, 3000], ids=["a puff", "outlasting the first"])
def test_a_second_gas_is_measured_apart_from_the_first(known, end):
    rig = Rig(rate=1)
    values = two_gases(
        rig, [(100, 0), (1900, 1), (2000, 0)], [(1000, 0), (end - 1000, 1), (4000 - end, 0)]
    )
    events = (taught(rig) if known else rig.segmenter()).feed(values)
    first, second = sorted(exposures_among(events), key=lambda each: each.serial)
    assert spans([first, second]) == pytest.approx(np.array([[100, 2000], [1000, end]]), abs=30)
    assert ratios(first) == pytest.approx(rig.size, abs=0.05)
    assert ratios(second) == pytest.approx(OTHER, abs=0.15)
    assert any(len(event.present) == 2 for event in events if isinstance(event, Update))


def test_more_or_less_of_the_same_gas_is_the_same_exposure():
    rig = Rig(rate=1)
    values, _ = rig.signal((100, 0), (400, 1), (400, 0.4), (400, 3), (400, 0.6), (900, 0))
    assert spans(exposures_among(taught(rig).feed(values))) == pytest.approx(
        np.array([[100, 1700]]), abs=20
    )


@pytest.mark.parametrize("reading", [0, 2.2])
def test_a_sensor_that_fails_in_an_episode_does_not_prolong_it(reading):
    rig = Rig(rate=1)
    values, _ = rig.signal((100, 0), (2000, 1), (2000, 0))
    values[1000:, 2] = reading
    (episode,) = exposures_among(taught(rig).feed(values))
    assert spans([episode])[0] == pytest.approx([100, 2100], abs=20)
    assert list(episode.faults) == [2]


@pytest.mark.parametrize("new_process", [True, False])
def test_an_episode_outlasts_a_restart(new_process):
    rig = Rig(rate=1)
    values, _ = rig.signal((100, 0), (2000, 1), (2000, 0))
    player = taught(rig)
    player.feed(values[:1000])
    serials, memory = player.segmenter.serials, player.segmenter.memory()
    if new_process:
        player = taught(rig)
    assert not (
        player.segmenter.recall(memory, 200) if new_process else player.segmenter.interrupt(200)
    )
    (episode,) = exposures_among(player.feed(values[1200:]))
    assert (episode.flags, (episode.serial,)) == (("episode", "interrupted"), serials)
    assert episode.sample_seconds == pytest.approx(2000, abs=20)


def test_a_restart_in_clean_air_leaves_the_clean_level_as_it_was():
    rig = Rig(rate=1)
    before, player = taught(rig), taught(rig)
    before.feed(rig.signal((7200, 0))[0])
    player.segmenter.recall(before.segmenter.memory(), 10)
    assert player.feed(rig.signal((7200, 0))[0]) == []
    leak = np.interp(np.arange(3000), [0, 2000, 2500, 2520], [0, 0.2, 0.2, 0])[:, None]
    (episode,) = exposures_among(player.feed(rig.read(leak * rig.size)))
    assert episode.baseline == pytest.approx(rig.base, rel=0.01)


def test_a_long_break_ends_the_episode_and_gas_that_is_still_there_begins_another():
    rig = Rig(rate=1)
    values, _ = rig.signal((100, 0), (3000, 1), (2000, 0))
    player = taught(rig)
    player.feed(values[:1000])
    (first,) = exposures_among(player.segmenter.interrupt(7200))
    assert first.flags == ("episode", "interrupted", "never_ended")
    assert (first.sample_seconds, first.age_seconds) == pytest.approx((900, 8100), abs=10)
    (second,) = exposures_among(player.feed(values[1000:]))
    assert second.sample_seconds == pytest.approx(2100, abs=20)


def test_a_start_command_ends_the_episode_and_measures_the_sample():
    rig = Rig(rate=1)
    values = two_gases(rig, [(100, 0), (3000, 1), (900, 0)], [(2000, 0), (30, 1), (1970, 0)])
    player = taught(rig)
    events = player.feed(values[:2000])
    player.segmenter.start()
    events += player.feed(values[2000:2030])
    player.segmenter.stop()
    episode, sample = exposures_among(events + player.feed(values[2030:]))
    assert (episode.flags, sample.flags) == (("episode", "never_ended"), ())
    assert sample.transients[:, 0] / rig.base == pytest.approx(OTHER, abs=0.05)


def test_memory_does_not_grow_with_an_episodes_length():
    rig = Rig(rate=1)
    player, block = taught(rig), rig.read(np.tile(rig.size, (1000, 1)))
    player.feed(rig.signal((100, 0), (500, 1))[0])
    tracemalloc.start()
    for _ in range(100):
        player.feed(block)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(player.segmenter.present()) == 1
    assert kept < 2 * block.nbytes  # the last block is still referred to


def busy_air():
    rig = Rig(rate=1)
    first = [(100, 0), (900, 1), (200, 0), *gusts(rig, 400), (400, 0), (30, -0.4), (470, 0)]
    return rig, two_gases(rig, first, [(500, 0), (100, 1), (1900, 0)])


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, 2500), max_size=60))
def test_results_do_not_depend_on_chunking(cuts):
    _, values = busy_air()

    def results(edges):
        player = taught(Rig(rate=1))
        events = [event for a, b in pairwise(edges) for event in player.feed(values[a:b])]
        assert len(exposures_among(events)) == 4
        return msgspec.json.encode(events, enc_hook=np.ndarray.tolist)

    assert results([0, *sorted(cuts), 2500]) == results([0, 2500])


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.integers(0, 400), st.sampled_from(["start", "stop", "interrupt", "recall"])),
        max_size=12,
    )
)
def test_any_commands_and_restarts_report_each_exposure_once(steps):
    rig, values = busy_air()
    player, events, at = taught(rig), [], 0
    for seconds, step in steps:
        events += player.feed(values[at : at + seconds])
        at += seconds
        assert {e.serial for e in player.segmenter.present()} <= set(player.segmenter.serials)
        try:
            if step != "recall":
                events += getattr(player.segmenter, step)() or []
            elif memory := player.segmenter.memory():
                player.segmenter = Segmenter(8, 1.0)
                events += player.segmenter.recall(memory, 10)
        except InputError:
            pass
    exposures = exposures_among(events + player.feed(values[at:]) + player.segmenter.finish())
    assert len({exposure.serial for exposure in exposures}) == len(exposures)
    assert all(np.isfinite(exposure.transients).all() for exposure in exposures)


@pytest.mark.parametrize("time_constant", [1000, 4000])
def test_a_gas_that_fades_slowly_is_followed_until_it_has_gone(time_constant):
    rig = Rig(rate=1)
    fading = [(1, share) for share in np.exp(-np.arange(5 * time_constant) / time_constant)]
    (episode,) = exposures_among(taught(rig).feed(rig.signal((100, 0), *fading)[0]))
    assert episode.flags == ("episode",)
    assert 2 < episode.sample_seconds / time_constant < 4


@pytest.mark.parametrize("seconds", [200, 600])
@pytest.mark.parametrize("share", [0.3, 0.55, 0.7])
def test_a_gas_that_drops_and_stays_is_no_long_sniff(seconds, share):
    rig = Rig(rate=1)
    values, _ = rig.signal((100, 0), (seconds, 1), (2000, share), (500, 0))
    (episode,) = exposures_among(taught(rig).feed(values))
    assert spans([episode])[0] == pytest.approx([100, 2100 + seconds], abs=20)


def test_a_gas_that_swings_slowly_is_one_episode():
    rig = Rig(rate=1)
    swings = [(1, 1 + 0.5 * np.sin(second / 150)) for second in range(5000)]
    (episode,) = exposures_among(taught(rig).feed(rig.signal((100, 0), *swings, (500, 0))[0]))
    assert spans([episode])[0] == pytest.approx([100, 5100], abs=20)
