"""`enose label`: answer one label request, or walk through the open ones."""

import re
import sys
from collections.abc import Callable
from functools import partial

import click
import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from calibration.gas_names import same_gas
from edge.cli import client_options as options
from edge.cli import label_pending
from edge.errors import REFUSALS
from edge.mqtt import pending as pending_labels
from edge.mqtt.client import (
    Client,
    CommandFailedError,
    HeldError,
    OfflineError,
    make_command,
)
from edge.mqtt.fleet import Device, newest_requests
from edge.mqtt.pending import PendingLabels
from edge.protocol.commands import Command, Label, Withdraw
from edge.protocol.messages import BACKGROUND, LabelEvent, LabelRequest, Response
from edge.terminal import chance, echo_json, local_time, plain

KEYS = (
    "Answer with a number or a gas's name, and the amount if you know it: `2`, `acetone 50 ppm`.\n"
    "Enter leaves a request open, s skips it for good, u undoes your last answer, q quits."
)


@click.command("label", epilog=options.EXIT_STATUSES)
@click.argument("exposure_id", type=int, required=False)
@click.argument("gas", required=False)
@click.option("--ppm", type=float, help="The concentration, if it is known.")
@click.option("--no-ppm", is_flag=True, help="Remove the label's concentration.")
@click.option("--expect", metavar="GAS", help="Act only if it is now labelled as this gas.")
@click.option("--withdraw", is_flag=True, help="Take the exposure's label back.")
@click.option("--skip", is_flag=True, help="Close its request without an answer.")
@click.option(
    "--pending", is_flag=True, help="Confirm labels not yet acknowledged, or resend them."
)
@click.option("--wait", is_flag=True, help="With --pending, go on until none is left.")
@options.client_command
@options.id_option
@options.by_option
@options.json_option
def command(
    config: options.ClientConfig,
    exposure_id: int | None,
    gas: str | None,
    ppm: float | None,
    no_ppm: bool,
    expect: str | None,
    withdraw: bool,
    skip: bool,
    pending: bool,
    wait: bool,
    device: str | None,
    by: str | None,
    as_json: bool,
) -> None:
    """Say what an exposure was. A new name adds a gas, and a second label corrects the first.

    With no arguments, walk through the open requests, newest first; with --json, list them.

    A label that the device has not acknowledged stays pending. Each later `enose label` checks on
    it once the device is back, and sends it again if it was lost.

    \b
    Examples:
      enose label
      enose label 412 ethanol --ppm 50 --id lab
      enose label 412 --withdraw
      enose label --pending --wait
    """
    actions = (gas is not None) + withdraw + skip
    if actions != (exposure_id is not None) or (ppm is not None) + no_ppm > (gas is not None):
        raise click.UsageError(
            "give EXPOSURE_ID with one of GAS [--ppm or --no-ppm], --withdraw and --skip"
        )
    if wait > pending or (pending and exposure_id is not None):
        raise click.UsageError("--pending takes no EXPOSURE_ID, and --wait needs --pending")
    device, by, kept = device or config.id, options.author(by), PendingLabels(config.mqtt)
    if pending:
        with Client(config.mqtt, device, pending_labels.LEAVES) as client:
            label_pending.check(client, kept, device, wait, as_json)
        return
    if exposure_id is None:
        with Client(config.mqtt, device) as client:
            label_pending.report(kept.settle(client, device))
            devices = client.found()
            waiting = [(d, devices[d].request(n)) for d, n in newest_requests(devices.values())]
            if as_json:
                echo_json([{"device": d, **msgspec.structs.asdict(r)} for d, r in waiting])
            else:
                _walk(client, kept, waiting, by)
        return
    name = "withdraw" if withdraw else "skip" if skip else "label"
    fields: dict[str, object] = {"exposure_id": exposure_id, "by": by}
    if gas is not None:
        fields |= {"gas": gas} | ({"ppm": ppm} if no_ppm or ppm is not None else {})
    if expect is not None:
        fields["expect"] = expect
    request = make_command(name, fields)
    with Client(config.mqtt, device, (*pending_labels.LEAVES, f"response/{name}")) as client:
        target = client.device()
        label_pending.report(kept.settle(client, device))
        response, found = _send_expecting(partial(_ask, client, kept, target.id), target, request)
    amount = f" at {found.ppm:g} ppm" if found and found.ppm else ""
    replaced = f"it was {found.gas}{amount}, by {found.by}" if found else ""
    if as_json:
        echo_json(response)
        if replaced:
            click.echo(plain(f"{target.id} #{exposure_id}: {replaced}"), err=True)
        return
    if gas is None:
        done = "label withdrawn" if withdraw else "skipped"
    else:
        done = f"learned as {gas}{' (a new gas)' if _is_new(gas, target) else ''}"
    click.echo(plain(f"{target.id} #{exposure_id}: {done}{replaced and '; '}{replaced}"))


def _ask(client: Client, kept: PendingLabels, device: str, command: Command) -> Response:
    if isinstance(command, Label):
        return kept.send(client, device, command)
    return client.ask(device, command)


def _send_expecting(
    ask: Callable[[Command], Response], device: Device, command: Command
) -> tuple[Response, LabelEvent | None]:
    """Returns the response, and the label that was replaced.

    It first expects no label, so that an existing one comes to light before it is replaced. An
    offline device cannot say what it has, so there only an answer to an open request expects that.
    """
    if not isinstance(command, Label | Withdraw) or command.expect is not UNSET:
        return ask(command), None
    asked = device.status and command.exposure_id in device.status.open_requests
    try:
        return ask(replace(command, expect=None if device.online or asked else UNSET)), None
    except CommandFailedError as failure:
        if (found := failure.response.conflict) is None:
            raise
    if found.by != command.by and sys.stdin.isatty():
        click.confirm(plain(f"{found.by} labelled it {found.gas}. Overrule that?"), abort=True)
    return ask(replace(command, expect=found.gas)), found


def _is_new(gas: str, device: Device) -> bool:
    known = [*(device.status.gases if device.status else ()), BACKGROUND]
    return not any(same_gas(name, gas) for name in known)


def _walk(
    client: Client, kept: PendingLabels, waiting: list[tuple[str, LabelRequest]], by: str | None
) -> None:
    def send(place: int, name: str, **fields: object) -> None:
        device, request = waiting[place]
        fields |= {"exposure_id": request.exposure_id, "by": by}
        _ask(client, kept, device, make_command(name, fields))

    click.echo(KEYS if waiting else "No open label requests.")
    place = 0
    answered: list[tuple[int, str]] = []  # each answer's place and gas
    while place < len(waiting) or answered:
        if place < len(waiting):
            device = client.device(waiting[place][0])
            choices = _show(device, waiting[place][1], f"[{place + 1}/{len(waiting)}]")
        answer = _prompt("Gas" if place < len(waiting) else "\nThat was the last. Enter or u")
        try:
            if answer == "u" and answered:
                last, gas = answered.pop()
                send(last, "withdraw", expect=gas)
                place = last
                click.echo("Withdrawn.")
            elif answer == "q" or place == len(waiting):
                return
            elif answer == "u":
                click.echo("There is nothing to undo.")
            elif answer in ("", "s"):
                if answer:
                    send(place, "skip")
                place += 1
            elif taught := _teach(answer, choices, device, partial(send, place, "label")):
                answered.append((place, taught))
                place += 1
        except (CommandFailedError, OfflineError, *REFUSALS) as error:
            click.secho(plain(str(error)), fg="red", err=True)
            place += isinstance(error, HeldError)


def _prompt(text: str) -> str:
    try:
        return str(click.prompt(text, default="", show_default=False)).strip()
    except click.Abort:
        click.echo()
        return "q"


def _show(device: Device, request: LabelRequest, position: str) -> list[str]:
    """Print a request, and return the gases in the order of their numbers."""
    choices = sorted(request.scores, key=request.scores.__getitem__, reverse=True)
    if device.status:  # gases may have come and gone since it asked
        known = device.status.gases
        choices = [gas for gas in choices if gas in known or gas == BACKGROUND]
        choices += [gas for gas in known if gas not in choices]
    sample = f", sample {request.sample_id}" if request.sample_id else ""
    title = f"{device.id} #{request.exposure_id}, {local_time(request.time)}{sample}"
    click.secho("\n" + plain(f"{position} {title} ({request.reason})"), bold=True)
    for number, gas in enumerate(choices, 1):
        guess = f"  (best guess, {chance(request.confidence)})" if gas == request.best_guess else ""
        click.echo(plain(f"  {number}  {gas}{guess}"))
    return choices


def _teach(
    answer: str, choices: list[str], device: Device, send: Callable[..., None]
) -> str | None:
    """Send a typed answer and return its gas, unless the operator takes it back."""
    gas, ppm = answer, None
    if amount := re.fullmatch(r"(.+?)\s+(\d+(?:\.\d+)?)\s*ppm", answer):
        gas, ppm = amount[1], float(amount[2])
    gas = {str(number): name for number, name in enumerate(choices, 1)}.get(gas, gas)
    if _is_new(gas, device) and not click.confirm(plain(f"Add {gas!r} as a new gas?")):
        return None
    send(gas=gas, expect=None, **({} if ppm is None else {"ppm": ppm}))
    click.echo(plain(f"Learned as {gas}."))
    return gas
