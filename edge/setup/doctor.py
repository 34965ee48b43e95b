"""Looks at the ports, a board and a broker, and suggests a config. It sends a board nothing."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from msgspec import Struct, structs, to_builtins
from serial.tools.list_ports import comports

from edge.config import Config
from edge.daemon.mqtt_link import MqttLink
from edge.daemon.sources import open_link
from edge.errors import REFUSALS
from edge.mqtt.client import Client
from edge.mqtt.settings import MqttSettings
from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.link import SerialLink
from firmware_bridge.port_checks import console_problem
from firmware_bridge.samples import Block, Floats, Hello, join

Table = dict[str, Any]

STABLE_NAMES = Path("/dev/serial/by-id")
COMMON_BAUDS = (115200, 9600, 57600, 38400, 19200, 230400)
NOISE_SECONDS = 4.0  # a board that resets on opening has booted and spoken by then
SILENT_SECONDS = 15.0
WATCH_SECONDS = 1.0
KEPT_BYTES = 400


class PortInfo(Struct):
    path: str
    description: str
    usb: bool
    allowed: bool


class Reading(Struct):
    name: str
    latest: float
    low: float
    high: float
    note: str


class Board(Struct):
    port: str
    baud: int
    problem: str | None = None
    garbled: bool = False  # as at the wrong baud rate
    protocol: str | None = None
    hello: Hello | None = None
    wire: WireFormat | None = None  # how it was read
    valve_marks: bool = False
    readings: list[Reading] = []
    ignored: dict[str, str] = {}  # column -> why it is left out
    notes: list[str] = []
    lost_frames: int = 0
    bad_bytes: int = 0


class Broker(Struct):
    url: str
    problem: str | None = None
    devices: list[str] = []


def list_ports() -> list[PortInfo]:
    stable = {str(link.resolve()): str(link) for link in STABLE_NAMES.glob("*")}
    return [
        PortInfo(
            stable.get(port.device, port.device),
            port.description,
            usb=port.vid is not None,
            allowed=os.access(port.device, os.R_OK | os.W_OK),
        )
        for port in sorted(comports())
    ]


def check_board(
    port: str, baud: int, wire: WireFormat, seconds: float, report: Callable[[str], None]
) -> Board:
    """Listen at `baud` and, while all that comes is garbled, at each other common rate."""
    if problem := console_problem(port):
        return Board(port, baud, problem)
    boards = []
    for rate in dict.fromkeys((baud, *COMMON_BAUDS)):
        report(f"Listening to {port} at {rate} baud...")
        try:
            with SerialLink(port, rate) as link:
                boards.append(_listen(link, Board(port, rate), wire, seconds))
        except OSError as error:
            return Board(port, rate, str(error))
        if boards[-1].hello or not boards[0].garbled:
            return boards[-1]
    return boards[0]


def check_topic(config: Config, seconds: float, report: Callable[[str], None]) -> Board:
    """Listen to a board that publishes over MQTT, whose messages may be minutes apart."""
    board = Board(config.require_port(), config.baud)
    report(f"Listening to {board.port}...")
    try:
        with closing(open_link(config)) as link:
            _listen(link, board, config.wire, seconds)
    except OSError as error:
        return Board(board.port, board.baud, str(error))
    if isinstance(link, MqttLink) and link.has_topic_per_sensor and board.hello:
        board.wire = structs.replace(config.wire, sensors=board.hello.channels)
    return board


def _listen(link: SerialLink | MqttLink, board: Board, wire: WireFormat, seconds: float) -> Board:
    is_published = isinstance(link, MqttLink)
    decoder, blocks, heard = Decoder(wire), list[Block](), b""
    start = time.monotonic()
    deadline = start + seconds
    while (now := time.monotonic()) < deadline and sum(map(len, blocks)) < 10_000:
        data = link.read()
        heard = (heard + data)[-KEPT_BYTES:]
        for event in decoder.feed(data, time.monotonic()):
            if isinstance(event, Hello):
                board.hello, blocks = event, []
                deadline = min(deadline, now + WATCH_SECONDS)
            else:
                blocks.append(event)
        board.garbled = not board.hello and decoder.protocol == "text" and _is_garbled(heard)
        hopeless = board.garbled or (decoder.problem and not board.hello)
        patience = seconds if heard or is_published else SILENT_SECONDS
        if now - start > (NOISE_SECONDS if hopeless else patience):
            break
    board.lost_frames, board.bad_bytes = decoder.lost_frames, decoder.bad_bytes
    if board.hello and blocks:
        block = join(blocks)
        board.protocol, board.valve_marks = decoder.protocol, block.phase is not None
        board.readings, board.wire = _readings(board.hello, block), decoder.pinned()
        board.ignored, board.notes = decoder.ignored, decoder.notes
    elif is_published:
        cause = "too few readings" if heard else "no new message"
        board.problem = decoder.problem or (
            f"{cause} came in {seconds:g} s; check the topic, and allow --seconds for a dozen "
            "(Tasmota's TelePeriod, ESPHome's update_interval)"
        )
    else:
        board.problem = decoder.problem or _explain(heard, board.garbled)
    return board


def _is_garbled(data: bytes) -> bool:
    plain = sum(32 <= byte < 127 or byte in b"\t\r\n" for byte in data)
    return plain < 0.7 * len(data)


def _explain(heard: bytes, garbled: bool) -> str:
    if not heard:
        return "the board sent nothing; check that its firmware prints readings by itself"
    if garbled:
        return "the board sent only noise; give the speed of its firmware with --baud"
    return (
        "the board sent too few rows of numbers; if it is slow, raise --seconds. "
        f"It ended with {heard[-120:].decode(errors='replace')!r}"
    )


def _readings(hello: Hello, block: Block) -> list[Reading]:
    columns = [*zip(hello.channels, block.values.T, strict=True)]
    columns += [("temperature", block.temperature), ("humidity", block.humidity)]
    return [
        Reading(name, float(values[-1]), float(values.min()), float(values.max()), _note(values))
        for name, values in columns
        if values is not None
    ]


def _note(values: Floats) -> str:
    if not np.isfinite(values).all():
        return "not a number"
    if not values.any():
        return "always 0: is it connected?"
    return "never changes" if len(values) >= 10 and values.min() == values.max() else ""


def check_broker(settings: MqttSettings) -> Broker:
    try:
        with Client(settings, leaves=("availability", "status")) as client:
            return Broker(settings.url, devices=sorted(client.devices()))
    except (OSError, *REFUSALS) as error:
        return Broker(settings.url, str(error))


def suggest_config(config: Config, board: Board | None) -> str:
    """The given settings as TOML, with what was found out about the board."""
    if board and board.wire:
        config = structs.replace(config, wire=board.wire)
    table = _changed(to_builtins(config), to_builtins(Config()))
    table = {"id": config.id, "state_dir": "state"} | table
    table["mqtt"] = {"url": config.mqtt.url} | table.get("mqtt", {})
    if board:
        table |= {"port": board.port, "baud": board.baud}
    return tomli_w.dumps(table)


def _changed(table: Table, defaults: Table) -> Table:
    return {
        key: _changed(value, defaults.get(key) or {}) if isinstance(value, dict) else value
        for key, value in table.items()
        if value != defaults.get(key)
    }
