import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest

from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.frames import Kind, encode_frame, encode_samples, encode_timing
from firmware_bridge.samples import Block, Hello, default_names
from firmware_bridge.settings import Valves
from tests.firmware_bridge.support import HELLO, assert_same, decode, encoded, signal


def test_a_frame_is_laid_out_as_documented():
    block = Block(np.array([[1.0, -2.5]]), np.array([0.07]), np.array([1], np.uint8))
    body = bytes.fromhex("f5fa 01 02 0d00 0e 01 07000000 0000803f 000020c0")
    assert encode_samples(block, 100) == body + struct.pack("<I", zlib.crc32(body, 0x2144DF1C))


def test_sixteen_channels_at_100_hz_fit_in_115200_baud():
    assert 10 * len(encoded(signal(100, climate=True))) < 0.8 * 115200


@pytest.mark.parametrize("chunk", [1, 7, 80, 4096, None])
@pytest.mark.parametrize(
    "block", [signal(), signal(climate=True), replace(signal(), phase=None)], ids=range(3)
)
def test_any_chunking_gives_the_same_samples(block, chunk):
    decoder, hellos, got = decode(encoded(block), chunk)
    assert hellos == [HELLO]
    assert_same(got, block)
    assert (decoder.protocol, decoder.lost_frames, decoder.bad_bytes) == ("binary", 0, 0)


def test_a_run_of_frames_is_one_block():
    assert len(Decoder(WireFormat()).feed(encoded(signal(2000)), 0.0)) == 2


@pytest.mark.parametrize("chunk", [1, None])
def test_boot_noise_and_modem_probes_are_skipped_and_counted(chunk):
    block, noise = signal(), b"\xff\x00\xf5\xfa\x01boot\xf5 AT+GCAP\r\n\xf5"
    data = noise + encoded(block[:100]) + noise + encode_samples(block[100:], 100)
    decoder, hellos, got = decode(data, chunk)
    assert hellos == [HELLO]
    assert_same(got, block)
    assert (decoder.lost_frames, decoder.bad_bytes) == (0, 2 * len(noise))


def test_lost_frames_are_counted_and_leave_a_jump_in_time():
    kept = signal()[np.r_[0:100, 105:300]]
    decoder, hellos, got = decode(encoded(kept))
    assert (len(hellos), decoder.lost_frames) == (1, 5)
    assert_same(got, kept)


def test_a_repeated_hello_is_silent_but_a_restart_or_a_change_is_not():
    first, second = signal(100), signal(100, start=100)
    assert decode(encoded(first) + encoded(second))[1] == [HELLO]
    decoder, hellos, _ = decode(encoded(second) + encoded(first))
    assert (hellos, decoder.lost_frames) == ([HELLO, HELLO], 0)
    other = replace(HELLO, units="ohms")
    assert decode(encoded(first) + encoded(first, hello=other))[1] == [HELLO, other]


def test_the_sequence_number_wraps_without_a_seam():
    block = signal(start=2**32 - 100)
    for chunk in (80, None):
        decoder, hellos, got = decode(encoded(block), chunk)
        assert (len(hellos), decoder.lost_frames) == (1, 0)
        assert_same(got, block)


def test_a_restart_after_most_of_a_year_is_not_lost_frames():
    decoder, hellos, _ = decode(encoded(signal(start=3 * 10**9)) + encoded(signal()))
    assert (len(hellos), decoder.lost_frames) == (2, 0)


def test_a_reader_that_joins_late_starts_at_the_next_hello():
    block = signal()
    decoder, _, got = decode(encode_samples(block[:50], 100)[33:] + encoded(block[50:]))
    assert_same(got, block[50:])
    assert decoder.problem is None


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (encode_frame(Kind.HELLO, b"{}", version=2), "version 2"),
        (encode_frame(Kind.HELLO, b'{"channels":["a"],"rate_hz":0}'), "rate_hz"),
        (encode_frame(Kind.HELLO, b'{"channels":["\\u001b[2J"],"rate_hz":1}'), "printable"),
        (encode_frame(Kind.HELLO, b'{"x":' + b"[" * 15000), "not valid"),
        (encode_samples(signal(), 100), "no hello"),
        (encoded(signal(), hello=Hello(default_names(4), 100.0)), "4 channels"),
    ],
    ids=range(6),
)
def test_what_cannot_be_used_is_explained(data, problem):
    decoder, _, got = decode(data)
    assert got is None
    assert problem in decoder.problem


def test_a_frame_of_a_later_kind_is_passed_over():
    decoder, _, got = decode(encode_frame(99, b"later") + encoded(signal()))
    assert (len(got), decoder.bad_bytes) == (300, 0)


def test_a_forced_protocol_reads_nothing_of_the_other():
    assert decode(encoded(signal()), protocol="text")[2] is None
    assert decode(encoded(signal(), text=True), protocol="binary")[2] is None


def test_timing_goes_only_to_a_binary_board_and_only_if_configured():
    valves = Valves(baseline_seconds=1, sample_seconds=2, purge_seconds=3)
    assert decode(encoded(signal()))[0].reply(0.0) == b""
    assert decode(encoded(signal(), text=True), valves=valves)[0].reply(0.0) == b""
    decoder = decode(encoded(signal()), valves=valves)[0]
    timing = encode_timing(valves)
    assert [decoder.reply(now) for now in (0.0, 1.0, 11.0, 12.0)] == [timing, b"", timing, b""]
    decoder.feed(encoded(signal()), 13.0)  # a restart
    assert decoder.reply(13.0) == timing
