"""`enose run`: the daemon."""

import logging
import os
import signal
import sys
from pathlib import Path

import click

from edge.config import load_config
from edge.daemon.loop import Daemon
from edge.daemon.warm_up import warm_up
from edge.store.folder import owning


@click.command("run")
@click.option(
    "--port",
    metavar="PATH",
    help="The serial port, best under /dev/serial/by-id/; socket://HOST:PORT; or mqtt://HOST/TOPIC.",
)
@click.option("--baud", type=click.IntRange(min=1), help="Its speed.  [default: 115200]")
@click.option("--mqtt", metavar="URL", help="The broker.  [default: mqtt://localhost]")
@click.option("--id", "device", metavar="NAME", help="The name in topics.  [default: nose]")
@click.option("--state-dir", metavar="DIR", help="Where the model and its labels are kept.")
@click.option("--config", type=click.Path(path_type=Path), help="A TOML file; options win over it.")
@click.option("--warm-up", "only_warm_up", is_flag=True, help="Only compile the kernels.")
def command(
    port: str | None,
    baud: int | None,
    mqtt: str | None,
    device: str | None,
    state_dir: str | None,
    config: Path | None,
    only_warm_up: bool,
) -> None:
    """Read the array, publish gases and label requests, and learn from the answers.

    It waits for a board or broker that is not there yet, and runs until SIGTERM or Ctrl-C.

    \b
    Examples:
      enose run --port /dev/ttyACM0 --mqtt mqtt://localhost --id lab --state-dir state
      enose run --config /etc/enose/enose.toml
    """
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(level=logging.INFO, format=f"{stamp}%(levelname)s %(message)s")
    settings = load_config(config, mqtt, port=port, baud=baud, id=device, state_dir=state_dir)
    if only_warm_up:
        warm_up(settings)
        return
    settings.require_port()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with owning(settings.state_folder) as store:
        daemon = Daemon(settings, store)
        warm_up(settings)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: daemon.stop())
        daemon.run()
