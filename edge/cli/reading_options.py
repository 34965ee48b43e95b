"""The options that say how a folder of recordings is read."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from edge.setup.naming import GasFrom

F = TypeVar("F", bound=Callable[..., Any])

gas_from_option = click.option(
    "--gas-from",
    type=click.Choice(get_args(GasFrom)),
    help="Where each recording's gas is written.  [default: worked out]",
)


def reading_options(command: F) -> F:
    whole_files = click.option(
        "--whole-files/--no-whole-files",
        default=None,
        help="Take each recording as one sample, or find exposures in it.  [default: worked out]",
    )
    return whole_files(gas_from_option(command))
