"""`enose status`: the fleet as a table, or one device in full."""

from datetime import timedelta

import click
import msgspec

from edge.cli.client_options import EXIT_STATUSES, ClientConfig, client_command, json_option
from edge.errors import RefusalError
from edge.mqtt.client import Client
from edge.mqtt.fleet import Device
from edge.mqtt.pending import PendingLabels
from edge.mqtt.trust import trust_of
from edge.protocol.messages import Status
from edge.protocol.presence import Heartbeat
from edge.terminal import chance, describe, describe_air, duration, echo_json, local_time, table

HEADER = (
    "DEVICE",
    "STATE",
    "HEARD",
    "LATEST",
    "AT",
    "EXPOSURES",
    "LABELS",
    "ASKS",
    "DRIFT",
    "TRUST",
    "NOTES",
)
NOTES_WIDTH = 60
LASTING = timedelta(seconds=150)  # longer than a sniff


@click.command("status", epilog=EXIT_STATUSES)
@client_command
@click.option("--id", "device", metavar="NAME", help="Show this device alone, in full.")
@json_option
def command(config: ClientConfig, device: str | None, as_json: bool) -> None:
    """List the devices on a broker.

    TRUST is good, or what the device needs; --id gives the reason and the next step.
    HEARD is how long ago each last spoke, and ASKS the number of its open label requests.

    \b
    Examples:
      enose status --mqtt mqtt://broker.local
      enose status --id lab
      enose status --json | jq -r '.[] | select(.online | not) | .id'
    """
    with Client(config.mqtt, device, ("availability", "status")) as client:
        devices = [(found, client.age(name)) for name, found in sorted(client.found().items())]
    if as_json:
        echo_json([_fields(*found) for found in devices])
    else:
        listed = (_row(found, age, client.heartbeat(found.id)) for found, age in devices)
        rows = _details(*devices[0]) if device else [HEADER, *listed]
        click.echo("\n".join(table(rows)))
    if pending := len(PendingLabels(config.mqtt).all()):
        click.echo(
            f"Your labels not yet confirmed: {pending}; run `enose label --pending`", err=True
        )
    if client.overflowed:
        raise RefusalError("the broker holds too much to list it all; ask for a device with --id")


def _fields(device: Device, age: float | None) -> dict[str, object]:
    status = msgspec.structs.asdict(device.status) if device.status else {}
    heard = {"heard_s": age and round(age, 1), "rival": device.rival}
    trust = trust_of(device)._asdict()
    return {"id": device.id, "online": device.online, **heard, "trust": trust, **status}


def _ago(age: float | None) -> str:
    return "-" if age is None else f"{duration(age)} ago"


def _row(device: Device, age: float | None, heartbeat: Heartbeat | None) -> tuple[object, ...]:
    first, verdict = (device.id, device.condition, _ago(age)), trust_of(device).verdict
    if (status := device.status) is None:
        return *first, *["-"] * (len(HEADER) - len(first) - 2), verdict, ""
    gas = _air_note(status, heartbeat) if device.online else []
    notes, latest = "; ".join([*device.concerns, *gas]), status.latest
    return (
        *first,
        describe(latest) if latest else "-",
        local_time(latest.time)[:16] if latest else "-",
        status.exposures,
        status.labels,
        len(status.open_requests),
        f"{status.drift:.2f}",
        verdict,
        notes if len(notes) <= NOTES_WIDTH else f"{notes[: NOTES_WIDTH - 3]}...",
    )


def _air_note(status: Status, heartbeat: Heartbeat | None) -> list[str]:
    """Only a gas that stays is worth a note. STATE shows a sniff, and LATEST its result."""
    air = status.air
    now = max(status.time, heartbeat.time) if heartbeat else status.time  # by the device's clock
    if air and air.state == "gas" and air.since and now - air.since >= LASTING:
        return [f"air: {describe_air(air)}"]
    return []


def _details(device: Device, age: float | None) -> list[tuple[object, ...]]:
    rows: dict[str, object] = {"device": device.id, "state": device.condition, "heard": _ago(age)}
    trust = trust_of(device)
    rows |= {"trust": f"{trust.verdict}. {trust.reason}", "next step": trust.advice}
    if status := device.status:
        latest, accuracy, estimate = status.latest, status.field_accuracy, status.estimated_accuracy
        rows |= {
            "as of": local_time(status.time)
            + ("" if status.clock_synchronised else " (its clock is not synchronised)"),
            "version": status.version,
            "air": status.air and describe_air(status.air),
            "latest": latest
            and f"#{latest.exposure_id} {describe(latest)}, {local_time(latest.time)}",
            "next sample": status.announced_sample_id,
            "rollout": status.rollout and status.rollout[:12],
            "gases": ", ".join(status.gases),
            "exposures": status.exposures,
            "labels": f"{status.labels} learned, {status.label_budget:g} left in the budget",
            "open requests": ", ".join(f"#{number}" for number in status.open_requests),
            "drift": f"{status.drift:.2f}",
            "estimated accuracy": estimate is not None and chance(estimate),
            "field accuracy": accuracy is not None
            and f"{round(accuracy * status.standards)} of the last {status.standards} standards",
            "sensors": status.rate_hz and f"{len(status.channels)} at {status.rate_hz:g} Hz",
            "lost frames": status.lost_frames,
            "outbox": status.outbox,
            "checkpoints": ", ".join(status.checkpoints),
        }
    shown = [(name, "-" if _absent(value) else value) for name, value in rows.items()]
    return [*shown, *(("note", concern) for concern in device.concerns)]


def _absent(value: object) -> bool:
    return value is None or value is False or value == ""
