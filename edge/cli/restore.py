"""`enose import`: restore a backup."""

from pathlib import Path

import click

from edge.config import load_config
from edge.setup.backup import restore


@click.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--state-dir", metavar="DIR", help="The state folder to restore into.")
@click.option("--config", type=click.Path(path_type=Path), help="Or a config that names it.")
@click.option("--replace", is_flag=True, help="Replace a model that is there, keeping a backup.")
def command(file: Path, state_dir: str | None, config: Path | None, replace: bool) -> None:
    """Restore the backup FILE, on the same board or its twin. Stop the daemon first.

    \b
    Example:
      enose import nose.backup --state-dir state
    """
    ledger = restore(file, load_config(config, state_dir=state_dir).state_folder, replace)
    click.echo(
        f"Restored {ledger.progress.exposures} exposures and {ledger.model.labels} labels; "
        f"ids go on from {ledger.progress.next_exposure_id}.\n"
        "If this is another board, start it and run `enose control service`."
    )
