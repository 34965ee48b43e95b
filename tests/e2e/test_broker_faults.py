import json
import signal
from pathlib import Path
from unittest.mock import Mock

from edge.mqtt.connection import Connection
from edge.mqtt.settings import MqttSettings
from edge.store.folder import viewing
from tests.support import Subscriber, wait_for


def stored_exposures(nose):
    with viewing(nose.state) as store:
        return store.ledger.progress.exposures


def offer_unheard(nose, count):
    """Have the daemon take in exposures, with no broker to tell us that it has."""
    wait_for(lambda: "the board has" in nose.daemon.output)
    total = stored_exposures(nose) + count
    for _ in range(count):
        nose.offer()
    wait_for(lambda: nose.signals.empty() and stored_exposures(nose) == total)


def ids_heard(subscriber):
    return list(
        dict.fromkeys(result["exposure_id"] for result in subscriber.heard("classification"))
    )


def test_a_thousand_results_outlast_a_dead_broker_and_a_restart(make_nose, mosquitto):
    nose = make_nose(mosquitto.url, session="listener")
    mosquitto.stop()
    nose.launch()
    offer_unheard(nose, 500)
    nose.stop()
    assert nose.daemon.output.count("no broker") == 1
    nose.launch()
    offer_unheard(nose, 500)
    mosquitto.start()
    nose.status(outbox=0, outbox_dropped=0)
    wait_for(lambda: len(ids_heard(nose)) >= 1000)
    assert ids_heard(nose) == list(range(1, 1001))


def test_a_broker_that_forgot_everything_is_told_again_and_heard_again(make_nose, mosquitto):
    nose = make_nose(mosquitto.url)
    nose.start()
    nose.ask("reset")
    nose.sniff()
    wait_for(lambda: nose.heard("label_request/1"))
    mosquitto.stop()
    (mosquitto.folder / "mosquitto.db").unlink()
    mosquitto.start()
    with Subscriber(mosquitto.url) as newcomer:
        wait_for(lambda: newcomer.heard("label_request/1") and newcomer.raw("availability"))
        assert newcomer.ask("label", exposure_id=1, gas="ethanol")["status"] == "ok"


def test_a_hung_broker_holds_nothing_up(make_nose, mosquitto, tmp_path):
    config = tmp_path / "enose.toml"
    config.write_text(f'[mqtt]\nurl = "{mosquitto.url}"\nkeepalive = 1')
    nose = make_nose(mosquitto.url)
    nose.launch("--config", config)
    nose.status(link="connected")
    mosquitto.process.send_signal(signal.SIGSTOP)
    try:
        offer_unheard(nose, 50)
        wait_for(lambda: "no broker" in nose.daemon.output)
    finally:
        mosquitto.process.send_signal(signal.SIGCONT)
    wait_for(lambda: len(ids_heard(nose)) >= 50)
    assert ids_heard(nose) == list(range(1, 51))


def test_a_retained_command_is_never_acted_on(make_nose, any_broker):
    nose = make_nose(any_broker)
    nose.send("request/reset", "{}", retain=True)
    nose.start()
    wait_for(lambda: "ignoring a retained message" in nose.daemon.output)
    assert nose.sniff()["gas"] == "ethanol"
    assert not nose.heard("response/reset")


def test_a_label_sent_while_the_daemon_is_dead_is_learned_unless_retained(make_nose, mosquitto):
    nose = make_nose(mosquitto.url)
    nose.start()
    nose.sniff()
    nose.sniff()
    nose.daemon.kill()
    wait_for(lambda: nose.raw("availability")[-1] == b"offline")
    nose.send("label_request/99", "{}", retain=True)  # left over from a state that is gone
    for exposure_id, retain in ((1, True), (2, False)):
        nose.send("request/label", json.dumps({"exposure_id": exposure_id, "gas": "a"}), retain)
    nose.start()
    (response,) = wait_for(lambda: nose.heard("response/label"))
    assert (response["status"], response["exposure_id"]) == ("ok", 2)
    nose.status(labels=1)
    wait_for(lambda: nose.raw("label_request/99")[-1] == b"")


def test_home_assistant_is_told_again_when_it_starts(make_nose, broker):
    nose = make_nose(broker)
    nose.start()

    def discoveries():
        return sum(m.topic == "homeassistant/device/nose/config" for m in nose.messages)

    before = wait_for(discoveries)
    nose.client.publish("homeassistant/status", "online")
    wait_for(lambda: discoveries() > before)


def test_an_exception_in_a_callback_leaves_no_dead_connection(broker):
    events = []

    class Listener:
        published = Mock()

        def connected(self):
            events.append("connected")

        def disconnected(self, cause):
            events.append(cause)

        def received(self, topic, payload, retained, ack):
            events.append(1 // int(payload))

    connection = Connection(MqttSettings(url=broker), Listener(), ["enose/nose/x"])
    connection.start()
    with Subscriber(broker) as other:
        for connections, payload in ((1, "0"), (2, "1")):
            wait_for(lambda n=connections: events.count("connected") == n)
            other.send("x", payload)
        wait_for(lambda: 1 in events)
    connection.stop()
    assert "ZeroDivisionError" in events[1]


def test_the_embedded_broker_listens_on_loopback_alone(broker):
    port = MqttSettings(url=broker).address[1]
    tables = (table.read_text() for table in Path("/proc/net").glob("tcp*"))
    sockets = (line.split() for table in tables for line in table.splitlines())
    listening = [row[1] for row in sockets if row[3] == "0A" and row[1].endswith(f":{port:04X}")]
    assert listening == [f"0100007F:{port:04X}"]


def test_a_client_of_amqtt_hears_only_what_it_subscribed_to(broker):
    listener = Mock()
    with Subscriber(broker) as other:
        other.send("unasked", "retained", retain=True)
        connection = Connection(MqttSettings(url=broker), listener, ["enose/nose/x"])
        connection.start()
        wait_for(lambda: listener.connected.called)
        other.send("x", "live")
        wait_for(lambda: listener.received.called)
    connection.stop()
    assert [call.args[0] for call in listener.received.call_args_list] == ["enose/nose/x"]
