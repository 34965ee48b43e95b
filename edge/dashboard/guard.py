"""Access control for the dashboard: origin and host checks, and the password.

Cross-site requests are refused by their Origin header. Without a password, the Host header must
be loopback, which stops DNS rebinding. With a password any Host is allowed, since the browser
sends the session cookie only to the host name at which the user signed in.
"""

import hmac
import ipaddress
import secrets
import time
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from edge.errors import RefusalError

MIN_PASSWORD = 8
RETRY_SECONDS = 1.0  # after a wrong password, from anyone
SESSION_SECONDS = 30 * 86400
MAX_SESSIONS = 1000

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-cache",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_password(path: Path) -> str:
    try:
        password = path.read_text("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise RefusalError(f"{path}: the password must be UTF-8 text") from None
    if len(password) < MIN_PASSWORD or not password.isprintable():
        raise RefusalError(f"{path}: it must hold one line of at least {MIN_PASSWORD} characters")
    return password


class Guard:
    """The page and its scripts hold no data and are public. Paths under /api/ need the password."""

    def __init__(self, password: str | None, port: int) -> None:
        self._password, self._retry_at = password, 0.0
        self._cookie = f"enose-{port}"  # browsers share cookies between a host's ports
        self._sessions: dict[str, float] = {}  # token -> when it ends, oldest first

    @property
    def has_password(self) -> bool:
        return self._password is not None

    def admits(self, request: web.Request) -> bool:
        """Whether its sender is signed in at this moment, or need not be."""
        ends = self._sessions.get(request.cookies.get(self._cookie, ""), 0.0)
        return self._password is None or time.monotonic() < ends

    async def session(self, _request: web.Request) -> web.Response:
        """Lets the page test whether it is signed in: a failed WebSocket gives no status code."""
        return web.Response(status=204)

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._password is None and not is_loopback(_host_name(request)):
            raise web.HTTPForbidden(text="use localhost, or start it with --password-file")
        origin = request.headers.get("Origin")
        has_effects = request.method not in ("GET", "HEAD") or "Upgrade" in request.headers
        own_origins = (f"http://{request.host}", f"https://{request.host}")
        if (has_effects or origin is not None) and origin not in own_origins:
            raise web.HTTPForbidden(text="requests from other sites are refused")
        if request.path.startswith("/api/") and not self.admits(request):
            raise web.HTTPUnauthorized(text="sign in first")
        return await handler(request)

    async def sign_in(self, request: web.Request) -> web.Response:
        """The body is the password."""
        given = (await request.read()).decode(errors="replace").strip()
        if time.monotonic() < self._retry_at:
            raise web.HTTPTooManyRequests(text="Too many tries. Wait a second.")
        if self._password is None or not _constant_time_equal(given, self._password):
            self._retry_at = time.monotonic() + RETRY_SECONDS
            raise web.HTTPUnauthorized(text="That is not the password.")
        token = secrets.token_urlsafe(32)
        self._sessions[token] = time.monotonic() + SESSION_SECONDS
        if len(self._sessions) > MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        response = web.Response(status=204)
        response.set_cookie(
            self._cookie,
            token,
            max_age=SESSION_SECONDS,
            httponly=True,
            samesite="Strict",
            secure=request.headers["Origin"].startswith("https:"),
        )
        return response

    async def sign_out(self, request: web.Request) -> web.Response:
        """End this browser's session, for any copy of its cookie too."""
        self._sessions.pop(request.cookies.get(self._cookie, ""), None)
        response = web.Response(status=204)
        response.del_cookie(self._cookie)
        return response


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _host_name(request: web.Request) -> str:
    try:
        return request.url.host or ""
    except ValueError:
        return ""


def _constant_time_equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
