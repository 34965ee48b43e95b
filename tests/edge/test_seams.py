"""A new feature set and a new source need no change to any module of the product."""

import queue
from contextlib import suppress

import numpy as np

from calibration import Recognizer
from calibration.signals import feature_sets
from calibration.sources.synthetic import SyntheticArray
from edge.bench.harness import running_daemon
from edge.bench.simulation import hello_of, play_signals
from edge.config import Config
from edge.daemon import sources
from edge.device.rig import Rig
from edge.mqtt.settings import MqttSettings
from tests.device import exposure_of
from tests.support import Subscriber, wait_for


class Shares:
    """Three features a sensor, grouped by kind and not by sensor."""

    name = "shares"

    def layout(self, channels):
        kinds = [("share", "rise"), ("speed", "rise"), ("recovery", "decay")]
        return [
            feature_sets.Feature(f"{channel}_{kind}", sensor, part)
            for kind, part in kinds
            for sensor, channel in enumerate(channels)
        ]

    def extract(self, exposure):
        change, speed, recovery = exposure.transients[:, [0, 3, 6]].T
        return np.concatenate([change / change.sum(), speed / change, recovery / change])


class Handfed:
    def __init__(self, items):
        self.items = items

    def read(self):
        with suppress(queue.Empty):
            return sources.Reading([self.items.get(timeout=0.1)], heard=True)
        return sources.Reading([])

    def close(self):
        pass


def test_the_daemon_runs_on_a_toy_source_with_a_toy_feature_set(broker, monkeypatch):
    array, items = SyntheticArray(6), queue.Queue()
    monkeypatch.setitem(feature_sets.FEATURE_SETS, "shares", Shares())
    monkeypatch.setitem(sources.SOURCES, "toy", lambda config: Handfed(items))
    hello, gases = hello_of(array), ["ethanol", "ammonia"] * 8
    rig = Rig.of_board(hello, "shares")
    recognizer = Recognizer.fit([rig.features(exposure_of(array, gas)) for gas in gases], gases)
    config = Config(port="toy://", mqtt=MqttSettings(url=broker))
    with Subscriber(broker) as nose, running_daemon(config, recognizer, rig):
        nose.status()
        for item in (hello, *play_signals(hello, [array.signal(gas, 100) for gas in gases[:2]])):
            items.put(item)
        wait_for(lambda: len(nose.heard("classification")) == 2)
        assert [result["best_guess"] for result in nose.heard("classification")] == gases[:2]
        assert nose.heard("provisional")[0]["best_guess"] == "ethanol"
        assert nose.ask("label", exposure_id=2, gas="ammonia")["status"] == "ok"
    assert recognizer.n_features == 18


def test_a_table_is_a_boards_only_if_its_columns_behave_like_the_eight_features():
    arbitrary = np.random.default_rng(0).normal(size=(40, 16))
    for table in (arbitrary, np.abs(arbitrary)):
        assert (Rig.of_table(table).channels, Rig.of_table(table).feature_set) == ((), "table")
    assert Rig.of_table(SyntheticArray(2).rows(40).features).channels == ("s1", "s2")
