"""Reads the body of a request, within a size and a time."""

from __future__ import annotations

import asyncio
from http import HTTPStatus

import orjson
from starlette.requests import ClientDisconnect, Request

from lineage.model.errors import BadParameter, LineageError, bad_parameter

MAX_JSON_BYTES = 8 << 20

_BODY_SECONDS = 30


class Refusal(LineageError):
    def __init__(self, status: HTTPStatus, detail: str) -> None:
        super().__init__(detail)
        self.status = status


async def read_body(request: Request, most_bytes: int, too_large: Refusal) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > most_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Refusal(HTTPStatus.REQUEST_TIMEOUT, "The body stopped coming.") from None
    return bytes(body)


async def read_members(request: Request) -> list[tuple[str, str]]:
    """The members of a JSON object of texts. A null counts as left out."""
    too_large = Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A body may have {MAX_JSON_BYTES >> 20} MiB.")
    try:
        members = orjson.loads(await read_body(request, MAX_JSON_BYTES, too_large))
    except orjson.JSONDecodeError as error:
        raise BadParameter(f"The body is not JSON: {error}") from None
    if not isinstance(members, dict):
        raise BadParameter("The body must be a JSON object.")
    for name, value in members.items():
        if not isinstance(value, str | None):
            raise bad_parameter(name, "must be a string")
    return [(name, value) for name, value in members.items() if value is not None]
