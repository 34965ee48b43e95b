import os
import pty
import termios
from functools import partial
from pathlib import Path

import pytest

from edge.setup import doctor
from firmware_bridge import link
from firmware_bridge.decoder import WireFormat
from firmware_bridge.port_checks import console_problem, safe_baud


@pytest.fixture
def terminal(tmp_path):
    """A pseudo-terminal behind a link, as /dev/serial0 and /dev/serial/by-id/* are."""
    ends = pty.openpty()
    (tmp_path / "serial0").symlink_to(os.ttyname(ends[1]))
    yield str(tmp_path / "serial0"), Path(os.ttyname(ends[1])).name, ends[1]
    for end in ends:
        os.close(end)


@pytest.mark.parametrize(
    ("usb_id", "speed"),
    [("2341:8036", termios.B115200), ("239a:800b", termios.B115200), ("2341:0042", termios.B1200)],
    ids=["Leonardo", "Feather", "Mega"],
)
def test_a_native_usb_board_is_never_opened_at_1200_baud(
    terminal, tmp_path, monkeypatch, usb_id, speed
):
    port, name, descriptor = terminal
    interface, tty = tmp_path / "usb" / "1-1:1.0", tmp_path / "sys/class/tty" / name
    for folder in (interface, tty):
        folder.mkdir(parents=True)
    (tty / "device").symlink_to(interface)
    for file, value in zip(("idVendor", "idProduct"), usb_id.split(":"), strict=True):
        (interface.parent / file).write_text(value + "\n")
    monkeypatch.setattr(link, "safe_baud", partial(safe_baud, root=tmp_path))
    with link.SerialLink(port, 1200):
        assert termios.tcgetattr(descriptor)[4] == speed
    assert safe_baud(port, 9600, tmp_path) == 9600


def test_doctor_notices_a_serial_console(terminal, tmp_path, monkeypatch):
    port, name, _ = terminal
    console, units = tmp_path / "sys/class/tty/console", tmp_path / "run/systemd/units"
    for folder in (console, units):
        folder.mkdir(parents=True)
    monkeypatch.setattr(doctor, "console_problem", partial(console_problem, root=tmp_path))
    (console / "active").write_text(f"tty1 {name}0\n")
    assert console_problem(port, tmp_path) is None
    (units / f"invocation:serial-getty@{name}.service").symlink_to("an-invocation-id")
    assert "login prompt" in doctor.check_board(port, 9600, WireFormat(), 1, print).problem
    (console / "active").write_text(f"tty1 {name}\n")
    assert "raspi-config" in doctor.check_board(port, 9600, WireFormat(), 1, print).problem
