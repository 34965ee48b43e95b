"""Progress of a long command, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

LOG_SECONDS = 10


@contextmanager
def progress(total: int, what: str) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount done. A log gets a line now and then, not a bar."""
    if sys.stderr.isatty():
        with click.progressbar(length=total, label=what, show_pos=True, file=sys.stderr) as bar:
            yield bar.update
        return
    done, due = 0, time.monotonic() + LOG_SECONDS

    def log(amount: int) -> None:
        nonlocal done, due
        done += amount
        if time.monotonic() > due:
            click.echo(f"{done} of {total} {what}", err=True)
            due = time.monotonic() + LOG_SECONDS

    yield log
