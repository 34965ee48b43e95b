"""The options, and the exit statuses, of every command that is an MQTT client."""

import atexit
import gc
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from edge.config_file import BrokerConfig, load

EXIT_STATUSES = (
    "Exit status: 0 done, 1 bad input or refused by the device, 2 bad usage, 3 no broker, "
    "4 no such device, 5 device offline, 6 refused by the broker's ACL, 7 no response."
)

mqtt_option = click.option("--mqtt", metavar="URL", help="The broker.  [default: mqtt://localhost]")
config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A TOML file whose [mqtt] table has the broker, login and TLS files.",
)
id_option = click.option(
    "--id", "device", metavar="NAME", help="The device, if the broker has more than one."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
by_option = click.option("--by", metavar="NAME", help="Who says so.  [default: your login name]")


class ClientConfig(BrokerConfig):
    """A daemon's own config serves too. Its `id` is where labels and requests go."""

    id: str | None = None


def client_command(function: Callable[..., None]) -> Callable[..., None]:
    """Add the broker's options, which reach `function` as its first argument, a `ClientConfig`."""

    @wraps(function)
    def run(mqtt: str | None, config: Path | None, **options: Any) -> None:
        atexit.register(gc.freeze)  # a last search for garbage would take a sixth of the run
        function(load(ClientConfig, config, mqtt), **options)

    return mqtt_option(config_option(run))


def author(by: str | None) -> str | None:
    """Who a request is from."""
    import getpass

    try:
        return by or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None
