"""The ASGI application: every request goes to the engine, and the tracker is shown those that belong to a query."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from starlette.types import Receive, Scope, Send

from gateway import figures
from gateway.trino.engine import Connection, Engine, EngineError
from gateway.trino.forwarding import Origin, Route
from gateway.trino.headers import FRAMING, Headers, first, without
from gateway.trino.pages import Address, Body, address_in, is_submission, read_page, refusal
from gateway.trino.settings import TrinoSettings
from gateway.trino.submission import Submission
from gateway.trino.tracker import Tracker
from lineage.journal import Refused

logger = logging.getLogger(__name__)

SENT_ON = "sent_on"  # in a scope's state: the connection on which the request has already gone to the engine

# Added to the reply to `/v1/info`. `lineage_client` labels only for an address that has it.
_ANNOUNCEMENT = (b"x-lineage-gateway", b"on")
_CANCEL_SECONDS = 1  # for the engine to say whether a cancel came in time


class _ClientGone(Exception):
    pass


class Proxy:
    def __init__(self, name: str, settings: TrinoSettings, engine: Engine, tracker: Tracker | None) -> None:
        self.name = name
        self.settings = settings
        self.engine = engine
        self.tracker = tracker
        self.stopping = False
        self.retiring = False  # Another relay has the port, and each answer closes its connection.

    def route(self, scope: Mapping[str, Any]) -> Route:
        peer = scope["client"][0] if scope["client"] else "unknown"
        return Route(self.settings, _client_origin(scope), self.engine.origin, peer)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = _Exchange(self, scope, receive, send)
        if self.stopping and exchange.submits:
            figures.count("logins_refused", self.name, "stopping")
            await exchange.fail(HTTPStatus.SERVICE_UNAVAILABLE, "shutting down")
            return
        try:
            await exchange.run(scope["state"].get(SENT_ON))
        except asyncio.CancelledError:  # the relay stops or the client has gone; uvicorn would log a crash
            await exchange.fail(HTTPStatus.SERVICE_UNAVAILABLE, "shutting down")
        except _ClientGone:
            await exchange.fail(HTTPStatus.REQUEST_TIMEOUT, "the body of the request stopped coming")
        except EngineError as error:
            message = f"the upstream {self.name!r} at {self.engine.origin.host.decode()} {error}"
            logger.warning("%s", message)
            figures.count("upstream_failures", self.name)
            await exchange.fail(HTTPStatus.BAD_GATEWAY, message)  # clients retry a 502, and give up on a 500


class _Exchange:
    """One request and its answer."""

    def __init__(self, proxy: Proxy, scope: Scope, receive: Receive, send: Send) -> None:
        self._engine, self._tracker, self._settings = proxy.engine, proxy.tracker, proxy.settings
        self._upstream = proxy.name
        self._receive, self._send = receive, send
        self._method: str = scope["method"]
        self._target: bytes = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
        self._address = address_in(scope["path"])
        self.submits = is_submission(self._method, scope["path"])
        self._submission = Submission(scope["headers"]) if self.submits and self._tracker else None
        self._route = proxy.route(scope)
        self._headers = self._route.request_headers(scope["headers"], self.submits or self._address is not None)
        self._answering = False

    async def run(self, sent_on: Connection | None) -> None:
        if self._tracker and self._address and self._method != "DELETE":
            self._tracker.asked(self._address)
        connection = sent_on or await self._engine.acquire()
        try:
            if not sent_on:
                await self._forward_request(connection)
            await connection.response()
            await self._forward_response(connection)
        finally:
            self._engine.release(connection)

    async def fail(self, status: HTTPStatus, message: str) -> None:
        """Once an answer has begun, leaving it unfinished closes the connection, which the client sees as a fault."""
        if not self._answering:
            headers = [(b"content-type", b"text/plain; charset=utf-8"), (b"connection", b"close")]
            await self._send_own(status, headers, f"lineage-gateway: {message}\n".encode())

    async def _forward_request(self, connection: Connection) -> None:
        has_body = first(self._headers, *FRAMING) is not None
        data, more = await self._from_client() if has_body else (b"", False)
        connection.request(self._method, self._target, self._headers)
        await connection.write(data, more)
        while more and not connection.status:
            data, more = await self._from_client()
            await connection.write(data, more)

    async def _from_client(self) -> tuple[bytes, bool]:
        try:
            async with asyncio.timeout(self._settings.handshake_seconds):
                message = await self._receive()
        except TimeoutError:
            raise _ClientGone from None
        if message["type"] != "http.request":
            raise _ClientGone
        if self._submission:
            self._submission.feed(message["body"])
        return message["body"], message["more_body"]

    async def _forward_response(self, connection: Connection) -> None:
        polls = self._address is not None and self._method == "GET"
        if connection.status != HTTPStatus.OK or not (self.submits or polls):
            await self._track_status(connection.status)
            await self._stream(connection, None)
        elif self._submission or self._route.changes_origin:
            await self._forward_whole_page(connection)
        else:
            await self._stream(connection, Body(connection.headers) if self._tracker else None)

    async def _stream(self, connection: Connection, page: Body | None) -> None:
        await self._start(connection.status, self._route.response_headers(connection.headers))
        more = True
        while more:
            data = await connection.read()
            more = not connection.drained
            if page and not more and not page.only_brings_rows:
                # An outcome is in the journal before its client has it.
                page.feed(data)
                self._track_page(page.text, connection.headers)
                page = None
            await self._send({"type": "http.response.body", "body": data, "more_body": more})
            if page:
                page.feed(data)  # while the client reads
        if page:
            self._track_page(page.text, connection.headers)

    async def _forward_whole_page(self, connection: Connection) -> None:
        sent, text = await _read_whole(connection)
        headers = self._route.response_headers(connection.headers)
        if self._submission and self._submission.is_long:
            with suppress(Exception):  # Nothing is journalled here. The tracker will meet the same fault, and decide.
                await asyncio.to_thread(self._submission.sql)
        try:
            self._track_page(text, connection.headers)
            replacement = self._route.page(text) if text and self._route.changes_origin else None
        except Refused as refused:
            await self._refuse(refused, text, headers)
            return
        if replacement is None:
            await self._start(connection.status, headers)
            await self._send({"type": "http.response.body", "body": sent})
        else:
            await self._send_own(connection.status, headers, replacement)

    async def _refuse(self, refused: Refused, first_page: bytes | None, headers: Headers) -> None:
        """Trino runs nothing until it is polled, so it is enough that the client never learns where to poll."""
        if first_page and read_page(first_page):
            await self._send_own(HTTPStatus.OK, headers, refusal(first_page, str(refused)))
        else:
            await self.fail(HTTPStatus.INTERNAL_SERVER_ERROR, f"{refused.cause}, and on_full is refuse")

    def _track_page(self, text: bytes | None, headers: Headers) -> None:
        if self._tracker and self._submission:
            self._tracker.accepted(self._submission, text, headers)
        elif self._tracker and self._address:
            self._tracker.polled(self._address, text, headers)

    async def _track_status(self, status: int) -> None:
        if self.submits and status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            figures.count("logins_refused", self._upstream, "denied")
        if not (self._tracker and self._address):
            return
        if self._method == "DELETE" and status == HTTPStatus.NO_CONTENT:
            self._tracker.cancelled(self._address, await self._page_after_cancel(self._tracker, self._address))
        elif self._method == "GET" and status == HTTPStatus.NOT_FOUND:
            self._tracker.not_found(self._address)

    async def _page_after_cancel(self, tracker: Tracker, address: Address) -> bytes | None:
        """The engine answers a cancel with 204 even if the query has finished. Its next page tells if it had."""
        if not tracker.may_have_finished(address):
            return None
        with suppress(EngineError, TimeoutError):
            async with asyncio.timeout(_CANCEL_SECONDS):
                return await self._fetch_page()
        return None

    async def _fetch_page(self) -> bytes | None:
        connection = await self._engine.acquire()
        try:
            connection.request("GET", self._target, without(self._headers, *FRAMING))
            await connection.write(b"", more=False)
            await connection.response()
            return (await _read_whole(connection))[1]
        finally:
            self._engine.release(connection)

    async def _start(self, status: int, headers: Headers) -> None:
        self._answering = True
        if self._tracker and self._target == b"/v1/info":
            headers = [*headers, _ANNOUNCEMENT]
        if status == HTTPStatus.NOT_MODIFIED:  # uvicorn would wait for a body of the cached one's length
            headers = without(headers, b"content-length")
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def _send_own(self, status: int, headers: Headers, body: bytes) -> None:
        headers = without(headers, b"content-length", b"content-encoding")
        await self._start(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self._send({"type": "http.response.body", "body": body})


async def _read_whole(connection: Connection) -> tuple[bytes, bytes | None]:
    """A body as the engine sent it, and decompressed."""
    pieces, body = [], Body(connection.headers)
    while not connection.drained:
        pieces.append(await connection.read())
        body.feed(pieces[-1])
    return b"".join(pieces), body.text


def _client_origin(scope: Mapping[str, Any]) -> Origin:
    """Where the client reached the gateway: by its Host header, or else by the socket."""
    if not (host := first(scope["headers"], b"host")):
        address, port = scope["server"]
        host = (f"[{address}]:{port}" if ":" in address else f"{address}:{port}").encode()
    return Origin(scope["scheme"].encode(), host)
