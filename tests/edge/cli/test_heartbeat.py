"""A retained `online` is believed only while the heartbeat goes on."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from edge.mqtt import fleet as fleet_module
from edge.mqtt.client import Client, HeldError
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import Label
from edge.protocol.messages import Air
from tests import fleet
from tests.support import enose, wait_for


@pytest.fixture
def devices(mosquitto):
    with fleet.Devices(mosquitto.url) as devices:
        yield devices


def test_status_shows_how_old_its_information_is(mosquitto, devices):
    for name, age in {"fresh": 3, "gone": 7300, "slow-clock": 7300, "fast-clock": -7300}.items():
        devices.add(name)
        devices.say(name, "heartbeat", fleet.heartbeat(age))
    devices.add("old-version")

    def answer(client, _user, message):
        if "-clock/" in message.topic:
            client.publish(message.topic.replace("request", "response"), '{"status": "ok"}')

    devices.client.on_message = answer
    listed = json.loads(enose("status", "--json", "--mqtt", mosquitto.url).stdout)
    assert [each["id"] for each in listed if not each["online"]] == ["gone"]
    ages = {each["id"]: each["heard_s"] for each in listed}
    assert ages["old-version"] is None
    assert max(ages["slow-clock"], ages["fast-clock"], ages["fresh"]) < 60 < 7300 <= ages["gone"]
    assert "gone not heard 2 h ago" in " ".join(
        enose("status", "--mqtt", mosquitto.url).stdout.split()
    )
    assert enose("control", "pause", "--id", "gone", "--mqtt", mosquitto.url).returncode == 5


def test_status_notes_only_a_gas_that_has_stayed_until_the_heartbeat(mosquitto, devices):
    now = datetime.now(UTC)
    for name, seconds in {"sniff": 20, "leak": 600, "off": 600}.items():
        air = Air(state="gas", exposure_id=7, since=now - timedelta(seconds=seconds))
        devices.add(name, online=name != "off", air=air, time=air.since, problems=["disk full"])
        devices.say(name, "heartbeat", fleet.heartbeat())
    rows = enose("status", "--mqtt", mosquitto.url).stdout.splitlines()
    (noted,) = (row for row in rows if "air:" in row)
    assert noted.startswith("leak")
    assert "disk full; air: #7 unnamed gas since" in noted


def test_a_running_client_notices_the_heartbeat_stop_and_resume(mosquitto, devices, monkeypatch):
    devices.add("a")
    devices.say("a", "heartbeat", fleet.heartbeat())
    with Client(MqttSettings(url=mosquitto.url)) as client:
        assert client.device().online
        monkeypatch.setattr(fleet_module, "SILENT_SECONDS", 1)
        wait_for(lambda: client.device().condition == "not heard")
        wait_for(
            lambda: devices.say("a", "heartbeat", fleet.heartbeat(9e4)) or client.device().online
        )


def test_watch_says_who_is_not_heard(mosquitto, devices, spawn):
    devices.add("a")
    devices.say("a", "heartbeat", fleet.heartbeat(600))
    watch = spawn("watch", "--mqtt", mosquitto.url)
    wait_for(lambda: "a  not heard for 10 min" in watch.output)
    devices.say("a", "heartbeat", fleet.heartbeat())
    wait_for(lambda: "a  heard again" in watch.output)


@pytest.mark.parametrize(
    ("granted", "promise"),
    [(None, "may hold it"), (86400, "for up to 21 h"), (3600, "no longer holds")],
)
def test_a_label_is_promised_only_what_the_broker_granted(mosquitto, devices, granted, promise):
    devices.add("a", online=False)
    devices.say("a", "heartbeat", fleet.heartbeat(9000, session_s=granted))
    with Client(MqttSettings(url=mosquitto.url)) as client, pytest.raises(HeldError, match=promise):
        client.ask("a", Label(exposure_id=1, gas="ethanol"))
