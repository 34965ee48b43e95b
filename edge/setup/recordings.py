"""Exposures from recordings, found by the same segmenter that the daemon uses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from calibration.signals.exposure import Exposure
from calibration.signals.settings import SignalSettings
from edge.device.sensing import Event, segment, segmenter_for
from edge.errors import RefusalError
from firmware_bridge.reader import SUFFIXES
from firmware_bridge.recording import read_recording
from firmware_bridge.samples import Block, Hello
from firmware_bridge.settings import WireFormat

NO_EXPOSURE = "no exposure found (it needs some seconds of steady clean air, then a response)"


def recordings_in(folder: Path) -> list[Path]:
    """Every <gas>/<recording> in a folder, less what editors and archivers leave behind."""
    paths = [
        path
        for path in sorted(folder.glob("*/*"))
        if path.suffix.lower() in SUFFIXES
        and not any(name.startswith((".", "~$", "__MACOSX")) for name in path.parts[-2:])
    ]
    if not paths:
        raise RefusalError(
            f"{folder} holds no <gas>/<recording>.csv: give the one with a folder for each gas"
        )
    return paths


def events_in(hello: Hello, block: Block, signal: SignalSettings) -> list[Event]:
    segmenter = segmenter_for(hello, signal)
    return [*segment(segmenter, block), *segmenter.finish()]


def exposures_in(
    path: str | Path, wire: WireFormat, signal: SignalSettings, order: Sequence[str] = ()
) -> tuple[Hello, list[Exposure]]:
    """A recording whose channels are those of `order` is put in that order."""
    hello, block = read_recording(path, wire)
    found, wanted = ([name.casefold() for name in names] for names in (hello.channels, order))
    if found != wanted and sorted(found) == sorted(set(wanted)):
        hello = replace(hello, channels=tuple(order))
        block = replace(block, values=block.values[:, [found.index(name) for name in wanted]])
    events = events_in(hello, block, signal)
    return hello, [event for event in events if isinstance(event, Exposure)]


def remarks(flags: Sequence[str], faults: Mapping[str, str]) -> str:
    """What to print after a recording's name, such as ` (never_ended, s3 stuck)`."""
    notes = [*flags, *(f"{name} {fault}" for name, fault in faults.items())]
    return f" ({', '.join(notes)})" if notes else ""
