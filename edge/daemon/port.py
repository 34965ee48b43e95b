"""The daemon's side of the serial port: keeping it open, and noticing a board gone quiet.

A thread opens and reads the port, and only queues what it gets. Decoding, and every field but
the two events and `_replies`, belong to the thread that owns the model.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from calibration.signals.segmenter import Event
from edge.config import Config
from edge.daemon.inbox import Inbox
from edge.device.sensing import Sensing
from edge.protocol.messages import Link
from firmware_bridge.link import SerialLink
from firmware_bridge.samples import Block, Hello

WAITING_READS = 8
RETRY_SECONDS = 0.5
QUIET_SECONDS = 10.0
QUIET_SAMPLES = 5
# Opening the port again resets most boards. The wait doubles, so a slow starter gets its time.
REOPEN_SECONDS = (30.0, 3600.0)


class Port:
    def __init__(
        self, config: Config, inbox: Inbox, on_event: Callable[[Hello | Block | Event], None]
    ) -> None:
        self.sensing = Sensing(config.wire, config.signal)
        self.link: Link = "disconnected"
        self.problem: str | None = None
        self._config, self._on_event = config, on_event
        self._put = inbox.lane(WAITING_READS)
        self._open = False
        self._bytes_at = self._samples_at = time.monotonic()
        self._patience = REOPEN_SECONDS[0]
        self._replies: deque[bytes] = deque(maxlen=1)  # for the board
        self._stopping, self._reopening = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_reading, name="serial", daemon=True)

    @property
    def reading(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def check(self, now: float) -> None:
        """Call often, with the monotonic time."""
        hello = self.sensing.hello
        quiet = max(QUIET_SECONDS, QUIET_SAMPLES / hello.rate_hz if hello else 0)
        if not self._open or now - self._samples_at < quiet:
            return
        if now - self._bytes_at < quiet:
            self.link = "noise"
            cause = self.sensing.decoder.problem or "check baud and [wire] with `enose doctor`"
            self.problem = f"the board sends nothing readable: {cause}"
        else:
            self.link, self.problem = "silent", "the board sends nothing"
        if now - self._samples_at > quiet + self._patience:
            self._patience = min(2 * self._patience, REOPEN_SECONDS[1])
            self._samples_at = now - quiet
            self._reopening.set()

    def _keep_reading(self) -> None:
        while not self._stopping.is_set():
            try:
                self._read_until_closed()
                self._put(partial(self._closed, None))
            except OSError as error:
                self._put(partial(self._closed, str(error)))
            self._stopping.wait(RETRY_SECONDS)

    def _read_until_closed(self) -> None:
        with SerialLink(self._config.port or "", self._config.baud) as link:
            self._reopening.clear()
            self._put(self._opened)
            while not (self._stopping.is_set() or self._reopening.is_set()):
                self._put(partial(self._feed, link.read(), time.monotonic()))
                if self._replies:
                    link.write(self._replies.pop())

    def _opened(self) -> None:
        self._open, self._samples_at = True, time.monotonic()
        if self.link == "disconnected":
            self.link, self.problem = "silent", None

    def _closed(self, cause: str | None) -> None:
        if self._open:
            for event in self.sensing.disconnect():
                self._on_event(event)
        self._open = False
        if cause:
            self.link, self.problem = "disconnected", cause

    def _feed(self, data: bytes, now: float) -> None:
        if data:
            self._bytes_at = now
        for event in self.sensing.feed(data, now):
            if isinstance(event, Block):
                self._samples_at, self._patience = now, REOPEN_SECONDS[0]
                self.link, self.problem = "connected", None
            self._on_event(event)
        if reply := self.sensing.decoder.reply(now):
            self._replies.append(reply)
