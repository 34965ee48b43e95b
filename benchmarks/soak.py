"""Ten lifetimes of exposures through the real daemon: memory, folder size and disk writes.

python -m benchmarks.soak
"""

import json
import math
import threading
import time
from itertools import pairwise
from random import Random

from benchmarks.fixtures import daemon, folder_and_broker, proc_field, resident_mb
from calibration import Recognizer
from calibration.sources.synthetic import PPM_RANGE, SyntheticArray
from edge.bench.harness import playing_board
from edge.bench.simulation import hello_of, play_signals
from edge.device.durable_model import CACHE_EVERY
from edge.device.rig import Rig
from edge.setup.install import install
from tests.support import Subscriber

LIFETIME, LIFETIMES, LIFETIME_DAYS = 13_500, 10, 1095
EXPOSURES_PER_DAY = 288  # one every five minutes
MAX_AHEAD = 100  # how many exposures the board may run ahead of the results
PAGE_BYTES = 4096


def main():
    array, random = SyntheticArray(rate_hz=2), Random(0)
    rows, hello = array.rows(445), hello_of(array)
    gases, may_play, done = [], threading.Semaphore(MAX_AHEAD), threading.Event()
    written, lifetime_over = [], threading.Semaphore(0)

    def signals():
        for _ in range(LIFETIMES):
            for _ in range(LIFETIME):
                may_play.acquire()
                gases.append(random.choice(array.gases))
                yield array.signal(gases[-1], random.uniform(*PPM_RANGE))
                array.age(LIFETIME_DAYS / LIFETIME)
            lifetime_over.acquire()
            time.sleep(3)  # measure it idle, which is its usual state
            size = sum(file.stat().st_size for file in state.iterdir()) / 1e6
            anonymous = proc_field(process.pid, "status", "RssAnon") / 1024
            print(
                f"{len(gases):7} exposures: {resident_mb(process.pid):.1f} MB resident, "
                f"{anonymous:.1f} of them not mapped from files; {size:.1f} MB in the folder"
            )
        done.set()

    def on_result(_client, _user, message):
        result = json.loads(message.payload)
        number = result["exposure_id"]
        may_play.release()
        if result["label_requested"]:
            label = json.dumps({"exposure_id": number, "gas": gases[number - 1]})
            operator.client.publish("enose/nose/request/label", label, qos=1)
        if number % EXPOSURES_PER_DAY == 0:
            written.append(proc_field(process.pid, "io", "write_bytes"))
        if number % LIFETIME == 0:
            lifetime_over.release()

    with folder_and_broker() as (folder, url):
        state = folder / "state"
        install(
            state,
            Recognizer.fit(rows.features, rows.gases.tolist()),
            Rig.of_board(hello, "transients"),
        )
        with (
            Subscriber(url, topic="enose/nose/classification") as operator,
            playing_board((hello, play_signals(hello, signals())), math.inf) as port,
        ):
            operator.client.on_message = on_result
            with daemon(folder, url, port) as process:
                while not done.wait(1):
                    assert process.poll() is None, process.output
        # Add the writes that are triggered by time, which a run this fast skips: the daily
        # last-good.db with the most exposures that can follow a cache, and a page
        # for each save of the tally file.
        since_cache = CACHE_EVERY * (rows.features[0].nbytes + 200)
        daily_copy = (state / "last-good.db").stat().st_size + since_cache
        timed_writes = daily_copy + EXPOSURES_PER_DAY * PAGE_BYTES
    days = [(after - before + timed_writes) / 1e6 for before, after in pairwise(written)]
    print(f"written in a day: {sum(days) / len(days):.1f} MB on average, {max(days):.1f} at most")


if __name__ == "__main__":
    main()
