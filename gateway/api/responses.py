"""JSON replies and problem documents (RFC 9457)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

import orjson
from starlette.responses import Response, StreamingResponse

from lineage.model.errors import LineageError

PROBLEM_TYPE = "application/problem+json"

_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_HEADERS_BY_STATUS = {202: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


def json_response(body: Any) -> Response:
    return Response(orjson.dumps(body), headers=_PRIVATE, media_type="application/json")


def csv_response(chunks: Iterable[bytes], file_name: str, headers: Mapping[str, str]) -> Response:
    headers = {**_PRIVATE, **headers, "Content-Disposition": f'attachment; filename="{file_name}"'}
    return StreamingResponse(chunks, headers=headers, media_type="text/csv; charset=utf-8")


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Any) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail, **members}
    headers = {**_PRIVATE, **_HEADERS_BY_STATUS.get(status, {}), **(headers or {})}
    return Response(orjson.dumps(body), status, headers, PROBLEM_TYPE)


def problem_for(error: LineageError) -> Response:
    return problem(error.status, str(error), **error.members)
