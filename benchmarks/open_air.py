"""The figures for open air: python -m benchmarks.open_air [--nonlinear] [SEED...]

Each seed is a simulated array, taught with 25 short sniffs and then left for 30 days. At each of
the scene's restarts the device is opened again from its store. Nobody answers its requests.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from calibration.learning.recognizer import Recognizer
from calibration.signals import feature_sets
from calibration.signals.exposure import Exposure, Update
from calibration.signals.settings import SignalSettings
from calibration.sources.scene import PARTS, Episode, Scene
from edge.bench.simulation import block_of, hello_of_scene
from edge.device import rebuilding
from edge.device.air_watch import AirWatch
from edge.device.conditions import conditions_of
from edge.device.durable_model import DurableModel
from edge.device.labels import Author
from edge.device.pipeline import Pipeline
from edge.device.rig import Rig
from edge.device.sensing import Sensing
from edge.protocol.messages import Classification
from edge.setup.recordings import events_in
from edge.store.store import Store
from firmware_bridge.samples import Block, Hello

SEEDS = range(401, 406)  # the rules were developed on seeds under 400
DAYS = 30
CLEAN_PARTS = ("weather", "humidity", "selective", "restarts")
SLACK_SECONDS = 300  # a result this soon after an episode still belongs to it


class Found(NamedTuple):
    start: float  # in the scene's time
    end: float
    message: Classification


@dataclass
class Tally:
    episodes: int = 0
    results: int = 0
    right: int = 0
    wrong: int = 0
    false: int = 0
    missed: list[Episode] = field(default_factory=list)
    start_errors: list[float] = field(default_factory=list)
    end_errors: list[float] = field(default_factory=list)

    def add(self, episodes: Sequence[Episode], found: Sequence[Found]) -> None:
        results = assign(episodes, found)
        self.false += len(results.pop(None))
        for episode, own in results.items():
            assert episode
            self.episodes += 1
            self.results += len(own)
            if not own:
                self.missed.append(episode)
                continue
            main = max(own, key=lambda each: each.end - each.start)
            self.right += main.message.gas == episode.gas
            self.wrong += main.message.gas not in (episode.gas, None)
            if episode.kind in ("long", "overlap"):
                self.start_errors.append(abs(main.start - episode.start))
                self.end_errors.append(abs(main.end - episode.end))

    def __str__(self) -> str:
        found = self.episodes - len(self.missed)
        return (
            f"{self.episodes} episodes, {found / self.episodes:.1%} found; of those "
            f"{self.right / found:.1%} named rightly and {self.wrong / found:.1%} wrongly; "
            f"{self.results / found:.3f} results each; {self.false} false; median error of start "
            f"{np.median(self.start_errors):.0f} s, of end {np.median(self.end_errors):.0f} s"
        )


def assign(
    episodes: Sequence[Episode], found: Sequence[Found]
) -> dict[Episode | None, list[Found]]:
    """Give each result to the episode that it overlaps best in time, whatever it was named."""

    def overlap(episode: Episode, result: Found) -> float:
        shared = min(episode.end + SLACK_SECONDS, result.end + 1) - max(episode.start, result.start)
        return shared / (max(episode.end, result.end) - min(episode.start, result.start))

    results: dict[Episode | None, list[Found]] = {each: [] for each in (*episodes, None)}
    for result in found:
        best = max(episodes, key=lambda episode: overlap(episode, result), default=None)
        results[best if best and overlap(best, result) > 0 else None].append(result)
    return results


def taught_store(scene: Scene) -> Store:
    """A device that has been calibrated on the scene's sniffs."""
    hello, signal = hello_of_scene(scene), SignalSettings()
    examples = [
        (gas, event)
        for gas, sniff in scene.sniffs()
        for event in events_in(hello, block_of(sniff), signal)
        if isinstance(event, Exposure)
    ]
    return store_with(Rig.of_board(hello, feature_sets.DEFAULT.name), *zip(*examples, strict=True))


def store_with(rig: Rig, gases: Sequence[str], exposures: Sequence[Exposure]) -> Store:
    recognizer = Recognizer.fit([rig.features(each) for each in exposures], gases)
    model = DurableModel(Store.in_memory())
    copy = rebuilding.copy_of(recognizer, rig, [conditions_of(each) for each in exposures])
    model.replace(copy, Author("calibrate"))
    model.commit()
    return model.store


class Nose:
    """The daemon's sensing and pipeline, with no port and no broker."""

    def __init__(self, store: Store, hello: Hello) -> None:
        self.store, self.hello = store, hello
        self.restart()

    def restart(self) -> None:
        """Go on from what has been committed to the store."""
        self.pipeline, self.sensing = Pipeline(DurableModel(self.store)), Sensing(SignalSettings())
        self.watch = AirWatch(self.pipeline, self.sensing)
        self.pipeline.hello = self.hello

    def feed(self, block: Block) -> list[Found]:
        found = []
        for event in self.sensing.feed([block] if self.sensing.hello else [self.hello, block]):
            if isinstance(event, Update):
                self.pipeline.notice(event.present)
            elif isinstance(event, Exposure):
                end = event.onset_time + event.sample_seconds
                found.append(Found(event.onset_time, end, self.pipeline.process(event)))
        self.watch.refresh()
        return found


def follow(scene: Scene) -> Iterator[Found]:
    """What the device publishes as the scene is played to it."""
    nose = Nose(taught_store(scene), hello_of_scene(scene))
    for stretch in scene.play():
        if stretch.restarted:
            nose.watch.save()
            nose.restart()
        yield from nose.feed(block_of(stretch))


def main(seeds: Sequence[int], nonlinear: bool) -> None:
    total, false, began = Tally(), 0, time.process_time()
    for seed in seeds:
        scene, tally = Scene(seed, DAYS, PARTS, nonlinear), Tally()
        found = list(follow(scene))
        for each in (tally, total):
            each.add(scene.episodes, found)
        false += (alarms := len(list(follow(Scene(seed, DAYS, CLEAN_PARTS, nonlinear)))))
        array = f"seed {seed}, {scene.channels} sensors in {scene.units}"
        print(f"{array}: {tally}; {alarms} in clean air")
    months = len(seeds) * DAYS / 30
    seconds = (time.process_time() - began) / 2 / months
    print(f"all: {total}")
    print(f"clean air with weather: {false / months:.2f} false episodes a month")
    print(f"CPU for each 30 days, simulation included: {seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=SEEDS)
    parser.add_argument("--nonlinear", action="store_true", help="use the harder sensor model")
    main(**vars(parser.parse_args()))
