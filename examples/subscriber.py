"""Print each gas that any nose identifies, once and in order, even across an outage.

    python examples/subscriber.py [HOST [PORT]]

The broker holds results while this program is away, but only so many. A jump in the exposure ids
shows that some were lost, and the device's history has its last 20,000. Where this has got to is
kept under ~/.local/state/enose. It needs only paho-mqtt; docs/mqtt.md describes the messages.
"""

import json
import os
import sys
from pathlib import Path

from paho.mqtt import client as mqtt

host = sys.argv[1] if len(sys.argv) > 1 else "localhost"
port = int(sys.argv[2]) if len(sys.argv) > 2 else 1883
state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "enose")
state.mkdir(parents=True, exist_ok=True)
progress = state / f"subscriber-{host}-{port}.json"

PATIENCE = 6  # heartbeats, for a device to answer

# By device: the last exposure id dealt with, and the identity in its heartbeat.
done, identities = json.loads(progress.read_text()) if progress.exists() else ({}, {})
waiting: dict[str, dict[int, dict]] = {}  # results that came after a gap
# While a gap is being filled: its end, the `before` of the page awaited, and the tries so far.
filling: dict[str, tuple[int, int, int]] = {}
resumed = False  # whether the broker had kept our session


def advance(device, complete_to):
    """Print what is waiting, up to an id with nothing missing below it and on to the next gap."""
    results = waiting.setdefault(device, {})
    for number in sorted(results):
        if number > complete_to + 1:
            break
        result, complete_to = results.pop(number), max(complete_to, number)
        if result["outcome"] == "identified":
            print(device, number, repr(result["gas"]), result["confidence"], flush=True)
    done[device] = complete_to
    progress.with_suffix(".new").write_text(json.dumps([done, identities]))
    progress.with_suffix(".new").replace(progress)
    if results and device not in filling:
        ask(device, max(results), max(results))


def ask(device, top, before, tries=0):
    filling[device] = top, before, tries + 1
    request = {"before": before, "transaction": f"example-subscriber-{before}"}
    client.publish(f"enose/{device}/request/history", json.dumps(request))


def keep(device, result):
    if result["exposure_id"] > done[device]:  # or it is a repeat
        waiting.setdefault(device, {})[result["exposure_id"]] = result


def on_classification(device, result):
    done.setdefault(device, result["exposure_id"] - 1)
    keep(device, result)
    advance(device, done[device])


def on_heartbeat(device, heartbeat):
    """This shows results lost at the end, and is the moment to ask again if no answer came."""
    last, identity = heartbeat["last_exposure_id"], heartbeat["identity"]
    if identities.get(device, identity) != identity and last < done.get(device, 0):
        done[device] = 0  # another device, on a broker that could not tell it how far ids had got
    identities[device] = identity
    if device in filling and filling[device][2] > PATIENCE:
        print(device, "does not answer history, so results may be missing", file=sys.stderr)
        advance(device, filling.pop(device)[0] - 1)
    elif device in filling:
        ask(device, *filling[device])
    elif device in done and last > done[device]:
        ask(device, last + 1, last + 1)
    elif device not in done and not resumed:
        advance(device, last)


def on_history(device, page):
    top, before, _ = filling.get(device, (0, None, 0))
    if page["status"] != "ok" or page["transaction"] != f"example-subscriber-{before}":
        return
    for entry in page["entries"]:
        keep(device, entry["classification"])
    if page["next_before"] and page["next_before"] > done[device] + 1:
        ask(device, top, page["next_before"])
    else:
        del filling[device]
        advance(device, max(done[device], top - 1))


HANDLERS = {
    "classification": on_classification,
    "heartbeat": on_heartbeat,
    "response/history": on_history,
}


def on_connect(client, _userdata, flags, reason, _properties):
    global resumed
    if reason.is_failure:
        sys.exit(f"the broker refused the connection: {reason}")
    resumed = flags.session_present
    # Subscribing here renews the subscriptions if the broker has lost the session.
    client.subscribe([(f"enose/+/{leaf}", int(leaf == "classification")) for leaf in HANDLERS])


def on_message(_client, _userdata, message):
    _, device, leaf = message.topic.split("/", 2)
    if message.payload and leaf in HANDLERS:
        HANDLERS[leaf](device, json.loads(message.payload))


# With a fixed id and clean_session off, the broker holds results while this program is away.
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "example-subscriber", clean_session=False)
client.on_connect, client.on_message = on_connect, on_message
client.on_subscribe = lambda *_: print("listening", file=sys.stderr, flush=True)
client.connect(host, port)
client.loop_forever()
