"""`enose import`: restore a backup, or take another board's model."""

from pathlib import Path

import click

from edge.config import load_config
from edge.setup import models
from edge.setup.backup import restore


@click.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--state-dir", metavar="DIR", help="The state folder to restore into.")
@click.option("--config", type=click.Path(path_type=Path), help="Or a config that names it.")
@click.option("--replace", is_flag=True, help="Replace a model that is there, keeping a backup.")
def command(file: Path, state_dir: str | None, config: Path | None, replace: bool) -> None:
    """Restore the backup FILE, or take the model in a .model file. Stop the daemon first.

    \b
    Example:
      enose import nose.backup --state-dir state
    """
    settings = load_config(config, state_dir=state_dir)
    if file.is_file() and models.is_model_file(file):
        gases = models.import_model(file, settings, replace)
        click.echo(f"Took a model of {len(gases)} gases. It is unverified until standards pass.")
        return
    ledger = restore(file, settings.state_folder, replace)
    click.echo(
        f"Restored {ledger.progress.exposures} exposures and {ledger.model.labels} labels; "
        f"ids go on from {ledger.progress.next_exposure_id}.\n"
        "If this board takes over the old one's id, run `enose control replace`.\n"
        "If it has other sensors, start it and run `enose control service`."
    )
