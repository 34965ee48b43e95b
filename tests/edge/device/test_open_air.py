"""Episodes from the samples to the published messages."""

import json
import os
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from benchmarks.open_air import CLEAN_PARTS, Nose, Tally, follow, taught_store
from calibration.sources.scene import GASES, Episode, Scene
from edge.bench.simulation import block_of, hello_of_scene
from edge.device.handlers import Handlers
from edge.store.store import Store
from firmware_bridge.samples import Block, Hello
from tests.rigs import Rig
from tests.support import enose

CASES = (
    Path(os.environ.get("ENOSE_INPUTS", Path(__file__).parents[4] / "shared/inputs")) / "open-air"
)


class Room(Nose):
    """A taught device in a scene of these episodes: gas, start, end and perhaps ppm."""

    def __init__(self, *episodes, seed=0, nonlinear=False):
        self.scene = Scene(seed, 0.25, ["selective"], nonlinear)
        self.scene.episodes = [Episode(gas, "long", *[*rest, 100][:3]) for gas, *rest in episodes]
        stretches = [block_of(stretch) for stretch in self.scene.play()]
        self.samples = [stretch[at : at + 10] for stretch in stretches for at in range(0, 3600, 10)]
        self.results, self.now = [], 0
        super().__init__(taught_store(self.scene), hello_of_scene(self.scene))

    def until(self, second):
        for block in self.samples[self.now // 10 : second // 10]:
            self.results += [found.message for found in self.feed(block)]
        self.now = second
        return self.watch.air

    def ask(self, command, **fields):
        return Handlers(self.pipeline, self.sensing).handle(command, json.dumps(fields).encode())

    def told(self):
        return [(result.exposure_id, result.gas) for result in self.results]

    def durations(self):
        return [result.duration_s for result in self.results]


def test_air_says_what_is_there_and_one_classification_follows():
    room = Room(("smoke", 600, 4000))
    assert room.until(590).state == "clean"
    assert (room.until(610).state, room.watch.air.gas) == ("gas", None)
    air = room.until(640)
    assert (air.exposure_id, air.gas) == (1, "smoke")
    assert room.until(3990).gas == "smoke"
    intensity = room.watch.air.intensity
    assert (room.until(4200).state, room.told()) == ("clean", [(1, "smoke")])
    (result,) = room.results
    assert result.duration_s == pytest.approx(3400, abs=20)
    assert result.intensity == pytest.approx(intensity, rel=0.15)
    assert (result.time - result.started).total_seconds() == pytest.approx(3500, abs=120)
    assert not result.label_requested


def test_a_second_gas_has_its_own_id_and_both_can_be_labelled():
    room = Room(("smoke", 600, 4000), ("ammonia", 2000, 2100))
    assert (room.until(2080).exposure_id, room.watch.air.gas) == (2, "ammonia")
    assert (room.until(2500).exposure_id, room.watch.air.gas) == (1, "smoke")
    room.until(5000)
    assert room.told() == [(2, "ammonia"), (1, "smoke")]
    room.restart()
    for number, gas in room.told():
        assert room.ask("label", exposure_id=number, gas=gas).status == "ok"


@pytest.mark.parametrize("when", [650, 2000, 5000], ids=["early", "while it lasts", "afterwards"])
def test_a_label_teaches_a_new_gas_and_spoils_no_sniff(when):
    sniffs = [(gas, 9000 + 600 * k, 9030 + 600 * k) for k, gas in enumerate(["ethanol", "ammonia"])]
    room = Room(("smoke", 600, 4000), ("smoke", 6000, 8000), *sniffs)
    assert room.ask("forget", gas="smoke").status == "ok"
    assert room.until(when).gas is None
    assert room.ask("label", exposure_id=1, gas="bonfire").status == "ok"
    assert room.until(when + 10).gas == ("bonfire" if when < 4000 else None)
    room.until(11_000)
    first = (1, "bonfire" if when < 4000 else None)
    assert room.told() == [first, (2, "bonfire"), (3, "ethanol"), (4, "ammonia")]
    assert room.results[0].label_requested == (when > 4000)


def test_a_label_is_refused_until_there_is_something_to_learn():
    room = Room(("smoke", 600, 4000))
    room.until(610)
    assert "only just begun" in room.ask("label", exposure_id=1, gas="smoke").error


def test_an_episode_survives_a_kill():
    room = Room(("smoke", 600, 4000))
    before = room.until(2000)
    room.restart()
    assert room.watch.air.exposure_id == 1
    assert (room.until(2100).exposure_id, room.watch.air.gas) == (1, before.gas)
    room.until(6000)
    assert room.told() == [(1, "smoke")]


def test_two_gases_can_be_labelled_when_one_ends_in_the_first_samples_after_a_restart():
    room = Room(("smoke", 600, 3000), ("ammonia", 2000, 2300))
    room.until(2200)
    room.restart()
    results = [found.message for found in room.feed(block_of(next(room.scene.play()))[2200:])]
    assert [result.exposure_id for result in results] == [2, 1]
    assert room.ask("label", exposure_id=1, gas="smoke").status == "ok"


@pytest.mark.parametrize("restarts", [False, True])
def test_gases_of_both_directions_are_named_in_any_order(restarts):
    gases = np.array(["ethanol", "nitrogen dioxide"])[[1, 0, 1, 1, 0, 0, 1, 0]].tolist()
    room = Room(*[(gas, 300 * k + 150, 300 * k + 180) for k, gas in enumerate(gases)])
    for second in range(300, 2700, 300):
        room.until(second)
        if restarts:
            room.restart()
    assert [result.gas for result in room.results] == gases


@pytest.mark.parametrize("gas", ["ethanol", "nitrogen dioxide"])
def test_a_start_in_gas_does_not_take_clean_air_for_the_sample(gas):
    room = Room((gas, 0, 900), ("smoke", 1500, 1530))
    states = {room.until(second).state for second in range(10, 1500, 10)}
    room.until(4000)
    assert (states, room.told()) == ({"clean"}, [(1, "smoke")])


@pytest.mark.parametrize("taught", [True, False])
@pytest.mark.parametrize("sniff", ["ethanol", "smoke", "nitrogen dioxide"])
def test_nor_does_it_after_a_sniff_on_top_of_that_gas(sniff, taught):
    room = Room(("ethanol", 0, 1800), (sniff, 600, 630, 200), ("smoke", 3000, 3030), nonlinear=True)
    if not taught:
        assert room.ask("forget", gas="ethanol").status == "ok"
    room.until(4000)
    assert room.durations() == pytest.approx([30, 30], abs=10)
    assert room.told()[1] == (2, "smoke")


@pytest.mark.parametrize("factor", [5, 30])
@pytest.mark.parametrize(("seed", "gas"), list(enumerate(GASES)))
def test_a_gas_that_grows_is_one_episode_although_its_pattern_turns(seed, gas, factor):
    more = (gas, 1500, 3000, 15 * (factor - 1))
    room = Room((gas, 600, 3000, 15), more, seed=seed, nonlinear=True)
    room.until(4500)
    assert room.told() == [(1, gas)]
    assert room.durations() == pytest.approx([2400], abs=45)


@pytest.mark.parametrize(
    "span", [(1500, 1800), (1500, 3000), (690, 1500)], ids=["within", "outlasting", "early"]
)
@pytest.mark.parametrize(
    ("seed", "first", "second"),
    [
        (0, "ethanol", "ammonia"),
        (4, "smoke", "methane"),
        (9, "ethanol", "nitrogen dioxide"),
        (7, "nitrogen dioxide", "smoke"),
    ],
)
def test_two_gases_that_do_not_add_are_each_named_and_timed(seed, first, second, span):
    room = Room((first, 600, 2100, 80), (second, *span, 120), seed=seed, nonlinear=True)
    room.until(4500)
    room.results.sort(key=lambda result: result.exposure_id)
    assert room.told() == [(1, first), (2, second)]
    # Under another gas, an end shows only after about two of the sensors' decay times.
    assert room.durations() == pytest.approx([1500, span[1] - span[0]], abs=75)
    assert ["second_gas" in result.flags for result in room.results] == [False, True]


def test_simulated_days_meet_the_marks():
    scene, tally = Scene(7, 5), Tally()
    tally.add(scene.episodes, list(follow(scene)))
    found = tally.episodes - len(tally.missed)
    assert found >= 0.97 * tally.episodes > 30
    assert tally.right >= 0.95 * found
    assert tally.results <= 1.15 * found
    assert np.median(tally.start_errors + tally.end_errors) <= 20
    assert list(follow(Scene(7, 5, CLEAN_PARTS))) == []


@pytest.mark.skipif(not CASES.exists(), reason=f"{CASES} is absent")
def test_the_four_recorded_cases(tmp_path):
    enose("calibrate", CASES / "rec", "--state-dir", tmp_path)
    output = enose("classify", *sorted(CASES.glob("*.csv")), "--state-dir", tmp_path, "--json")
    results = [json.loads(line) for line in output.stdout.splitlines()]
    assert [(Path(r["sample_id"]).stem, r["gas"], r["duration_s"]) for r in results] == [
        ("long", "manure", pytest.approx(2000, abs=20)),
        ("phantom", "smoke", pytest.approx(60, abs=20)),
        ("phantom", "manure", pytest.approx(2300, abs=20)),
        ("plume", "manure", pytest.approx(700, abs=20)),
        ("slow_leak", "solvent", pytest.approx(3940, abs=120)),
    ]


class SlowNose(Nose):
    """An untaught device whose sensors recover so slowly that a sniff's result waits."""

    def __init__(self, *stretches):
        self.values, _ = Rig(rate=1, decay=150).signal(*stretches)
        self.results, self.now = [], 0
        super().__init__(Store.in_memory(), Hello(tuple("abcdefgh"), 1.0))

    def until(self, second):
        for at in range(self.now, second, 10):
            block = Block(self.values[at : at + 10], np.arange(at, at + 10.0))
            self.results += [found.message for found in self.feed(block)]
        self.now = second
        return [(result.exposure_id, result.flags) for result in self.results]


@pytest.mark.parametrize("kills", [[290], [290, 300], [350]], ids=["waiting", "twice", "after"])
def test_a_sniff_that_waits_is_reported_once_whenever_the_daemon_is_killed(kills):
    undisturbed, nose = (SlowNose((100, 0), (30, 1), (900, 0)) for _ in range(2))
    assert undisturbed.until(290) == []
    for second in kills:
        nose.until(second)
        nose.restart()
    assert nose.until(1000) == undisturbed.until(1000) == [(1, [])]
    kept, expected = nose.results[0], undisturbed.results[0]
    assert (kept.duration_s, kept.intensity) == (expected.duration_s, expected.intensity)


def test_a_first_gust_that_was_stored_gives_no_result_of_its_own_after_a_kill():
    plume = [(4, strength) for strength in (1, 0.1, 2, 0.2, 3, 0.1, 1.5, 0)] * 20
    nose = SlowNose((100, 0), (30, 1), (160, 0), *plume, (3000, 0))
    nose.until(290)
    assert len(nose.pipeline.ongoing.held()) == 1
    nose.until(700)
    nose.restart()
    assert nose.until(3900) == [(1, ["episode", "interrupted"])]


@pytest.mark.parametrize(
    ("episodes", "saved", "killed"),
    [
        ([("smoke", 600, 660)], 650, 900),
        ([("smoke", 600, 4000), ("ammonia", 2000, 2100)], 2080, 2500),
        ([("smoke", 600, 2300), ("ammonia", 2000, 4000)], 2200, 2800),
    ],
    ids=["a sniff", "the second gas", "the first gas"],
)
def test_what_was_reported_after_the_last_save_is_not_reported_again(episodes, saved, killed):
    room = Room(*episodes)
    room.until(saved)
    room.watch.save()
    room.watch.save = lambda: None
    room.until(killed)
    assert len(room.told()) == 1
    room.restart()
    room.until(5000)
    assert sorted(room.told()) == [(k, gas) for k, (gas, *_) in enumerate(episodes, 1)]


@pytest.mark.parametrize(
    ("first", "second"), list(permutations(["ethanol", "smoke", "nitrogen dioxide"], 2))
)
def test_a_gas_that_replaces_another_ends_it(first, second):
    room, alone = Room((first, 600, 1800), (second, 1800, 3300)), Room((second, 1800, 3300))
    room.until(4000), alone.until(4000)
    assert room.told() == [(1, first), (2, second)]
    assert room.durations() == pytest.approx([1200, 1500], abs=75)
    assert room.results[1].intensity == pytest.approx(alone.results[0].intensity, rel=0.15)
