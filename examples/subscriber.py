"""Print each gas that any nose identifies, once, with those missed while this was not running.

    python examples/subscriber.py [HOST [PORT]]

It needs only paho-mqtt. docs/mqtt.md describes the messages.
"""

import json
import sys

from paho.mqtt import client as mqtt

newest: dict[str, int] = {}  # device -> the last exposure id seen


def on_connect(client, _userdata, _flags, reason, _properties):
    if reason.is_failure:
        sys.exit(f"the broker refused the connection: {reason}")
    # Subscribing here renews the subscription if the broker has lost the session.
    client.subscribe("enose/+/classification", qos=1)


def on_message(_client, _userdata, message):
    device = message.topic.split("/")[1]
    result = json.loads(message.payload)
    if result["exposure_id"] <= newest.get(device, -1):
        return  # delivery is in order and at least once, so this is a repeat
    newest[device] = result["exposure_id"]
    if result["outcome"] == "identified":
        print(device, result["exposure_id"], repr(result["gas"]), result["confidence"], flush=True)


host = sys.argv[1] if len(sys.argv) > 1 else "localhost"
port = int(sys.argv[2]) if len(sys.argv) > 2 else 1883

# With a fixed id and clean_session off, the broker holds results while this program is away.
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "example-subscriber", clean_session=False)
client.on_connect, client.on_message = on_connect, on_message
client.on_subscribe = lambda *_: print("listening", file=sys.stderr, flush=True)
client.connect(host, port)
client.loop_forever()
