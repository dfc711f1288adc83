"""An HTTP receiver. Its answers may quote what was sent, so errors name only the status."""

from __future__ import annotations

import ssl
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import httpx
import orjson

from lineage.export.outage import ExportError
from lineage.export.refusals import Refused
from lineage.export.settings import ReceiverSettings

HEADERS = {"Content-Type": "application/json", "User-Agent": "lineage-gateway"}
_MAY_BE_THE_BODY = (400, 413, 422, 500)  # Marquez and DataHub answer 500 to an event that they cannot store.
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def origin(url: str) -> str:
    """A URL without its login, path and query, any of which may be a credential."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def exchange(client: httpx.Client, method: str, url: str, body: Any) -> httpx.Response:
    try:
        return client.request(method, url, content=None if body is None else orjson.dumps(body))
    except httpx.ConnectError as error:
        raise ExportError(f"cannot connect to {origin(url)}: {error}") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ExportError(f"no answer from {origin(url)}: {type(error).__name__}") from None


def refusal(url: str, response: httpx.Response) -> str:
    return f"{origin(url)} answers {response.status_code} {_PHRASES.get(response.status_code, '')}".rstrip()


def failure(message: str, status: int, headers: Mapping[str, str]) -> ExportError:
    """A server that says when to come back is speaking of itself, whatever its status."""
    asked = headers.get("Retry-After", "")
    if status in _MAY_BE_THE_BODY and not asked:
        return Refused(message, blames_body=status != 500)
    return ExportError(message, float(asked) if asked.isdecimal() else 0.0)


class Receiver:
    """The API under `/api/v1` of the server that the settings' `section` names."""

    def __init__(self, section: str, settings: ReceiverSettings) -> None:
        assert settings.url is not None
        url = urlsplit(settings.url)
        root = url.path.rstrip("/").removesuffix("/api/v1/lineage").removesuffix("/api/v1").removesuffix("/api")
        self._section = section
        self._origin = origin(settings.url)
        self._base = url._replace(path=f"{root}/api/v1", query="", fragment="").geturl()
        headers = dict(HEADERS)
        if settings.token:
            headers["Authorization"] = f"Bearer {settings.token}"
        try:
            verify = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise ExportError(f"{section}.ca_file: {error.strerror}") from None
        self._query = f"?{url.query}" if url.query else ""
        self._client = httpx.Client(headers=headers, timeout=settings.timeout_seconds, verify=verify)

    def request(self, method: str, path: str, body: Any = None, *, expect: tuple[int, ...] = ()) -> httpx.Response:
        """A response that succeeded, or whose status the caller `expect`s."""
        url = self._base + path + ("" if "?" in path else self._query)
        response = exchange(self._client, method, url, body)
        if response.is_success or response.status_code in expect:
            return response
        raise self._failure(response)

    def json(self, response: httpx.Response) -> dict[str, Any]:
        try:
            body = orjson.loads(response.content)
        except orjson.JSONDecodeError:
            body = None
        if not isinstance(body, dict):
            raise ExportError(f"{self._origin} does not answer in JSON; check {self._section}.url")
        return body

    def close(self) -> None:
        self._client.close()

    def _failure(self, response: httpx.Response) -> ExportError:
        status = response.status_code
        message = refusal(self._origin, response)
        if status in (401, 403):
            return ExportError(f"{message}; check {self._section}.token")
        if status in (404, 405) or response.is_redirect:
            return ExportError(f"{message}; check {self._section}.url")
        return failure(message, status, response.headers)
