"""Whole commands, from start to exit.

python -m benchmarks commands    # beside their peers
python -m benchmarks.commands    # each on a usual input, and on one ten times the size
"""

import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.data import DATA
from benchmarks.fixtures import install_model
from benchmarks.timing import Row
from calibration.sources.synthetic import PPM_RANGE, SyntheticArray
from edge.bench.simulation import hello_of, play_signals
from firmware_bridge.recording import encode_heading, encode_lines, write_recording
from tests.device import calibrate, open_desk

SEED = 7  # an array that nothing was tuned on
LIFETIME = 13_500
ROUNDS = 2

# Each program ends by giving its peak memory in kB, and the seconds that it spent in a Recognizer.
PROLOGUE = """
import atexit, sys
learning = 0.0

@atexit.register
def report():
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print(peak.split()[1], learning, file=sys.stderr)
"""
ENOSE = """
from time import perf_counter
from edge.cli import main

main.get_command(None, sys.argv[1])
from calibration import Recognizer

def timed(method):
    def call(*args, **options):
        global learning
        start = perf_counter()
        result = method(*args, **options)
        learning += perf_counter() - start
        return result
    return call

for name in "fit", "from_state", "observe", "classify", "teach":
    setattr(Recognizer, name, timed(getattr(Recognizer, name)))
main()
"""
PANDAS = "import pandas; pandas.read_csv(sys.argv[1], skiprows=1)"
# As many folds as `enose calibrate` uses there, and then the model itself.
FOREST = """
from pathlib import Path
import numpy as np, pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold, cross_val_score

paths = sorted(Path(sys.argv[1]).glob("*/*.csv"))
tables = (pd.read_csv(path).to_numpy() for path in paths)
x = [np.r_[t.mean(0), t.std(0), t.min(0), t.max(0), t[-1] - t[0]] for t in tables]
y = [path.parent.name for path in paths]
forest = RandomForestClassifier(random_state=0)
cross_val_score(forest, x, y, cv=KFold(10, shuffle=True, random_state=0))
forest.fit(x, y)
"""


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    learning: float  # seconds


def python(program, *args):
    return [sys.executable, "-c", PROLOGUE + program, *map(str, args)]


def enose(*args):
    return python(ENOSE, *args)


def run(command):
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    assert done.returncode == 0, done.stderr
    peak, learning = map(float, done.stderr.split()[-2:])
    return Cost(seconds, peak / 1024, learning)


def best(*commands):
    """The quickest run of each, taken by turns."""
    rounds = [[run(command) for command in commands] for _ in range(ROUNDS)]
    return [min(runs) for runs in zip(*rounds, strict=True)]


def cost(*args):
    seconds, peak_mb, _ = run(enose(*args))
    return f"{seconds:.1f} s, {peak_mb:.0f} MB"


def write_batch(path, rows):
    numbers = {gas: number for number, gas in enumerate(SyntheticArray.gases, 1)}
    with path.open("w") as file:
        for gas, x in zip(rows.gases, rows.features, strict=True):
            print(numbers[gas], *(f"{i}:{value:.6g}" for i, value in enumerate(x, 1)), file=file)
    return path


def write_recordings(folder, count):
    array, random, paths = SyntheticArray(seed=SEED), Random(SEED), []
    for number in range(count):
        gas = array.gases[number % len(array.gases)]
        signal = array.signal(gas, random.uniform(*PPM_RANGE))
        paths.append(folder / gas / f"{number}.csv")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        write_recording(paths[-1], hello_of(array), *play_signals(hello_of(array), [signal]))
    return paths


def write_long_recording(path, megabytes, rate_hz=10):
    """The synthetic array's exposures, over and over."""
    array, random = SyntheticArray(rate_hz=rate_hz, seed=SEED), Random(SEED)
    signals = [array.signal(gas, random.uniform(*PPM_RANGE)) for gas in array.gases * 4]
    with path.open("wb") as file:
        for block in play_signals(hello_of(array), cycle(signals)):
            file.write(b"" if file.tell() else encode_heading(hello_of(array), block))
            file.write(encode_lines(block))
            if file.tell() >= megabytes * 1e6:
                break
    return path


def command_costs(folder, scale):
    folder.mkdir()
    array = SyntheticArray(seed=SEED)
    source = write_batch(folder / "source.dat", array.rows(445))
    table = write_batch(folder / "table.dat", array.rows(1000 * scale))
    long = write_batch(folder / "long.dat", array.rows(LIFETIME * scale, days=1095))
    short = write_batch(folder / "short.dat", array.rows(100 * scale))
    recordings = write_recordings(folder / "recordings", 72 * scale)
    one = write_long_recording(folder / "one.csv", 20 * scale)
    with open_desk(folder / "used", calibrate(folder / "used", 16)) as desk:
        desk.live(2000 * scale, days=365)
    state, used = ("--state-dir", folder / "state"), ("--state-dir", folder / "used")
    return {
        "`calibrate`, 1,000 rows": cost("calibrate", table, "--state-dir", folder / "other"),
        "`calibrate`, 72 recordings": cost("calibrate", folder / "recordings", *state),
        "`classify`, 72 recordings": cost("classify", *recordings, *state),
        "`classify`, one recording of 20 MB": cost("classify", one, *state),
        "`replay`, 13,500 rows": cost("replay", source, long),
        "`replay --raw`, 100 rows": cost("replay", source, short, "--raw"),
        "`export` a backup, 2,000 exposures": cost("export", folder / "backup", *used),
        "`export` the history, 2,000 exposures": cost("export", folder / "history.csv", *used),
    }


def classify_rows(folder):
    """Most of the time at 10 Hz goes on the exposures, of which it has ten times as many."""
    for rate_hz in (100, 10):
        state, array = folder / f"state-{rate_hz}", SyntheticArray(rate_hz=rate_hz, seed=SEED)
        install_model(state, array)
        path = write_long_recording(folder / "long.csv", 200, rate_hz)
        ours, theirs = best(enose("classify", path, "--state-dir", state), python(PANDAS, path))
        what = f"`enose classify`, 200 MB at {rate_hz} Hz"
        yield Row(what, "pandas only reading it", ours.seconds, theirs.seconds, must=1, aim=2)


def calibrate_row(folder):
    recordings = DATA / "smellnet" / "offline_training"
    recordings.stat()
    command = enose("calibrate", recordings, "--state-dir", folder / "smellnet")
    ours, theirs = best(command, python(FOREST, recordings))
    what = f"`enose calibrate` on smellnet ({ours.learning / ours.seconds:.0%} is the learner's)"
    peer = "pandas and a cross-validated random forest"
    return Row(what, peer, ours.seconds, theirs.seconds, must=2, aim=5)


def replay_rows(folder):
    array = SyntheticArray(seed=SEED)
    source = write_batch(folder / "source.dat", array.rows(445))
    batch = write_batch(folder / "long.dat", array.rows(LIFETIME, days=1095))
    (usual,), large = (
        best(enose("replay", source, batch)),
        run(enose("replay", source, *[batch] * 10)),
    )
    for rows, each in (LIFETIME, usual), (10 * LIFETIME, large):
        what, peer = f"`enose replay`, {rows:,} rows", "the time spent in its learners"
        yield Row(what, peer, each.seconds, each.learning, 2, 1.3, goal="within")
    what, peer = "its peak memory for ten times the rows", f"that for {LIFETIME:,}"
    yield Row(what, peer, large.peak_mb, usual.peak_mb, 30, 5, "MB", "extra")


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from classify_rows(folder)
        yield from replay_rows(folder)
        yield calibrate_row(folder)


def main():
    with tempfile.TemporaryDirectory() as name:
        usual, large = (command_costs(Path(name, str(scale)), scale) for scale in (1, 10))
    print("| command, and its usual input | usual | ten times that |\n|---|---|---|")
    for what in usual:
        print(f"| {what} | {usual[what]} | {large[what]} |")


if __name__ == "__main__":
    main()
