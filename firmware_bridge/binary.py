"""Decodes binary frames from bytes in any chunking.

At each sync word, a frame whose header and CRC hold is taken, and anything else is stepped over.
A good sample frame is taken together with the run of like frames behind it, as one array. Samples
mean nothing without a hello, so those before the first are dropped. The sequence number is the
board's clock: a jump forwards is lost frames, and a jump back is a restart.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from firmware_bridge import frames
from firmware_bridge.frames import CRC_BYTES, HEADER, SEQUENCE_MODULUS, SYNC, Kind
from firmware_bridge.samples import Block, Hello, Phase

MAX_RUN = 2048  # frames checked at once, which bounds the work that a damaged one wastes
MAX_LOST = 2**24  # a longer jump is a restart too, of a board that had counted past 2**31


class BinaryDecoder:
    def __init__(self) -> None:
        self.lost_frames = 0
        self.bad_bytes = 0
        self.recognised = False  # a good frame has been seen, so this board speaks binary
        self.problem: str | None = None
        self._rest = b""  # less than one frame
        self._greeting: bytes | None = None  # the last hello's payload, which comes each second
        self._hello: Hello | None = None
        self._sequence: int | None = None  # of the last sample, not wrapped

    def feed(self, data: bytes) -> list[Hello | Block]:
        data = self._rest + data
        events: list[Hello | Block] = []
        taken = search = 0
        while 0 <= (start := data.find(SYNC, search)) <= len(data) - HEADER.size:
            _, version, kind, length, _ = HEADER.unpack_from(data, start)
            end = start + HEADER.size + length + CRC_BYTES
            search = start + 1
            if length > frames.MAX_PAYLOAD:
                continue
            if not data.startswith(frames.header(kind, length, version), start):
                continue
            if end > len(data):
                break
            if not frames.intact(data[start:end]):
                continue
            self.recognised = True
            if version != frames.VERSION:
                self.problem = f"the board speaks protocol version {version}; upgrade enose-edge"
            elif kind == Kind.HELLO:
                self._greet(data[start + HEADER.size : end - CRC_BYTES], events)
            elif kind in (Kind.SAMPLE, Kind.CLIMATE_SAMPLE):
                size = end - start
                end = start + size * self._take_run(memoryview(data)[start:], size, kind, events)
            self.bad_bytes += start - taken
            taken = search = end
        if start < 0:
            start = max(taken, len(data) - data.endswith(SYNC[:1]))
        self.bad_bytes += start - taken
        self._rest = data[start:]
        return events

    def _greet(self, payload: bytes, events: list[Hello | Block]) -> None:
        if payload == self._greeting:
            return
        self._greeting = payload
        try:
            hello = msgspec.json.decode(payload, type=Hello)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            self._hello, self.problem = None, f"the board's hello is not valid: {error}"
            return
        self.problem = None
        if hello != self._hello:
            self._hello, self._sequence = hello, None
            events.append(hello)

    def _take_run(self, data: memoryview, size: int, kind: int, events: list[Hello | Block]) -> int:
        """Decode the good sample frame that `data` starts with, and its run. Returns how many."""
        hello = self._hello
        if hello is None:
            self.problem = self.problem or "the board sends samples, but has sent no hello yet"
            return 1
        layout = frames.sample_layout(len(hello.channels), kind)
        if size != layout.itemsize:
            self.problem = f"the samples do not have the hello's {len(hello.channels)} channels"
            return 1
        run = np.frombuffer(data, layout, min(len(data) // size, MAX_RUN))
        self.problem = None
        valved = run["phase"] <= Phase.PURGE.value
        steps = run["sequence"][1:] - run["sequence"][:-1]  # wraps as the board's counter does
        joins = (steps == 1) & (run["header"][1:] == run["header"][0]) & (valved[1:] == valved[0])
        count = len(run) if joins.all() else 1 + int(joins.argmin())
        while not frames.intact(data[: count * size]):
            count //= 2
        first = self._advance(int(run["sequence"][0]), count, hello, events)
        time = np.arange(first, first + count) / hello.rate_hz
        events.append(_block(run[:count], time, bool(valved[0])))
        return count

    def _advance(self, sequence: int, count: int, hello: Hello, events: list[Hello | Block]) -> int:
        """Account for `count` samples from `sequence` on. Returns that number, not wrapped."""
        if self._sequence is not None:
            lost = (sequence - self._sequence - 1) % SEQUENCE_MODULUS
            if lost > MAX_LOST:
                events.append(hello)
            else:
                self.lost_frames += lost
                sequence = self._sequence + 1 + lost
        self._sequence = sequence + count - 1
        return sequence


def _block(run: NDArray[np.void], time: NDArray[np.float64], valved: bool) -> Block:
    phase = run["phase"].copy() if valved else None
    with np.errstate(invalid="ignore"):  # a signalling NaN is just a NaN
        values = run["values"].astype(np.float64)
        climate = run["climate"].T.astype(np.float64, order="C")
    return Block(values, time, phase, *climate)
