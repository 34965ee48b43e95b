"""Exposures from recordings, found by the same segmenter that the daemon uses."""

from pathlib import Path

from calibration.signals.exposure import Exposure
from calibration.signals.settings import SignalSettings
from edge.sensing import Event, segment, segmenter_for
from firmware_bridge.recording import read_recording
from firmware_bridge.samples import Block, Hello
from firmware_bridge.settings import WireFormat


def events_in(hello: Hello, block: Block, signal: SignalSettings) -> list[Event]:
    segmenter = segmenter_for(hello, signal)
    return [*segment(segmenter, block), *segmenter.finish()]


def exposures_in(
    path: str | Path, wire: WireFormat, signal: SignalSettings
) -> tuple[Hello, list[Exposure]]:
    hello, block = read_recording(path, wire)
    return hello, [
        event for event in events_in(hello, block, signal) if isinstance(event, Exposure)
    ]
