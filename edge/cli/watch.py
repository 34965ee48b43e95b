"""`enose watch`: a readable feed of what the devices say."""

import queue
from datetime import datetime
from time import monotonic

import click
import msgspec

from edge.cli.client_options import EXIT_STATUSES, ClientConfig, client_command, json_option
from edge.mqtt.client import Client
from edge.mqtt.fleet import Device, Update
from edge.protocol.messages import (
    Air,
    Classification,
    LabelEvent,
    LabelRequest,
    Provisional,
    Status,
)
from edge.terminal import chance, describe, describe_air, duration, echo_json, local_time, plain

LEAVES = (
    "availability",
    "status",
    "classification",
    "provisional",
    "air",
    "label",
    "label_request/+",
)
COLOURS = {"label_request": "yellow", "label": "green", "availability": "cyan", "status": "red"}
BACKLOG = 100_000  # above the most retained messages that a client keeps


@click.command("watch", epilog=EXIT_STATUSES)
@client_command
@click.option("--id", "device", metavar="NAME", help="Follow this device alone.")
@click.option("--count", type=click.IntRange(min=1), metavar="N", help="End after N results.")
@json_option
def command(config: ClientConfig, device: str | None, count: int | None, as_json: bool) -> None:
    """Follow the air, results, early guesses, label requests, labels and faults, until Ctrl-C.

    With --json each line is the MQTT message, with `device` and `kind` added.

    \b
    Examples:
      enose watch --mqtt mqtt://broker.local
      enose watch --id lab --json | jq 'select(.kind == "classification") | .gas'
    """
    updates: queue.Queue[Update] = queue.Queue(BACKLOG)
    with Client(config.mqtt, device, LEAVES, updates.put) as client:
        waiting = "" if client.devices() else ", which has no such device yet"
        click.echo(f"Watching {device or 'every device'} on {client.url}{waiting}", err=True)
        try:
            _follow(client, updates, count, as_json)
        except KeyboardInterrupt:
            return


def _follow(client: Client, updates: queue.Queue[Update], count: int | None, as_json: bool) -> None:
    connected = True
    concerns: dict[str, list[str]] = {}
    gases: dict[str, tuple[int | None, str | None]] = {}
    silent: set[str] = set()
    reviewed_at = 0.0
    while count != 0:
        if connected and monotonic() > reviewed_at + 1:
            reviewed_at, silent = monotonic(), _report_silence(client, silent, as_json)
        if client.connected_now != connected:
            connected = not connected
            news = "The broker is back" if connected else f"Trying again: {client.trouble}"
            click.echo(plain(news), err=True)
        try:
            update = updates.get(timeout=0.2)
        except queue.Empty:
            continue
        if update.message is not None and as_json:
            echo_json({"device": update.device, "kind": update.kind, **_fields(update.message)})
        elif text := _air_text(update, gases) or _text(update, concerns):
            time = getattr(update.message, "time", None) or datetime.now()
            line = plain(f"{local_time(time)}  {update.device}  {text}")
            click.secho(line, fg=COLOURS.get(update.kind), dim=update.kind == "provisional" or None)
        if count and update.kind == "classification":
            count -= 1


def _report_silence(client: Client, before: set[str], as_json: bool) -> set[str]:
    """Say whose heartbeat has stopped, or come back, and return those whose has stopped."""
    devices = client.devices()
    silent = {name for name, device in devices.items() if device.condition == "not heard"}
    back = {name for name in before if name in devices and devices[name].online}
    for name in sorted(silent - before | back):
        if as_json:
            echo_json({"device": name, "kind": "availability", "online": name in back})
        else:
            age = duration(client.age(name) or 0)
            text = "heard again" if name in back else f"not heard for {age}"
            click.secho(f"{local_time(datetime.now())}  {name}  {text}", fg=COLOURS["availability"])
    return silent


def _fields(message: msgspec.Struct | str) -> dict[str, object]:
    if isinstance(message, str):
        return {"online": message == "online"}
    return msgspec.structs.asdict(message)


def _air_text(update: Update, gases: dict[str, tuple[int | None, str | None]]) -> str | None:
    """Say when a gas comes, is named or goes. `gases` holds each device's last exposure and gas."""
    if not isinstance(air := update.message, Air):
        return None
    before, now = gases.pop(update.device, (None, None)), (air.exposure_id, air.gas)
    if air.state == "gas":
        gases[update.device] = now
    return f"air: {describe_air(air)}" if now != before else None


def _text(update: Update, concerns: dict[str, list[str]]) -> str | None:
    """What to say of an update. `concerns` holds those last said of each device."""
    match message := update.message:
        case Classification():
            faults = [f"{name} {fault}" for name, fault in message.sensor_faults.items()]
            notes = ", ".join(message.flags + faults)
            lasted = f" for {duration(message.duration_s or 0)}" * ("episode" in message.flags)
            text = describe(message) + lasted + (f"  [{notes}]" if notes else "")
        case Provisional():
            text = f"provisional: {message.best_guess} {chance(message.confidence)}"
        case LabelRequest():
            text = (
                f"asks for a label ({message.reason}): "
                f"enose label {message.exposure_id} GAS --id {update.device}"
            )
        case LabelEvent():
            text = f"label {message.action}: {message.gas or message.previous_gas}, by {message.by}"
        case Status():
            before = concerns.pop(update.device, [])
            if now := Device(update.device, status=message).concerns:
                concerns[update.device] = now
            changes = [concern for concern in now if concern not in before]
            return "; ".join(changes + [f"over: {old}" for old in before if old not in now])
        case _:
            return message if isinstance(message, str) else None
    sample = f"  sample {message.sample_id}" if message.sample_id else ""
    return f"#{message.exposure_id}  {text}{sample}"
