"""`enose demo`: the whole system, with nothing to set up."""

import shlex
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

import click

from edge.bench.demo import PER_QUARTER, Demo, Quarter
from edge.bench.demo_fleet import running_fleet

BAR = 20


@click.command("demo")
@click.option(
    "--dashboard", is_flag=True, help="Serve the dashboard on three noses with a year of history."
)
@click.option("--seed", default=0, type=click.IntRange(min=0), help="Picks the array.")
def command(dashboard: bool, seed: int) -> None:
    """Run the real daemon on a simulated array that drifts, through an embedded broker.

    \b
    Examples:
      enose demo
      enose demo --dashboard
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if dashboard:
        _serve_fleet(seed)
    else:
        click.echo(
            "Calibrating a simulated array of 16 sensors on six gases (a first run compiles)..."
        )
        _compare_with_frozen(Demo(seed))


def _compare_with_frozen(demo: Demo) -> None:
    click.echo(
        "It now ages three years. The daemon reads it from a pseudo-terminal and asks for labels\n"
        "over MQTT, which a stand-in operator answers. Share of exposures identified correctly:\n\n"
        f"{'month':>5}  {'frozen model':<{BAR + 7}}{'enose-edge':<{BAR + 7}}labels"
    )
    quarters: list[Quarter] = []
    for quarter in demo.compare_with_frozen():
        quarters.append(quarter)
        bars = _bar(quarter.frozen_correct, "red") + _bar(quarter.learning_correct, "green")
        click.echo(f"{3 * len(quarters):>5}  {bars}{quarter.labels:>6}")
    total = PER_QUARTER * len(quarters)
    click.echo(
        f"\nOver {total} exposures the frozen model was right "
        f"{sum(q.frozen_correct for q in quarters) / total:.1%} of the time, and enose-edge "
        f"{sum(q.learning_correct for q in quarters) / total:.1%},\n"
        f"for {sum(q.labels for q in quarters)} labels. "
        f"To answer the requests yourself: {_program()} demo --dashboard"
    )


def _bar(right: int, colour: str) -> str:
    share = right / PER_QUARTER
    return click.style(f"{'█' * round(BAR * share):·<{BAR}}", fg=colour) + f"{share:>5.0%}  "


def _program() -> str:
    """The words that started this program, which may not be on the path."""
    script = Path(sys.argv[0])
    if script.name == "__main__.py":
        return f"{shlex.quote(sys.executable)} -m edge"
    return script.name if shutil.which(script.name) == str(script) else shlex.quote(str(script))


def _serve_fleet(seed: int) -> None:
    from edge.dashboard.server import dashboard  # only this part of the demo needs aiohttp

    click.echo("Simulating a year in the life of three noses (a first run compiles)...")
    with (
        suppress(KeyboardInterrupt),
        running_fleet(seed, lambda name: click.echo(f"  {name}")) as mqtt,
        dashboard(mqtt, port=0) as url,
    ):
        click.echo(
            f"Open {url} and answer the label requests: each sample's id says what it is.\n"
            f"Try also: {_program()} status --mqtt {mqtt.url}\nCtrl-C ends the demo."
        )
        signal.pause()
