"""The client's side of a connection: uvicorn's HTTP/1.1, with the bounds that it leaves to a proxy in front of it.

uvicorn has no public hook for those bounds, so this file and `shortcut.py` extend its protocol class, and its version
is pinned exactly. tests/gateway/trino/test_uvicorn_pin.py lists what they rely on.
"""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any, cast

import httptools
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState

from gateway import figures, sockets
from gateway.trino.headers import header_lines, without
from gateway.trino.settings import TrinoSettings

MAX_HEAD_BYTES = 8 << 20  # Trino's own limit is 2 MB unless raised, and it is Trino that should refuse
_LINGER_SECONDS = 5  # for an answer whose client has gone: it may still bring the query's outcome
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
_FULL = b"HTTP/1.1 503 Service Unavailable\r\ncontent-length: %d\r\nconnection: close\r\n\r\n%b"


class _TurnedAway(asyncio.Protocol):
    """Answers 503, which clients retry. The client closes: closing with its request unread would lose the answer."""

    def __init__(self, transport: asyncio.Transport, settings: TrinoSettings) -> None:
        text = b"lineage-gateway: max_connections (%d) is reached\n" % settings.max_connections
        self._answer = _FULL % (len(text), text)
        self._transport = transport
        self._deadline = asyncio.get_running_loop().call_later(settings.handshake_seconds, transport.abort)

    def data_received(self, data: bytes) -> None:
        self._transport.write(self._answer)
        self._answer = b""

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()


class _Coalescing:
    """Holds a response's head back for one turn of the loop, so that a small page is one packet and one wake-up."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._head: bytes | None = None
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
            self._loop.call_soon(self._send, b"")
        else:
            self._send(data)

    def close(self) -> None:
        self._send(b"")
        self._transport.close()

    def _send(self, data: bytes) -> None:
        data, self._head = (self._head or b"") + data, b""
        if data and not self.is_closing():
            self._transport.write(data)


class ClientConnection(HttpToolsProtocol):
    def __init__(self, config: Config, state: ServerState, settings: TrinoSettings, upstream: str) -> None:
        super().__init__(config, state, {})
        self._upstream = upstream
        self.access_log = False  # a path may be a nextUri, which works without credentials
        self._settings = settings
        self._head_deadline: asyncio.TimerHandle | None = None
        self._task: asyncio.Task[None] | None = None
        self._in_head = self._in_body = False
        self._unparsed = 0  # bytes since the parser last gave a whole head or a piece of a body

    @property
    def between_requests(self) -> bool:
        """A request has been answered, nothing of the next has come, and the client is reading."""
        answered = self.cycle is not None and self.cycle.response_complete
        return answered and not (self._in_head or self._in_body or self.flow.write_paused)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        figures.count("connections_accepted", self._upstream)
        with suppress(OSError, AttributeError):  # already reset
            sockets.tune(transport.get_extra_info("socket"), self._settings.keepalive_seconds)
        if len(self.connections) >= self._settings.max_connections:
            figures.count("logins_refused", self._upstream, "full")
            transport.set_protocol(_TurnedAway(transport, self._settings))
            return
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_awaiting_head()
        if self._task and not self._task.done():
            self.loop.call_later(_LINGER_SECONDS, self._task.cancel)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._unparsed += len(data)
        try:
            while data:
                data = self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("lineage-gateway: this is not a valid HTTP/1.1 request\n")
            return
        if self._unparsed > MAX_HEAD_BYTES:
            self.transport.write(_TOO_LARGE)
            self.transport.close()
        elif (
            (self._in_head or self._unparsed)
            and not self._in_body
            and (self.cycle is None or self.cycle.response_complete)
        ):
            self._await_head()

    def _parse(self, data: bytes) -> bytes:
        """Returns what must be parsed again.

        At an offer of h2c the parser stops short of the body. The offer is declined by reading the request without it.
        """
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            method = self.parser.get_method()
            if method in (b"CONNECT", b"PRI"):
                raise httptools.HttpParserError from None
            lines = header_lines(without(self.headers, b"upgrade"))
            self.parser = httptools.HttpRequestParser(self)
            return b"%s %s HTTP/1.1\r\n%s%s" % (method, self.url, lines, data[upgrade.args[0] :])
        return b""

    def on_message_begin(self) -> None:
        self._in_head = True
        super().on_message_begin()

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._in_body:  # uvicorn would pass a trailer off as a header
            super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._stop_awaiting_head()
            self._in_head, self._in_body, self._unparsed = False, True, 0
            super().on_headers_complete()
            self.cycle.transport = cast(asyncio.Transport, _Coalescing(self.transport, self.loop))

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._in_body:
            self._in_body, self._unparsed = False, 0
            super().on_message_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._task = self.loop.create_task(cycle.run_asgi(app))
        self._task.add_done_callback(self.tasks.discard)
        self.tasks.add(self._task)

    def _await_head(self) -> None:
        if self._head_deadline is None:
            self._head_deadline = self.loop.call_later(self._settings.handshake_seconds, self.transport.abort)

    def _stop_awaiting_head(self) -> None:
        if self._head_deadline:
            self._head_deadline.cancel()
            self._head_deadline = None
