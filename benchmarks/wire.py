"""Sixteen channels from a pseudo-terminal to features, beside pyserial's `readline()` and NumPy.

Another process writes bytes that were encoded beforehand, as fast as they are taken. The figure is
the wall-clock time for each sample, from the first byte to the last exposure's features. The peer
reads the same text, of fewer exposures, and must get the same features.

A recording of the same lines is also read from a file, beside pandas' `read_csv`.
"""

import os
import subprocess
import tempfile
import time
import timeit
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import serial

from benchmarks.timing import Row
from calibration.signals.exposure import ALPHAS, Exposure
from calibration.signals.settings import SignalSettings
from calibration.sources.synthetic import SyntheticArray
from edge.bench.simulation import play_synthetic
from edge.device.sensing import Sensing
from firmware_bridge.decoder import Decoder
from firmware_bridge.frames import encode_hello, encode_samples
from firmware_bridge.link import SerialLink
from firmware_bridge.reader import open_recording
from firmware_bridge.recording import encode_heading, encode_lines
from firmware_bridge.samples import Floats, Phase, join
from firmware_bridge.settings import WireFormat

EXPOSURES, PEER_EXPOSURES, ROUNDS = 60, 1, 3
Feed = Callable[[], object]


def streams(exposures: int) -> tuple[bytes, bytes, int]:
    """Frames, lines, and the number of samples in either."""
    hello, blocks = play_synthetic(SyntheticArray(16, 100.0), [("ethanol", 100.0)] * exposures)
    block = join(list(blocks))
    seconds = (block[start : start + 100] for start in range(0, len(block), 100))
    frames = b"".join(encode_hello(hello) + encode_samples(second, 100.0) for second in seconds)
    block.values[:] = block.values.round(4)  # as firmware prints volts
    return frames, encode_heading(hello, block) + encode_lines(block), len(block)


@contextmanager
def port_playing(data: bytes) -> Iterator[tuple[str, Feed]]:
    """A port's path, and the call that starts `data` flowing once the port is open."""
    master, slave = os.openpty()
    tty.setraw(slave)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "data").write_bytes(data)
        with subprocess.Popen(["cat", "-", path], stdin=subprocess.PIPE, stdout=master) as writer:
            assert writer.stdin
            try:
                yield os.ttyname(slave), writer.stdin.close
            finally:
                writer.kill()
                os.close(master)
                os.close(slave)


def ours(data: bytes, exposures: int) -> tuple[float, Floats]:
    sensing, found = Sensing(SignalSettings()), list[Exposure]()
    decoder = Decoder(WireFormat())
    with port_playing(data) as (port, feed), SerialLink(port) as link:
        start = time.perf_counter()
        feed()
        while len(found) < exposures:
            events = sensing.feed(decoder.feed(link.read(), time.monotonic()))
            found += [event for event in events if isinstance(event, Exposure)]
        return time.perf_counter() - start, found[0].transients.ravel()


def peer(data: bytes, samples: int) -> tuple[float, Floats]:
    with port_playing(data) as (port, feed), serial.Serial(port, 115200) as link:
        start = time.perf_counter()
        feed()
        link.readline(), link.readline()  # the comment and the header
        rows = [[float(cell) for cell in link.readline().split(b",")] for _ in range(samples)]
        features = numpy_features(np.array(rows))
        return time.perf_counter() - start, features


def numpy_features(rows: Floats) -> Floats:
    phase, values = rows[:, 1], rows[:, 2:]
    baseline = np.median(values[: np.argmax(phase == Phase.SAMPLE)], axis=0)
    peak = values[phase == Phase.SAMPLE].max(axis=0)
    alphas = np.array(ALPHAS)[:, None]
    emas = np.zeros((len(rows), len(alphas), values.shape[1]))
    for k, step in enumerate(np.diff(values, axis=0), 1):
        emas[k] = (1 - alphas) * emas[k - 1] + alphas * step
    rises, decays = emas[phase == Phase.SAMPLE].max(axis=0), emas[phase == Phase.PURGE].min(axis=0)
    return np.vstack([peak - baseline, peak / baseline, rises, decays]).T.ravel()


def reading_a_file(lines: bytes, samples: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "recording.csv").write_bytes(lines)

        def streamed() -> float:
            blocks = (block for run in open_recording(path).runs() for block in run)
            return float(sum(block.values[:, -1].sum() for block in blocks))

        def whole() -> float:
            return float(pd.read_csv(path, skiprows=1).iloc[:, -1].sum())

        np.testing.assert_allclose(streamed(), whole())
        seconds = [min(timeit.repeat(read, number=1, repeat=ROUNDS)) for read in (streamed, whole)]
    what = "a 16-channel sample from a recording"
    return Row(what, "pandas read_csv", seconds[0] / samples, seconds[1] / samples, must=0.8, aim=1)


def measure() -> list[Row]:
    _, lines, samples = streams(PEER_EXPOSURES)
    peer_seconds, expected = min((peer(lines, samples) for _ in range(ROUNDS)), key=lambda r: r[0])
    theirs = peer_seconds / samples
    frames, lines, samples = streams(EXPOSURES)
    rows = []
    for name, data in (("binary", frames), ("text", lines)):
        seconds, features = min((ours(data, EXPOSURES) for _ in range(ROUNDS)), key=lambda r: r[0])
        np.testing.assert_allclose(features, expected, rtol=0.05)
        what = f"a 16-channel sample from pseudo-terminal to features, {name}"
        rows.append(Row(what, "readline() and NumPy", seconds / samples, theirs, must=50, aim=200))
    return [*rows, reading_a_file(lines, samples)]
