"""How long the real daemon takes from an exposure's last frame to its classification.

The time runs from the write to a pseudo-terminal until a subscriber has the result from Mosquitto,
so it includes the transaction's sync to disk.
"""

import json
import os
import pty
import queue
import statistics
import threading
import time
from contextlib import contextmanager
from random import Random

import numpy as np

from benchmarks.fixtures import cpu_seconds, daemon, folder_and_broker, install_model
from benchmarks.timing import Row
from calibration.learning.options import Options
from calibration.sources.synthetic import SyntheticArray
from edge.bench.simulation import hello_of
from edge.device.durable_model import CACHE_EVERY
from firmware_bridge.frames import encode_hello, encode_samples
from firmware_bridge.samples import Block
from tests.support import Subscriber

CYCLES = 7
CYCLE_THINNING = 6  # the synthetic cycle of 31 s is played in a sixth of the time, still at 100 Hz
FLOOD_PER_SECOND = 500  # ten times the rate limit
CALIBRATION_ROWS = 445


class Rig(Subscriber):
    """A board on a pseudo-terminal, and an operator who times what the daemon publishes."""

    def __init__(self, url, array, board):
        super().__init__(url, topic="enose/nose/status")
        self.array, self._board, self._sent = array, board, 0
        self._results, self._responses = queue.Queue(), queue.Queue()
        for leaf, arrivals in ("classification", self._results), ("response/+", self._responses):
            self.client.message_callback_add(
                self.prefix + leaf,
                lambda _client, _user, m, to=arrivals: to.put((time.perf_counter(), m.payload)),
            )
            self.client.subscribe(self.prefix + leaf, qos=1)
        self.status(link="silent")
        self.write(encode_hello(hello_of(array)))

    def cycle(self, gas, thinning=1):
        """The next exposure's samples, and the place of the one that ends it."""
        values, marks = (each[::thinning] for each in self.array.signal(gas, 100))
        start, self._sent = self._sent, self._sent + len(values)
        times = np.arange(start, self._sent) / self.array.rate_hz
        return Block(values, times, marks), int(marks.nonzero()[0][-1]) + 1

    def write(self, data):
        while data:
            data = data[os.write(self._board, data) :]

    def command(self, name, /, qos=1, **fields):
        self.client.publish(f"{self.prefix}request/{name}", json.dumps(fields), qos)

    def result(self):
        """When the next classification came, and what it said."""
        at, payload = self._results.get(timeout=600)
        return at, json.loads(payload)

    def is_answered(self):
        if self._responses.empty():
            return False
        _, payload = self._responses.get()
        assert json.loads(payload)["status"] == "ok", payload
        return True

    def sniff(self, gas):
        """Send a whole exposure at once. Returns the seconds to its result, and the result."""
        frames = encode_samples(self.cycle(gas)[0], self.array.rate_hz)
        start = time.perf_counter()
        self.write(frames)
        at, result = self.result()
        return at - start, result


@contextmanager
def running(folder, url, array, max_labels=Options().max_labels):  # noqa: B008 (it is frozen)
    """A `Rig`, and the daemon's process."""
    board, terminal = pty.openpty()
    (config := folder / "enose.toml").write_text(f"[learner]\nmax_labels = {max_labels}")
    try:
        with (
            daemon(folder, url, os.ttyname(terminal), "--config", config) as process,
            Rig(url, array, board) as rig,
        ):
            yield rig, process
    finally:
        os.close(board)
        os.close(terminal)


def in_real_time(rig, cycles):
    """Play a frame at a time. Returns the median seconds from each last frame to its result."""
    random, waits = Random(0), []
    for _ in range(cycles):
        block, end = rig.cycle("ethanol", CYCLE_THINNING)
        frames = [encode_samples(block[n : n + 1], rig.array.rate_hz) for n in range(len(block))]
        start = time.perf_counter() + random.uniform(0, 0.05)  # out of step with the daemon
        for number, frame in enumerate(frames):
            time.sleep(max(0, start + number / rig.array.rate_hz - time.perf_counter()))
            if number == end:
                sent_at = time.perf_counter()
            rig.write(frame)
        waits.append(rig.result()[0] - sent_at)
    return statistics.median(waits)


@contextmanager
def flooding(rig):
    done = threading.Event()

    def flood():
        while not done.wait(10 / FLOOD_PER_SECOND):
            for _ in range(10):
                rig.command("history", qos=0)

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def last_frame_rows():
    array = SyntheticArray(rate_hz=100)
    with folder_and_broker() as (folder, url):
        install_model(folder / "state", array, CALIBRATION_ROWS)
        with running(folder, url, array) as (rig, process):
            start, used = time.perf_counter(), cpu_seconds(process.pid)
            quiet = in_real_time(rig, CYCLES)
            share = 100 * (cpu_seconds(process.pid) - used) / (time.perf_counter() - start)
            with flooding(rig):
                flooded = in_real_time(rig, 5)
    flood = f"the same under a flood of {FLOOD_PER_SECOND} commands a second"
    return [
        Row.limit(
            "last frame to classification, 16 channels at 100 Hz", 1000 * quiet, 30, 10, "ms"
        ),
        Row.limit("CPU meanwhile, with an exposure every 5 s", share, 2, 0.5, "%"),
        Row.limit(flood, 1000 * flooded, 30, 10, "ms"),
    ]


def delays(rig, exposures):
    """The longest that a result took, in seconds, by what the daemon had to do before it.

    The model must have all the labels that it can keep, so that one more makes it drop some.
    """
    random, gases = Random(0), rig.array.gases
    rig.sniff(gases[0])
    waits = [rig.sniff(random.choice(gases))[0] for _ in range(exposures)]
    number = rig.sniff(gases[0])[1]["exposure_id"]
    found = {"nothing": statistics.median(waits), "a refit or a saved cache": max(waits)}
    commands = {
        "a label that drops old ones": ("label", {"exposure_id": number, "gas": gases[0]}),
        "a new label": ("label", {"exposure_id": number - 1, "gas": gases[0]}),
        "a correction": ("label", {"exposure_id": number, "gas": gases[1]}),
        "a withdrawal": ("withdraw", {"exposure_id": number}),
        "a checkpoint": ("checkpoint", {"name": "kept"}),
        "a merge": ("merge", {"gas": gases[0], "into": gases[1]}),
        "a rollback": ("rollback", {"name": "kept"}),
    }
    for what, (name, fields) in commands.items():
        # Exposures follow each other without a pause, so one waits for the whole command.
        rig.command(name, **fields)
        waits = [rig.sniff(gases[2])[0]]
        while not rig.is_answered():
            waits.append(rig.sniff(gases[2])[0])
        found[what] = max(*waits, rig.sniff(gases[2])[0])
    return found


def rebuild_row():
    array, labels = SyntheticArray(rate_hz=4), Options().max_labels
    with folder_and_broker() as (folder, url):
        install_model(folder / "state", array, CALIBRATION_ROWS, labels)
        with running(folder, url, array) as (rig, _):
            found = delays(rig, CACHE_EVERY + 100)
    worst = max(found, key=found.get)
    what = f"longest wait for a result, with the default's most labels, {labels:,} (behind {worst})"
    return Row.limit(what, 1000 * found[worst], 250, 50, "ms")


def measure():
    return [*last_frame_rows(), rebuild_row()]
