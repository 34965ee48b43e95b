"""The daemon's time and memory with ten times the usual sensors, gases and examples.

    python -m benchmarks.scale [CASE...]

Each model has all the labels that it can keep.
"all" and "limit" take minutes, and run only if named.
"""

import sys
import time

import numpy as np

from benchmarks.fixtures import folder_and_broker, install_model, proc_field, resident_mb
from benchmarks.latency import delays, running
from calibration.sources.synthetic import SyntheticArray

# Sensors, gases, calibration rows and labels.
CASES = {
    "usual": (16, 6, 445, 1000),
    "sensors": (160, 6, 445, 1000),
    "gases": (16, 60, 445, 1000),
    "examples": (16, 6, 4450, 10_000),
    "all": (160, 60, 4450, 10_000),
    "limit": (16, 6, 445, 100_000),
}
EXPOSURES = 300


class ManyGases(SyntheticArray):
    """Each further set of six gases is the first, as other sensors would see it."""

    def __init__(self, channels, gases):
        super().__init__(channels, rate_hz=4, seed=7)
        self._sets = gases // len(self.gases)

    def rows(self, n, days=0.0):
        rows = super().rows(n, days)
        shifts = np.arange(n) % self._sets
        sensors = (np.arange(self.channels) + shifts[:, None]) % self.channels
        by_sensor = rows.features.reshape(n, self.channels, -1)
        features = by_sensor[np.arange(n)[:, None], sensors].reshape(n, -1)
        names = [f"{gas} {k}" if k else gas for gas, k in zip(rows.gases, shifts, strict=True)]
        return type(rows)(features, np.array(names), rows.ppm)


def costs(sensors, gases, calibration, labels):
    array = ManyGases(sensors, gases)
    with folder_and_broker() as (folder, url):
        start = time.perf_counter()
        install_model(folder / "state", array, calibration, labels)
        installed = time.perf_counter()
        with running(folder, url, array, labels) as (rig, process):
            started, size = time.perf_counter(), (folder / "state" / "state.db").stat().st_size
            found = delays(rig, EXPOSURES)
            time.sleep(1.5)  # in which it returns freed memory
            memory, peak = resident_mb(process.pid), proc_field(process.pid, "status", "VmHWM")
    return {
        "sensors, gases, examples": f"{sensors}, {gases}, {calibration + labels:,}",
        "calibrate and store": f"{installed - start:.1f} s",
        "start": f"{started - installed:.1f} s",
        "resident memory": f"{memory:.0f} MB",
        "peak memory": f"{peak / 1024:.0f} MB",
        "store": f"{size / 1e6:.0f} MB",
        **{f"a result behind {what}": f"{1000 * wait:.0f} ms" for what, wait in found.items()},
    }


def main():
    names = sys.argv[1:] or [name for name in CASES if name not in ("all", "limit")]
    if not set(names) <= CASES.keys():
        sys.exit(f"{__doc__}\nThe cases are {', '.join(CASES)}.")
    columns = [costs(*CASES[name]) for name in names]
    print(f"| | {' | '.join(names)} |\n" + "|---" * (len(names) + 1) + "|")
    for what in columns[0]:
        print(f"| {what} | {' | '.join(column[what] for column in columns)} |")


if __name__ == "__main__":
    main()
