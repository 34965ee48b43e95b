"""`enose calibrate`: build the source model from labelled data."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from edge.config import load_config
from edge.setup.install import install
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
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    sources: tuple[Path, ...],
    state_dir: str | None,
    config: Path | None,
    replace: bool,
    as_json: bool,
) -> None:
    """Build a model from labelled data, and report its cross-validated accuracy.

    A SOURCE is a folder of <gas>/<recording>.csv, a UCI .dat file, or a CSV feature table with a
    `gas` column. A recording is never split between training and test.

    \b
    Examples:
      enose calibrate recordings --state-dir state
      enose calibrate batch1.dat batch2.dat --state-dir state
      enose calibrate recordings --config enose.toml --json
    """
    settings = load_config(config, state_dir=state_dir)
    training = gather(sources, settings, _show_progress if sys.stderr.isatty() else None)
    if settings.state_dir:
        recognizer = fit(training.rows, settings.learner)
        install(settings.state_folder, recognizer, training.rig, replace, training.exposures)
    report = training.report()
    if as_json:
        echo_json(report)
        return
    for line in _describe(report, "recording" if training.hello else "row"):
        click.echo(plain(line))
    if settings.state_dir:
        click.echo(plain(f"Saved the model in {settings.state_folder}."))
    else:
        click.echo("Nothing was saved: pass --state-dir to keep the model.")


def _show_progress(done: int, total: int) -> None:
    click.echo(f"\rread {done} of {total} files", err=True, nl=done == total)


def _describe(report: Report, unit: str) -> Iterator[str]:
    gases = ", ".join(f"{gas} {count}" for gas, count in report.gases.items())
    width = f"{report.channels} sensors" if unit == "recording" else f"{report.features} features"
    yield f"{report.exposures} exposures of {width}: {gases}"
    if not report.channels:
        yield "That is not eight features a sensor, so this model can classify tables but no board."
    yield from (f"Left out {path}: {why}" for path, why in report.skipped.items())
    for fault, count in report.sensor_faults.items():
        yield f"Sensor {fault} in {count} of them"
    if report.accuracy is not None:
        yield f"Cross-validated accuracy: {report.accuracy:.1%} ({report.folds} folds, by {unit})"
    for wrong in report.confusions[:CONFUSIONS_SHOWN]:
        yield f"  {wrong.gas} taken for {wrong.taken_for}: {wrong.count}"
    if rest := report.confusions[CONFUSIONS_SHOWN:]:
        yield f"  other confusions: {sum(wrong.count for wrong in rest)}"
    if report.untested:
        yield f"Not scored, since each has only one {unit}: {', '.join(report.untested)}"
    if report.baseline_accuracy is not None and report.chance is not None:
        yield (
            f"Control, from the clean air before the gas alone: {report.baseline_accuracy:.1%} "
            f"(chance: {report.chance:.1%})"
        )
        if report.baseline_accuracy > report.chance + 0.2:
            yield "  The air gives the gas away, which flatters the accuracy: record gases in turn."
