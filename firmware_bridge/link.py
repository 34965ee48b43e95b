"""The serial port, held exclusively and read in bulk, or a TCP connection that stands in for it.

Waking up costs more than decoding, so between reads the link sleeps while the kernel's buffer half
fills, but for no longer than the caller's interval. After that it wakes as soon as bytes arrive. A
read that finds the buffer full goes on flat out.
"""

import errno
import fcntl
import os
import select
import socket
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import serial

from firmware_bridge.port_checks import safe_baud

READ_INTERVAL = 0.2  # seconds; 115200 baud fills about half of the kernel's buffer in this time
FULL_BUFFER = 4000  # bytes; a terminal holds 4095
MAX_READ = 1 << 18
REFILL_SECONDS = 0.002
CONNECT_SECONDS = 5.0
WRITE_SECONDS = 1.0

IN_USE = "another program has it open; stop that one (a serial monitor, or `enose run`)"
ADVICE = {
    errno.ENOENT: "no such port; plug the board in, or list the ports with `enose doctor`",
    errno.EACCES: "permission denied; add this user to the port's group, usually dialout",
    errno.EBUSY: IN_USE,
    errno.EAGAIN: IN_USE,
    errno.EISDIR: "it is a folder, not a serial port",
}


def is_socket(port: str) -> bool:
    return port.lower().startswith("socket://")


class SerialLink:
    def __init__(self, port: str | Path, baud: int = 115200) -> None:
        """`port` is a device's path, or pyserial's socket://HOST:PORT."""
        self.port = str(port)
        self._serial = _connect(self.port) if is_socket(self.port) else _open(self.port, baud)
        self._fd = self._serial.fileno()
        # pyserial's lock binds only those who ask for it. This one binds everybody but root.
        with suppress(OSError):  # not on a socket; and if it was unplugged just now, read() says so
            fcntl.ioctl(self._fd, termios.TIOCEXCL)
        self._poll = select.poll()
        self._poll.register(self._fd, select.POLLIN)
        self._last_read = self._next_read = time.monotonic()

    def read(self, interval: float = READ_INTERVAL) -> bytes:
        """What has arrived, or b"" after a short wait. Raises OSError once the port is gone."""
        if (pause := min(self._next_read, self._last_read + interval) - time.monotonic()) > 0:
            time.sleep(pause)
        data = self._read(READ_INTERVAL)
        now = time.monotonic()
        elapsed, self._last_read = now - self._last_read, now
        if len(data) < FULL_BUFFER:
            if data:
                pause = elapsed * min(2, FULL_BUFFER / 2 / len(data))
                self._next_read = now + min(pause, READ_INTERVAL)
            return data
        backlog = bytearray(data)
        with suppress(OSError):  # deliver what came before it; the next read fails again
            while len(backlog) < MAX_READ and time.monotonic() < now + READ_INTERVAL:
                if not (data := self._read(REFILL_SECONDS)):
                    break
                backlog += data
        self._last_read = time.monotonic()
        return bytes(backlog)

    def _read(self, timeout: float) -> bytes:
        if not self._poll.poll(1000 * timeout):
            return b""
        try:
            if data := os.read(self._fd, MAX_READ):
                return data
        except BlockingIOError:
            return b""
        except OSError:
            pass  # drivers report a hang-up either as an error or as the end of the file
        cause = "closed the connection" if is_socket(self.port) else "was unplugged or switched off"
        raise OSError(f"{self.port} has gone: the board {cause}")

    def write(self, data: bytes) -> None:
        if isinstance(self._serial, socket.socket):
            self._serial.sendall(data)
        else:
            self._serial.write(data)

    def close(self) -> None:
        if self._fd >= 0:
            with suppress(OSError):
                fcntl.ioctl(self._fd, termios.TIOCNXCL)
            self._serial.close()
            self._fd = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _open(port: str, baud: int) -> serial.Serial:
    try:
        return serial.Serial(
            port, safe_baud(port, baud), exclusive=True, write_timeout=WRITE_SECONDS
        )
    except (OSError, termios.error, ValueError, OverflowError) as error:  # pyserial's, for a baud
        advice = ADVICE.get(
            getattr(error, "errno", 0), f"it is not a serial port that takes {baud} baud"
        )
        raise OSError(f"cannot open {port}: {advice}") from error


def _connect(url: str) -> socket.socket:
    """Not by pyserial, which throws away what has arrived as it opens: often the header."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise OSError(f"cannot open {url}: write it as socket://HOST:PORT")
    try:
        connection = socket.create_connection((host, port), CONNECT_SECONDS)
    except (OSError, UnicodeError) as error:
        raise OSError(f"cannot open {url}: {getattr(error, 'strerror', None) or error}") from error
    connection.settimeout(WRITE_SECONDS)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return connection
