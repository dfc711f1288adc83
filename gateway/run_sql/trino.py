"""`run_sql` on Trino. It follows the pages itself, because the client's cursor can neither stop at a time nor begin a
transaction that is read-only."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import trino.auth
import trino.client
import trino.constants
import trino.exceptions

from gateway.errors import GatewayError, one_line
from gateway.run_sql.engine import CONNECT_SECONDS, Limits, NotAGateway, QueryFailed, Result, timed_out
from lineage.model.names import Dialect
from lineage_client.drivers.trino import announces_gateway

_ERRORS = (trino.exceptions.Error, trino.exceptions.HttpError, OSError)


class TrinoEngine:
    """The URL is `http://user@host:port/catalog/schema`, and its path is optional."""

    dialect: Dialect = "trino"

    def __init__(self, url: str) -> None:
        try:
            self._url = urlsplit(url)
            self._port = self._url.port or (443 if self._url.scheme == "https" else 80)
        except ValueError:
            raise GatewayError("--sql: the URL is not valid; percent-encode any / ? # or @ in a password") from None
        if not (self._url.username and self._url.hostname):
            raise GatewayError("--sql: Trino needs a user, as in http://USER@HOST:8543/CATALOG/SCHEMA")
        if self._url.password and self._url.scheme != "https":
            raise GatewayError("--sql: Trino takes a password only over https://")

    async def check(self) -> list[str]:
        with self._request():  # No query is sent, since it could wait in a queue for longer than an MCP client does.
            return []  # Trino's access control does not tell what a login may do.

    async def run(self, sql: str, limits: Limits) -> Result:
        return await asyncio.to_thread(self._run, sql, limits)

    def _run(self, sql: str, limits: Limits) -> Result:
        with self._request() as request:
            _follow(request, "START TRANSACTION READ ONLY", Limits(1, 3 * CONNECT_SECONDS))
            if request.transaction_id == "NONE":
                raise QueryFailed("Trino did not start a transaction.")
            try:
                return _follow(request, sql, limits)
            finally:
                with suppress(GatewayError, *_ERRORS):  # Trino ends a transaction that is left idle.
                    _follow(request, "ROLLBACK", Limits(1, CONNECT_SECONDS))

    @contextmanager
    def _request(self) -> Iterator[Any]:
        url, user = self._url, unquote(self._url.username or "")
        catalog, _, schema = map(unquote, url.path.strip("/").partition("/"))
        session = trino.client.ClientSession(
            user,
            catalog=catalog or None,
            schema=schema or None,
            source="lineage-gateway mcp",
            transaction_id="NONE",
            encoding=[],
        )
        login = trino.auth.BasicAuthentication(user, unquote(url.password)) if url.password else None
        with trino.client.TrinoRequest.http.Session() as http:
            request = trino.client.TrinoRequest(
                url.hostname or "",
                self._port,
                session,
                http_session=http,
                http_scheme=url.scheme,
                auth=login,
                max_attempts=1,
                request_timeout=CONNECT_SECONDS,
            )
            try:
                if not announces_gateway(request):
                    raise NotAGateway
                yield request
            except trino.exceptions.TrinoQueryError as error:
                raise QueryFailed(f"{error.message} ({error.error_name})") from None
            except _ERRORS as error:
                raise GatewayError(f"--sql: cannot use Trino: {one_line(error)}") from None


def _follow(request: Any, sql: str, limits: Limits) -> Result:
    """Send a statement, and read its pages until they end or a limit is passed."""
    deadline = time.monotonic() + limits.seconds
    response = request.post(sql)
    columns: list[str] = []
    rows: list[list[Any]] = []
    while True:
        request.transaction_id = response.headers.get(
            trino.constants.HEADER_STARTED_TRANSACTION, request.transaction_id
        )
        page = request.process(response)
        columns = columns or [column["name"] for column in page.columns or ()]
        rows += page.rows or ()
        if not page.next_uri:
            break
        if len(rows) > limits.rows:
            request.delete(page.next_uri)
            break
        if time.monotonic() > deadline:
            request.delete(page.next_uri)
            raise timed_out(limits)
        response = request.get(page.next_uri)
    return Result(page.id, columns, rows[: limits.rows + 1])
