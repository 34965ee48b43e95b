"""Each command on a usual input and on one ten times the size, and the daemon's two latencies.

python -m benchmarks.commands
"""

import json
import os
import pty
import queue
import statistics
import subprocess
import sys
import time
from itertools import cycle
from random import Random

from benchmarks.fixtures import daemon, folder_and_broker
from calibration.sources.synthetic import PPM_RANGE, SyntheticArray
from edge.bench.simulation import hello_of, play_signals
from firmware_bridge.frames import encode_hello, encode_samples
from firmware_bridge.recording import encode_heading, encode_lines, write_recording
from tests.device import calibrate, open_desk
from tests.support import ENOSE, Subscriber

TRIALS = 40
SEED = 7  # an array that nothing was tuned on
# A child's peak memory starts from its parent's, so a small process launches the command.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(f"{time.perf_counter() - start:.1f} s, {peak:.0f} MB")
"""


def cost(*args):
    """The command's seconds and peak memory."""
    command = [sys.executable, "-c", STOPWATCH, *ENOSE, *map(str, args)]
    return subprocess.check_output(command, text=True).strip()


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


def write_long_recording(path, megabytes):
    """The synthetic array's exposures, over and over."""
    array, random = SyntheticArray(seed=SEED), Random(SEED)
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
    long = write_batch(folder / "long.dat", array.rows(13_500 * scale, days=1095))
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


def latencies(folder, url):
    """Median ms from an exposure's last frame to its result, and from a label to its response."""
    array, random, arrivals = calibrate(folder / "state", 16), Random(0), queue.Queue()
    board, terminal = pty.openpty()
    signals = [array.signal("ethanol", 100) for _ in range(TRIALS)]
    results, answers = [], []

    def wait_ms(start):
        arrivals.get(timeout=60)
        return 1000 * (time.perf_counter() - start)

    with daemon(folder, url, os.ttyname(terminal)), Subscriber(url) as operator:
        operator.status(link="silent")
        for leaf in ("classification", "response/label"):
            operator.client.message_callback_add(operator.prefix + leaf, lambda *_: arrivals.put(0))
        os.write(board, encode_hello(hello_of(array)))
        for number, block in enumerate(play_signals(hello_of(array), signals), 1):
            end = int(block.phase.nonzero()[0][-1]) + 1  # the frame that ends the purge
            os.write(board, encode_samples(block[: end - 1], array.rate_hz))
            time.sleep(0.3)
            os.write(board, encode_samples(block[end - 1 : end], array.rate_hz))
            time.sleep(random.uniform(0, 0.2))  # so the last frames arrive at a random moment
            start = time.perf_counter()
            os.write(board, encode_samples(block[end:], array.rate_hz))
            results.append(wait_ms(start))
            label = json.dumps({"exposure_id": number, "gas": "ethanol"})
            start = time.perf_counter()
            operator.client.publish(operator.prefix + "request/label", label, qos=1)
            answers.append(wait_ms(start))
    return statistics.median(results), statistics.median(answers)


def main():
    with folder_and_broker() as (folder, url):
        usual, large = (command_costs(folder / str(scale), scale) for scale in (1, 10))
        print("| command, and its usual input | usual | ten times that |\n|---|---|---|")
        for what in usual:
            print(f"| {what} | {usual[what]} | {large[what]} |")
        result, answer = latencies(folder, url)
        print(
            f"\nlast frame to classification: {result:.0f} ms; label to response: {answer:.1f} ms"
        )


if __name__ == "__main__":
    main()
