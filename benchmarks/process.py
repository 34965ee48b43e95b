"""Start time, memory and CPU of the daemon and the clients, beside minimal Python programs."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from benchmarks.fixtures import cpu_seconds, daemon, folder_and_broker, install_model, resident_mb
from benchmarks.timing import Row, seconds
from calibration.sources.synthetic import SyntheticArray
from edge.bench.harness import playing_board
from edge.bench.simulation import play_synthetic
from tests.support import ENOSE, Subscriber, wait_for

BARE_NUMBA = """
import numba, numpy

@numba.njit(cache=True)
def total(values):
    return values.sum()

total(numpy.ones(9))
print(flush=True)
input()
"""
ROUNDS = 7
CPU_SECONDS = 35  # more than one whole exposure


def bare_numba(folder):
    """A minimal Numba program's seconds until its kernel has run, and its resident MB then."""
    script = folder / "bare.py"
    if not script.exists():
        script.write_text(BARE_NUMBA)
    start = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script], **pipes) as process:
        process.stdout.readline()
        cost = time.perf_counter() - start, resident_mb(process.pid)
        process.communicate(b"\n")
    return cost


@contextmanager
def ready_daemon(folder, url, port):
    """The daemon once it has told systemd that it is ready, and the seconds that took."""
    address = folder / "notify"
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(address))
        systemd.settimeout(600)
        start = time.perf_counter()
        with daemon(folder, url, port, env=os.environ | {"NOTIFY_SOCKET": str(address)}) as process:
            systemd.recv(99)
            yield process, time.perf_counter() - start


def runner_of(*command):
    return lambda: subprocess.run(command, check=True, capture_output=True)


def client_rows(url):
    commands = {"--help": [], "status": ["--mqtt", url], "label": ["1", "ethanol", "--mqtt", url]}
    peer, what = runner_of(sys.executable, "-c", "import click, paho.mqtt.client"), "click and paho"
    for name, args in commands.items():
        ours, theirs = seconds(runner_of(*ENOSE, name, *args), rounds=15), seconds(peer, rounds=15)
        yield Row(f"`enose {name}`", f"importing {what}", ours, theirs, 2, 1.3, goal="within")


def measure():
    array = SyntheticArray(rate_hz=100)
    with folder_and_broker() as (folder, url):
        install_model(folder / "state", array)
        starts, bare = [], []
        for _ in range(ROUNDS):
            bare.append(bare_numba(folder))
            with ready_daemon(folder, url, folder / "no board") as (_, took):
                starts.append(took)
        bare_start, bare_memory = min(bare)
        peer = "Numba with one cached kernel"
        found = [Row("start to ready", peer, min(starts), bare_start, 2, 1.3, goal="within")]

        playback = play_synthetic(array, [("ethanol", 100)] * 9)
        with (
            playing_board(playback, speed=1) as port,
            ready_daemon(folder, url, port) as (process, _),
            Subscriber(url) as subscriber,
        ):
            subscriber.status(link="connected")
            before = cpu_seconds(process.pid)
            time.sleep(CPU_SECONDS)
            share = 100 * (cpu_seconds(process.pid) - before) / CPU_SECONDS
            wait_for(lambda: subscriber.heard("classification"))
            subscriber.ask("label", exposure_id=1, gas="ethanol")
            memory = resident_mb(process.pid)
            found += [
                Row("resident memory", peer, memory, bare_memory, 30, 10, "MB", "extra"),
                Row.limit("CPU at 16 channels, 100 Hz, of one core", share, 2, 0.5, "%"),
                *client_rows(url),
            ]
    return found
