"""What `enose label` says of labels that a device had not acknowledged."""

import sys
import time
from collections.abc import Iterable

import click

from edge.mqtt.client import Client, OfflineError
from edge.mqtt.pending import Outcome, PendingLabels
from edge.terminal import echo_json, plain


def _describe(outcome: Outcome) -> str:
    label = outcome.pending.label
    text = f"{outcome.pending.device} #{label.exposure_id}: {label.gas}: {outcome.state}"
    return plain(f"{text} ({outcome.detail})" if outcome.detail else text)


def report(outcomes: Iterable[Outcome]) -> None:
    """Say, beside the command's own output, what became of labels that were pending."""
    for outcome in outcomes:
        if outcome.state != "pending":
            click.echo(f"An earlier label, {_describe(outcome)}", err=True)


def check(
    client: Client, kept: PendingLabels, device: str | None, wait: bool, as_json: bool
) -> None:
    outcomes = list(kept.settle(client, device))
    while wait and any(outcome.state == "pending" for outcome in outcomes):
        time.sleep(1)
        settled = [outcome for outcome in outcomes if outcome.state != "pending"]
        outcomes = settled + list(kept.settle(client, device))
    if as_json:
        echo_json(
            [
                {"device": p.device, "label": p.label, "state": state, "detail": detail}
                for p, state, detail in outcomes
            ]
        )
    else:
        click.echo("\n".join(map(_describe, outcomes)) or "No label is pending.")
    states = {outcome.state for outcome in outcomes}
    sys.exit(1 if "refused" in states else OfflineError.exit_code if "pending" in states else 0)
