"""How a file or folder is read, for `enose doctor PATH` and the summary that `calibrate` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from calibration.signals.exposure import Exposure
from calibration.sources.uci import read_uci
from edge.config import Config
from edge.device.sensing import Sensing
from edge.errors import REFUSALS, RefusalError
from edge.setup.tables import is_uci, rows_of
from firmware_bridge.reader import SUFFIXES, FeatureTable, Recording, read
from firmware_bridge.samples import Block

LISTED = 12  # names in a line of text
NOT_DATA = ("readme", "license", "licence")


class RecordingReport(Struct, tag="recording", tag_field="kind"):
    path: str
    channels: tuple[str, ...]
    rate_hz: float
    ignored: dict[str, str]  # column -> why it is left out
    exposures: int
    samples: int
    seconds: float
    runs: int
    extras: list[Literal["phase", "temperature", "humidity"]]
    units: str
    label: str | None
    notes: list[str]


class TableReport(Struct, tag="table", tag_field="kind"):
    path: str
    features: tuple[str, ...]
    ignored: dict[str, str]
    exposures: int
    gases: dict[str, int]
    with_ppm: int  # rows
    notes: list[str]


class Unreadable(Struct, tag="unreadable", tag_field="kind"):
    path: str
    problem: str


Report = RecordingReport | TableReport | Unreadable


def files_in(folder: Path) -> list[Path]:
    """At any depth, less what editors and archivers leave behind."""
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if (path.suffix.lower() in SUFFIXES or is_uci(path))
        and path.stem.casefold() not in NOT_DATA
        and not any(p.startswith((".", "~$", "__MACOSX")) for p in path.relative_to(folder).parts)
        and not path.is_dir()
    ]
    if not paths:
        raise RefusalError(f"{folder} holds no file that ends in {', '.join(SUFFIXES)} or .dat")
    return paths


def inspect_file(path: Path, config: Config) -> Report:
    try:
        if is_uci(path):
            rows = read_uci(path)
            names = tuple(str(n + 1) for n in range(rows.features.shape[1]))
            gases, with_ppm = Counter(rows.gases.tolist()), int((rows.ppm > 0).sum())
            return TableReport(str(path), names, {}, len(rows), gases, with_ppm, [])
        source = read(path, config.wire)
        return _table(source) if isinstance(source, FeatureTable) else _recording(source, config)
    except REFUSALS as error:
        return Unreadable(str(path), str(error))
    except OSError as error:
        return Unreadable(str(path), f"{path}: {error.strerror}")


def _table(table: FeatureTable) -> TableReport:
    gases, with_ppm = Counter(rows_of(table).gases.tolist()), int((table.ppm > 0).sum())
    return TableReport(
        str(table.path), table.names, table.ignored, len(table), gases, with_ppm, table.notes
    )


def _recording(recording: Recording, config: Config) -> RecordingReport:
    hello = recording.hello
    report = RecordingReport(
        str(recording.path),
        hello.channels,
        hello.rate_hz,
        recording.ignored,
        exposures=0,
        samples=0,
        seconds=0.0,
        runs=0,
        extras=[],
        units=hello.units,
        label=recording.label,
        notes=[],
    )
    for run in recording.runs():
        sensing, start = Sensing(config.signal), None
        sensing.feed([hello])
        for block in run:
            start = block.time[0] if start is None else start
            report.samples += len(block)
            report.exposures += _count_exposures(sensing.feed([block]))
        assert sensing.segmenter
        report.exposures += _count_exposures(sensing.segmenter.finish())
        report.seconds += float(block.time[-1] - start) + 1 / hello.rate_hz
        report.runs += 1
        report.extras = _extras(block)
    report.notes = recording.notes
    return report


def _count_exposures(events: Sequence[object]) -> int:
    return sum(isinstance(event, Exposure) for event in events)


def _extras(block: Block) -> list[Literal["phase", "temperature", "humidity"]]:
    return [
        name for name in ("phase", "temperature", "humidity") if getattr(block, name) is not None
    ]


def listed(names: Sequence[str]) -> str:
    if len(names) <= LISTED:
        return ", ".join(names)
    return ", ".join([*names[: LISTED // 2], "...", names[-1]])


def brief(source: Recording | FeatureTable) -> Iterator[str]:
    """A few lines on which columns are used and which are not."""
    if isinstance(source, FeatureTable):
        yield f"{len(source.names)} features: {listed(source.names)}"
    else:
        hello = source.hello
        yield f"{len(hello.channels)} channels at {hello.rate_hz:g} Hz: {listed(hello.channels)}"
    if source.ignored:
        yield "left out: " + listed([f"{name} ({why})" for name, why in source.ignored.items()])
    yield from source.notes
