"""`enose evaluate`: the ODAELM paper's experiments."""

from importlib.util import find_spec
from pathlib import Path

import click

from calibration.evaluation.paper.experiment import ELMS, run_all
from calibration.evaluation.paper.published import METHODS
from calibration.evaluation.paper.tables import tabulate
from calibration.sources.rows import Rows
from calibration.sources.uci import read_uci
from edge.bench.download import TERMS, cache_folder
from edge.cli.progress import progress
from edge.errors import RefusalError
from edge.terminal import echo_json, table

FOLDER = click.Path(file_okay=False, path_type=Path)
KEY = """\
Per cent correct. D1 is batch 2, with batch 1 as its source. "average" is scored as the paper does,
by classifying all samples so far again at each step, and ± is its deviation between seeds.
"test-then-train" scores the same runs by the guess made before a sample could be labelled."""


@click.command("evaluate")
@click.argument("folder", type=FOLDER, required=False)
@click.option("--setting", "settings", type=click.IntRange(1, 3), multiple=True, help="Only this.")
@click.option("--domain", "domains", type=click.IntRange(1, 9), multiple=True, help="Only this.")
@click.option(
    "--method",
    "methods",
    type=click.Choice(METHODS, case_sensitive=False),
    multiple=True,
    help="Only this.",
)
@click.option("--seeds", type=click.IntRange(1, 100), default=3, show_default=True)
@click.option("--jobs", type=click.IntRange(1, 256), help="Processes.  [default: one a core]")
@click.option("--plots", type=FOLDER, help="Draw error, labels and time into this folder.")
@click.option("--json", "as_json", is_flag=True, help="Print the tables as JSON.")
def command(
    folder: Path | None,
    settings: tuple[int, ...],
    domains: tuple[int, ...],
    methods: tuple[str, ...],
    seeds: int,
    jobs: int | None,
    plots: Path | None,
    as_json: bool,
) -> None:
    """Reproduce Tables 2 to 6 of the ODAELM paper, beside its published numbers.

    FOLDER holds batch1.dat to batch10.dat, and is by default where `enose data fetch` put them.
    The whole run takes a minute or more a seed. --setting, --domain and --method can be repeated.

    \b
    Examples:
      enose evaluate --plots figures
      enose evaluate --method odaelm-s --method odaelm-t --seeds 10 --json
      enose evaluate data/uci --setting 2 --domain 3 --domain 4
    """
    if plots:
        from calibration.evaluation.paper.plots import draw  # imports matplotlib, which is slow

        plots.mkdir(parents=True, exist_ok=True)
    if not methods and not find_spec("sklearn"):
        click.echo("Leaving out SVM, RF and En-SVM, which need the 'bench' extra.", err=True)
        methods = tuple(ELMS)
    names = sorted(set(methods or METHODS))
    chosen, numbers = sorted(set(settings or (1, 2, 3))), sorted(set(domains or range(1, 10)))
    batches = _read_batches(folder or cache_folder(), numbers[-1] + 1)
    with progress(len(names) * len(chosen) * len(numbers) * seeds, "runs") as advance:
        trials = run_all(batches, names, chosen, numbers, range(seeds), jobs, advance)
    tables = tabulate(trials)
    if as_json:
        echo_json({"seeds": seeds, "tables": tables})
    else:
        for each in tables:
            click.echo(f"Table {each.number}: {each.score} accuracy in setting {each.setting}")
            click.echo("\n".join(table(each.cells())) + "\n")
        click.echo(f"{KEY}\nSeeds: {seeds}. Data: {TERMS}")
    if plots:
        draw(trials, plots)


def _read_batches(folder: Path, count: int) -> list[Rows]:
    batches: list[Rows] = []
    for path in (folder / f"batch{number}.dat" for number in range(1, count + 1)):
        if not path.exists():
            raise RefusalError(f"there is no {path}; run `enose data fetch`, or name its folder")
        batches.append(read_uci(path))
        if batches[-1].features.shape[1] != batches[0].features.shape[1]:
            raise RefusalError(f"{path} does not have as many features as batch1.dat")
    return batches
