"""The serial link and the virtual board, on real pseudo-terminals."""

import errno
import math
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from firmware_bridge.board import VirtualBoard
from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.link import SerialLink
from firmware_bridge.samples import Block, Hello, join
from firmware_bridge.terminal import Terminal
from tests.firmware_bridge.support import HELLO, assert_same, encoded, read_all, signal
from tests.support import wait_for

# Opens a port as a program that knows nothing of locks would. Root ignores exclusive mode.
PLAIN_OPEN = """
import os, sys
if os.getuid() == 0:
    os.setuid(65534)
try:
    os.open(sys.argv[1], os.O_RDONLY | os.O_NOCTTY)
except OSError as error:
    sys.exit(error.errno)
"""
both_protocols = pytest.mark.parametrize("text", [False, True], ids=["binary", "text"])


@pytest.fixture
def port(tmp_path):
    return tmp_path / "port"


@contextmanager
def playing(port, blocks, speed=math.inf, text=False):
    """A board on its own thread, which is unplugged when it has finished."""
    board = VirtualBoard(port)

    def play():
        with board:
            board.play(HELLO, blocks, speed, text)

    with ThreadPoolExecutor() as pool:
        done = pool.submit(play)
        try:
            yield
        finally:
            board.stop()
        done.result()


def plain_open(port):
    port.resolve().chmod(0o666)
    return subprocess.run([sys.executable, "-c", PLAIN_OPEN, port.resolve()]).returncode


def first_block(link):
    """The one after the hello. A reader that is back at once may get some bare rows before it."""
    decoder, events = Decoder(WireFormat()), []
    wait_for(lambda: events.extend(decoder.feed(link.read(), 0.0)) or HELLO in events[:-1], 30)
    return events[events.index(HELLO) + 1]


@both_protocols
def test_a_board_loses_nothing_at_open_or_at_exit(port, text):
    block = signal(20_000, climate=True)
    with playing(port, [block[:7], block[7:]], text=text), SerialLink(port) as link:
        hello, *blocks = read_all(link)
    assert hello == HELLO
    assert_same(join(blocks), block)
    assert not port.is_symlink()


def test_a_reader_that_opens_first_or_never_flushes_loses_nothing(port):
    with VirtualBoard(port) as board, port.open("rb") as reader, ThreadPoolExecutor() as pool:
        data = pool.submit(reader.read, len(encoded(signal(10))))
        board.play(HELLO, [signal(10)])
        assert data.result() == encoded(signal(10))


def test_a_board_is_never_ahead_of_its_speed(port):
    start = time.monotonic()
    with playing(port, [signal(200)], speed=4), SerialLink(port) as link:
        assert len(join(read_all(link)[1:])) == 200
    assert time.monotonic() - start > 0.45


@both_protocols
@pytest.mark.parametrize("speed", [10, math.inf])
def test_a_reader_that_returns_is_greeted_again(port, speed, text):
    endless = (signal(1000, start=1000 * n) for n in range(10**6))
    with playing(port, endless, speed, text):
        times = []
        for _ in range(2):
            with SerialLink(port) as link:
                times.append(first_block(link).time[0])
    assert times[0] == 0 < times[1]


def test_a_second_reader_is_refused_by_the_lock_and_by_the_kernel(port):
    with VirtualBoard(port):
        with SerialLink(port):
            with pytest.raises(OSError, match="another program has it open"):
                SerialLink(port)
            assert plain_open(port) == errno.EBUSY
        assert plain_open(port) == 0


def test_a_killed_reader_does_not_leave_the_board_locked(port):
    code = "import os, sys; from firmware_bridge.link import *; a = SerialLink(sys.argv[1])"
    with playing(port, [signal()]):
        subprocess.run([sys.executable, "-c", f"{code}; os._exit(0)", port], check=True)
        wait_for(lambda: plain_open(port) == 0)


def test_unplugging_is_an_oserror_and_a_new_device_is_found_at_the_same_path(port):
    with VirtualBoard(port):
        link = SerialLink(port)
        assert link.read() == b""
    with link, pytest.raises(OSError, match="unplugged"):
        link.read()
    with pytest.raises(OSError, match="no such port"):
        SerialLink(port)
    with playing(port, [signal()]), SerialLink(port) as link:
        assert read_all(link)[0] == HELLO


def test_a_path_that_is_not_a_port_is_named_and_left_alone(port):
    port.write_text("notes")
    with pytest.raises(OSError, match="not a serial port"):
        SerialLink(port)
    with pytest.raises(OSError, match="not a virtual board"):
        VirtualBoard(port)
    assert port.read_text() == "notes"


def test_a_link_left_by_a_killed_board_is_replaced(port):
    port.symlink_to("/dev/pts/99999")
    with VirtualBoard(port):
        assert port.exists()


def test_opening_and_reading_send_the_board_nothing():
    master, slave = os.openpty()
    os.set_blocking(master, False)
    with (
        SerialLink(os.ttyname(slave)) as link,
        os.fdopen(master, "r+b", 0) as board,
        os.fdopen(slave),
    ):
        board.write(b"1,2,3\n")
        assert wait_for(link.read) == b"1,2,3\n"
        assert board.read(100) is None
        link.write(b"timing")
        assert wait_for(lambda: board.read(100)) == b"timing"


def test_a_real_time_board_is_read_in_few_calls(port):
    with playing(port, [signal(150)], speed=1), SerialLink(port) as link:
        decoder, reads, samples, start = Decoder(WireFormat()), 0, 0, time.monotonic()
        while samples < 150:
            samples += sum(len(e) for e in decoder.feed(link.read(), 0.0) if isinstance(e, Block))
            reads += 1
        assert reads < 20 + 6 * (time.monotonic() - start)


@both_protocols
@pytest.mark.parametrize("condition", ["clean", "trickling", "lossy", "slow"])
def test_one_scenario_over_each_kind_of_link(port, condition, text):
    """Boot noise, samples, a reset with more noise, and samples again."""
    block, random = signal(150), np.random.default_rng(0)
    session = bytearray(encoded(block, text))
    losses = 3 * (condition == "lossy")
    for at in range(losses):
        start = len(session) * (at + 2) // 6
        start = session.index(b"\n", start) + 9 if text else start - start % 80 + 20
        del session[start : start + 30]
    data = memoryview((b"\xff\xfe\x00boot\r\n" + session) * 2)
    terminal = Terminal(port)

    def send(rest):
        while rest:
            size = {"trickling": random.integers(1, 4), "slow": 1000}.get(condition, len(rest))
            terminal.wait(0.01, for_room=condition != "slow")
            rest = rest[terminal.write(rest[:size]) :]
        wait_for(lambda: not terminal.unread())
        terminal.close()

    decoder = Decoder(WireFormat())
    with SerialLink(port) as link, ThreadPoolExecutor() as pool:
        pool.submit(send, data)
        events = read_all(link, decoder)
    assert [event for event in events if isinstance(event, Hello)] == [HELLO, HELLO]
    got = join([event for event in events if isinstance(event, Block)])
    assert_same(got, block[np.rint(got.time * 100).astype(int)])
    assert len(got) + decoder.lost_frames == 300
    assert 2 * losses <= decoder.lost_frames <= 4 * losses


def test_a_socket_stands_in_for_a_port_and_loses_nothing_sent_at_once():
    def serve():
        with server.accept()[0] as board:
            board.sendall(encoded(signal(), text=True))
            heard.append(board.recv(5))

    heard = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"socket://127.0.0.1:{server.getsockname()[1]}"
        (thread := threading.Thread(target=serve)).start()
        with SerialLink(url) as link:
            link.write(b"hello")
            hello, *blocks = read_all(link)
        thread.join()
        assert (hello, heard) == (HELLO, [b"hello"])
        assert_same(join(blocks), signal())


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:x", ":23", "[::1:23", "127.0.0.1:{}"])
def test_a_socket_that_cannot_be_opened_is_explained(address):
    with socket.socket() as bound:  # but not listening
        bound.bind(("127.0.0.1", 0))
        with pytest.raises(OSError, match="refused" if "{" in address else "socket://HOST:PORT"):
            SerialLink("socket://" + address.format(bound.getsockname()[1]))
