"""A virtual board: plays samples on a pseudo-terminal, as firmware would on a serial port.

It greets each reader, and goes on only when the greeting has been read. A reader that falls
behind holds the board up, so nothing is lost while one stays connected.
"""

import math
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Self

from firmware_bridge.frames import encode_hello, encode_samples
from firmware_bridge.recording import encode_heading, encode_lines
from firmware_bridge.samples import Block, Hello
from firmware_bridge.terminal import Terminal

TICK = 0.02  # seconds between writes when pacing, and between looks at a reader when waiting
MAX_PIECE = 2048  # samples written at once


class _StoppedError(Exception):
    pass


class VirtualBoard:
    def __init__(self, link_path: str | Path) -> None:
        self._terminal = Terminal(Path(link_path))
        self._stop = threading.Event()
        self._greeting = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._terminal.close()

    def stop(self) -> None:
        """Make `play` return soon, from any thread."""
        self._stop.set()

    def play(
        self, hello: Hello, blocks: Iterable[Block], speed: float = math.inf, text: bool = False
    ) -> None:
        """Send `blocks` at `speed` times their rate, and return once all has been read."""
        blocks = iter(blocks)
        if (first := next(blocks, None)) is None:
            return
        # The newline ends any line that was cut short when the last reader left.
        self._greeting = b"\n" + encode_heading(hello, first) if text else encode_hello(hello)
        per_second = hello.rate_hz * speed
        size = math.ceil(min(per_second * TICK, MAX_PIECE))
        pieces = (
            block[start : start + size]
            for block in chain([first], blocks)
            for start in range(0, len(block), size)
        )
        with suppress(_StoppedError):
            self._greet()
            due = greeted = time.monotonic()
            for piece in pieces:
                data = encode_lines(piece) if text else encode_samples(piece, hello.rate_hz)
                self._sleep_until(due)
                now = time.monotonic()
                if not text and now > greeted + 1:  # for a reader that joins without a flush
                    data, greeted = self._greeting + data, now
                self._send(data)
                due = max(due, now - 1) + len(piece) / per_second  # no rush after a long hold-up
            if not self._drained():
                self._greet()

    def _greet(self) -> None:
        while not (self._write(self._greeting) and self._drained()):
            pass

    def _send(self, data: bytes) -> None:
        """What is in the terminal when its reader leaves is lost, as on a real port."""
        if not self._write(data):
            self._greet()

    def _write(self, data: bytes) -> bool:
        """False if a new reader cut it short."""
        rest = memoryview(data)
        while rest:
            if self._wait(TICK, for_room=True):
                return False
            rest = rest[self._terminal.write(rest) :]
        return True

    def _drained(self) -> bool:
        """Wait until nothing is unread. False if that is because a new reader flushed it."""
        while self._terminal.unread():
            if self._wait(TICK):
                return False
        return not self._wait(0)

    def _sleep_until(self, due: float) -> None:
        while (pause := due - time.monotonic()) > 0:
            if self._wait(min(pause, TICK)):
                self._greet()

    def _wait(self, seconds: float, *, for_room: bool = False) -> bool:
        if self._stop.is_set():
            raise _StoppedError
        return self._terminal.wait(seconds, for_room=for_room)
