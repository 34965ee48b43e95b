"""The same day in a device's life on each broker, and the brokers' limits and refusals."""

import json
import re
from pathlib import Path

import pytest

from edge.config_file import BrokerConfig, load
from edge.mqtt.client import Client
from tests.rabbitmq import SERVER, RabbitMQ
from tests.support import Mosquitto, Subscriber, enose, wait_for

LOOPBACK = {"0100007F", "00000000000000000000000001000000"}


def config_for(tmp_path, url, version="auto"):
    path = tmp_path / "enose.toml"
    path.write_text(f'[mqtt]\nurl = "{url}"\nversion = "{version}"\n')
    return "--config", path


@pytest.fixture
def rabbitmq(tmp_path):
    assert SERVER, "install rabbitmq-server, or name its script in RABBITMQ_SERVER"
    server = RabbitMQ(tmp_path)
    try:
        server.start()
        assert server.addresses()
        assert set(server.addresses()) <= LOOPBACK
        yield server
    finally:
        server.stop()


@pytest.fixture(
    params=["mosquitto-5", "mosquitto-3.1.1", pytest.param("rabbitmq", marks=pytest.mark.rabbitmq)]
)
def server(request, tmp_path):
    """A broker that can be restarted, with the options that reach it in `config`."""
    name, _, version = request.param.partition("-")
    server = request.getfixturevalue(name)
    server.config = config_for(tmp_path, server.url, version or "auto")
    return server


def test_results_requests_labels_restarts_and_commands(server, make_nose):
    def run(*args, status=0):
        done = enose(*args, *server.config)
        assert done.returncode == status, done.stderr
        return done.stdout

    def asked():
        return [request["exposure_id"] for request in json.loads(run("label", "--json"))]

    def listed():
        return [(each["id"], each["online"]) for each in json.loads(run("status", "--json"))]

    nose = make_nose(server.url, session="listener")
    nose.start(*server.config)
    assert nose.sniff("ammonia")["gas"] == "ammonia"
    assert listed() == [("nose", True)]
    run("control", "checkpoint", "good")
    nose.send("request/pause", "{}", retain=True)
    wait_for(lambda: "ignoring a retained message" in nose.daemon.output)
    nose.send("request/pause", "", retain=True)
    run("control", "reset")
    assert [nose.sniff()["label_requested"] for _ in range(3)] == [True] * 3
    nose.status(open_requests=[2, 3, 4])
    assert asked() == [4, 3, 2]
    assert "learned as ethanol" in run("label", 2, "ethanol")

    nose.daemon.kill()
    wait_for(lambda: nose.raw("availability")[-1] == b"offline")
    assert listed() == [("nose", False)]
    assert asked() == [4, 3]
    dashboard = Client(load(BrokerConfig, server.config[1]).mqtt)  # which waits for nothing
    dashboard.start()
    wait_for(lambda: [set(device.asked) for device in dashboard.devices().values()] == [{3, 4}])
    dashboard.stop()
    run("control", "pause", status=5)
    run("label", 3, "acetone", status=5)
    nose.start(*server.config)
    nose.status(labels=2, open_requests=[4])

    server.stop()
    nose.offer()
    wait_for(lambda: nose.signals.empty() and "no broker" in nose.daemon.output)
    nose.messages.clear()
    server.start()
    wait_for(lambda: [c for c in nose.heard("classification") if c["exposure_id"] == 5])
    wait_for(lambda: b"online" in nose.raw("availability"))
    run("label", 4, "--skip")
    assert 4 not in asked()
    history = json.loads(run("control", "history", "--json"))["entries"]
    assert [entry["classification"]["exposure_id"] for entry in history] == [5, 4, 3, 2, 1]
    assert [entry["label"]["gas"] for entry in history[2:4]] == ["acetone", "ethanol"]
    run("control", "rollback", "good")
    assert nose.sniff("ammonia")["gas"] == "ammonia"

    nose.stop()
    run("control", "erase")
    run("status", status=4)


def test_a_retained_command_and_its_clearing_are_ignored_on_amqtt(make_nose, broker):
    nose = make_nose(broker)
    nose.start()
    nose.send("request/reset", "{}", retain=True)
    wait_for(lambda: "ignoring a retained message" in nose.daemon.output)
    nose.send("request/reset", "", retain=True)
    assert nose.ask("history")["status"] == "ok"
    assert not nose.heard("response/reset")
    assert nose.ask("reset")["status"] == "ok"


def test_a_command_retained_and_cleared_while_away_is_ignored(make_nose, mosquitto, tmp_path):
    nose, config = make_nose(mosquitto.url), config_for(tmp_path, mosquitto.url, "3.1.1")
    nose.start(*config)
    nose.stop()
    for payload in ("{}", ""):
        nose.send("request/reset", payload, retain=True)
    nose.start(*config)
    assert nose.sniff()["gas"] == "ethanol"
    assert not nose.heard("response/reset")


def test_a_change_of_version_keeps_the_session(make_nose, mosquitto, tmp_path):
    nose = make_nose(mosquitto.url)
    nose.start()
    nose.sniff()
    nose.stop()
    nose.send("request/label", '{"exposure_id": 1, "gas": "ethanol"}')
    nose.start(*config_for(tmp_path, mosquitto.url, "3.1.1"))
    nose.status(labels=1)


def test_a_broker_without_qos_1_is_given_qos_0(make_nose, mosquitto):
    mosquitto.restart("allow_anonymous true\nmax_qos 0")
    nose = make_nose(mosquitto.url)
    nose.start()
    assert nose.sniff("ammonia")["gas"] == "ammonia"
    assert enose("label", 1, "ammonia", "--mqtt", mosquitto.url).returncode == 0
    nose.status(outbox=0, problems=[])


def test_a_broker_without_retained_messages_still_gets_results(make_nose, mosquitto):
    mosquitto.restart(general="retain_available false")
    nose = make_nose(mosquitto.url)
    nose.start()
    assert nose.sniff("ammonia")["gas"] == "ammonia"
    assert "keeps no retained messages" in nose.daemon.output


def test_what_is_over_the_packet_limit_is_cut_down_or_refused(make_nose, mosquitto):
    mosquitto.restart(general="max_packet_size 2000")
    nose = make_nose(mosquitto.url)
    nose.start()
    nose.ask("reset")
    for _ in range(8):
        nose.sniff()
    assert wait_for(lambda: nose.heard("label_request/1"))[0]["trace"] is None
    assert "limit of 2000 bytes" in nose.ask("history")["error"]
    assert len(nose.ask("history", limit=1)["entries"]) == 1
    assert "no broker" not in nose.daemon.output


def test_a_refused_topic_holds_up_no_other(make_nose, mosquitto, tmp_path):
    acl = tmp_path / "acl"
    acl.write_text("topic readwrite #\ntopic deny enose/nose/label\n")
    mosquitto.restart(f"allow_anonymous true\nacl_file {acl}")
    nose = make_nose(mosquitto.url, session="listener")
    nose.start()
    nose.sniff()
    nose.ask("label", exposure_id=1, gas="ethanol")
    wait_for(lambda: "(Not authorized)" in nose.daemon.output)
    assert [nose.sniff()["exposure_id"] for _ in range(2)] == [2, 3]
    nose.stop()
    mosquitto.restart()
    nose.start()
    assert wait_for(lambda: nose.heard("label"))[0]["exposure_id"] == 1


def test_the_documented_bridge_keeps_commands_through_an_outage(mosquitto, tmp_path):
    docs = (Path(__file__).parents[2] / "docs/brokers.md").read_text()
    (bridge,) = re.findall(r"```\n(connection site-a.*?)```", docs, re.S)
    bridge = bridge.replace("central.example.org:8883", f"127.0.0.1:{mosquitto.port}")
    site = Mosquitto(tmp_path)
    site.start(f"allow_anonymous true\n{bridge}")
    try:
        with Subscriber(site.url, session="nose") as nose, Subscriber(mosquitto.url) as centre:
            wait_for(lambda: centre.send("request/history", "{}") or nose.raw("request/history"))
            site.stop()
            centre.send("request/label", "held")
            site.start(f"allow_anonymous true\n{bridge}")
            wait_for(lambda: nose.raw("request/label"), timeout=20)
    finally:
        site.stop()
