"""Starting and stopping the dashboard: its MQTT client, its socket and its web server."""

import asyncio
import errno
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from aiohttp import web

from edge.dashboard import PORT
from edge.dashboard.api import Api
from edge.dashboard.client import DashboardClient
from edge.dashboard.feed import Feed
from edge.dashboard.guard import Guard, is_loopback
from edge.dashboard.outstanding import Outstanding
from edge.errors import RefusalError
from edge.mqtt.settings import MqttSettings


@contextmanager
def dashboard(
    settings: MqttSettings, host: str = "127.0.0.1", port: int = PORT, password: str | None = None
) -> Iterator[str]:
    """Serve on a thread of this process, and yield the URL. Port 0 takes any free port."""
    if password is None and not is_loopback(host):
        raise RefusalError(f"others could reach the dashboard on {host}; give it --password-file")
    feed = Feed()
    client = DashboardClient(settings, feed)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        port = listener.getsockname()[1]
        client.start()
        stack.callback(client.stop)
        outstanding = Outstanding(client, settings)
        stack.enter_context(outstanding.settling())
        api = Api(client, feed, outstanding, Guard(password, port))
        stack.enter_context(_serving(api.app(), listener))
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        yield f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        option = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        cause = str(error.strerror).partition(" (")[0]
        raise OSError(f"cannot listen on {host}:{port}: {cause}; use another {option}") from error


@contextmanager
def _serving(app: web.Application, listener: socket.socket) -> Iterator[None]:
    stopping = threading.Event()
    own = listener.dup()  # a second Ctrl-C closes the caller's while the server is still stopping

    async def serve() -> None:
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, own).start()
        await asyncio.to_thread(stopping.wait)
        await runner.cleanup()

    thread = threading.Thread(target=asyncio.run, args=(serve(),), name="dashboard")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
