"""Sources: where a device's samples come from. The config's `port` picks one by its URL scheme."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from edge.config import Config
from edge.daemon.mqtt_link import MqttLink
from edge.daemon.pace import Pace
from firmware_bridge.decoder import Decoder, Heading
from firmware_bridge.link import SerialLink
from firmware_bridge.samples import Block, Hello


class Reading(NamedTuple):
    """What one `Source.read` brought."""

    items: Sequence[Hello | Block]  # a Hello comes first, and again whenever the board restarts
    heard: bool = False  # whether anything arrived, usable or not
    problem: str | None = None  # why what arrives cannot be used
    lost_frames: int = 0  # on this connection so far
    heading: Heading | None = None  # the header that a text board last sent
    notes: Sequence[str] = ()  # on how the board is read, with each Hello


class Known(NamedTuple):
    """What the device knows of its board before it connects."""

    heading: Heading | None = None
    channels: tuple[str, ...] = ()  # the model's


class Source(Protocol):
    """One connection, used by one thread. Opening and reading raise OSError when it is lost."""

    def read(self) -> Reading:
        """What has arrived. It waits for a fraction of a second at most."""

    def close(self) -> None: ...


def open_link(config: Config) -> SerialLink | MqttLink:
    """The board's bytes, from a serial port, a TCP connection or MQTT topics."""
    if published := config.port_topic():
        return MqttLink(*published, config.wire)
    return SerialLink(config.require_port(), config.baud)


class LinkSource:
    """A board's bytes, in whichever protocol it speaks."""

    def __init__(self, config: Config, known: Known, pace: Pace) -> None:
        self._link, self._pace = open_link(config), pace
        self._decoder = Decoder(config.wire, known.heading, known.channels)

    def read(self) -> Reading:
        decoder = self._decoder
        if reply := decoder.reply(time.monotonic()):
            self._link.write(reply)
        data = self._link.read(self._pace.interval)
        items = decoder.feed(data, time.monotonic())
        notes = []
        if any(isinstance(item, Hello) for item in items):
            notes = [f"left out {name}: {why}" for name, why in decoder.ignored.items()]
            notes += decoder.notes
        return Reading(
            items, bool(data), decoder.problem, decoder.lost_frames, decoder.heading, notes
        )

    def close(self) -> None:
        self._link.close()


# By URL scheme. Any other port goes to `open_link`.
SOURCES: dict[str, Callable[[Config], Source]] = {}


def open_source(config: Config, known: Known | None = None, pace: Pace | None = None) -> Source:
    scheme, separator, _ = config.require_port().partition("://")
    if separator and scheme.lower() in SOURCES:
        return SOURCES[scheme.lower()](config)
    return LinkSource(config, known or Known(), pace or Pace())
