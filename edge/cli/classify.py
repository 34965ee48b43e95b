"""`enose classify`: recordings in, one classification for each exposure out."""

from collections.abc import Iterator
from pathlib import Path

import click

from calibration.signals.exposure import Exposure
from calibration.sources.uci import read_uci
from edge.config import Config, load_config
from edge.device.pipeline import Pipeline
from edge.errors import REFUSALS, RefusalError
from edge.protocol.messages import Classification
from edge.setup.install import open_readonly
from edge.setup.recordings import NO_EXPOSURE, exposures_in, remarks
from edge.setup.tables import is_uci
from edge.terminal import describe, echo_json, plain
from firmware_bridge.reader import Recording, read


@click.command("classify")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option("--state-dir", metavar="DIR", help="Where the model is. The daemon may be running.")
@click.option("--config", type=click.Path(path_type=Path), help="A TOML file, as for `enose run`.")
@click.option("--json", "as_json", is_flag=True, help="Print each classification message.")
def command(
    files: tuple[Path, ...], state_dir: str | None, config: Path | None, as_json: bool
) -> None:
    """Classify the exposures in recordings, or the rows of feature tables and UCI .dat files.

    Nothing is learned. The file's name goes out as the sample_id. A file that cannot be read does
    not stop the rest, and makes the exit status 1.

    \b
    Examples:
      enose classify sniff.csv --state-dir state
      enose classify today/*.csv --state-dir state --json
    """
    settings = load_config(config, state_dir=state_dir)
    pipeline = open_readonly(settings.state_folder)
    failed = False
    for path in files:
        try:
            results = list(_classify(path, pipeline, settings))
        except (*REFUSALS, OSError) as error:
            cause = f"{path}: {error.strerror}" if isinstance(error, OSError) else error
            click.echo(plain(f"Error: {cause}"), err=True)
            failed = True
            continue
        if not results:
            click.echo(plain(f"{path}: {NO_EXPOSURE}"), err=True)
        for result in results:
            result.sample_id = plain(str(path))
            if as_json:
                echo_json(result)
            else:
                notes = remarks(result.flags, result.sensor_faults)
                click.echo(plain(f"{path}: {describe(result)}{notes}"))
    if failed:
        raise SystemExit(1)


def _classify(path: Path, pipeline: Pipeline, settings: Config) -> Iterator[Classification]:
    pipeline.hello = None  # so that its channels are the model's
    width = pipeline.model.existing().n_features
    order = pipeline.model.rig.columns if pipeline.model.rig else ()
    source = (
        read_uci(path) if is_uci(path) else read(path, settings.wire, features=order, width=width)
    )
    rows = None if isinstance(source, Recording) else source
    if rows is None and pipeline.channels:
        pipeline.hello, exposures = exposures_in(
            path, settings.wire, settings.signal, pipeline.channels
        )
    elif rows is None or rows.features.shape[1] != width:
        raise RefusalError(f"{path}: the model needs a table with {width} columns of features")
    else:
        exposures = [Exposure.from_features(row) for row in rows.features]
    if pipeline.mismatch:
        raise RefusalError(f"{path}: {pipeline.mismatch}; check its columns, or [wire] in --config")
    return map(pipeline.preview, exposures)
