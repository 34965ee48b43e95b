"""Cuts each exposure out of a board's stream, with the clean air before it, to be saved as a file.

A saved exposure carries the marks that the segmenter gave it, so it reads back with the same
features whether its rig has valves or not, and a person can see what was measured.
"""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibration.gas_names import checked_name
from calibration.signals.baseline import WINDOW_SECONDS
from calibration.signals.exposure import Exposure
from edge.config import Config
from edge.daemon.sources import Source
from edge.device.sensing import Event, Sensing
from edge.errors import RefusalError
from firmware_bridge.recording import write_recording
from firmware_bridge.samples import Block, Hello, Phase, join

KEPT_SAMPLES = 16  # beyond the baseline's window, since an onset is noticed late
TIMEOUT_SECONDS = 30.0
PUBLISHED_TIMEOUT_SECONDS = 330.0  # Tasmota publishes every five minutes by default


class Recorder:
    """Keeps the newest samples: all of a running exposure, and the baseline before it."""

    def __init__(self, sensing: Sensing) -> None:
        self._sensing = sensing
        self._blocks: deque[Block] = deque()

    def listen(self, source: Source, config: Config) -> Iterator[Event]:
        """The board's events. An exposure can be `cut` until the next event is asked for."""
        heard, is_published = time.monotonic(), config.port_topic() is not None
        while True:
            reading, now = source.read(), time.monotonic()
            for event in self._sensing.feed(reading.items):
                if isinstance(event, Hello):
                    self._blocks.clear()
                elif isinstance(event, Block):
                    self._blocks.append(event)
                    heard = now
                yield event
            self._forget()
            hello = self._sensing.hello
            limit = max(TIMEOUT_SECONDS, 5 / hello.rate_hz if hello else 0)
            if is_published and not (hello or reading.problem):  # it takes a dozen to begin
                heard, limit = now if reading.heard else heard, PUBLISHED_TIMEOUT_SECONDS
            if now - heard > limit:
                cause = reading.problem or "no readings came"
                raise RefusalError(f"{config.port}: {cause}; check it with `enose doctor`")

    def cut(self, exposure: Exposure) -> tuple[Hello, Block]:
        hello, block = self._sensing.hello, join(self._blocks)
        assert hello
        onset = int(np.argmax(block.time == exposure.onset_time))
        seconds = exposure.baseline_seconds, exposure.sample_seconds, exposure.purge_seconds
        lead, sample, purge = (round(each * hello.rate_hz) for each in seconds)
        lead = min(lead, onset)
        phase = np.repeat(np.array(list(Phase), np.uint8), [lead, sample, purge])
        return hello, replace(block[onset - lead : onset + sample + purge], phase=phase)

    def _forget(self) -> None:
        hello, segmenter, blocks = self._sensing.hello, self._sensing.segmenter, self._blocks
        if hello and segmenter and segmenter.state not in ("sample", "purge"):
            kept = 2 * WINDOW_SECONDS + KEPT_SAMPLES / hello.rate_hz
            while blocks and blocks[-1].time[-1] - blocks[0].time[-1] > kept:
                blocks.popleft()


def folder_for(root: Path, gas: str) -> Path:
    name = checked_name(gas)
    if name.startswith((".", "~$")) or "/" in name:
        raise RefusalError(f"{name!r} cannot name a folder; leave out slashes and a leading dot")
    (root / name).mkdir(parents=True, exist_ok=True)
    return root / name


def save(folder: Path, hello: Hello, block: Block, ppm: float | None = None) -> Path:
    """As the folder's next <n>.csv, or <n>_<ppm>ppm.csv. It appears whole or not at all."""
    starts = (path.stem.partition("_")[0] for path in folder.iterdir())
    number = max((int(start) for start in starts if start.isdecimal()), default=0) + 1
    amount = f"_{np.format_float_positional(ppm, trim='-')}ppm" if ppm else ""
    path = folder / f"{number}{amount}.csv"
    partial = path.with_name(f".{path.name}")
    write_recording(partial, hello, block)
    return partial.rename(path)
