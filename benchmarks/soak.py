"""Lifetimes of exposures through the real daemon: memory, folder size and disk writes.

python -m benchmarks soak    # one lifetime, for the worst day's writes
python -m benchmarks.soak    # ten
"""

import json
import math
import os
import queue
import shutil
import sys
import threading
import time
from itertools import pairwise
from random import Random

from benchmarks.fixtures import daemon, folder_and_broker, install_model, proc_field, resident_mb
from benchmarks.timing import Row
from calibration.sources.synthetic import PPM_RANGE, SyntheticArray
from edge.bench.harness import playing_board
from edge.bench.simulation import hello_of, play_signals
from edge.store import good_copy
from edge.store.folder import GOOD_COPY, STORE
from tests.support import Subscriber

LIFETIME_DAYS = 1095  # of drift
DAYS, EXPOSURES_PER_DAY = 47, 288  # one every five minutes, until there are as many as in UCI's set
MAX_AHEAD = 20  # how many exposures the board may run ahead of the results
PAGE_BYTES = 4096


def written_by(pid):
    return proc_field(pid, "io", "write_bytes")


def days_of(lifetimes):
    """The MB written on each day. It prints the memory and the folder's size after each lifetime.

    A run this fast skips two kinds of write that go by the clock, so they are added: the daily last
    good copy, which is made here by the daemon's own code, and a page for each exposure's tally.
    """
    array, random = SyntheticArray(rate_hz=2), Random(0)
    hello, gases, totals = hello_of(array), [], []
    may_play, days = threading.Semaphore(MAX_AHEAD), queue.Queue()

    def signals():
        while True:
            if not may_play.acquire(timeout=0.1):
                yield array.clean_air(1), array.signal("ethanol", 0)[1][:2]
                continue
            gases.append(random.choice(array.gases))
            yield array.signal(gases[-1], random.uniform(*PPM_RANGE))
            array.age(LIFETIME_DAYS / DAYS / EXPOSURES_PER_DAY)

    def on_result(_client, _user, message):
        result = json.loads(message.payload)
        number = result["exposure_id"]
        if result["label_requested"]:
            label = json.dumps({"exposure_id": number, "gas": gases[number - 1]})
            operator.client.publish("enose/nose/request/label", label, qos=1)
        if number % EXPOSURES_PER_DAY == 0:
            days.put(written_by(process.pid))
        if number <= len(totals) * EXPOSURES_PER_DAY + EXPOSURES_PER_DAY - MAX_AHEAD:
            may_play.release()

    with folder_and_broker() as (folder, url):
        install_model(state := folder / "state", array)
        copy, copied = shutil.copy(state / GOOD_COPY, folder / GOOD_COPY), 0
        with (
            Subscriber(url, topic="enose/nose/classification") as operator,
            playing_board((hello, play_signals(hello, signals())), math.inf) as port,
            daemon(folder, url, port) as process,
        ):
            operator.client.on_message = on_result
            for day in range(1, lifetimes * DAYS + 1):
                written, before = days.get(timeout=600), written_by(os.getpid())
                good_copy.renew_from_file(state / STORE, copy)
                copied += written_by(os.getpid()) - before
                if day % DAYS == 0:
                    time.sleep(2)  # measure it idle, which is its usual state
                    size = sum(file.stat().st_size for file in state.iterdir()) / 1e6
                    print(
                        f"{len(gases):7} exposures: {resident_mb(process.pid):.1f} MB resident, "
                        f"{size:.1f} MB in the folder",
                        file=sys.stderr,
                    )
                totals.append(written + copied + day * EXPOSURES_PER_DAY * PAGE_BYTES)
                may_play.release(MAX_AHEAD)
    return [(after - before) / 1e6 for before, after in pairwise(totals)]


def measure():
    days = days_of(lifetimes=1)
    what = f"written to disk on the worst day (on average, {sum(days) / len(days):.1f} MB)"
    return [Row.limit(what, max(days), 12, 5, "MB")]


def main():
    days = days_of(lifetimes=10)
    print(f"written in a day: {sum(days) / len(days):.1f} MB on average, {max(days):.1f} at most")


if __name__ == "__main__":
    main()
