"""`enose doctor`: how is a file read, can the board be read, and does the broker answer?"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from edge import config_file
from edge.config import load_config
from edge.setup import doctor
from edge.setup.doctor import Board, Broker, PortInfo
from edge.terminal import echo_json, plain, table


class Written(msgspec.Struct):
    """The [mqtt] table as the user gave it, without the default URL."""

    mqtt: dict[str, Any] = {}


@click.command("doctor")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--port", metavar="PATH", help="The board.  [default: the only USB serial port]")
@click.option("--baud", type=click.IntRange(min=1), help="The speed to try first.")
@click.option("--mqtt", metavar="URL", help="A broker to check.")
@click.option(
    "--config", type=click.Path(path_type=Path), help="A TOML file to check and build on."
)
@click.option(
    "--seconds",
    type=click.IntRange(min=1),
    default=60,
    show_default=True,
    help="The longest wait for a slow board.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    path: Path | None,
    port: str | None,
    baud: int | None,
    mqtt: str | None,
    config: Path | None,
    seconds: int,
    as_json: bool,
) -> None:
    """List the ports, listen to the board, check the broker, and print a config to start from.

    With PATH, show instead how that file or folder is read, and why each column is left out.

    The exit status is 1 if a check failed. Nothing is sent to the board, but opening its port
    restarts an Arduino. Stop the daemon first.

    \b
    Examples:
      enose doctor
      enose doctor --port /dev/ttyACM0 --mqtt mqtt://localhost
      enose doctor recordings/
    """
    given = load_config(config, mqtt, port=port, baud=baud)
    if path:
        if port or baud or mqtt:
            raise click.UsageError("give either PATH, or --port, --baud and --mqtt")
        from edge.cli.doctor_files import check_path  # it loads Numba, which a board does not need

        sys.exit(0 if check_path(path, given, as_json) else 1)
    ports = doctor.list_ports()
    usb = [found.path for found in ports if found.usb]
    board = broker = None
    if given.port_topic():
        board = doctor.check_topic(given, seconds, _say)
    elif port := given.port or (usb[0] if len(usb) == 1 else None):
        board = doctor.check_board(port, given.baud, given.wire, seconds, _say)
    if "url" in config_file.load(Written, config, mqtt).mqtt:
        broker = doctor.check_broker(given.mqtt)
    suggestion = doctor.suggest_config(given, board)
    ok = bool(board and not board.problem and not (broker and broker.problem))
    if as_json:
        echo_json(
            {"ok": ok, "ports": ports, "board": board, "broker": broker, "config": suggestion}
        )
    else:
        for line in (*_ports(ports), *_board(board), *_broker(broker)):
            click.echo(plain(line))
        click.echo("\nA config to start from, for `enose run --config FILE`:\n")
        click.echo("\n".join(map(plain, suggestion.splitlines())))
    sys.exit(0 if ok else 1)


def _say(text: str) -> None:
    click.echo(plain(text), err=True)


def _ports(ports: list[PortInfo]) -> Iterator[str]:
    yield "Ports:" if ports else "Ports: none found"
    denied = "no permission: add this user to the port's group, usually dialout"
    yield from table([("", p.path, p.description, "" if p.allowed else denied) for p in ports])


def _board(board: Board | None) -> Iterator[str]:
    if board is None:
        yield "Board: FAILED: plug it in, or name its port with --port"
    elif board.problem or board.hello is None:
        yield f"Board: FAILED: {board.problem}"
    else:
        hello, marks = board.hello, "with" if board.valve_marks else "no"
        yield (
            f"Board: {len(hello.channels)} channels at {hello.rate_hz:g} Hz, {board.protocol}, "
            f"in {hello.units or 'unknown units'}, {marks} valve marks"
        )
        rows = [
            ("", r.name, f"{r.latest:.6g}", f"{r.low:.6g}", f"{r.high:.6g}", r.note)
            for r in board.readings
        ]
        yield from table([("", "channel", "latest", "low", "high", ""), *rows])
        yield f"  {board.lost_frames} samples lost, {board.bad_bytes} bytes skipped"
        yield from (f"  left out: {name} ({why})" for name, why in board.ignored.items())
        yield from (f"  note: {note}" for note in board.notes)


def _broker(broker: Broker | None) -> Iterator[str]:
    if broker is None:
        yield "Broker: not checked; name it with --mqtt"
    elif broker.problem:
        yield f"Broker: FAILED: {broker.problem}"
    else:
        yield f"Broker: {broker.url} answers; devices on it: {', '.join(broker.devices) or 'none'}"
