"""The page's files. They are read once and served from memory."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from aiohttp import web

STATIC = Path(__file__).parent / "static"
STYLE_SHEETS = ("base.css", "parts.css", "charts.css", "uplot/uPlot.min.css")  # joined as all.css
TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def routes() -> list[web.RouteDef]:
    files = [file for file in STATIC.rglob("*") if file.suffix in (".js", ".svg")]
    return [
        _route("/", ["index.html"]),
        _route("/static/all.css", STYLE_SHEETS),
        *(_route(f"/static/{file.relative_to(STATIC)}", [file]) for file in files),
    ]


def _route(path: str, parts: Sequence[str | Path]) -> web.RouteDef:
    body = b"".join((STATIC / part).read_bytes() for part in parts)
    kind, etag = TYPES[Path(parts[0]).suffix], f'"{zlib.crc32(body):x}"'

    async def serve(request: web.Request) -> web.Response:
        if request.headers.get("If-None-Match") == etag:
            return web.Response(status=304, headers={"ETag": etag})
        return web.Response(body=body, content_type=kind, charset="utf-8", headers={"ETag": etag})

    return web.get(path, serve)
