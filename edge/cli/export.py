"""`enose export`: a backup, the model alone, or the history or the examples as CSV."""

from pathlib import Path

import click

from edge.config import load_config
from edge.errors import RefusalError
from edge.setup import models
from edge.setup.backup import export_backup, export_examples, export_history
from edge.setup.example_table import unlabelled_path


@click.command("export")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--state-dir", metavar="DIR", help="The daemon's state folder.")
@click.option("--config", type=click.Path(path_type=Path), help="Or a config that names it.")
@click.option(
    "--examples", is_flag=True, help="Write the labelled examples, as a table to calibrate from."
)
@click.option("--force", is_flag=True, help="Overwrite FILE if it exists.")
def command(
    file: Path, state_dir: str | None, config: Path | None, examples: bool, force: bool
) -> None:
    """Write a backup to FILE. The daemon may be running.

    A name that ends in .csv gets the history instead, and one in .model the model alone.

    \b
    Examples:
      enose export nose.backup --state-dir state
      enose export lab.model --state-dir state
      enose export history.csv --state-dir state
      enose export examples.csv --examples --state-dir state
    """
    folder = load_config(config, state_dir=state_dir).state_folder
    if file.exists() and (not force or file.resolve().parent == folder.resolve()):
        raise RefusalError(f"{file} exists; give another name, or --force outside the state folder")
    if examples:
        if file.suffix.lower() != ".csv":
            raise RefusalError(f"{file}: the examples are a table, so its name must end in .csv")
        if (beside := unlabelled_path(file)).exists() and not force:
            raise RefusalError(f"{beside} exists; give another name, or --force")
        click.echo(f"Wrote {export_examples(folder, file)} examples to {file}.")
        if beside.exists():
            click.echo(f"Keep {beside} beside it: it has the recent unlabelled exposures.")
    elif file.suffix.lower() == ".csv":
        click.echo(f"Wrote {export_history(folder, file)} results to {file}.")
    elif file.suffix.lower() == models.SUFFIX:
        click.echo(f"Wrote {file}: {file.write_bytes(models.read_model(folder)):,} bytes.")
    else:
        ledger = export_backup(folder, file)
        exposures, labels = ledger.progress.exposures, ledger.model.labels
        click.echo(f"Wrote {file}: {exposures} exposures, {labels} labels.")
