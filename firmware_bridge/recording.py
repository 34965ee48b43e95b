"""Whole recordings: reading one into memory, and writing the form that `enose record` saves."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from firmware_bridge.files.pieces import check_size, naming
from firmware_bridge.parsing.names import escaped
from firmware_bridge.parsing.scanner import OWN_COMMENT
from firmware_bridge.reader import open_recording
from firmware_bridge.samples import Block, Floats, Hello, join
from firmware_bridge.settings import WireFormat

MAX_BYTES = 256 << 20
RUN_GAP_SAMPLES = 100


def read_recording(path: str | Path, wire: WireFormat) -> tuple[Hello, Block]:
    """Raises FormatError naming the file and line. Each later run follows a gap in the time."""
    with naming(Path(path)):
        check_size(Path(path), MAX_BYTES)
    recording = open_recording(path, wire)
    runs: list[Block] = []
    for blocks in recording.runs():
        run = join(list(blocks))
        if runs:
            start = runs[-1].time[-1] + RUN_GAP_SAMPLES / recording.hello.rate_hz
            run = replace(run, time=run.time - run.time[0] + start)
        runs.append(run)
    return recording.hello, join(runs)


def write_recording(path: str | Path, hello: Hello, block: Block) -> None:
    Path(path).write_bytes(encode_heading(hello, block) + encode_lines(block))


def encode_heading(hello: Hello, block: Block) -> bytes:
    """A comment with the rate and units, and the header for the columns that `block` has."""
    rate = np.format_float_positional(hello.rate_hz, trim="-")
    units = f" units={hello.units}" if hello.units else ""
    names = ["time_s", *_optional_columns(block), *map(_quoted, map(escaped, hello.channels))]
    return f"{OWN_COMMENT}rate_hz={rate}{units}\n{','.join(names)}\n".encode()


def encode_lines(block: Block) -> bytes:
    """Nine figures, which is all that a board's float32 holds."""
    rows = np.column_stack([block.time, *_optional_columns(block).values(), block.values])
    line: bytes = b"%.15g" + b",%.9g" * (rows.shape[1] - 1) + b"\n"
    return line * len(rows) % tuple(rows.ravel().tolist())


def _optional_columns(block: Block) -> dict[str, Floats]:
    columns = {name: getattr(block, name) for name in ("phase", "temperature", "humidity")}
    return {name: column for name, column in columns.items() if column is not None}


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""')) if re.search(r'[,;|"]', name) else name
