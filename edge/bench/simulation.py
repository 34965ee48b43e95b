"""What a virtual board plays: UCI rows, the synthetic array, open air or recordings.

Blocks are generated lazily, with continuous timestamps. They carry no labels.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibration.signals.feature_sets import TRANSIENTS
from calibration.sources.scene import RATE_HZ, Scene, Stretch
from calibration.sources.synthetic import SyntheticArray
from calibration.sources.waveform import signal_for
from edge.errors import RefusalError
from firmware_bridge.recording import read_recording
from firmware_bridge.samples import Block, Floats, Hello, Phase, default_names
from firmware_bridge.settings import WireFormat

Signal = tuple[Floats, NDArray[np.uint8] | None]  # (n, channels) readings and (n,) valve marks
Playback = tuple[Hello, Iterator[Block]]

UCI_RATE_HZ = 100.0
CLOSING_SECONDS = 1.0  # of baseline after the last signal, to end its purge
REST_SECONDS = 45.0  # after the last recording: longer than the timeout of an unmarked purge
OPENING_ROWS = 3  # at the start of a recording, taken as its clean air


def play_signals(hello: Hello, signals: Iterable[Signal]) -> Iterator[Block]:
    """Play the signals in turn, then some baseline so that the last exposure ends."""
    sent, block = 0, None
    for values, phase in signals:
        block = Block(values, np.arange(sent, sent + len(values)) / hello.rate_hz, phase)
        sent += len(block)
        yield block
    if block and block.phase is not None and block.phase[-1] != Phase.BASELINE:
        time = np.arange(sent, sent + CLOSING_SECONDS * hello.rate_hz) / hello.rate_hz
        held = np.repeat(block.values[-1:], len(time), axis=0)
        yield Block(held, time, np.full(len(time), Phase.BASELINE, np.uint8))


def play_rows(features: Floats) -> Playback:
    """Signals whose extracted features are these (n, 8 * channels) rows."""
    channels = TRANSIENTS.sensors_in(features)
    if not channels:
        raise RefusalError(
            f"these rows of {features.shape[1]} features are not the eight of each sensor in turn"
        )
    hello = Hello(default_names(channels), UCI_RATE_HZ)
    return hello, play_signals(hello, map(signal_for, features))


def hello_of(array: SyntheticArray) -> Hello:
    return Hello(default_names(array.channels), array.rate_hz, array.units)


def play_synthetic(array: SyntheticArray, samples: Iterable[tuple[str, float]]) -> Playback:
    """An exposure to each gas and ppm in turn, a day apart in the array's life."""

    def signals() -> Iterator[Signal]:
        for gas, ppm in samples:
            yield array.signal(gas, ppm)
            array.age(1)

    hello = hello_of(array)
    return hello, play_signals(hello, signals())


def hello_of_scene(scene: Scene) -> Hello:
    return Hello(default_names(scene.channels), RATE_HZ, scene.units)


def block_of(stretch: Stretch) -> Block:
    return Block(stretch.values, stretch.time, None, stretch.temperature, stretch.humidity)


def play_scene(scene: Scene, say: Callable[[str], None]) -> Playback:
    """Sniffs of each gas to teach with, then the scene. `say` is told as each gas comes."""

    def blocks() -> Iterator[Block]:
        start = 0.0
        for gas, sniff in scene.sniffs():
            say(f"a sniff of {gas}")
            yield replace(block_of(sniff), time=sniff.time + start)
            start += len(sniff.time) / RATE_HZ
        episodes = {episode.start: episode for episode in scene.episodes}
        for stretch in scene.play():
            block = replace(block_of(stretch), time=stretch.time + start)
            cuts = np.flatnonzero(np.isin(stretch.time, list(episodes))).tolist()
            for first, stop in pairwise(sorted({0, *cuts, len(block)})):
                if each := episodes.get(int(stretch.time[first])):
                    say(f"{each.gas}, {each.kind}, for {each.end - each.start} s")
                yield block[first:stop]

    return hello_of_scene(scene), blocks()


def play_recordings(paths: Sequence[Path], wire: WireFormat) -> Playback:
    """Recordings of one rig end to end, then the clean air that the last one began with."""
    recordings = [read_recording(path, wire) for path in paths]
    hello, first = recordings[0]
    for path, (other, block) in zip(paths, recordings, strict=True):
        if _columns(other, block) != _columns(hello, first):
            raise RefusalError(
                f"{path} does not have the columns of {paths[0]}; play it separately"
            )
    blocks = [block for _, block in recordings]
    return hello, _end_to_end([*blocks, _rest_after(blocks[-1], hello.rate_hz)], hello.rate_hz)


def _columns(hello: Hello, block: Block) -> list[object]:
    optional = (block.phase, block.temperature, block.humidity)
    return [*map(str.casefold, hello.channels), *(column is None for column in optional)]


def _rest_after(block: Block, rate_hz: float) -> Block:
    rows = np.arange(math.ceil(REST_SECONDS * rate_hz))
    rest = block[rows % min(OPENING_ROWS, len(block))]
    phase = None if block.phase is None else np.full(len(rows), Phase.BASELINE, np.uint8)
    return replace(rest, time=rows / rate_hz, phase=phase)


def _end_to_end(blocks: Iterable[Block], rate_hz: float) -> Iterator[Block]:
    start = 0.0
    for block in blocks:
        time = block.time - block.time[0] + start
        start = time[-1] + 1 / rate_hz
        yield replace(block, time=time)
