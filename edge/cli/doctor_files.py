"""What `enose doctor PATH` prints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import msgspec

from edge.config import Config
from edge.setup.folders import Choices, list_folders, read_examples
from edge.setup.inspection import (
    RecordingReport,
    Report,
    TableReport,
    Unreadable,
    files_in,
    inspect_file,
    listed,
)
from edge.terminal import echo_json, plain, table

Readable = RecordingReport | TableReport
NOTES_SHOWN = 10


class Use(msgspec.Struct):
    """What `enose calibrate` would make of a folder of recordings."""

    gases: dict[str, int]
    whole_files: bool  # whether each file is one sample
    skipped: dict[str, str]


def check_path(path: Path, config: Config, as_json: bool) -> bool:
    """Print how a file, or each file of a folder, is read. False if any cannot be."""
    reports = [inspect_file(file, config) for file in (files_in(path) if path.is_dir() else [path])]
    problems = [report.problem for report in reports if isinstance(report, Unreadable)]
    groups = _groups(reports)
    use = _as_calibrate_would(path, config) if path.is_dir() and groups else None
    if not as_json:
        for line in (line for group in groups for line in _describe(group)):
            click.echo(plain(line))
        for line in _describe_use(use) if use else ():
            click.echo(plain(line))
        for problem in problems:
            click.echo(plain(f"Error: {problem}"), err=True)
    elif path.is_dir():
        echo_json(
            {"ok": not problems, **_summary(path, groups), "calibrate": use, "files": reports}
        )
    else:
        echo_json({"ok": not problems, **msgspec.to_builtins(reports[0])})
    return not problems


def _as_calibrate_would(path: Path, config: Config) -> Use | None:
    folder = list_folders([path], config, Choices())
    read_examples(folder, config, Choices())
    gases = dict(sorted(Counter(example.gas for example in folder.examples).items()))
    return Use(gases, bool(folder.whole_seconds), folder.skipped) if gases else None


def _describe_use(use: Use) -> Iterator[str]:
    how = ", each file being one sample" if use.whole_files else ""
    counts = listed([f"{gas} {count}" for gas, count in use.gases.items()])
    yield f"`enose calibrate` would take {sum(use.gases.values())} exposures{how}: {counts}"
    for file, why in list(use.skipped.items())[:NOTES_SHOWN]:
        yield f"  leaving out {file}: {why}"


def _groups(reports: Sequence[Report]) -> list[list[Readable]]:
    """Files that have the same columns, with the largest group first."""
    groups: dict[object, list[Readable]] = defaultdict(list)
    for report in reports:
        if not isinstance(report, Unreadable):
            names = report.features if isinstance(report, TableReport) else report.channels
            groups[type(report), names].append(report)
    return sorted(groups.values(), key=len, reverse=True)


def _summary(folder: Path, groups: Sequence[Sequence[Readable]]) -> dict[str, object]:
    """The folder's commonest columns, and the exposures in all of its files."""
    first = msgspec.to_builtins(groups[0][0]) if groups else {}
    shared = {
        key: first[key] for key in ("channels", "rate_hz", "features", "ignored") if key in first
    }
    exposures = sum(report.exposures for group in groups for report in group)
    return {"kind": "folder", "path": str(folder), **shared, "exposures": exposures}


def _describe(group: Sequence[Readable]) -> Iterator[str]:
    first = group[0]
    where = first.path + (f" and {len(group) - 1} more like it" if len(group) > 1 else "")
    exposures = sum(report.exposures for report in group)
    if isinstance(first, TableReport):
        yield f"{where}: a feature table"
        yield f"  {len(first.features)} features: {listed(first.features)}"
        gases = sorted({gas for one in group if isinstance(one, TableReport) for gas in one.gases})
        yield f"  {exposures} exposures of {len(gases)} gases: {listed(gases)}"
    else:
        recordings = [report for report in group if isinstance(report, RecordingReport)]
        rates = sorted({report.rate_hz for report in recordings})
        rate = " to ".join(f"{rate:g}" for rate in dict.fromkeys((rates[0], rates[-1])))
        yield f"{where}: a recording"
        yield f"  channels ({len(first.channels)}, at {rate} Hz): {listed(first.channels)}"
        if first.extras:
            yield f"  with {', '.join(first.extras)}"
        samples = sum(report.samples for report in recordings)
        seconds = sum(report.seconds for report in recordings)
        yield f"  {samples} samples in {seconds:.0f} s; exposures found: {exposures}"
        if labels := sorted({report.label for report in recordings if report.label}):
            yield f"  labelled {listed(labels)}"
    yield from _left_out({name: why for report in group for name, why in report.ignored.items()})
    notes: dict[str, list[str]] = defaultdict(list)
    for report in group:
        for note in report.notes:
            notes[note].append(report.path)
    for note, paths in list(notes.items())[:NOTES_SHOWN]:
        some = paths[0] + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
        yield f"  note: {note}" if len(paths) == len(group) else f"  note: {some}: {note}"
    if len(notes) > NOTES_SHOWN:
        yield f"  {len(notes) - NOTES_SHOWN} more notes; --json has them all"


def _left_out(ignored: dict[str, str]) -> Iterator[str]:
    if ignored:
        yield "  left out:"
        yield from table([("", "", name, why) for name, why in ignored.items()])
