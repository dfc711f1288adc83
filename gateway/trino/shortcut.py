"""A way past ASGI for the commonest exchange: a poll like the one before, answered by a page that fits one read.

A short query is one POST and five or six such polls, so their cost is the relay's cost. Here a poll takes two callbacks
and no task. Whatever else happens, it is handed over to the application, with its connection to the engine.
"""

from __future__ import annotations

import re
from http import HTTPStatus
from typing import NamedTuple

from uvicorn import Config
from uvicorn.server import ServerState

from gateway.trino.engine import Connection
from gateway.trino.headers import FRAMING, first, header_lines
from gateway.trino.listener import ClientConnection
from gateway.trino.pages import Address, Body, address_in
from gateway.trino.proxy import SENT_ON, Proxy

_POLL = re.compile(rb"GET (/v1/statement/[\w/]+) HTTP/1\.1\r\n")
_END_OF_HEAD = b"\r\n\r\n"


class _Poll(NamedTuple):
    request: bytes
    address: Address
    connection: Connection


class PollingClient(ClientConnection):
    def __init__(self, config: Config, state: ServerState, proxy: Proxy) -> None:
        super().__init__(config, state, proxy.settings, proxy.name)
        self._proxy = proxy
        self._usual: bytes | None = None  # the header lines of this client's last poll
        self._forwarded = b""  # what the application made of them
        self._poll: _Poll | None = None

    def data_received(self, data: bytes) -> None:
        self._hand_over()
        line = _POLL.match(data) if self.between_requests and not self._proxy.retiring else None
        if line is None:
            super().data_received(data)
        elif data[line.end() :] != self._usual:
            super().data_received(data)
            self._learn(data, data[line.end() :])
        elif not self._send(line, data):
            super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._hand_over()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self._hand_over()
        super().shutdown()

    def _learn(self, data: bytes, lines: bytes) -> None:
        """The parser has just been given `data`. Its header lines are of use if it was one whole, plain request."""
        if not lines.endswith(_END_OF_HEAD) or data.count(_END_OF_HEAD) > 1 or self.transport.is_closing():
            return
        if not self.cycle.keep_alive or first(self.headers, *FRAMING):
            return
        route = self._proxy.route(self.scope)
        if not route.changes_origin:
            self._usual, self._forwarded = lines, header_lines(route.request_headers(self.headers, for_page=True))

    def _send(self, line: re.Match[bytes], request: bytes) -> bool:
        address = address_in(line[1].decode())
        connection = address and self._proxy.engine.idle_connection()
        if not (address and connection):
            return False
        connection.get(line[0] + self._forwarded, self._answered)
        self._poll = _Poll(request, address, connection)
        self._unset_keepalive_if_required()
        if self._proxy.tracker:
            self._proxy.tracker.asked(address)
        return True

    def _answered(self, answer: bytes) -> None:
        """`answer` is the engine's first read, head and all."""
        if self._poll is None:
            return
        _, address, connection = self._poll
        if connection.status != HTTPStatus.OK or not connection.reusable:
            self._hand_over()
            return
        self._poll = None
        page = Body(connection.headers)
        page.feed(connection.take())
        if self._proxy.tracker:
            self._proxy.tracker.polled(address, page.text, connection.headers)
        if not self.transport.is_closing():
            self.transport.write(answer)
        self._proxy.engine.release(connection)
        self.on_response_complete()

    def _hand_over(self) -> None:
        if poll := self._poll:
            self._poll, self.app_state = None, {SENT_ON: poll.connection}
            super().data_received(poll.request)
            self.app_state = {}
