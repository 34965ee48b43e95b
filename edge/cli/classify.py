"""`enose classify`: recordings in, one classification for each exposure out."""

from collections.abc import Iterator
from pathlib import Path

import click

from calibration.signals.exposure import Exposure
from calibration.sources.uci import uci_chunks
from edge.cli.reading_options import gas_from_option
from edge.config import Config, load_config
from edge.device.pipeline import Pipeline
from edge.errors import REFUSALS, RefusalError
from edge.protocol.messages import Classification
from edge.setup.example_table import check_rig
from edge.setup.folders import Choices, list_folders
from edge.setup.install import open_readonly
from edge.setup.naming import GasFrom
from edge.setup.recordings import NO_EXPOSURE, Measured, measure_for, remarks
from edge.setup.scoring import Scoreboard
from edge.setup.tables import is_uci, rows_of
from edge.setup.training import Spellings
from edge.terminal import describe, echo_json, plain, table
from firmware_bridge.reader import FeatureTable, Recording, read


@click.command("classify")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option("--state-dir", metavar="DIR", help="Where the model is. The daemon may be running.")
@click.option("--config", type=click.Path(path_type=Path), help="A TOML file, as for `enose run`.")
@gas_from_option
@click.option("--json", "as_json", is_flag=True, help="Print each classification message.")
def command(
    paths: tuple[Path, ...],
    state_dir: str | None,
    config: Path | None,
    gas_from: GasFrom | None,
    as_json: bool,
) -> None:
    """Classify the exposures in recordings, or the rows of feature tables and UCI .dat files.

    Nothing is learned. The file's name goes out as the sample_id. A folder that is laid out as for
    `enose calibrate` is also scored. A file that cannot be read does not stop the rest, and makes
    the exit status 1.

    \b
    Examples:
      enose classify sniff.csv --state-dir state
      enose classify today/*.csv --state-dir state --json
      enose classify test-recordings --state-dir state
    """
    settings = load_config(config, state_dir=state_dir)
    run = _Run(open_readonly(settings.state_folder), settings, as_json)
    for path in paths:
        if not path.is_dir():
            run.classify(path)
    folder = list_folders([p for p in paths if p.is_dir()], settings, Choices(gas_from=gas_from))
    # Names such as sniff_1.csv are no labels, so a folder must name a gas that the model knows.
    is_labelled = any(run.pipeline.model.name_of(file.gas) for file in folder.recordings)
    for file in folder.recordings:
        run.classify(file.path, file.gas if is_labelled else "", folder.gas_from == "label")
    for path in [*folder.tables, *map(Path, folder.skipped)]:
        run.classify(path, own_labels=True)
    if run.score.overall.exposures and as_json:
        echo_json({"score": run.score.as_dict()})
    elif run.score.overall.exposures:
        click.echo("\n".join(["", *table(run.score.table())]))
    if run.failed:
        raise SystemExit(1)


class _Run:
    """Prints each result as it comes, so that a file of any length takes the same memory."""

    def __init__(self, pipeline: Pipeline, settings: Config, as_json: bool) -> None:
        self.pipeline, self.score, self.failed = pipeline, Scoreboard(), False
        self._settings, self._as_json = settings, as_json
        self._spelling = Spellings(pipeline.model.gases)

    def classify(self, path: Path, gas: str = "", own_labels: bool = False) -> None:
        """The file is scored against `gas`, or with `own_labels` against the labels in it."""
        count = 0
        try:
            for exposure, label in self._exposures(path, own_labels):
                result = self.pipeline.preview(exposure)
                if truth := gas or (label if own_labels else ""):
                    result.known_gas = self._spelling(truth)
                    self.score.add(result.known_gas, result)
                self._show(path, result)
                count += 1
        except BrokenPipeError:  # the output's, and no fault of the file
            raise
        except (*REFUSALS, OSError) as error:
            cause = f"{path}: {error.strerror}" if isinstance(error, OSError) else error
            click.echo(plain(f"Error: {cause}"), err=True)
            self.failed = True
            return
        if not count:
            click.echo(plain(f"{path}: {NO_EXPOSURE}"), err=True)
            if gas:
                self.score.add(self._spelling(gas), None)

    def _show(self, path: Path, result: Classification) -> None:
        result.sample_id = plain(str(path))
        if self._as_json:
            echo_json(result)
        else:
            notes = remarks(result.flags, result.sensor_faults)
            click.echo(plain(f"{path}: {describe(result)}{notes}"))

    def _exposures(self, path: Path, own_labels: bool) -> Iterator[Measured]:
        pipeline, rig = self.pipeline, self.pipeline.model.rig
        assert rig
        pipeline.hello, width = None, pipeline.model.existing().n_features
        wrong_width = RefusalError(
            f"{path}: the model needs a table with {width} columns of features"
        )
        source = None
        if not is_uci(path):
            wire = self._settings.wire
            source = read(path, wire, channels=rig.channels, features=rig.columns, width=width)
        if isinstance(source, Recording):
            if not rig.channels:
                raise wrong_width
            pipeline.hello = source.hello
            if pipeline.mismatch:
                raise RefusalError(
                    f"{path}: {pipeline.mismatch}; check its columns, or [wire] in --config"
                )
            labels = source.labels if own_labels else ()
            yield from measure_for(pipeline.expectations, source, self._settings.signal, labels)
            for note in source.notes[len(source.doubts) :]:  # what was passed over
                click.echo(plain(f"{path}: {note}"), err=True)
            return
        if source:
            check_rig(source, rig)
        for rows in [rows_of(source)] if isinstance(source, FeatureTable) else uci_chunks(path):
            if rows.features.shape[1] != width:
                raise wrong_width
            for features, gas in zip(rows.features, rows.gases.tolist(), strict=True):
                yield Measured(Exposure.from_features(features), gas)
