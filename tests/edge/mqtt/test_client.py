import queue

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.mqtt import client as errors
from edge.mqtt import fleet as fleet_module
from edge.mqtt.client import STATE, Client
from edge.mqtt.fleet import Fleet, newest_requests
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import Label, Pause
from tests import fleet
from tests.support import wait_for

STATUS = msgspec.json.encode(fleet.status())
REQUEST = msgspec.json.encode(fleet.request(7, trace=None))


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("enose/a/status", b"{"),
        ("enose/a/status", b'{"exposures": 3}'),
        ("enose/a/status", b'{"x":' + b"[" * 100_000),
        ("enose/a/status", b""),
        ("enose/a/status/more", STATUS),
        ("enose/a/availability", b"\xff"),
        ("enose/a/weather", b"{}"),
        ("enose/a/label_request/8", REQUEST),
        ("enose/a/label_request/007", REQUEST),
        ("enose/a b\x1b/status", STATUS),
        ("enose//status", STATUS),
    ],
    ids=range(11),
)
def test_a_foreign_message_changes_nothing(topic, payload):
    state = Fleet()
    assert state.apply(topic, payload) is None
    assert state.devices == {}


@given(st.sampled_from([("status", STATUS), ("label_request/7", REQUEST)]), st.data())
def test_a_damaged_message_is_taken_or_ignored(message, data):
    leaf, payload = message
    place = data.draw(st.integers(0, len(payload)))
    damaged = payload[:place] + data.draw(st.binary(max_size=3)) + payload[place + 1 :]
    state = Fleet()
    assert bool(state.apply(f"enose/a/{leaf}", damaged)) == bool(state.devices)


def test_a_device_goes_with_its_last_retained_message():
    state = Fleet()
    assert state.apply("enose/a/label_request/7", REQUEST)
    assert state.apply("enose/a/label_request/7", REQUEST) is None
    state.apply("enose/a/status", STATUS)
    assert newest_requests(state.devices.values()) == [("a", 7)]
    state.apply("enose/a/label_request/7", b"")
    assert state.devices["a"].requests() == []
    state.apply("enose/a/status", b"")
    assert state.devices == {}


def test_the_retained_state_is_bounded(monkeypatch):
    monkeypatch.setattr(fleet_module, "MAX_KEPT_BYTES", 20_000)
    state = Fleet()
    for number in range(100):
        state.apply(f"enose/d{number}/availability", b"online")
    assert state.overflowed
    assert len(state.devices) == 19
    state.apply("enose/d0/availability", b"")
    state.apply("enose/late/availability", b"online")
    assert state.devices["late"].online


def test_more_retained_messages_than_mosquitto_queues_all_arrive(mosquitto):
    mosquitto.stop()
    mosquitto.start("allow_anonymous true\nmax_queued_messages 100")
    with fleet.Devices(mosquitto.url) as devices:
        for number in range(200):
            devices.add(f"d{number}", asks=[1])
    with Client(MqttSettings(url=mosquitto.url)) as client:
        found = client.devices().values()
    assert sum(d.online and bool(d.status) and list(d.asked) == [1] for d in found) == 200


def test_what_was_cleared_while_the_broker_was_away_is_dropped(mosquitto):
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("old", asks=[1])
    with Client(MqttSettings(url=mosquitto.url)) as client:
        mosquitto.stop()
        wait_for(lambda: client.trouble)
        assert "old" in client.devices()
        with pytest.raises(errors.NoBrokerError):
            client.ask("old", Pause())
        (mosquitto.folder / "mosquitto.db").unlink()
        mosquitto.start()
        wait_for(lambda: client.connected_now)
        assert client.devices() == {}


def test_another_clients_response_is_not_taken_for_ours(any_broker):
    with fleet.Devices(any_broker) as devices:
        devices.add("a")
        stranger = b'{"status": "ok", "transaction": "theirs"}'
        devices.client.on_message = lambda client, *_: [
            client.publish("enose/a/response/pause", payload) for payload in (b"[", stranger)
        ]
        with Client(MqttSettings(url=any_broker)) as client:
            client.timeout = 0.3
            with pytest.raises(errors.NoResponseError, match="enose/a/response/pause"):
                client.ask("a", Pause())


def test_only_a_label_is_sent_to_an_offline_device(mosquitto):
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("a", online=False)
        with Client(MqttSettings(url=mosquitto.url)) as client:
            with pytest.raises(errors.OfflineError, match="nothing was sent"):
                client.ask("a", Pause())
            with pytest.raises(errors.HeldError):
                client.ask("a", Label(exposure_id=1, gas="ethanol"))
        wait_for(lambda: devices.messages)
        assert [message.topic for message in devices.messages] == ["enose/a/request/label"]


def test_updates_reach_the_listener(any_broker):
    updates = queue.Queue()
    with fleet.Devices(any_broker) as devices:
        devices.say("a", "availability", b"online")
        with Client(MqttSettings(url=any_broker), "a", (*STATE, "classification"), updates.put):
            devices.say("b", "classification", fleet.result(1), retain=False)
            devices.say("a", "classification", fleet.result(2), retain=False)
            assert updates.get(timeout=30).message == "online"
            assert updates.get(timeout=30).message.exposure_id == 2


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_silence_points_to_the_acl_for_writing_where_a_denial_is_silent(mosquitto, version):
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("a")
    with Client(MqttSettings(url=mosquitto.url, version=version)) as client:
        client.timeout = 0.5
        with pytest.raises(errors.NoResponseError) as silence:
            client.ask("a", Pause())
    assert ("write enose/a/request/pause" in str(silence.value)) == (version == "3.1.1")
