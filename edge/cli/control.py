"""`enose control`: one subcommand for each command that a device takes, made from its type.

A request's required fields are the arguments, its optional fields the options, and its docstring
the help. So a request that the daemon gains appears here by itself.
"""

from datetime import date
from functools import partial
from typing import Any

import click
import msgspec

from edge.cli import client_options as options
from edge.cli.summary_tables import map_rows, trend_rows
from edge.errors import RefusalError
from edge.mqtt.client import STATE, Client, make_command
from edge.protocol.commands import COMMANDS, Command
from edge.protocol.messages import HistoryResponse
from edge.protocol.summaries import MapResponse, TrendsResponse
from edge.terminal import describe, echo_json, local_time, table

# `enose label` and `enose rollout` send the rest.
OTHERS = ("label", "withdraw", "skip", "upload", "install", "revert")
NAMES = [name for name in COMMANDS if name not in OTHERS]
OPTIONS = {
    "gas": "What it is, if that is known.",
    "ppm": "Its concentration.",
    "before": "Give only exposure ids under this one.",
    "limit": "The most results to give, up to 100.",
    "days": "How many days to cover; 90 by default.",
    "exposure_id": "Also place this exposure.",
}
NUMBERS = {"ppm": float, "before": int, "limit": int, "days": int, "exposure_id": int}


class Requests(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*NAMES, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _subcommand(cmd_name) if cmd_name in NAMES else self.commands.get(cmd_name)


@click.group("control", cls=Requests, epilog=options.EXIT_STATUSES)
@options.mqtt_option
@options.config_option
@options.id_option
@click.pass_context
def command(ctx: click.Context, /, **given: object) -> None:
    """Send a device a request, and wait for its answer. Nothing is sent to one that is offline.

    \b
    Examples:
      enose control announce jar-7 --gas ethanol --ppm 50
      enose control rename etoh ethanol --id lab
      enose control checkpoint before-move
      enose control history --limit 10
    """
    # These options may stand before the request's name as well as after it.
    ctx.default_map = {str(ctx.invoked_subcommand): {k: v for k, v in given.items() if v}}


@command.command(short_help="Remove a retired device from the broker.")
@options.client_command
@options.id_option
def erase(config: options.ClientConfig, device: str | None) -> None:
    """Remove a retired device from the broker and Home Assistant. Its own state is untouched."""
    with Client(config.mqtt, device or config.id) as client:
        retired = client.device()
    with Client(config.mqtt, retired.id, (*STATE, "owner")) as client:
        if retired.online:
            raise RefusalError(f"{retired.id} is online; stop its daemon first")
        client.erase(retired.id, keep_ids=True)
    click.echo(f"{retired.id}: erased from the broker")


@command.command(short_help="Let a new board take a dead one's id.")
@options.client_command
@options.id_option
def replace(config: options.ClientConfig, device: str | None) -> None:
    """Let a new board take a dead one's id, whether it is already waiting or starts later."""
    device = device or config.id
    with Client(config.mqtt, device, ("availability", "status", "owner")) as client:
        device = device or client.device().id
        if (holder := client.devices().get(device)) and holder.online:
            raise RefusalError(f"{device} is online; stop its daemon first")
        if holder and client.heartbeat(device) and "owner" not in holder.payloads:
            raise RefusalError(
                f"{client.url} has no claim by {device}, as when a bridge brings its topics; "
                "run this against the device's own broker"
            )
        client.release(device)
    click.echo(f"{device}: released; the next device with this id takes it")


def _subcommand(name: str) -> click.Command:
    kind = COMMANDS[name]
    run = options.client_command(partial(_send, name))
    run = options.json_option(options.by_option(options.id_option(run)))
    own = [f for f in msgspec.structs.fields(kind) if f.name not in Command.__struct_fields__]
    for field in reversed(own):
        if field.required:
            run = click.argument(field.name)(run)
        else:
            flag = f"--{field.name.replace('_', '-')}"
            if field.type == date | None:
                run = click.option(flag, metavar="YYYY-MM-DD", help="End before this date.")(run)
            else:
                number = NUMBERS.get(field.name, str)
                run = click.option(flag, type=number, help=OPTIONS.get(field.name))(run)
    summary = str(kind.__doc__).partition(". ")[0].rstrip(".") + "."
    return click.command(name, help=kind.__doc__, short_help=summary)(run)


def _send(
    request_name: str,
    config: options.ClientConfig,
    /,
    device: str | None,
    by: str | None,
    as_json: bool,
    **fields: Any,
) -> None:
    fields = {key: value for key, value in fields.items() if value is not None}
    request = make_command(request_name, {**fields, "by": options.author(by)})
    leaves = ("availability", "status", f"response/{request_name}")
    with Client(config.mqtt, device or config.id, leaves) as client:
        device = client.device().id
        response = client.ask(device, request)
    if as_json:
        echo_json(response)
    elif isinstance(response, HistoryResponse):
        _print_history(response)
    elif isinstance(response, TrendsResponse):
        click.echo("\n".join(table(trend_rows(response))))
    elif isinstance(response, MapResponse):
        click.echo("\n".join(table(map_rows(response))))
    else:
        click.echo(f"{device}: {request_name} done")


def _print_history(page: HistoryResponse) -> None:
    rows: list[tuple[object, ...]] = [("ID", "TIME", "RESULT", "SAMPLE", "LABEL", "FLAGS")]
    for entry in page.entries:
        result, label = entry.classification, entry.label
        said = f"{label.gas}, by {label.by}" if label and label.gas else "-"
        when, flags = local_time(result.time), ", ".join(result.flags)
        sample = result.sample_id or "-"
        rows.append((result.exposure_id, when, describe(result), sample, said, flags))
    click.echo("\n".join(table(rows)))
    if page.next_before is not None:
        click.echo(f"For older results, add --before {page.next_before}", err=True)
