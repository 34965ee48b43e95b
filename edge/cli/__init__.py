"""The `enose` command.

Each subcommand is the `command` of one module here. It is imported only when it is run, so
that the help and the MQTT clients start without NumPy or Numba.
"""

import errno
import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import click

from edge import __version__
from edge.errors import REFUSALS

# Section of the help -> command -> (module, summary).
COMMANDS = {
    "Try it": {
        "demo": ("demo", "Watch the whole system follow a drifting synthetic array."),
        "replay": ("replay", "Bench-test on labelled batches, and report accuracy."),
        "simulate": ("simulate", "Be a virtual board on a pseudo-terminal."),
        "evaluate": ("evaluate", "Run the papers' experiments."),
        "data": ("data", "Download the UCI drift batches."),
    },
    "Set up a nose": {
        "doctor": ("doctor", "Check the board and the broker, and print a config."),
        "record": ("record", "Save raw exposures to a known gas."),
        "calibrate": ("calibrate", "Build a model from labelled data."),
        "classify": ("classify", "Classify recordings, learning nothing."),
        "run": ("run", "Run the daemon."),
    },
    "Operate it over MQTT": {
        "status": ("status", "List the devices on a broker."),
        "watch": ("watch", "Follow results as they arrive."),
        "label": ("label", "Answer label requests, or correct a label."),
        "control": ("control", "Announce samples, manage gases, service, roll back."),
        "rollout": ("rollout", "Send a model to many devices, or take it back."),
        "dashboard": ("dashboard", "Serve the live dashboard."),
    },
    "Back it up": {
        "export": ("export", "Write a backup, the model alone, or the history as CSV."),
        "import": ("restore", "Restore a backup, or take another board's model."),
    },
}
MODULES = {name: module for group in COMMANDS.values() for name, (module, _) in group.items()}

# Top-level module -> the extra that installs it.
EXTRAS = {
    "aiohttp": "dashboard",
    "amqtt": "demo",
    "river": "bench",
    "sklearn": "bench",
    "threadpoolctl": "bench",
}


def _imported(name: str) -> ModuleType:
    """What an import makes lasts until exit, so the garbage collector need never look at it."""
    if name not in sys.modules:
        gc.disable()
        try:
            import_module(name)
        finally:
            gc.freeze()
            gc.enable()
    return import_module(name)


class Commands(click.Group):
    """Loads subcommands on demand, and turns bad input into one line and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        command: click.Command = _imported(f"{__name__}.{MODULES[cmd_name]}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, group in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except REFUSALS as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # click leaves quietly when the reader of a pipe has gone
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            failure = click.ClickException(cause)
            failure.exit_code = getattr(error, "exit_code", 1)  # type: ignore[misc]
            raise failure from error
        except ModuleNotFoundError as error:
            extra = EXTRAS.get((error.name or "").partition(".")[0])
            if extra is None:
                raise
            raise click.ClickException(
                f"this needs the '{extra}' extra: in the checkout, run pip install '.[{extra}]'"
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Keep an electronic nose accurate while its sensors drift.

    Start with `enose demo`. `enose COMMAND --help` has examples.
    """
