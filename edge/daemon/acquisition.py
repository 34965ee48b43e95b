"""Keeping the source open, turning its samples into events, and noticing a board gone quiet.

A thread opens and reads the source, and only queues what it gets. Every field but `known`, the
pace and the two threading events belongs to the thread that owns the model.
"""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from edge.config import Config
from edge.daemon.inbox import Inbox, Lane
from edge.daemon.pace import Pace
from edge.daemon.sources import Known, Reading, open_source
from edge.device.sensing import Event, Sensing
from edge.protocol.messages import Link
from firmware_bridge.samples import Block

WAITING_READS = 256
READ_WEIGHT_BYTES = 1 << 14  # a read counts once more for each of these in its samples
RETRY_SECONDS = 0.5
QUIET_SECONDS = 10.0
QUIET_SAMPLES = 5
# Opening the port again resets most boards. The wait doubles, so a slow starter gets its time.
REOPEN_SECONDS = (30.0, 3600.0)


class Acquisition:
    def __init__(self, config: Config, inbox: Inbox, on_event: Callable[[Event], None]) -> None:
        self.sensing = Sensing(config.signal)
        self.link: Link = "disconnected"
        self.problem: str | None = None
        self.latest = Reading(())
        self.known = Known()  # replaced whole, since the thread reads it as it opens the source
        self._config, self._on_event = config, on_event
        self._put = Lane(inbox, WAITING_READS, urgent=True).put
        self._open = False
        self._heard_at = self._samples_at = time.monotonic()
        self._reopen_after = REOPEN_SECONDS[0]
        self._stopping, self._reopening = threading.Event(), threading.Event()
        self._pace = Pace()
        self._thread = threading.Thread(target=self._keep_reading, name="source", daemon=True)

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
        is_published = self._config.port_topic() is not None
        if now - self._heard_at < quiet and is_published and not self.latest.problem:
            self.link, self.problem = "silent", "messages come, but too few with readings so far"
        elif now - self._heard_at < quiet:
            self.link = "noise"
            cause = self.latest.problem or "check baud and [wire] with `enose doctor`"
            self.problem = f"the board sends nothing readable: {cause}"
        else:
            self.link, self.problem = "silent", "the board sends nothing"
        # Subscribing again resets no board, and would only lose a slow one's first readings.
        if now - self._samples_at > quiet + self._reopen_after and not is_published:
            self._reopen_after = min(2 * self._reopen_after, REOPEN_SECONDS[1])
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
        with closing(open_source(self._config, self.known, self._pace)) as source:
            self._reopening.clear()
            self._put(self._opened)
            while not (self._stopping.is_set() or self._reopening.is_set()):
                reading = source.read()
                size = sum(item.values.nbytes for item in reading.items if isinstance(item, Block))
                weight = 1 + size // READ_WEIGHT_BYTES
                self._put(partial(self._feed, reading, time.monotonic()), weight)

    def _opened(self) -> None:
        self._open, self._samples_at = True, time.monotonic()
        if self.link == "disconnected":
            self.link, self.problem = "silent", None

    def _closed(self, cause: str | None) -> None:
        if self._open:
            for event in self.sensing.interrupt():
                self._on_event(event)
        self._open, self.latest = False, Reading(())
        if cause:
            self.link, self.problem = "disconnected", cause

    def _feed(self, reading: Reading, now: float) -> None:
        self.latest = reading
        if reading.heard:
            self._heard_at = now
        events, segmenter = self.sensing.feed(reading.items), self.sensing.segmenter
        self._pace.follow(events, purging=segmenter is not None and segmenter.state == "purge")
        for event in events:
            if isinstance(event, Block):
                self._samples_at, self._reopen_after = now, REOPEN_SECONDS[0]
                self.link, self.problem = "connected", None
            self._on_event(event)
