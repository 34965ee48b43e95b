"""How often to read the board: seldom, to spare the processor, unless a result is near.

A sniff ends with its purge, so the purge is read more often. Most rigs also repeat their timing,
so around the moment at which the last exposure ended, each sample is read as it arrives.
"""

import math
from collections.abc import Iterable

from calibration.signals.exposure import Exposure, Onset
from edge.device.sensing import Event
from firmware_bridge.link import READ_INTERVAL
from firmware_bridge.samples import Block

PURGE_INTERVAL = 0.04  # seconds
DUE_INTERVAL = 0.004  # so that a frame that comes in pieces does not cost a read for each
MARGIN = 0.1  # seconds, either side of the expected end


class Pace:
    """The model's thread calls `follow`, and the source's thread reads `interval`."""

    def __init__(self) -> None:
        self.interval = READ_INTERVAL  # the longest that arrived samples may wait
        self._block = 0.0, 0.0  # the board's times at the ends of the latest block
        self._onset = self._block  # the same, of the block in which the exposure began
        self._length = math.inf  # of the last exposure, in seconds

    def follow(self, events: Iterable[Event], purging: bool) -> None:
        for event in events:
            if isinstance(event, Block):
                self._block = float(event.time[0]), float(event.time[-1])
            elif isinstance(event, Onset):
                self._onset = self._block
            elif isinstance(event, Exposure):
                self._length = event.sample_seconds + event.purge_seconds
        earliest, latest = self._onset
        is_due = earliest - MARGIN < self._block[1] - self._length < latest + MARGIN
        self.interval = READ_INTERVAL if not purging else DUE_INTERVAL if is_due else PURGE_INTERVAL
