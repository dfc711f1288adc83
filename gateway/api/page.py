"""The web page and its files, which `make web` builds from web/. They hold no data, so they need no token."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from hashlib import blake2b
from importlib.resources import files
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types layout formatter"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # A browser asks each time, so an upgrade never leaves it with a mix of files.
}
# The system's own table may lack a type or have it wrong, and `nosniff` would then stop the page.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".woff2": "font/woff2",
    ".txt": "text/plain",
}


def routes() -> list[Route]:
    """One route a file, so no path in a request ever reaches the file system."""
    return [
        Route("/" if file.name == "index.html" else f"/static/{file.name}", _serving(file.read_bytes(), media_type))
        for file in files(__package__).joinpath("static").iterdir()
        if (media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix))
    ]


def _serving(body: bytes, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    tag = f'W/"{blake2b(body, digest_size=8).hexdigest()}"'
    headers = _HEADERS | {"ETag": tag}

    async def respond(request: Request) -> Response:
        if tag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(body, headers=headers, media_type=media_type)

    return respond
