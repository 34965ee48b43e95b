"""`enose rollout`: send one model to many devices, or take it back."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from edge.cli import client_options as options
from edge.mqtt import rollout
from edge.mqtt.client import Client
from edge.protocol import topics
from edge.protocol.commands import digest_of
from edge.terminal import echo_json, table

AT_ONCE = 8  # devices


@click.command("rollout")
@click.argument("source", type=click.Path(exists=True, path_type=Path), required=False)
@click.option("--id", "devices", metavar="NAME", multiple=True, help="A device. May be repeated.")
@click.option("--all", "everyone", is_flag=True, help="Every device on the broker.")
@click.option("--undo", is_flag=True, help="Go back to the model before the last rollout.")
@click.option("--digest", default="", metavar="HEX", help="With --undo, take back only this model.")
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for a device that stops during its swap.",
)
@options.client_command
@options.by_option
@options.json_option
def command(
    config: options.ClientConfig,
    source: Path | None,
    devices: tuple[str, ...],
    everyone: bool,
    undo: bool,
    digest: str,
    wait: float,
    by: str | None,
    as_json: bool,
) -> None:
    """Send the model in SOURCE, a state folder, a backup or a .model file, to running devices.

    Each keeps its history, checks that the model fits its array, keeps a checkpoint, swaps, and is
    unverified until standards pass. It is safe to run again. The exit status is 1 unless every
    device ends on the model that you asked for.

    \b
    Examples:
      enose rollout state --id cellar --id roof
      enose rollout lab.model --all
      enose rollout --undo --all
    """
    if undo == (source is not None) or everyone == bool(devices):
        raise click.UsageError("give SOURCE or --undo, and --id or --all")
    if digest and not (undo and re.fullmatch("[0-9a-f]{1,64}", digest)):
        raise click.UsageError("--digest goes with --undo, and takes the start of a model's digest")
    data, by = b"", options.author(by)
    if source:
        from edge.setup.models import read_model

        data = read_model(source)
        click.echo(f"Sending model {digest_of(data)[:12]}, {len(data):,} bytes", err=True)
    names = list(dict.fromkeys(map(topics.checked_id, devices)))
    with Client(config.mqtt, leaves=rollout.LEAVES) as client, ThreadPoolExecutor(AT_ONCE) as pool:
        names = names or sorted(client.found())
        unwanted = rollout.model_to_undo(client, names, digest) if undo else None

        def one(device: str) -> rollout.Outcome:
            if undo:
                return rollout.undo(client, device, unwanted, by, wait)
            return rollout.send(client, device, data, by, wait)

        outcomes = list(pool.map(one, names))
    if as_json:
        echo_json(outcomes)
    else:
        rows = [(each.device, each.model, each.detail) for each in outcomes]
        click.echo("\n".join(table([("DEVICE", "MODEL", ""), *rows])))
    sys.exit(any(each.model != ("old" if undo else "new") for each in outcomes))
