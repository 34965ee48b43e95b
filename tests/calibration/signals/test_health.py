import numpy as np
import pytest

from tests.rigs import Rig, exposures_among

CYCLE = (30, 1), (80, 0)
NOISE = np.random.default_rng(0).normal(size=(100_000, 8))
# What becomes of channel 2's counts, and what that is called.
FAULTS = {
    "grounded": (lambda counts: 0 * counts, "dead"),
    "cut off": (lambda counts: np.abs(NOISE[: len(counts), 0]).round(), "dead"),
    "frozen": (lambda counts: 0 * counts + 300, "stuck"),
    "not a number": (lambda counts: counts * np.nan, "stuck"),
    "pinned": (lambda counts: 0 * counts + 1023, "saturated"),
    "crackling": (lambda counts: counts + (40 * NOISE[: len(counts), 0]).round(), "noisy"),
}


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_channel_is_named_until_it_mends(fault, marked):
    rig = Rig(units="counts")
    values, marks = rig.signal((20, 0), *CYCLE, (30, 0), *CYCLE, (30, 0), *CYCLE)
    spoil, name = FAULTS[fault]
    values[260:540, 2] = spoil(values[260:540, 2])
    exposures = rig.exposures(values, marks if marked else None)
    assert [exposure.faults for exposure in exposures] == [{}, {2: name}, {}]
    assert all(exposure.responded for exposure in exposures)


@pytest.mark.parametrize("fault", ["grounded", "frozen", "pinned", "crackling"])
def test_a_fault_is_named_in_clean_air(fault):
    rig = Rig(units="counts", noise=0.01)
    values, _ = rig.signal((200, 0))
    spoil, name = FAULTS[fault]
    values[100:300, 2] = spoil(values[100:300, 2])
    player = rig.segmenter()
    assert player.feed(values[:300]) == []
    assert player.segmenter.faults == {2: name}
    player.feed(values[300:])
    assert player.segmenter.faults == {}


@pytest.mark.parametrize(("reading", "name"), [(0, "dead"), (1.7, "stuck")])
def test_a_channel_that_fails_during_an_exposure(reading, name):
    rig = Rig()
    values, marks = rig.signal((20, 0), *CYCLE)
    values[60:, 2] = reading
    assert rig.exposures(values, marks)[0].faults == {2: name}


@pytest.mark.parametrize(("limit", "noise"), [(1023, 0), (700, 0.01)])
def test_a_clipped_response_is_saturated(limit, noise):
    rig = Rig(units="counts", noise=noise)
    rig.size[2] = 9
    values, marks = rig.signal((20, 0), *CYCLE)
    assert rig.exposures(values.clip(0, limit), marks)[0].faults == {2: "saturated"}


@pytest.mark.parametrize("known_from", ["an exposure", "the model"])
def test_a_sensor_that_stops_responding_is_dead_until_serviced(known_from):
    rig = Rig()
    player = rig.segmenter()
    if known_from == "the model":
        player.segmenter.expect(rig.signatures())
    else:
        player.feed(*rig.signal((20, 0), *CYCLE, (5, 0)))
    rig.size[2] = 0
    exposures = exposures_among(player.feed(*rig.signal((20, 0), *CYCLE * 5, (5, 0))))
    assert [exposure.faults for exposure in exposures] == [{}] * 4 + [{2: "dead"}]
    assert player.segmenter.faults == {2: "dead"}
    player.segmenter.reset()
    assert player.segmenter.faults == {}


@pytest.mark.parametrize(("units", "noise"), [("volts", 0.003), ("counts", 0.0005)])
@pytest.mark.parametrize("ignoring", [[2], [0, 1, 2, 3, 4, 5]])
@pytest.mark.parametrize("marked", [True, False])
def test_selective_sensors_are_healthy(units, noise, ignoring, marked):
    rig = Rig(units=units, noise=noise)
    player, exposures = rig.segmenter(), []
    for cycles in (2, 10):
        values, marks = rig.signal((20, 0), *CYCLE * cycles, (5, 0))
        exposures += exposures_among(player.feed(values, marks if marked else None))
        rig.size = rig.size * np.resize([0.3, 1.5], 8)  # another gas
        rig.size[ignoring] = 0
    assert [exposure.faults for exposure in exposures] == [{}] * 12


@pytest.mark.parametrize("fault", ["grounded", "frozen", "pinned", "crackling"])
def test_a_disconnected_array_has_no_good_channel(fault):
    rig = Rig(units="counts")
    values, marks = rig.signal((20, 0), *CYCLE, (30, 0), *CYCLE)
    spoil, name = FAULTS[fault]
    values[260:] = np.apply_along_axis(spoil, 0, 0 * values[260:] + 200)
    _, after = rig.exposures(values, marks)
    assert (after.responded, after.faults) == (False, dict.fromkeys(range(8), name))
    assert len(rig.exposures(values)) == 1


def test_a_quiet_converter_is_healthy():
    rig = Rig(units="counts", noise=0.0005, rise=1, decay=2)
    values, marks = rig.signal((600, 0), *CYCLE, (30, 1e-300), (80, 0))
    values[-100, 0] += 1
    exposures = rig.exposures(values, marks)
    assert [(e.responded, e.faults) for e in exposures] == [(True, {}), (False, {})]
