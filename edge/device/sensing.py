"""From a source's samples to exposures."""

from collections.abc import Iterable, Sequence

from calibration.signals.exposure import Exposure, Onset, Rise
from calibration.signals.segmenter import Segmenter
from calibration.signals.settings import SignalSettings
from firmware_bridge.samples import Block, Hello

Event = Hello | Block | Onset | Rise | Exposure


def segmenter_for(hello: Hello, settings: SignalSettings) -> Segmenter:
    return Segmenter(len(hello.channels), hello.rate_hz, settings)


def segment(segmenter: Segmenter, block: Block) -> Sequence[Event]:
    return segmenter.feed(block.values, block.time, block.phase, block.temperature, block.humidity)


class Sensing:
    """Keeps the segmenter, and so the sensors' health, for as long as the array stays the same."""

    def __init__(self, signal: SignalSettings) -> None:
        self._signal = signal
        self.hello: Hello | None = None
        self.segmenter: Segmenter | None = None
        # Which way the array is known to respond, if it is: see `Segmenter.expect`.
        self.polarity: Sequence[int] = ()

    def feed(self, items: Iterable[Hello | Block]) -> list[Event]:
        """Everything that `items` complete, in order; a block comes before what it caused."""
        events: list[Event] = []
        for item in items:
            if isinstance(item, Hello):
                events += [*self.interrupt(), item]
                self._use_array(item)
            elif self.segmenter:
                events += [item, *segment(self.segmenter, item)]
        return events

    def interrupt(self) -> list[Event]:
        """The source was lost or has restarted, which ends a running exposure."""
        return [*self.segmenter.interrupt()] if self.segmenter else []

    def _use_array(self, hello: Hello) -> None:
        if hello != self.hello:
            self.hello, self.segmenter = hello, segmenter_for(hello, self._signal)
            if len(self.polarity) == len(hello.channels):
                self.segmenter.expect(self.polarity)
