"""An amqtt broker on loopback, for the demo and for tests."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from amqtt.broker import Broker


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class _Subscriptions(dict[str, Any]):
    """May change while it is iterated over."""

    def __iter__(self) -> Iterator[str]:
        return iter(list(self.keys()))


class _Broker(Broker):  # type: ignore[misc]
    """Mends two faults of amqtt.

    It drops a client that is connecting if another subscribes at that moment, and it leaves a
    client's socket open if the client's task is cancelled.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self._subscriptions = _Subscriptions()

    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        try:
            await super().stream_connected(reader, writer, listener_name)
        finally:
            writer.close()


async def _start(port: int) -> Broker:
    broker = _Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await broker.start()
    return broker


async def _stop(broker: Broker) -> None:
    with suppress(TimeoutError):  # shutdown can hang while a client is still connected
        await asyncio.wait_for(broker.shutdown(), timeout=1)
    if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=1)
    await asyncio.sleep(0)  # a transport closes its socket on the loop's next turn


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Serve on a thread of this process, and yield the URL."""
    for noisy in ("amqtt", "transitions"):
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    port, loop = free_port(), asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)  # amqtt raises at each client that it rejects
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    broker = asyncio.run_coroutine_threadsafe(_start(port), loop).result()
    try:
        yield f"mqtt://127.0.0.1:{port}"
    finally:
        asyncio.run_coroutine_threadsafe(_stop(broker), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
