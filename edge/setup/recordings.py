"""The exposures in one recording, measured as it is read by the same code as the daemon's."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.signals.exposure import Exposure
from calibration.signals.segmenter import Segmenter
from calibration.signals.settings import SignalSettings
from calibration.signals.whole_sample import WholeSample
from calibration.signals.windows import Windows
from edge.device import verdict
from edge.device.sensing import NO_MODEL, Event, Expectations, segment, segmenter_for
from firmware_bridge.reader import Recording, open_recording
from firmware_bridge.samples import Block, Hello
from firmware_bridge.settings import WireFormat

NO_EXPOSURE = "no exposure found (it needs some seconds of steady clean air, then a response)"
STREAM_WINDOWS = 5  # a recording longer than this many of a model's windows is a stream

Labels = Sequence[tuple[float, str]]  # each label's start, in seconds; "" ends a label


class Measured(NamedTuple):
    exposure: Exposure
    label: str  # that the file gives it, or ""


def measure(
    recording: Recording,
    signal: SignalSettings,
    whole: bool,
    labels: Labels = (),
    expected: Expectations = NO_MODEL,
) -> Iterator[Measured]:
    """With `whole`, each run is one exposure, or each part of a run that has one of `labels`."""
    hello = recording.hello
    for run in recording.runs():
        if whole:
            parts = (part for block in run for part in _cut(block, labels))
            for label, same in groupby(parts, key=lambda part: part[0]):
                sample = WholeSample(len(hello.channels), hello.rate_hz, signal)
                for _, block in same:
                    sample.feed(block.values, block.time, block.temperature, block.humidity)
                if exposure := sample.finish():
                    yield Measured(exposure, label)
        else:
            segmenter = segmenter_for(hello, signal, expected)
            if isinstance(segmenter, Segmenter):
                segmenter.reports_rises = False
            for event in _events(segmenter, run):
                if isinstance(event, Exposure):
                    yield Measured(event, _label_at(event.onset_time, labels))


def measure_for(
    model: Expectations, recording: Recording, signal: SignalSettings, labels: Labels = ()
) -> Iterator[Measured]:
    """Measure as the model's examples were, but follow a file much longer than them as a stream."""
    windows = model.windows
    whole = windows is not None
    if windows and windows.has_background and not labels:
        longest = STREAM_WINDOWS * windows.seconds * recording.hello.rate_hz
        counts = accumulate(len(block) for run in recording.runs() for block in run)
        whole = not any(count > longest for count in counts)
    return measure(recording, signal, whole, labels, model)


def _events(segmenter: Segmenter | Windows, run: Iterator[Block]) -> Iterator[Event]:
    for block in run:
        yield from segment(segmenter, block)
    yield from segmenter.finish()


def _label_at(time: float, labels: Labels) -> str:
    at = bisect_right(labels, time, key=lambda label: label[0])
    return labels[at - 1][1] if at else ""


def _cut(block: Block, labels: Labels) -> Iterator[tuple[str, Block]]:
    inside = [start for start, _ in labels if block.time[0] < start <= block.time[-1]]
    cuts = sorted({0, *np.searchsorted(block.time, inside).tolist()})
    for start, stop in zip(cuts, [*cuts[1:], len(block)], strict=True):
        yield _label_at(block.time[start], labels), block[start:stop]


def events_in(hello: Hello, block: Block, signal: SignalSettings) -> list[Event]:
    return list(_events(segmenter_for(hello, signal), iter([block])))


def exposures_in(
    path: str | Path, wire: WireFormat, signal: SignalSettings
) -> tuple[Hello, list[Exposure]]:
    recording = open_recording(path, wire)
    return recording.hello, [each.exposure for each in measure(recording, signal, whole=False)]


def why_unusable(exposure: Exposure) -> str | None:
    """Why the daemon would not learn from this exposure, if it would not."""
    outcome = verdict.screen(exposure, exposure.faults)
    if outcome == "fault" and "gap" in exposure.flags:
        return "a gap in the data (if this rig's logger pauses, raise signal.max_gap_seconds)"
    if outcome == "fault":
        return f"most sensors are {' or '.join(sorted(set(exposure.faults.values())))}"
    return "no response" if outcome else None


def remarks(flags: Sequence[str], faults: Mapping[str, str]) -> str:
    """What to print after a recording's name, such as ` (never_ended, s3 stuck)`."""
    notes = [*flags, *(f"{name} {fault}" for name, fault in faults.items())]
    return f" ({', '.join(notes)})" if notes else ""
