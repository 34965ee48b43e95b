"""A short signal, and a way to decode bytes to the end."""

import numpy as np

from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.frames import encode_hello, encode_samples
from firmware_bridge.recording import encode_heading, encode_lines
from firmware_bridge.samples import Block, Hello, default_names, join

HELLO = Hello(default_names(16), 100.0, "volts")


def signal(n=300, channels=16, start=0, climate=False):
    """Readings that float32 and nine figures both hold exactly."""
    random = np.random.default_rng(start)
    values = random.integers(256, 1024, (n, channels)) / 256
    extra = random.integers(40, 200, (2, n)) / 4 if climate else ()
    phase = (np.arange(n) // 50 % 3).astype(np.uint8)
    return Block(values, np.arange(start, start + n) / 100, phase, *extra)


def encoded(block, text=False, hello=HELLO):
    if text:
        return encode_heading(hello, block) + encode_lines(block)
    return encode_hello(hello) + encode_samples(block, hello.rate_hz)


def decode(data, chunk=None, **wire):
    """The decoder, its hellos, and its blocks joined (None if there were none)."""
    decoder, chunk = Decoder(WireFormat(**wire)), chunk or len(data) or 1
    pieces = [data[start : start + chunk] for start in range(0, len(data), chunk)]
    events = [event for piece in pieces for event in decoder.feed(piece, 0.0)]
    events += decoder.feed(b"", 60.0)
    assert not events or isinstance(events[0], Hello)
    blocks = [event for event in events if isinstance(event, Block)]
    hellos = [event for event in events if isinstance(event, Hello)]
    return decoder, hellos, join(blocks) if blocks else None


def assert_same(got, expected):
    assert got.values.flags.c_contiguous
    np.testing.assert_allclose(got.time, expected.time, rtol=1e-12)
    for name in ("values", "phase", "temperature", "humidity"):
        np.testing.assert_array_equal(getattr(got, name), getattr(expected, name), strict=True)


def read_all(link, decoder=None):
    """Everything decoded from a link until its board goes."""
    decoder, events = decoder or Decoder(WireFormat()), []
    try:
        while True:
            events += decoder.feed(link.read(), 0.0)
    except OSError:
        return events
