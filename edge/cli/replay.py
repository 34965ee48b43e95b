"""`enose replay`: a bench test on labelled batches."""

import math
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from calibration.evaluation.lifetime import Conditions, stream
from calibration.evaluation.summary import Summary, summarise
from edge.bench.replay import describe, read_batches, replay
from edge.cli.progress import progress
from edge.config import load_config
from edge.terminal import echo_json, plain, table

FAILED = 8  # 3 to 7 are the MQTT clients' statuses, which --mqtt can give


def _share(_context: click.Context, _option: click.Parameter, text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number <= 100:
        raise click.BadParameter("give a share such as 0.95, or a percentage such as 95%")
    return number / 100 if number > 1 or text.endswith("%") else number


FILE = click.Path(dir_okay=False, path_type=Path)
COUNT: dict[str, Any] = {"metavar": "N", "type": click.IntRange(min=0), "default": 0}
SHARE: dict[str, Any] = {"metavar": "SHARE", "callback": _share, "default": "0"}


@click.command("replay")
@click.argument("source", type=FILE)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True, type=FILE)
@click.option("--config", type=FILE, help="A TOML file, for its [learner] and [mqtt] tables.")
@click.option("--raw", is_flag=True, help="Go through simulator, serial port and extractor.")
@click.option("--mqtt", metavar="URL", help="Go through the daemon and this broker.")
@click.option("--shuffle", metavar="SEED", type=click.IntRange(min=0), help="Shuffle each batch.")
@click.option(
    "--shuffles", metavar="N", type=click.IntRange(1, 1000), help="Give the mean of N shuffles."
)
@click.option("--late", **COUNT, help="Answer each request N exposures later.")
@click.option("--ignored", **SHARE, help="Leave this share of requests unanswered.")
@click.option("--wrong", **SHARE, help="Name another gas in this share of answers.")
@click.option("--dead-sensors", **COUNT, help="From half-way on, N sensors read zero.")
@click.option("--days", metavar="N", type=click.IntRange(min=1), help="Thin to one a day, N days.")
@click.option("--rare-gas", metavar="GAS", help="Stream only 3% of this gas's rows.")
@click.option("--min-accuracy", **SHARE, help="Fail if the overall accuracy is lower.")
@click.option("--min-recall", **SHARE, help="Fail if any gas's recall is lower.")
@click.option("--report", "page", metavar="FILE.html", type=FILE, help="Also write a web page.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    source: Path,
    targets: tuple[Path, ...],
    config: Path | None,
    raw: bool,
    mqtt: str | None,
    shuffle: int | None,
    shuffles: int | None,
    min_accuracy: float,
    min_recall: float,
    page: Path | None,
    as_json: bool,
    **departures: Any,
) -> None:
    """Calibrate on SOURCE, stream each TARGET in turn, and answer label requests from the files.

    Files are UCI .dat batches or CSV feature tables. Each guess is scored before its label can be
    given. A SHARE is 0.95 or 95%. Exit status: 0 passed, 1 bad input, 8 under a pass mark.

    \b
    Examples:
      enose replay batch1.dat batch{2..10}.dat --shuffles 20
      enose replay batch1.dat batch2.dat --raw --report bench.html
      enose replay may.csv june.csv --wrong 10% --min-accuracy 95% --min-recall 90%
    """
    settings = load_config(config, mqtt)
    if page:
        from edge.bench import report  # imports matplotlib, which is slow

        report.check_destination(page)
    calibration, *batches = read_batches([source, *targets], settings)
    seeds = range(shuffle or 0, (shuffle or 0) + shuffles) if shuffles else [shuffle]
    runs = [Conditions(shuffle=seed, **departures) for seed in seeds]
    first = stream(batches, runs[0])
    with progress(len(runs) * len(first.rows), "exposures") as advance:
        records = [
            replay(
                calibration,
                stream(batches, conditions),
                settings,
                raw=raw,
                brokered=mqtt is not None,
                progress=advance,
            )
            for conditions in runs
        ]
    live, frozen = zip(*records, strict=True)
    summary = summarise(live, frozen, [target.name for target in targets])
    shortfalls = summary.shortfalls(min_accuracy, min_recall)
    title = f"{settings.learner.learner} calibrated on {source.name}; {describe(runs)}"
    if as_json:
        conditions = asdict(runs[0]) | {"raw": raw, "mqtt": mqtt is not None}
        verdict = {"passed": not shortfalls, "shortfalls": shortfalls}
        echo_json(
            summary.as_dict() | verdict | {"conditions": conditions, "learner": settings.learner}
        )
    else:
        click.echo("\n".join(_lines(title, summary)))
    if page:
        page.write_text(report.page(title, summary, records, calibration, first), "utf-8")
    for shortfall in shortfalls:
        click.echo(plain(f"Failed: {shortfall}"), err=True)
    if shortfalls:
        sys.exit(FAILED)


def _lines(title: str, summary: Summary) -> Iterator[str]:
    yield plain(title)
    for rows in summary.tables():
        yield ""
        yield from table(rows)
