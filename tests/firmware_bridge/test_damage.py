"""No damage crashes, hangs or swells a reader, and none gets past the checksum."""

import gc
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.errors import FormatError
from firmware_bridge.frames import SYNC, Kind, encode_frame, encode_hello, encode_samples, header
from firmware_bridge.reader import SUFFIXES, FeatureTable, read
from firmware_bridge.samples import Block, Hello, join
from firmware_bridge.text import MAX_WAITING
from tests.firmware_bridge.parsing.test_shapes import SHAPES, samples
from tests.firmware_bridge.support import HELLO, assert_same, decode, encoded, signal

pytestmark = pytest.mark.filterwarnings("error")  # such as an overflow in NumPy


def damaged(frames, random):
    """Each (n, size) frame with one flipped bit or, every other one, a burst of up to 32 bits."""
    n, size = frames.shape
    burst = np.where(np.arange(n) % 2, random.integers(0, 2**32, n) | 1, 1)
    start = random.integers(0, 8 * size, n)
    flips = np.zeros((n, size + 5), np.uint8)
    for byte in range(5):  # the UART sends each byte's lowest bit first
        flips[np.arange(n), start // 8 + byte] = (burst << start % 8) >> 8 * byte & 0xFF
    return frames ^ flips[:, :size]


def test_no_frame_is_accepted_in_a_million_bit_and_burst_errors():
    random, decoder = np.random.default_rng(0), Decoder(WireFormat(protocol="binary"))
    good = encode_samples(signal(50_000), 100)
    frames = np.frombuffer(good, np.uint8).reshape(50_000, -1)
    assert decoder.feed(encode_hello(HELLO), 0.0) == [HELLO]
    for _ in range(20):
        assert decoder.feed(damaged(frames, random).tobytes(), 0.0) == []
    assert len(join(decoder.feed(good, 0.0))) == 50_000
    assert decoder.bad_bytes == 20 * len(good)


@pytest.mark.parametrize("share", [0.001, 0.05, 0.5])
def test_damage_inside_a_run_costs_exactly_the_damaged_frames(share):
    random, block = np.random.default_rng(1), signal(10_000)
    frames = np.frombuffer(encode_samples(block, 100), np.uint8).reshape(len(block), -1).copy()
    hit = random.random(len(block)) < share
    hit[[0, -1]] = False
    frames[hit] = damaged(frames[hit], random)
    decoder, _, got = decode(encode_hello(HELLO) + frames.tobytes(), 4096)
    assert_same(got, block[np.flatnonzero(~hit)])
    assert decoder.lost_frames == hit.sum() > 0


CELLS = ["1", "25", "2.5", "1,5", "-3e308", "1e-320", "nan", "inf", "", "x", '"', "a:1", "9:00:01"]
WORDS = ["time", "phase", "t", "RH", "MQ2", "# rate_hz=0", "#", "{", '{"a":[1,', "\0", "\r", "é"]
WORDS += [
    "gas",
    "ppm",
    "Gas index",
    "sensor",
    "A:",
    "A →",
    "x=0",
    "y: 2 kOhm",
    "0",
    "2",
    "1,250",
    "5 %",
]
WORDS += [
    "2027-01-02T09:00:00",
    "9:00:00.1 ->",
    "[D][sensor:1]: 'a': Sending state 1",
    "[1,2]",
    "'",
]
line = st.builds(str.join, st.sampled_from(",; \t"), st.lists(st.sampled_from(CELLS + WORDS)))
clocked = st.builds(
    lambda start, step, count: "".join(f"{start + n * step},1,2\n" for n in range(count)).encode(),
    st.floats(),
    st.floats(),
    st.integers(1, 50),
)
by_turns = st.builds(
    lambda lines, count: ("\n".join(lines) + "\n").encode() * count,
    st.lists(line, max_size=4),
    st.sampled_from([2, 14, 50]),
)
cut = st.builds(
    lambda shape, start, stop: b"".join(samples(shape))[start : start + stop],
    st.sampled_from(list(SHAPES)),
    st.sampled_from([0, 0, 7, 100]),
    st.integers(0, 3000),
)
piece = st.one_of(
    by_turns,
    cut,
    st.binary(),
    st.builds(lambda text, count: f"{text}\n".encode() * count, line, st.sampled_from([1, 2, 13])),
    clocked,
    st.sampled_from([b"time,phase,a\n", b"time,a,b\n", encoded(signal(15), text=True)]),
)
frame = st.one_of(
    st.builds(encode_frame, st.integers(0, 5), st.binary()),
    st.builds(encode_frame, st.just(Kind.SAMPLE), st.binary(min_size=69, max_size=69)),
    st.sampled_from([SYNC, encoded(signal(3)), header(Kind.HELLO, 300)]),
)


def assert_well_formed(events):
    hello = None
    for event in events:
        if isinstance(event, Hello):
            hello = event
        else:
            assert event.values.shape == (len(event), len(hello.channels))
            assert len(event)
            assert np.isfinite(event.time).all()
            assert (np.diff(event.time) >= 0).all()
            assert event.phase is None or event.phase.max() <= 2


@settings(max_examples=150)
@given(st.lists(piece) | st.lists(piece | frame))
def test_a_decoder_survives_anything(pieces):
    decoder = Decoder(WireFormat())
    assert_well_formed([e for now, data in enumerate(pieces) for e in decoder.feed(data, now)])


@settings(max_examples=150)
@given(st.lists(piece, max_size=5), st.sampled_from(SUFFIXES[:1] * 5 + SUFFIXES))
def test_a_file_is_read_or_refused(tmp_path_factory, pieces, suffix):
    path = tmp_path_factory.getbasetemp() / f"fuzz{suffix}"
    path.write_bytes(b"".join(pieces))
    with suppress(FormatError):
        if isinstance(source := read(path), FeatureTable):
            assert np.isfinite(source.features).all()
        else:
            assert_well_formed(source.events())
        return
    with pytest.raises(FormatError, match=r"fuzz\."):
        list(read(path).events())


@pytest.mark.parametrize(
    "junk",
    [
        np.random.default_rng(0).bytes(8192),
        b"7" * 8192,
        header(Kind.HELLO, 19_000) * 400,
        b"words, and more words\n" * 400,
        b"".join(b"a%d:1 b:2\n" % n for n in range(256)),
        b"temp:1 hum:2\n" * 256,
    ],
    ids=["noise", "endless line", "false starts", "words", "new shapes", "no sensors"],
)
def test_memory_stays_bounded(junk):
    decoder = Decoder(WireFormat())
    feeds = 4 + 2 * MAX_WAITING // max(50, len(junk.splitlines()))  # enough to fill its buffers
    tracemalloc.start()
    try:
        sizes = []
        for now in range(2 * feeds):
            assert not [e for e in decoder.feed(junk, now) if isinstance(e, Block)]
            if now % 3 == 0:  # a full buffer drops its older half, so one reading is not enough
                gc.collect()  # only a full collection empties CPython's lists of freed tuples
                sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    half = len(sizes) // 2
    assert max(sizes[half:]) < 1.2 * max(sizes[:half]) + 50_000
    assert decoder.bad_bytes > 0
