"""Boards with no cable: Tasmota and ESPHome through Mosquitto, and a TCP socket."""

import json
import socket
import threading
import time
import tomllib
from collections import deque
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from itertools import count

import pytest

from edge.config import load_config
from edge.errors import RefusalError
from tests.recordings import enose, sniff, write
from tests.support import Subscriber, wait_for

START = datetime(2026, 5, 1)
SIGNAL = "\n[signal]\nmax_gap_seconds = 5\npurge_seconds = 2"  # for a busy machine, and for speed
CHANNELS = "MQ0", "MQ1", "MQ2", "MQ3"


class Board:
    """Sends clean air, and each sample that it is offered."""

    def __init__(self, send, pace):
        self.pace = pace
        self.send, self.offered, self.stopping = send, deque(), threading.Event()
        self.thread = threading.Thread(target=self.play)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()

    def play(self):
        air, start = sniff("ethanol", lead=997)[:997], time.monotonic()
        for n in count():
            row = self.offered.popleft() if self.offered else air[n % 997]
            if row is not None:
                self.send(n, [round(1000 * value, 1) for value in row])
            if self.stopping.wait(start + (n + 1) / self.pace - time.monotonic()):
                return


def tasmota(client, n, row):
    message = {
        "Time": (START + timedelta(seconds=n)).isoformat(),
        "ADS1115": {f"A{k}": value for k, value in enumerate(row)},
        "AM2301": {"Temperature": 22.6, "Humidity": 32.4, "DewPoint": 5.2},
        "TempUnit": "C",
    }
    client.publish("tele/box/SENSOR", json.dumps(message))


def esphome(client, n, row):
    for name, value in [*zip(CHANNELS, row, strict=True), ("temperature", 22.6)]:
        client.publish(f"box/sensor/{name.lower()}/state", str(value), retain=True)


@pytest.fixture
def url(mosquitto):
    return mosquitto.url


@contextmanager
def published(url, firmware):
    pace = 200 if firmware is tasmota else 50  # Tasmota's messages carry their own clock
    with (
        Subscriber(url, topic="none") as other,
        Board(partial(firmware, other.client), pace) as board,
    ):
        yield board


def test_tasmota_is_checked_recorded_calibrated_and_served(url, spawn, tmp_path):
    port, state = ("--port", f"{url}/tele/box/SENSOR"), ("--state-dir", tmp_path / "state")
    with published(url, tasmota) as board, Subscriber(url, topic="enose/#") as nose:
        found = json.loads(enose("doctor", *port, "--json").stdout)["board"]
        assert found["hello"]["channels"] == [f"ADS1115.A{k}" for k in range(4)]
        for gas in ("acetone", "ethanol"):
            recorder = spawn("record", gas, *port, "--out", tmp_path / "rec", "--count", 1)
            wait_for(lambda: "Ready for a sample" in recorder.output)  # noqa: B023
            board.offered += list(sniff(gas))
            assert recorder.wait(60) == 0
        enose("calibrate", tmp_path / "rec", *state)
        daemon = spawn("run", *port, *state, "--mqtt", url)
        nose.status(link="connected", state="baseline", rate_hz=1)
        board.offered += list(sniff("ethanol", seed="later"))
        result = wait_for(lambda: nose.heard("classification"))[0]
        assert (result["best_guess"], result["temperature"]) == ("ethanol", pytest.approx(22.6))

        sample = list(sniff("acetone", lead=80))
        board.offered += [*sample[:100], *[None] * 10, *sample[110:]]
        broken = wait_for(lambda: nose.heard("classification")[1:])[0]
        assert (broken["outcome"], "gap" in broken["flags"]) == ("fault", True)
        nose.status(link="connected", lost_frames=10)
    assert "Traceback" not in daemon.output


def test_esphome_is_served_across_a_lost_broker(url, mosquitto, broker, spawn, tmp_path):
    (config := tmp_path / "enose.toml").write_text(SIGNAL)
    with Subscriber(broker, "esp") as nose, published(url, esphome) as board:
        options = "--state-dir", tmp_path / "state", "--config", config, "--id", "esp"
        spawn("run", "--port", f"{url}/box", "--mqtt", broker, *options)
        status = nose.status(link="connected")
        assert status["channels"] == [name.lower() for name in CHANNELS]
        mosquitto.stop()
        assert "no broker at" in nose.status(link="disconnected")["problems"][0]
        mosquitto.start()
        nose.status(link="connected", state="baseline")
        board.offered += list(sniff("ethanol").repeat(3, axis=0))
        result = wait_for(lambda: nose.heard("classification"))[0]
        assert (result["outcome"], result["temperature"]) == ("untrained", pytest.approx(22.6))


def test_doctors_config_for_esphome_names_the_sensors(url, tmp_path):
    config, where = tmp_path / "enose.toml", ("--port", f"{url}/box", "--mqtt", url)
    with published(url, esphome):
        suggested = json.loads(enose("doctor", *where, "--json").stdout)["config"]
        assert tomllib.loads(suggested)["wire"] == {"sensors": ["mq0", "mq1", "mq2", "mq3"]}
        config.write_text(suggested)
        assert "temperature  22.6" in enose("doctor", *where, "--config", config).stdout
        config.write_text("[wire]\nsensors = [2, 3]")
        assert "by name" in enose("doctor", *where, "--config", config, status=1).stdout


def test_retained_readings_are_not_samples(url):
    with published(url, esphome), Subscriber(url, topic="box/#") as listener:
        wait_for(lambda: len(listener.messages) > 20)
    said = enose("doctor", "--port", f"{url}/box", "--seconds", 1, status=1).stdout
    assert "no new message came" in said


def test_a_socket_is_served_and_dialled_again(broker, spawn, tmp_path):
    for gas in ("acetone", "ethanol"):
        write(tmp_path / "rec" / gas / "1.csv", sniff(gas))
    enose("calibrate", tmp_path / "rec", "--state-dir", tmp_path / "state")
    with socket.create_server(("127.0.0.1", 0)) as server, Subscriber(broker, "tcp") as nose:
        server.settimeout(90)
        port = f"socket://127.0.0.1:{server.getsockname()[1]}"
        options = "--state-dir", tmp_path / "state", "--mqtt", broker, "--id", "tcp"
        spawn("run", "--port", port, *options)
        for number, gas in enumerate(("ethanol", "acetone")):
            rows = [[n, *row] for n, row in enumerate(sniff(gas, lead=40, purge=120, seed="x"))]
            lines = [",".join(map(str, row)) for row in [["time_s", *CHANNELS], *rows]]
            with server.accept()[0] as connection:
                connection.sendall("\n".join([*lines, ""]).encode())
                result = wait_for(lambda: nose.heard("classification")[number:])[0]  # noqa: B023
            assert result["best_guess"] == gas


def test_the_login_goes_only_to_its_own_broker(tmp_path):
    (path := tmp_path / "enose.toml").write_text('[mqtt]\nurl = "mqtts://ours"\nusername = "me"')
    ports = "mqtts://ours/a/b", "mqtt:///a/b/#", "mqtts://other/a/b", "mqtt://ours:8883/a/b"
    found = [load_config(path, port=port).port_topic() for port in ports]
    assert [broker.username for broker, _ in found] == ["me", "me", None, None]
    assert {topic for _, topic in found} == {"a/b"}
    for port in ("mqtt://ours", "mqtt://ours/#", "mqtt://ours/+/+", "mqtt://me:secret@ours/a"):
        with pytest.raises(RefusalError, match="the port") as refusal:
            load_config(path, port=port)
        assert "secret" not in str(refusal.value)
