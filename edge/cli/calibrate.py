"""`enose calibrate`: build the source model from labelled data."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from edge.cli.reading_options import reading_options
from edge.config import load_config
from edge.setup.folders import Choices
from edge.setup.inspection import listed
from edge.setup.install import install
from edge.setup.naming import GasFrom
from edge.setup.training import Report, fit, gather
from edge.terminal import echo_json, plain

CONFUSIONS_SHOWN = 10


@click.command("calibrate")
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--state-dir", metavar="DIR", help="Where to keep the model. Without one, only score."
)
@click.option("--config", type=click.Path(path_type=Path), help="A TOML file, as for `enose run`.")
@click.option("--replace", is_flag=True, help="Replace a model that has learned from labels.")
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    sources: tuple[Path, ...],
    state_dir: str | None,
    config: Path | None,
    replace: bool,
    as_json: bool,
    whole_files: bool | None,
    gas_from: GasFrom | None,
) -> None:
    """Build a model from labelled data, and report its cross-validated accuracy.

    A SOURCE is a folder of <gas>/<recording>.csv or of <gas>_<n>.csv, a UCI .dat file, or a
    feature table with a `gas` column. A recording is never split between training and test, nor
    is a place, a sitting or a board where the files show one.

    \b
    Examples:
      enose calibrate recordings --state-dir state
      enose calibrate batch1.dat batch2.dat --state-dir state
      enose calibrate recordings --config enose.toml --json
    """
    settings = load_config(config, state_dir=state_dir)
    progress = _show_progress if sys.stderr.isatty() else None
    training = gather(sources, settings, progress, Choices(whole_files, gas_from))
    if settings.state_dir:
        recognizer = fit(training.rows, settings.learner)
        examples = training.exposures, training.field_rows, training.unlabelled
        install(settings.state_folder, recognizer, training.rig, replace, *examples)
    report = training.report()
    if as_json:
        echo_json(report)
        return
    for line in _describe(report, is_table=training.exposures[-1].row is not None):
        click.echo(plain(line))
    if settings.state_dir:
        click.echo(plain(f"Saved the model in {settings.state_folder}."))
    else:
        click.echo("Nothing was saved: pass --state-dir to keep the model.")


def _show_progress(done: int, total: int) -> None:
    click.echo(f"\rread {done} of {total} files", err=True, nl=done == total)


def _describe(report: Report, is_table: bool) -> Iterator[str]:
    yield from report.notes
    yield from (f"Left out {path}: {why}" for path, why in report.skipped.items())
    gases, unit = ", ".join(f"{gas} {n}" for gas, n in report.gases.items()), report.held_out_by
    width = f"{report.features} features" if is_table else f"{report.channels} sensors"
    yield f"{report.exposures} exposures of {width}: {gases}"
    if report.with_ppm:
        yield f"{report.with_ppm} of them have a concentration"
    if not report.channels:
        yield "These are not a board's features, so this model can classify tables but no board."
    faults = [f"{fault} in {count}" for fault, count in report.sensor_faults.items()]
    if faults:
        yield f"Sensor faults, with their number of exposures: {listed(faults)}"
    if report.accuracy is not None:
        yield f"Cross-validated accuracy: {report.accuracy:.1%} ({report.folds} folds, by {unit})"
    for wrong in report.confusions[:CONFUSIONS_SHOWN]:
        yield f"  {wrong.gas} taken for {wrong.taken_for}: {wrong.count}"
    if rest := report.confusions[CONFUSIONS_SHOWN:]:
        yield f"  other confusions: {sum(wrong.count for wrong in rest)}"
    if report.untested:
        yield f"Not scored, since each has only one {unit}: {', '.join(report.untested)}"
    if report.learnable is False:
        yield (
            f"This set cannot be learned: the accuracy is not clearly above chance "
            f"({report.chance:.1%}). Check the labels and the sensors, or record more of each gas."
        )
    yield from report.caveats
    if report.baseline_accuracy is not None and report.chance is not None:
        yield (
            f"Control, from the clean air before the gas alone: {report.baseline_accuracy:.1%} "
            f"(chance: {report.chance:.1%})"
        )
        if report.baseline_accuracy > report.chance + 0.2:
            yield "  The air gives the gas away, which flatters the accuracy: record gases in turn."
