"""`enose data`: the public data set that the figures are measured on."""

from functools import partial
from pathlib import Path

import click

from edge.bench import download


@click.group("data")
def command() -> None:
    """Get the public data set that the figures are measured on."""


@command.command()
@click.argument("source", required=False)
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=download.cache_folder,
    help="Where to put them.  [default: ~/.cache/enose/uci-drift]",
)
def fetch(source: str | None, folder: Path) -> None:
    """Download, verify and unpack the ten UCI drift batches, and print their folder.

    SOURCE is a zip that you already have, or another URL for it.

    \b
    Examples:
      uci=$(enose data fetch) && enose replay "$uci"/batch1.dat "$uci"/batch2.dat
      enose data fetch ~/Downloads/gas-drift.zip
    """
    report = partial(click.echo, err=True)
    if source or not download.is_complete(folder):
        download.fetch(source or download.URL, folder, report)
    report(f"Verified {len(download.BATCHES)} batches. {download.TERMS}")
    click.echo(folder)
