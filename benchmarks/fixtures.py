"""A broker, a model, a daemon and /proc readings, for the benchmarks that run whole processes."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from calibration import Recognizer
from edge.bench.simulation import hello_of
from edge.device.rig import Rig
from edge.setup.install import install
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
def daemon(folder, url, port, *extra, **options):
    """`enose run` on the state folder inside `folder`."""
    args = ["run", "--port", port, "--mqtt", url, "--state-dir", folder / "state", *extra]
    process = Process(args, folder / "daemon.log", **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def install_model(state, array, calibration_rows=445, labels=0):
    """Calibrate on a synthetic array. With `labels`, it has that many and room for no more."""
    rows, options = array.rows(calibration_rows + labels), {"max_labels": labels} if labels else {}
    recognizer = Recognizer.fit(rows.features, rows.gases.tolist(), **options)
    rig = Rig.of_board(hello_of(array), "transients")
    install(state, recognizer, rig, field_rows=range(calibration_rows, len(rows)))


def cpu_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def proc_field(pid, file, name):
    """A number from one of the `name: value` files under /proc."""
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def resident_mb(pid):
    return proc_field(pid, "status", "VmRSS") / 1024
