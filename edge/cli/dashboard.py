"""`enose dashboard`: serve the live dashboard."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from edge.cli.client_options import ClientConfig, client_command
from edge.dashboard import PORT


@click.command("dashboard")
@client_command
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=PORT, show_default=True)
@click.option(
    "--password-file",
    "--token-file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Holds the password or token that visitors must give. Needed on any other address.",
)
def command(config: ClientConfig, host: str, port: int, password_file: Path | None) -> None:
    """Serve a web page for answering label requests and watching every device on the broker.

    It waits for a broker that is not there yet, and runs until SIGTERM or Ctrl-C.

    \b
    Examples:
      enose dashboard --mqtt mqtt://broker.local
      enose dashboard --host 0.0.0.0 --password-file password.txt
    """
    # Imported here so that the help works without the extra.
    from edge.dashboard.guard import read_password
    from edge.dashboard.server import dashboard

    password = read_password(password_file) if password_file else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), dashboard(config.mqtt, host, port, password) as url:
        click.echo(f"The dashboard is at {url}")
        signal.pause()
