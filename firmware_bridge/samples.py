"""What a board says, whichever protocol carried it: a Hello, then Blocks of samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.errors import FormatError

Floats = NDArray[np.float64]
Units = Literal["counts", "volts", "ohms", ""]

MAX_CHANNELS = 256
MAX_NAME = 64
MIN_RATE_HZ, MAX_RATE_HZ = 0.001, 10_000.0


class Phase(IntEnum):
    BASELINE = 0
    SAMPLE = 1
    PURGE = 2


@dataclass(frozen=True, slots=True)
class Hello:
    """The array's channels in order, its sample rate, and its units ("" when unknown)."""

    channels: tuple[str, ...]
    rate_hz: float
    units: str = ""

    def __post_init__(self) -> None:
        if not 1 <= len(self.channels) <= MAX_CHANNELS:
            raise FormatError(f"an array has 1 to {MAX_CHANNELS} sensors, not {len(self.channels)}")
        for name in self.channels:
            if not (0 < len(name) <= MAX_NAME and name.isprintable()):
                raise FormatError(
                    f"sensor name {name[:MAX_NAME]!r} must be 1 to {MAX_NAME} printable characters"
                )
            if self.channels.count(name) > 1:
                raise FormatError(f"two sensors are named {name!r}; give each its own name")
        check_rate(self.rate_hz)
        if self.units not in get_args(Units):
            raise FormatError(f"units must be counts, volts or ohms, not {self.units[:MAX_NAME]!r}")


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Consecutive samples. A reading that the board could not take is NaN or infinite."""

    values: Floats  # (n, channels), C order
    time: Floats  # (n,) seconds on the board's clock, so that lost samples show as a jump
    phase: NDArray[np.uint8] | None = None  # (n,); None when the rig has no valve marks
    temperature: Floats | None = None  # (n,)
    humidity: Floats | None = None  # (n,)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | NDArray[np.int64]) -> "Block":
        return Block(
            self.values[rows],
            self.time[rows],
            None if self.phase is None else self.phase[rows],
            None if self.temperature is None else self.temperature[rows],
            None if self.humidity is None else self.humidity[rows],
        )


def join(blocks: Sequence[Block]) -> Block:
    """One block from several, with each optional column that all of them have."""
    if len(blocks) == 1:
        return blocks[0]
    columns = {name: [getattr(block, name) for block in blocks] for name in Block.__match_args__}
    return Block(
        **{
            name: np.concatenate(parts)
            for name, parts in columns.items()
            if all(part is not None for part in parts)
        }
    )


def default_names(channels: int) -> tuple[str, ...]:
    return tuple(f"s{number + 1}" for number in range(channels))


def check_rate(rate_hz: float) -> None:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise FormatError(f"rate_hz must be from {MIN_RATE_HZ} to {MAX_RATE_HZ:g}, not {rate_hz}")
