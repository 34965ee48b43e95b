"""The layout of binary frames, and their encoders.

    F5 FA | version | kind | payload length (2) | XOR of those four bytes | payload | CRC-32 (4)

Numbers are little-endian. The sync bytes never occur in UTF-8, and the XOR keeps a damaged length
from stalling the decoder. The CRC starts from CRC-32's own residue, so a good frame leaves it as
it found it, and a single pass checks a run of frames of any length.
"""

import struct
import zlib
from enum import IntEnum
from functools import lru_cache
from itertools import repeat

import msgspec
import numpy as np

from firmware_bridge.samples import Block, Hello
from firmware_bridge.settings import Valves

SYNC = b"\xf5\xfa"
VERSION = 1
HEADER = struct.Struct("<2sBBHB")
CRC_BYTES = 4
CRC_RESIDUE = 0x2144DF1C
MAX_PAYLOAD = 20_000  # a hello with the most channels and the longest names
SEQUENCE_MODULUS = 2**32
NO_VALVES = 0xFF  # in place of a phase


class Kind(IntEnum):
    HELLO = 1
    SAMPLE = 2
    CLIMATE_SAMPLE = 3  # a sample followed by temperature and humidity
    TIMING = 4  # from the host


def header(kind: int, length: int, version: int = VERSION) -> bytes:
    check = version ^ kind ^ (length & 0xFF) ^ (length >> 8)
    return HEADER.pack(SYNC, version, kind, length, check)


def intact(frames: bytes | memoryview) -> bool:
    """Whether one whole frame, or each of a run of them, passes its CRC."""
    return zlib.crc32(frames, CRC_RESIDUE) == CRC_RESIDUE


@lru_cache(maxsize=8)
def sample_layout(channels: int, kind: int) -> np.dtype[np.void]:
    """A whole sample frame, as a record."""
    return np.dtype(
        [
            ("header", f"S{HEADER.size}"),
            ("phase", "u1"),
            ("sequence", "<u4"),
            ("values", "<f4", (channels,)),
            ("climate", "<f4", (2 if kind == Kind.CLIMATE_SAMPLE else 0,)),
            ("crc", "<u4"),
        ]
    )


def encode_frame(kind: int, payload: bytes, version: int = VERSION) -> bytes:
    body = header(kind, len(payload), version) + payload
    return body + struct.pack("<I", zlib.crc32(body, CRC_RESIDUE))


def encode_hello(hello: Hello) -> bytes:
    return encode_frame(Kind.HELLO, msgspec.json.encode(hello))


def encode_timing(valves: Valves) -> bytes:
    seconds = (valves.baseline_seconds, valves.sample_seconds, valves.purge_seconds)
    return encode_frame(Kind.TIMING, struct.pack("<3I", *(round(1000 * s) for s in seconds)))


def encode_samples(block: Block, rate_hz: float) -> bytes:
    """A frame for each sample, numbered by its time: a jump in time reads as lost frames."""
    climate = block.temperature is not None or block.humidity is not None
    kind = Kind.CLIMATE_SAMPLE if climate else Kind.SAMPLE
    frames = np.empty(len(block), sample_layout(block.values.shape[1], kind))
    body_size = frames.itemsize - CRC_BYTES
    frames["header"] = header(kind, body_size - HEADER.size)
    frames["phase"] = NO_VALVES if block.phase is None else block.phase
    frames["sequence"] = np.rint(block.time * rate_hz).astype(np.int64) % SEQUENCE_MODULUS
    frames["values"] = block.values
    if climate:
        for column, readings in enumerate((block.temperature, block.humidity)):
            frames["climate"][:, column] = np.nan if readings is None else readings
    bodies = frames.view([("body", f"V{body_size}"), ("crc", "<u4")])["body"].tolist()
    frames["crc"] = np.fromiter(map(zlib.crc32, bodies, repeat(CRC_RESIDUE)), np.uint32)
    return frames.tobytes()
