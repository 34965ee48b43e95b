"""The dashboard's routes: updates over a WebSocket, and commands by POST."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import msgspec
from aiohttp import WSMsgType, web

from edge.dashboard import assets
from edge.dashboard.client import DashboardClient
from edge.dashboard.feed import Feed
from edge.dashboard.guard import Guard, add_headers
from edge.dashboard.outstanding import Outstanding, PendingConflictError
from edge.dashboard.view import Focus, View
from edge.errors import RefusalError
from edge.mqtt.client import ClientError, CommandFailedError, DeniedError, make_command
from edge.protocol.commands import MAX_BYTES, Label

T = TypeVar("T")

# What the page can send, as far as the broker's ACL lets it. The rest need `enose control`.
ALLOWED_COMMANDS = (
    "history|trends|map|label|withdraw|skip|announce|cancel|"
    "rename|merge|forget|pause|resume|unfreeze|service|checkpoint|discard|rollback"
)
UPDATE_SECONDS = 0.2
MAX_TABS = 100
MAX_PENDING_COMMANDS = 16


class Api:
    """The handlers, which all run on the server's one thread."""

    def __init__(
        self, client: DashboardClient, feed: Feed, outstanding: Outstanding, guard: Guard
    ) -> None:
        self._client, self._feed, self._outstanding, self._guard = client, feed, outstanding, guard
        self._tab_slots = asyncio.Semaphore(MAX_TABS)
        self._command_slots = asyncio.Semaphore(MAX_PENDING_COMMANDS)
        self._threads = ThreadPoolExecutor(MAX_PENDING_COMMANDS)

    def app(self) -> web.Application:
        guard = self._guard
        app = web.Application(middlewares=[guard.check], client_max_size=MAX_BYTES)
        app.on_response_prepare.append(add_headers)
        app.add_routes(
            [
                *assets.routes(),
                web.post("/sign-in", guard.sign_in),
                web.post("/sign-out", guard.sign_out),
                web.get("/api/session", guard.session),
                web.post(r"/api/devices/{device}/dismiss/{number:[0-9]{1,16}}", self.dismiss),
                web.get("/api/updates", self.updates),
                web.post(f"/api/devices/{{device}}/{{name:{ALLOWED_COMMANDS}}}", self.send_command),
            ]
        )
        return app

    async def updates(self, request: web.Request) -> web.WebSocketResponse:
        if self._tab_slots.locked():
            raise web.HTTPServiceUnavailable(text=f"{MAX_TABS} tabs are open already")
        async with self._tab_slots:
            tab = web.WebSocketResponse(heartbeat=20, max_msg_size=MAX_BYTES, compress=False)
            await tab.prepare(request)
            await tab.send_json({"has_password": self._guard.has_password})
            view, refocused = View(self._client, self._feed, self._outstanding), asyncio.Event()
            admitted = partial(self._guard.admits, request)
            pushing = asyncio.create_task(_push(tab, view, refocused, admitted))
            try:
                async for message in tab:
                    if message.type is WSMsgType.TEXT:
                        with suppress(RefusalError):
                            view.set_focus(_decode(message.data, Focus))
                            refocused.set()
            finally:
                pushing.cancel()
        return tab

    async def send_command(self, request: web.Request) -> web.Response:
        """Answers 200 with the device's response, or 202 for a label that is pending.

        A label that meets another gets 409, with that one as JSON. Other errors are plain text.
        """
        device, name = request.match_info["device"], request.match_info["name"]
        try:
            fields = _decode(await request.read(), dict[str, Any])
            command = make_command(name, fields)
        except RefusalError as error:
            raise web.HTTPBadRequest(text=str(error)) from error
        if self._command_slots.locked():
            raise web.HTTPServiceUnavailable(text="too many requests are waiting; try again")
        try:
            async with self._command_slots:
                await self._settled()
                if isinstance(command, Label):
                    future = self._threads.submit(self._outstanding.send, device, command)
                else:
                    future = self._threads.submit(self._client.ask, device, command)
                response = await asyncio.wrap_future(future)
        except PendingConflictError as error:
            return web.json_response(body=msgspec.json.encode(error.answer), status=409)
        except DeniedError as error:
            # A visitor cannot change the login, so the client's advice to do so is left out.
            text = f"The dashboard's login may not send {name}: the broker's ACL does not allow it."
            raise web.HTTPForbidden(text=text) from error
        except ClientError as error:
            if isinstance(error, CommandFailedError) and (label := error.response.conflict):
                return web.json_response(body=msgspec.json.encode(label), status=409)
            raise web.HTTPConflict(text=str(error)) from error
        if response is None:
            return web.json_response({"status": "pending"}, status=202)
        return web.json_response(body=msgspec.json.encode(response))

    async def dismiss(self, request: web.Request) -> web.Response:
        self._outstanding.dismiss(request.match_info["device"], int(request.match_info["number"]))
        return web.Response(status=204)

    async def _settled(self) -> None:
        while self._client.settling:
            await asyncio.sleep(UPDATE_SECONDS)


def _decode(text: str | bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RefusalError(str(error)) from error


async def _push(
    tab: web.WebSocketResponse, view: View, refocused: asyncio.Event, admitted: Callable[[], bool]
) -> None:
    """Send the tab its updates, from when it first sets its focus until it is signed out."""
    await refocused.wait()
    with suppress(ConnectionError):
        while admitted():
            refocused.clear()
            if update := view.next_update():
                await tab.send_str(msgspec.json.encode(update).decode())
            with suppress(TimeoutError):
                async with asyncio.timeout(UPDATE_SECONDS):
                    await refocused.wait()
        await tab.close()
