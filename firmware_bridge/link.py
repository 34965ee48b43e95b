"""The serial port, held exclusively and read in bulk.

Waking up costs more than decoding, so between reads the link sleeps while the kernel's buffer half
fills, for a fifth of a second at most. A read that finds the buffer full goes on flat out.
"""

import errno
import fcntl
import os
import select
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import serial

from firmware_bridge.port_checks import safe_baud

READ_INTERVAL = 0.2  # seconds; 115200 baud fills about half of the kernel's buffer in this time
FULL_BUFFER = 4000  # bytes; a terminal holds 4095
MAX_READ = 1 << 18
REFILL_SECONDS = 0.002

IN_USE = "another program has it open; stop that one (a serial monitor, or `enose run`)"
ADVICE = {
    errno.ENOENT: "no such port; plug the board in, or list the ports with `enose doctor`",
    errno.EACCES: "permission denied; add this user to the port's group, usually dialout",
    errno.EBUSY: IN_USE,
    errno.EAGAIN: IN_USE,
    errno.EISDIR: "it is a folder, not a serial port",
}


class SerialLink:
    def __init__(self, port: str | Path, baud: int = 115200) -> None:
        self.port = str(port)
        baud = safe_baud(self.port, baud)
        try:
            self._serial = serial.Serial(self.port, baud, exclusive=True, write_timeout=1)
        except (OSError, termios.error, ValueError, OverflowError) as error:
            advice = ADVICE.get(
                getattr(error, "errno", 0), f"it is not a serial port that takes {baud} baud"
            )
            raise OSError(f"cannot open {self.port}: {advice}") from error
        self._fd = self._serial.fileno()
        # pyserial's lock binds only those who ask for it. This one binds everybody but root.
        with suppress(OSError):  # if it was unplugged just now, read() says so
            fcntl.ioctl(self._fd, termios.TIOCEXCL)
        self._poll = select.poll()
        self._poll.register(self._fd, select.POLLIN)
        self._last_read = self._next_read = time.monotonic()

    def read(self) -> bytes:
        """What has arrived, or b"" after a short wait. Raises OSError once the port is gone."""
        if (pause := self._next_read - time.monotonic()) > 0:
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
        raise OSError(f"{self.port} has gone: the board was unplugged or switched off")

    def write(self, data: bytes) -> None:
        self._serial.write(data)

    def close(self) -> None:
        if self._serial.is_open:
            with suppress(OSError):
                fcntl.ioctl(self._fd, termios.TIOCNXCL)
            self._serial.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
