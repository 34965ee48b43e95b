"""A broker, a daemon and /proc readings, for the benchmarks that run whole processes."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import Mosquitto, Process


@contextmanager
def folder_and_broker():
    """A scratch folder, and the URL of a Mosquitto on loopback."""
    with tempfile.TemporaryDirectory() as name:
        broker = Mosquitto(Path(name))
        broker.start()
        try:
            yield Path(name), broker.url
        finally:
            broker.stop()


@contextmanager
def daemon(folder, url, port, **options):
    """`enose run` on the state folder inside `folder`."""
    args = ["run", "--port", port, "--mqtt", url, "--state-dir", folder / "state"]
    process = Process(args, folder / "daemon.log", **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def proc_field(pid, file, name):
    """A number from one of the `name: value` files under /proc."""
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def resident_mb(pid):
    return proc_field(pid, "status", "VmRSS") / 1024
