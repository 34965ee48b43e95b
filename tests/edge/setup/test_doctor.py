import json
import os
import termios
import threading
import tty
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from serial.tools.list_ports_common import ListPortInfo

from edge.bench.embedded_broker import free_port
from edge.cli import main
from edge.config import load_config
from edge.setup import doctor
from firmware_bridge.link import SerialLink
from tests.firmware_bridge.support import encoded, signal


@pytest.fixture(autouse=True)
def ports(monkeypatch):
    """The ports that the doctor finds: never this machine's own."""
    found = []
    monkeypatch.setattr(doctor, "comports", lambda: found)
    monkeypatch.setattr(doctor, "WATCH_SECONDS", 0.3)
    return found


@contextmanager
def board(data, baud=termios.B115200):
    """Sends `data(n)` again and again, which is noise to a reader at another speed."""
    master, slave = os.openpty()
    tty.setraw(slave)
    os.set_blocking(master, False)
    stop = threading.Event()

    def send():
        n = 0
        while not stop.wait(0.02):
            with suppress(BlockingIOError):
                os.write(
                    master, data(n) if termios.tcgetattr(slave)[4] == baud else b"\x80\xf8" * 9
                )
            n += 1

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield SimpleNamespace(path=os.ttyname(slave), master=master)
    finally:
        stop.set()
        thread.join()
        os.close(master)
        os.close(slave)


def frames(n):
    return encoded(signal(2, start=2 * n))


def run(*args):
    return CliRunner().invoke(main, ["doctor", *map(str, args)])


def test_it_finds_the_only_usb_board_and_sends_it_nothing(ports):
    with board(frames) as found:
        ports.append(ListPortInfo(found.path))
        ports[0].vid = 0x2341
        result = run()
        with pytest.raises(BlockingIOError):
            os.read(found.master, 1)
    assert result.exit_code == 0
    assert "16 channels at 100 Hz, binary, in volts, with valve marks" in result.stdout
    assert "Broker: not checked" in result.stdout
    assert f'port = "{found.path}"' in result.stdout


def test_it_finds_a_text_boards_speed_and_prints_a_config_that_loads(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(doctor, "NOISE_SECONDS", 1.0)
    config = tmp_path / "nose.toml"
    config.write_text(
        'id = "lab"\n[wire]\nunits = "counts"\n[wire.markers]\nsample = "GO"\nbaseline = "OK"'
    )
    with board(
        lambda n: b"millis:%d MQ2:%d MQ3:0\n" % (20 * n, 500 + n % 2), termios.B9600
    ) as found:
        result = run("--port", found.path, "--mqtt", broker, "--config", config, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"], report["broker"]["problem"]) == (0, True, None)
    mq2, mq3 = report["board"]["readings"]
    assert (mq2["name"], mq2["low"], mq2["high"], mq2["note"]) == ("MQ2", 500, 501, "")
    assert "always 0" in mq3["note"]
    config.write_text(report["config"])
    loaded = load_config(config)
    assert (loaded.wire.time, loaded.wire.sensors) == ("millis", ("MQ2", "MQ3"))
    assert (loaded.id, loaded.port, loaded.baud, loaded.mqtt.url) == (
        "lab",
        found.path,
        9600,
        broker,
    )
    assert (loaded.wire.rate_hz, loaded.wire.units, loaded.wire.markers.sample) == (
        50,
        "counts",
        "GO",
    )


def test_a_config_without_a_broker_contacts_none(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "check_broker", pytest.fail)
    (tmp_path / "nose.toml").write_text("[mqtt]\nkeepalive = 20")
    result = run("--config", tmp_path / "nose.toml")
    assert result.exit_code == 1
    assert "name its port with --port" in result.stdout


@pytest.mark.parametrize(
    ("data", "problem"), [(b"", "sent nothing"), (b"\x1b[2JWarming up\n", r"\x1b[2JWarming up")]
)
def test_a_board_that_sends_no_readings_is_described(data, problem):
    with board(lambda _: data) as found:
        result = run("--port", found.path, "--seconds", 1)
    assert result.exit_code == 1
    assert problem in result.stdout


def test_a_busy_port_and_an_absent_broker_are_both_reported():
    with board(frames) as found, SerialLink(found.path):
        result = run("--port", found.path, "--mqtt", f"mqtt://127.0.0.1:{free_port()}")
    assert result.exit_code == 1
    assert "another program has it open" in result.stdout
    assert "Broker: FAILED: no broker" in result.stdout
