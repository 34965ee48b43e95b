"""Print each gas that any nose identifies, once, even across an outage.

    python examples/subscriber.py [HOST [PORT]]

The broker holds results while this program is away, but only so many. A jump in the exposure ids
shows that some may have been lost, and the device's history has its last 20,000. Progress is kept
under ~/.local/state/enose. It needs only paho-mqtt; docs/mqtt.md describes the messages.
"""

import json
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from paho.mqtt import client as mqtt

# An exposure can end after one with a higher id, so an id missing from history may yet come.
OVERLAP = 100


@dataclass
class Progress:
    """How far one device's results have been dealt with."""

    complete_to: int  # every id up to this one
    seen: list[int] = field(default_factory=list)  # and these above it
    checked_to: int = 0  # history has been read up to this id
    identity: str | None = None

    def is_new(self, number):
        return number > self.complete_to and number not in self.seen

    def tidy(self):
        seen = set(self.seen)
        self.complete_to = max(self.complete_to, self.checked_to - OVERLAP)
        while self.complete_to + 1 in seen:
            self.complete_to += 1
        self.seen = sorted(number for number in seen if number > self.complete_to)


host = sys.argv[1] if len(sys.argv) > 1 else "localhost"
port = int(sys.argv[2]) if len(sys.argv) > 2 else 1883
folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "enose")
folder.mkdir(parents=True, exist_ok=True)
path = folder / f"subscriber-{host}-{port}.json"
saved = json.loads(path.read_text()) if path.exists() else {}
devices = {device: Progress(**fields) for device, fields in saved.items()}
# While a gap is being filled: its highest id, the page awaited, and the results so far.
filling: dict[str, tuple[int, int, list[dict]]] = {}
resumed = False  # whether the broker had kept our session


def show(device, results):
    progress = devices[device]
    for result in sorted(results, key=lambda result: result["exposure_id"]):
        if progress.is_new(number := result["exposure_id"]):
            progress.seen.append(number)
            if result["outcome"] == "identified":
                print(device, number, repr(result["gas"]), result["confidence"], flush=True)
    progress.tidy()
    path.with_suffix(".new").write_text(json.dumps({d: asdict(p) for d, p in devices.items()}))
    path.with_suffix(".new").replace(path)


def ask(device, top, before, found):
    filling[device] = top, before, found
    request = {"before": before, "transaction": f"example-subscriber-{before}"}
    client.publish(f"enose/{device}/request/history", json.dumps(request))


def check_up_to(device, top):
    progress = devices[device]
    unchecked = range(max(progress.complete_to, progress.checked_to) + 1, top + 1)
    if device not in filling and any(map(progress.is_new, unchecked)):
        ask(device, top, top + 1, [])


def on_classification(device, result):
    devices.setdefault(device, Progress(result["exposure_id"] - 1))
    show(device, [result])
    check_up_to(device, result["exposure_id"])


def on_heartbeat(device, heartbeat):
    """This shows results lost at the end, and is the moment to ask again if no answer came."""
    last, identity = heartbeat["last_exposure_id"], heartbeat["identity"]
    if device not in devices and resumed:
        return  # the broker may still hold results of its for us
    progress = devices.setdefault(device, Progress(last))
    if progress.identity not in (None, identity) and last < progress.complete_to:
        progress = devices[device] = Progress(0)  # another device, whose ids started again
    if progress.identity != identity:
        progress.identity = identity
        show(device, [])
    if device in filling:
        ask(device, *filling[device])
    check_up_to(device, last)


def on_history(device, page):
    top, before, found = filling.get(device, (0, None, []))
    if page["status"] != "ok" or page["transaction"] != f"example-subscriber-{before}":
        return
    found += [entry["classification"] for entry in page["entries"]]
    if (page["next_before"] or 0) > devices[device].complete_to + 1:
        ask(device, top, page["next_before"], found)
    else:
        del filling[device]
        devices[device].checked_to = top
        show(device, found)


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
