"""Bytes from a board in, a Hello and Blocks out, in whichever protocol the board speaks.

One frame with a good CRC proves that a board is binary. Until then its bytes are read as text too.
"""

from collections.abc import Sequence

from firmware_bridge.binary import BinaryDecoder
from firmware_bridge.frames import encode_timing
from firmware_bridge.parsing.header import Heading
from firmware_bridge.parsing.layout import Layout
from firmware_bridge.samples import Block, Hello
from firmware_bridge.settings import WireFormat
from firmware_bridge.text import TextDecoder

__all__ = ["Decoder", "Heading", "WireFormat"]

TIMING_INTERVAL = 10.0  # seconds; the board does not acknowledge, so the host repeats itself


class Decoder:
    """For one connection. A Hello comes first, and again when the board restarts or changes."""

    def __init__(
        self, wire: WireFormat, heading: Heading | None = None, channels: Sequence[str] = ()
    ) -> None:
        """`heading` is an earlier connection's, in case this one has missed the board's header.

        `channels` are a model's. A text board that has them gives them in that order.
        """
        self._wire = wire
        self._binary = BinaryDecoder()
        self._text = TextDecoder(wire, heading, channels)
        self._timing_due: float | None = None

    def feed(self, data: bytes, now: float) -> list[Hello | Block]:
        """`now` is monotonic seconds, to measure the rate of text that does not tell it."""
        events = [] if self._wire.protocol == "text" else self._binary.feed(data)
        if self.protocol == "text":
            return self._text.feed(data, now)
        if any(isinstance(event, Hello) for event in events):
            self._timing_due = now
        return events

    def reply(self, now: float) -> bytes:
        """What to write to the board now: valve timing, if configured, after a binary hello."""
        if self._wire.valves is None or self._timing_due is None or now < self._timing_due:
            return b""
        self._timing_due = now + TIMING_INTERVAL
        return encode_timing(self._wire.valves)

    def pinned(self) -> WireFormat:
        """The config, with all that has been found out about a text board filled in."""
        return self._layout.pinned() if self._layout else self._wire

    @property
    def heading(self) -> Heading | None:
        """The last header that the board sent, to keep for the next connection."""
        return self._text.heading

    @property
    def ignored(self) -> dict[str, str]:
        """The columns that are left out, each with the reason."""
        return self._layout.ignored if self._layout else {}

    @property
    def notes(self) -> list[str]:
        """Guesses about a text board that the user should check."""
        return self._layout.notes if self._layout else []

    @property
    def _layout(self) -> Layout | None:
        return self._text.layout if self.protocol == "text" else None

    @property
    def protocol(self) -> str:
        return "binary" if self._binary.recognised or self._wire.protocol == "binary" else "text"

    @property
    def lost_frames(self) -> int:
        return self._active.lost_frames

    @property
    def bad_bytes(self) -> int:
        return self._active.bad_bytes

    @property
    def problem(self) -> str | None:
        """Why what the board sends cannot be used, and what to do about it."""
        return self._active.problem

    @property
    def _active(self) -> BinaryDecoder | TextDecoder:
        return self._binary if self.protocol == "binary" else self._text
