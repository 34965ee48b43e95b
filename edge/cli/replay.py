"""`enose replay`: a bench test on labelled batches."""

import math
import operator
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import click

from calibration.evaluation.lifetime import Conditions
from calibration.evaluation.summary import HEADINGS, Summary, summarise
from calibration.learning.options import Options
from edge.bench.replay import Inputs, describe, open_bench
from edge.cli.progress import progress
from edge.cli.reading_options import reading_options
from edge.config import load_config
from edge.setup.folders import Choices
from edge.setup.naming import GasFrom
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


PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
COUNT: dict[str, Any] = {"metavar": "N", "type": click.IntRange(min=0), "default": 0}
SHARE: dict[str, Any] = {"metavar": "SHARE", "callback": _share, "default": "0"}


@click.command("replay")
@click.argument("paths", metavar="[SOURCE] TARGET...", nargs=-1, required=True, type=PATH)
@click.option("--model", type=PATH, help="Start from this state folder or backup, with no SOURCE.")
@click.option("--config", type=FILE, help="A TOML file, as for `enose run`.")
@click.option("--against", type=FILE, help="A second config, to compare on the same data.")
@reading_options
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
@click.option("--min-accuracy", **SHARE, help="Fail if `gas` is right less often.")
@click.option("--min-recall", **SHARE, help="The same, for each gas.")
@click.option("--report", "page", metavar="FILE.html", type=FILE, help="Also write a web page.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    paths: tuple[Path, ...],
    model: Path | None,
    config: Path | None,
    against: Path | None,
    whole_files: bool | None,
    gas_from: GasFrom | None,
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

    Each is a folder of recordings, a feature table or a UCI .dat batch. Each result is scored
    before its label can be given. A SHARE is 0.95 or 95%. Exit status: 0 passed, 1 bad input,
    8 under a pass mark.

    \b
    Examples:
      enose replay batch1.dat batch{2..10}.dat --shuffles 20 --report bench.html
      enose replay may/ june/ --wrong 10% --min-accuracy 95% --min-recall 90%
      enose replay --model state july/ --config old.toml --against new.toml
    """
    if not model and len(paths) < 2:
        raise click.UsageError("give a SOURCE to calibrate on, or --model, and then a TARGET")
    for each in (config, against):  # so that neither is refused after a long run
        load_config(each, mqtt)
    if page:
        from edge.bench import report  # imports matplotlib, which is slow

        report.check_destination(page)
    source, targets = (model, paths) if model else (paths[0], paths[1:])
    inputs = Inputs(source, model is not None, targets, Choices(whole_files, gas_from))
    seeds = range(shuffle or 0, (shuffle or 0) + shuffles) if shuffles else [shuffle]
    runs = [Conditions(shuffle=seed, **departures) for seed in seeds]
    result = _test(inputs, config, runs, raw, mqtt, page)
    other = _test(inputs, against, runs, raw, mqtt, None) if against else None
    shortfalls = result.summary.shortfalls(min_accuracy, min_recall)
    if as_json:
        conditions = asdict(runs[0]) | {"raw": raw, "mqtt": mqtt is not None}
        verdict = {"passed": not shortfalls, "shortfalls": shortfalls, "conditions": conditions}
        echo_json(result.as_dict() | verdict | ({"against": other.as_dict()} if other else {}))
    else:
        click.echo("\n".join(_lines(result)))
        if other:
            click.echo("\n".join(["", *_comparison(result, other)]))
    for shortfall in shortfalls:
        click.echo(plain(f"Failed: {shortfall}"), err=True)
    if shortfalls:
        sys.exit(FAILED)


class _Result(NamedTuple):
    name: str  # of its config
    title: str
    summary: Summary
    learner: Options
    skipped: dict[str, str]

    def as_dict(self) -> dict[str, Any]:
        return self.summary.as_dict() | {"learner": self.learner, "skipped": self.skipped}


def _test(
    inputs: Inputs,
    config: Path | None,
    runs: Sequence[Conditions],
    raw: bool,
    mqtt: str | None,
    page: Path | None,
) -> _Result:
    settings = load_config(config, mqtt)
    broker = settings.mqtt if mqtt else None
    with open_bench(inputs, settings if config else None) as bench:
        start, skipped = bench.start, bench.targets.skipped
        for path, why in skipped.items():
            click.echo(plain(f"Left out {path}: {why}"), err=True)
        with progress(len(runs) * len(bench.stream(runs[0]).rows), "exposures") as advance:
            records = [bench.run(each, raw=raw, mqtt=broker, progress=advance) for each in runs]
        live, frozen = zip(*records, strict=True)
        summary = summarise(live, frozen, [_name(target) for target in inputs.targets])
        origin = "from" if inputs.is_deployed else "calibrated on"
        title = f"{start.options.learner} {origin} {_name(inputs.source)}; {describe(runs)}"
        if page:
            from edge.bench import report

            shown = start.examples, bench.stream(runs[0]), bench.targets.features
            page.write_text(report.page(title, summary, records, *shown), "utf-8")
        return _Result(str(config or "no config"), title, summary, start.options, skipped)


def _name(path: Path) -> str:
    return path.name or str(path)


def _lines(result: _Result) -> Iterator[str]:
    yield plain(result.title)
    for rows in result.summary.tables():
        yield ""
        yield from table(rows)


def _comparison(first: _Result, second: _Result) -> Iterator[str]:
    rows = [[each.name, *each.summary.overall.cells()] for each in (first, second)]
    yield from table([["config", *HEADINGS], *rows])
    ours, theirs = first.summary.gas_accuracy_by_run, second.summary.gas_accuracy_by_run
    if len(ours) == 1:
        yield "One run may differ by chance: add --shuffles 10."
    else:
        better, worse = (sum(map(order, theirs, ours)) for order in (operator.gt, operator.lt))
        yield plain(
            f"{second.name} has the gas right more often in {better} of {len(ours)} shuffles, "
            f"and less often in {worse}."
        )
