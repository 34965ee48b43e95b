"""From a source's samples to exposures."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from calibration.signals.exposure import Exposure, Onset, Rise, Update
from calibration.signals.finder import Memory
from calibration.signals.segmenter import Segmenter
from calibration.signals.settings import SignalSettings
from calibration.signals.signatures import Signatures
from calibration.signals.windows import WindowModel, Windows
from firmware_bridge.samples import Block, Hello

Event = Hello | Block | Onset | Rise | Update | Exposure


class Expectations(NamedTuple):
    """What the model knows that helps to cut a stream into exposures."""

    signatures: Signatures | None = None
    windows: WindowModel | None = None  # if it was taught on whole recordings


class Recollection(NamedTuple):
    """A segmenter's memory from before a restart."""

    channels: tuple[str, ...]
    memory: Memory
    unix_time: float
    unreported: Collection[int]  # serials; the memory may be older than another exposure's result
    held: Callable[[], list[Exposure]]  # the sniffs whose results were waiting


NO_MODEL = Expectations()


def segmenter_for(
    hello: Hello, settings: SignalSettings, expected: Expectations = NO_MODEL
) -> Segmenter | Windows:
    if expected.windows:
        return Windows(len(hello.channels), hello.rate_hz, settings, expected.windows)
    segmenter = Segmenter(len(hello.channels), hello.rate_hz, settings, hello.units)
    segmenter.expect(expected.signatures)
    return segmenter


def segment(segmenter: Segmenter | Windows, block: Block) -> Sequence[Event]:
    return segmenter.feed(block.values, block.time, block.phase, block.temperature, block.humidity)


class Sensing:
    """Keeps the segmenter, and so the sensors' health, for as long as the array stays the same."""

    def __init__(self, signal: SignalSettings) -> None:
        self._signal, self._expected = signal, NO_MODEL
        self.hello: Hello | None = None
        self.segmenter: Segmenter | Windows | None = None
        self.recollection: Recollection | None = None  # for the first array, if it is the same
        self.fed_at = time.time()  # when the last samples came

    def expect(self, expected: Expectations) -> None:
        if expected is self._expected:
            return
        self._expected, segmenter = expected, self.segmenter
        if isinstance(segmenter, Windows) and expected.windows:
            segmenter.model = expected.windows
        elif isinstance(segmenter, Segmenter) and not expected.windows:
            segmenter.expect(expected.signatures)
        elif self.hello:
            self.segmenter = segmenter_for(self.hello, self._signal, expected)

    def feed(self, items: Iterable[Hello | Block]) -> list[Event]:
        """Everything that `items` complete, in order; a block comes before what it caused."""
        events: list[Event] = []
        for item in items:
            if isinstance(item, Hello):
                events += self._greet(item)
            elif self.segmenter:
                events += [item, *segment(self.segmenter, item)]
                self.fed_at = time.time()
        return events

    def interrupt(self) -> list[Event]:
        """The source was lost or has restarted, which ends a sniff."""
        return [*self.segmenter.interrupt()] if self.segmenter else []

    def _greet(self, hello: Hello) -> list[Event]:
        events: list[Event] = []
        if self.segmenter:
            events += self.segmenter.interrupt(seconds_since(self.fed_at))
            events += self.segmenter.finish() if hello != self.hello else []
        events.append(hello)
        if hello != self.hello:
            self.hello, self.segmenter = hello, segmenter_for(hello, self._signal, self._expected)
            kept, self.recollection = self.recollection, None
            if kept and kept.channels == hello.channels and isinstance(self.segmenter, Segmenter):
                for k, sniff in enumerate(kept.held()):  # the first one's onset was reported
                    events += [Onset(), sniff] if k else [sniff]
                seconds = seconds_since(kept.unix_time)
                events += self.segmenter.recall(kept.memory, seconds, kept.unreported)
        self.fed_at = time.time()
        return events


def seconds_since(unix_time: float) -> float:
    """A clock that has gone back, as after a boot with no network, counts as no time at all."""
    return max(0.0, time.time() - unix_time)
