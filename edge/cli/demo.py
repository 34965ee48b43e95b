"""`enose demo`: the whole system, with nothing to set up."""

import signal
from contextlib import suppress

import click

from edge.bench.demo import PER_QUARTER, Demo, Quarter

BAR = 20


@click.command("demo")
@click.option("--dashboard", is_flag=True, help="Keep running, with you as the operator.")
@click.option("--seed", default=0, type=click.IntRange(min=0), help="Picks the array.")
def command(dashboard: bool, seed: int) -> None:
    """Run the real daemon on a simulated array that drifts, through an embedded broker.

    \b
    Examples:
      enose demo
      enose demo --dashboard
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo("Calibrating a simulated array of 16 sensors on six gases (a first run compiles)...")
    demo = Demo(seed)
    if dashboard:
        _run_interactively(demo)
    else:
        _compare_with_frozen(demo)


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
        "To answer the requests yourself: enose demo --dashboard"
    )


def _bar(right: int, colour: str) -> str:
    share = right / PER_QUARTER
    return click.style(f"{'█' * round(BAR * share):·<{BAR}}", fg=colour) + f"{share:>5.0%}  "


def _run_interactively(demo: Demo) -> None:
    from edge.dashboard.server import dashboard  # its extra is needed only here

    with (
        suppress(KeyboardInterrupt),
        demo.run_interactively() as mqtt,
        dashboard(mqtt, port=0) as url,
    ):
        click.echo(
            f"Open {url} and answer the label requests: each sample's id says what it is.\n"
            f"Other commands reach it with --mqtt {mqtt.url}. Ctrl-C ends the demo."
        )
        signal.pause()
