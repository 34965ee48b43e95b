"""The [wire] table of the config: how to read a board, and what to tell it."""

from typing import Literal

from msgspec import Struct

from firmware_bridge.errors import FormatError
from firmware_bridge.samples import Units, check_rate

Column = int | str  # counted from 1, or named as in the header, in any letter case
Marker = str | tuple[str, ...]  # text in a line, or in several lines that come in this order

MAX_PHASE_SECONDS = 86_400


class Markers(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The lines of text that begin each phase."""

    baseline: Marker
    sample: Marker
    purge: Marker = ()

    def __post_init__(self) -> None:
        if not (self.baseline and self.sample):
            raise FormatError("markers need the text that begins both baseline and sample")
        if not all(text.strip() for texts in self.by_phase() for text in texts):
            raise FormatError("a marker is blank; give some of the text of its line")

    def by_phase(self) -> list[tuple[str, ...]]:
        markers = (self.baseline, self.sample, self.purge)
        return [(marker,) if isinstance(marker, str) else marker for marker in markers]


class Valves(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The cycle that the host asks a binary board to run. A sample of 0 s stops the cycle."""

    baseline_seconds: float
    sample_seconds: float
    purge_seconds: float

    def __post_init__(self) -> None:
        for key in self.__struct_fields__:
            if not 0 <= getattr(self, key) <= MAX_PHASE_SECONDS:
                raise FormatError(f"{key} must be from 0 to {MAX_PHASE_SECONDS}")


class WireFormat(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Whatever is left out is found out. A binary board's hello overrides the keys for text."""

    protocol: Literal["auto", "binary", "text"] = "auto"
    rate_hz: float | None = None
    units: Units = ""
    sensors: tuple[Column, ...] = ()
    time: Column | None = None
    time_units: Literal["s", "ms", "us"] | None = None
    phase: Column | None = None
    temperature: Column | None = None
    humidity: Column | None = None
    channel_by: tuple[Column, ...] = ()  # these say which sensor or heater step a row is from
    decimal: Literal[".", ","] | None = None
    markers: Markers | None = None
    valves: Valves | None = None

    def __post_init__(self) -> None:
        if self.rate_hz is not None:
            check_rate(self.rate_hz)
        columns = [*self.sensors, *self.roles().values(), *self.channel_by]
        for column in columns:
            if column == "" or (isinstance(column, int) and column < 1):
                raise FormatError(f"a column is a name or a number from 1, not {column!r}")
            if columns.count(column) > 1:
                raise FormatError(f"column {column!r} is given twice")
        if self.markers and self.phase:
            raise FormatError("give either a phase column or markers, not both")
        if self.valves and self.protocol == "text":
            raise FormatError("valves need the binary protocol; nothing is sent to text firmware")

    def roles(self) -> dict[str, Column]:
        """The columns given for anything but sensors."""
        keys = ("time", "phase", "temperature", "humidity")
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}
