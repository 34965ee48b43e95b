"""SIGKILL the daemon at random moments while every exposure is being labelled.

python -m benchmarks.kills [KILLS]
"""

import json
import sys
import time
from collections import defaultdict
from random import Random

from benchmarks.fixtures import folder_and_broker
from edge.device.durable_model import DurableModel
from edge.store.folder import owning
from tests.device import Nose, board_for, calibrate
from tests.support import Process, wait_for


def survive_kills(url, folder, kills, seed):
    state, random, recoveries = folder / "state", Random(seed), 0
    array = calibrate(state)

    def spawn(*args):
        return Process(args, folder / "daemon.log")

    with board_for(array) as board, Nose(url, spawn, state, array, board) as nose:
        results, sent = defaultdict(set), set()

        def label_each(_client, _user, message):
            exposure_id = json.loads(message.payload)["exposure_id"]
            results[exposure_id].add(bytes(message.payload))
            label = json.dumps({"exposure_id": exposure_id, "gas": "ethanol"})
            sent.add(exposure_id)
            for _ in range(2):
                nose.client.publish(nose.prefix + "request/label", label, qos=1)

        nose.client.message_callback_add(nose.prefix + "classification", label_each)
        for _ in range(kills):
            daemon, known = nose.launch(), len(results)
            try:
                if random.random() < 0.2:  # while it starts
                    time.sleep(random.uniform(0, 1))
                else:
                    wait_for(lambda d=daemon: "the board has" in d.output or d.poll())
                    for _ in range(4):
                        nose.offer()
                    wait_for(lambda n=known: len(results) > n)
                    time.sleep(random.uniform(0, 0.02))
                assert daemon.poll() is None, daemon.output
            finally:
                daemon.kill()
                daemon.wait()
            recoveries += "damaged" in daemon.output
        responses = nose.heard("response/label")

    acknowledged = {r["exposure_id"] for r in responses if r["status"] == "ok"}
    with owning(state) as store:
        recognizer = DurableModel(store).recognizer
        learned = {exposure_id for exposure_id in sent if recognizer.label_of(exposure_id)}
        return {
            "kills": kills,
            "acknowledged labels": len(acknowledged),
            "lost": len(acknowledged - learned),
            "counted twice": max(store.ledger.model.labels, recognizer.labels) - len(learned),
            "ids reused": sum(len(payloads) > 1 for payloads in results.values()),
            "recoveries": recoveries + bool(store.recovery),
        }


def main():
    kills = int(sys.argv[1]) if sys.argv[1:] else 200
    with folder_and_broker() as (folder, url):
        print(survive_kills(url, folder, kills, seed=1))


if __name__ == "__main__":
    main()
