"""The way in for any file: a recording, a feature table, a workbook or an instrument's own file.

Bad input raises FormatError, which names the file and, where it can, the line.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from firmware_bridge.files import vendors
from firmware_bridge.files.feature_table import MAX_TABLE_BYTES, FeatureTable, read_chunks
from firmware_bridge.files.pieces import Text, check_size, in_memory, naming, sheet_text, text_of
from firmware_bridge.files.streaming import Recording
from firmware_bridge.files.table_header import TableHeader
from firmware_bridge.settings import WireFormat

__all__ = [
    "NO_CONFIG",
    "STREAMED",
    "SUFFIXES",
    "FeatureTable",
    "Recording",
    "open_recording",
    "read",
    "read_table",
    "table_chunks",
]

WORKBOOKS = (".xlsx", ".xls", ".ods")
STREAMED = (".csv", ".tsv", ".txt", ".log", ".jsonl")  # the others are held in memory while open
SUFFIXES = (*STREAMED, ".json", *WORKBOOKS, *vendors.BY_SUFFIX)
NO_CONFIG = WireFormat()
CHUNK_ROWS = 2048


def read(
    path: str | Path,
    wire: WireFormat = NO_CONFIG,
    *,
    channels: Sequence[str] = (),
    features: Sequence[str] = (),
    width: int = 0,
) -> Recording | FeatureTable:
    """Whichever the file is. A table has a gas column, and its rows are not a series in time.

    The rest describe a model. Its `channels` and `features` are kept in their order, and a file
    with its `features`, or `width` of them, is a table even if it names no gas.
    """
    path = Path(path)
    with naming(path):
        source, notes = _source(path)
        if not isinstance(source, vendors.Converted):
            header = TableHeader(source)
            is_table = header.gas or header.positions(features)
            if (is_table or 0 < width == len(header.features)) and not header.is_series():
                check_size(path, MAX_TABLE_BYTES)
                table = next(read_chunks(path, header, wire, features, labelled=bool(header.gas)))
                table.notes += notes
                return table
    return _recording(path, source, wire, channels, notes)


def open_recording(
    path: str | Path, wire: WireFormat = NO_CONFIG, channels: Sequence[str] = ()
) -> Recording:
    """A recording that has a model's `channels` gives them in that order."""
    with naming(path := Path(path)):
        source, notes = _source(path)
    return _recording(path, source, wire, channels, notes)


def read_table(
    path: str | Path,
    wire: WireFormat = NO_CONFIG,
    features: Sequence[str] = (),
    labelled: bool = True,
) -> FeatureTable:
    """A table that has all of `features` gives just those, in that order."""
    with naming(path := Path(path)):
        check_size(path, MAX_TABLE_BYTES)
    return next(table_chunks(path, wire, features, labelled, size=None))


def table_chunks(
    path: str | Path,
    wire: WireFormat = NO_CONFIG,
    features: Sequence[str] = (),
    labelled: bool = True,
    size: int | None = CHUNK_ROWS,
) -> Iterator[FeatureTable]:
    """The same, `size` rows at a time."""
    with naming(path := Path(path)):
        text, notes = sheet_text(path) if path.suffix.lower() in WORKBOOKS else (text_of(path), [])
        for chunk in read_chunks(path, TableHeader(text), wire, features, labelled, size):
            chunk.notes += notes
            yield chunk


def _source(path: Path) -> tuple[Text | vendors.Converted, list[str]]:
    """The file's text, and notes on what that leaves out."""
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        return sheet_text(path)
    convert = vendors.json_document if suffix == ".json" else vendors.BY_SUFFIX.get(suffix)
    if convert and (converted := convert(path)):
        return converted, converted.notes
    return text_of(path), []


def _recording(
    path: Path,
    source: Text | vendors.Converted,
    wire: WireFormat,
    channels: Sequence[str],
    notes: list[str],
) -> Recording:
    if isinstance(source, vendors.Converted):
        # The config describes a board, so only its choice of sensors by name carries over.
        header = source.text.lstrip("\n").partition("\n")[0].casefold().split("\t")
        has_them = all(str(name).casefold() in header for name in wire.sensors)
        with naming(path):
            own = WireFormat(
                rate_hz=source.rate_hz, units=source.units, sensors=wire.sensors if has_them else ()
            )
        recording = Recording(path, in_memory(source.text), own, channels)
        recording.labels = source.labels
    else:
        recording = Recording(path, source, wire, channels)
    recording.doubts += notes
    return recording
