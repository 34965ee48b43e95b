import os
import pty
import time
import tty
from functools import partial
from itertools import count
from random import Random

import pytest

from calibration.signals.exposure import Exposure
from calibration.sources.synthetic import SyntheticArray
from edge.bench.simulation import hello_of, play_signals
from edge.config import Config
from edge.daemon import acquisition
from edge.daemon.inbox import Inbox
from firmware_bridge.frames import encode_hello, encode_samples
from tests.device import board_for
from tests.support import wait_for


def test_a_board_may_come_late_be_unplugged_and_come_back_elsewhere(make_nose, broker, tmp_path):
    nose = make_nose(broker)
    nose.port = tmp_path / "by-id"
    nose.launch()
    for exposure_id in (1, 2):
        nose.status(link="disconnected")
        with board_for(nose.array) as (path, nose.signals):
            nose.port.symlink_to(path)
            nose.status(link="connected")
            assert nose.sniff("ammonia")["exposure_id"] == exposure_id
            nose.port.unlink()
    with board_for(SyntheticArray(6)) as (path, nose.signals):
        nose.port.symlink_to(path)
        assert "for 4 channels" in nose.status(link="wrong_array")["problems"][0]
    assert "Traceback" not in nose.daemon.output


class Wire:
    """The daemon's `Acquisition` on a bare pseudo-terminal."""

    def __init__(self):
        self.board, self.terminal = pty.openpty()
        self.inbox, self.events = Inbox(), []
        self.port = acquisition.Acquisition(
            Config(port=os.ttyname(self.terminal)), self.inbox, self.events.append
        )
        self.port.start()
        self.until(lambda: self.port.link != "disconnected")

    def until(self, condition, sending=b""):
        def step():
            os.write(self.board, sending)
            self.inbox.run_next(0.05)
            self.port.check(time.monotonic())
            return condition()

        wait_for(step)

    def exposures(self):
        return [event for event in self.events if isinstance(event, Exposure)]


@pytest.fixture
def wire():
    wire = Wire()
    yield wire
    wire.port.stop()
    wire.until(lambda: not wire.port.reading)
    os.close(wire.board)
    os.close(wire.terminal)


def half_a_cycle_and_a_whole_one():
    array = SyntheticArray(2)
    hello = hello_of(array)
    (block,) = play_signals(hello, [array.signal("ethanol", 100)])
    return [encode_hello(hello) + encode_samples(b, hello.rate_hz) for b in (block[:120], block)]


def test_a_reset_spoils_only_the_exposure_that_it_cuts(wire):
    half, whole = half_a_cycle_and_a_whole_one()
    os.write(wire.board, half + b"\xff\x00boot\r\n" + whole)
    wire.until(lambda: len(wire.exposures()) == 2)
    assert ["gap" in exposure.flags for exposure in wire.exposures()] == [True, False]


def test_a_board_that_falls_silent_or_babbles_is_reported_and_opened_again(wire, monkeypatch):
    monkeypatch.setattr(acquisition, "QUIET_SECONDS", 0.5)
    monkeypatch.setattr(acquisition, "REOPEN_SECONDS", (0.1, 60))
    os.write(wire.board, half_a_cycle_and_a_whole_one()[0])
    wire.until(wire.exposures)  # opening the port again ends what was running
    assert (wire.port.link, wire.exposures()[0].flags[0]) == ("silent", "gap")
    wire.until(lambda: wire.port.link == "noise", sending=Random(0).randbytes(20))
    assert "nothing readable" in wire.port.problem


def test_a_daemon_that_joins_after_the_header_reads_the_board_as_before(make_nose, broker):
    board, terminal = pty.openpty()
    tty.setraw(terminal)
    nose, rows = make_nose(broker), count()
    nose.port = os.ttyname(terminal)

    def is_read(header):
        lines = (f"{header}{100 * next(rows)},21.5,1013,510,620,730,840\n" for _ in range(4))
        os.write(board, "".join(lines).encode())
        return "the board has" in nose.daemon.output

    for header in ("millis,temp,pressure,s1,s2,s3,s4\n", ""):
        nose.launch()
        wait_for(partial(is_read, header))
        assert "the board has 4 channels at 10 Hz" in nose.daemon.output
        wait_for(lambda: "left out pressure: air pressure" in nose.daemon.output)
        nose.status(link="connected")
        nose.daemon.kill()
        nose.daemon.wait()
    assert "the one it sent before is used" in nose.daemon.output
    os.close(board)
    os.close(terminal)
