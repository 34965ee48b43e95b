"""From a board's bytes to exposures: the one place that joins the decoder to the segmenter."""

from collections.abc import Sequence

from calibration.signals.exposure import Exposure, Onset, Rise
from calibration.signals.segmenter import Segmenter
from calibration.signals.settings import SignalSettings
from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.samples import Block, Hello

Event = Hello | Block | Onset | Rise | Exposure


def segmenter_for(hello: Hello, settings: SignalSettings) -> Segmenter:
    return Segmenter(len(hello.channels), hello.rate_hz, settings)


def segment(segmenter: Segmenter, block: Block) -> Sequence[Event]:
    return segmenter.feed(block.values, block.time, block.phase, block.temperature, block.humidity)


class Sensing:
    """Keeps the segmenter, and so the sensors' health, for as long as the array stays the same."""

    def __init__(self, wire: WireFormat, signal: SignalSettings) -> None:
        self._wire, self._signal = wire, signal
        self.decoder = Decoder(wire)
        self.hello: Hello | None = None
        self.segmenter: Segmenter | None = None
        # Which way the array is known to respond, if it is: see `Segmenter.expect`.
        self.polarity: Sequence[int] = ()

    def feed(self, data: bytes, now: float) -> list[Event]:
        """Everything that `data` completes, in order; a block comes before what it caused."""
        events: list[Event] = []
        for item in self.decoder.feed(data, now):
            if isinstance(item, Hello):
                events += [*self._interrupt(), item]
                self._meet(item)
            elif self.segmenter:
                events += [item, *segment(self.segmenter, item)]
        return events

    def disconnect(self) -> list[Event]:
        """The link is lost. The next bytes come from a new connection."""
        self.decoder = Decoder(self._wire)
        return self._interrupt()

    def _interrupt(self) -> list[Event]:
        return [*self.segmenter.interrupt()] if self.segmenter else []

    def _meet(self, hello: Hello) -> None:
        if hello != self.hello:
            self.hello, self.segmenter = hello, segmenter_for(hello, self._signal)
            if len(self.polarity) == len(hello.channels):
                self.segmenter.expect(self.polarity)
