"""A streaming HTTP/1.1 client for one engine.

General clients decode bodies, cap headers far below Trino's 2 MB, and cost more than the rest of the relay together.
"""

from __future__ import annotations

import asyncio
import os
import ssl
import time
from collections.abc import Callable
from typing import cast
from urllib.parse import urlsplit

import httptools

from gateway import figures, sockets
from gateway.trino.forwarding import Origin
from gateway.trino.headers import FRAMING, Headers, first, header_lines
from gateway.trino.settings import TrinoSettings
from lineage.model.upstream import Upstream

_READ_AHEAD = 1 << 20
_IDLE_SECONDS = 20  # well below the idle limits of Trino and of load balancers, whose close could cross a request


class EngineError(Exception):
    """The engine cannot be reached or broke off. The message holds no path, since a path is a credential."""


class Connection(asyncio.Protocol):
    """Carries one exchange at a time. The `on_` methods are the parser's callbacks."""

    status: int  # 0 until the head of the response is whole
    headers: Headers

    def __init__(self, open_transports: set[asyncio.BaseTransport]) -> None:
        self._open_transports = open_transports
        self._waiter: asyncio.Future[None] | None = None
        self._loop = asyncio.get_running_loop()  # kept, as each such call asks the kernel for the process id
        self._answered: Callable[[bytes], None] | None = None
        self._failure: str | None = None
        self._write_paused = False
        self._chunks: list[bytes] = []
        self._buffered = 0
        self._parser = httptools.HttpResponseParser(self)
        self._bodiless = False
        self._keep_alive = False
        self._request_complete = False
        self._response_complete = True

    @property
    def reusable(self) -> bool:
        complete = self._request_complete and self._response_complete
        return complete and self._keep_alive and not self._failure and not self._transport.is_closing()

    @property
    def drained(self) -> bool:
        return self._response_complete and not self._chunks

    def request(self, method: str, target: bytes, headers: Headers) -> None:
        """The head goes out with the first `write`, which a request without a body needs too."""
        self._begin(bodiless=method == "HEAD")
        self._chunked = first(headers, b"transfer-encoding") is not None
        self._unsent = b"%s %s HTTP/1.1\r\n%s" % (method.encode(), target, header_lines(headers))

    def get(self, request: bytes, answered: Callable[[bytes], None]) -> None:
        """Send a whole GET. `answered` is called once: with the first read, or with nothing if the engine closes."""
        self._transport.write(request)
        self._begin(bodiless=False)
        self._request_complete, self._answered = True, answered

    async def write(self, data: bytes, more: bool) -> None:
        """Send a piece of the body. An engine that has answered already, as with 401, is sent no more."""
        if self.status:
            return
        if self._chunked:
            data = (b"%x\r\n%s\r\n" % (len(data), data) if data else b"") + (b"" if more else b"0\r\n\r\n")
        if not self._transport.is_closing():
            self._transport.write(self._unsent + data)
        self._unsent, self._request_complete = b"", not more
        while self._write_paused and not self.status:
            await self._wait()

    async def response(self) -> None:
        while not self.status:
            await self._wait()

    async def read(self) -> bytes:
        """All of the body that has come since the last call."""
        while not self._chunks and not self._response_complete:
            await self._wait()
        return self.take()

    def take(self) -> bytes:
        data = b"".join(self._chunks)
        if self._buffered > _READ_AHEAD and not self._failure:
            self._transport.resume_reading()
        self._chunks, self._buffered = [], 0
        return data

    def close(self, reason: str = "closed the connection") -> None:
        self._failure = self._failure or reason
        self._transport.abort()
        self._wake()

    def _begin(self, *, bodiless: bool) -> None:
        if self._bodiless:  # the parser still waits for the body that the last answer described
            self._parser = httptools.HttpResponseParser(self)
        self._bodiless = bodiless
        self._request_complete = self._response_complete = False
        self.status, self.headers = 0, []

    async def _wait(self) -> None:
        if self._failure:
            raise EngineError(self._failure)
        self._waiter = self._loop.create_future()
        await self._waiter

    def _wake(self, data: bytes = b"") -> None:
        if answered := self._answered:
            self._answered = None
            answered(data)
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._open_transports.add(transport)

    def data_received(self, data: bytes) -> None:
        if self._response_complete:
            self.close("sent bytes that nobody asked for")
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close("did not answer in HTTP")
        if self._buffered > _READ_AHEAD and not self._failure:
            self._transport.pause_reading()
        self._wake(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_transports.discard(self._transport)
        if not (exc or self._failure or self._response_complete) and self.status:
            self._response_complete = first(self.headers, *FRAMING) is None
        self._failure = self._failure or "closed the connection"
        self._wake()

    def pause_writing(self) -> None:
        self._write_paused = True

    def resume_writing(self) -> None:
        self._write_paused = False
        self._wake()

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status < 200:
            self.headers = []
            return
        self.status = status
        self._keep_alive = self._parser.should_keep_alive()
        self._response_complete = self._bodiless

    def on_body(self, body: bytes) -> None:
        self._chunks.append(body)
        self._buffered += len(body)

    def on_message_complete(self) -> None:
        self._response_complete = bool(self.status)


class Engine:
    """Opens connections to the engine, and keeps idle ones for the next request."""

    def __init__(self, upstream: Upstream, settings: TrinoSettings) -> None:
        url = urlsplit(upstream.url)
        self.origin = Origin(url.scheme.encode(), url.netloc.rpartition("@")[2].encode())
        self._address = upstream.host, upstream.port
        self._name = upstream.name
        self._settings = settings
        self.tls = engine_tls(upstream)
        self.transports: set[asyncio.BaseTransport] = set()
        self.used = 0.0  # when an exchange last ended
        self._idle: dict[Connection, float] = {}  # since when, oldest first

    def release(self, connection: Connection) -> None:
        self.used = time.monotonic()
        if connection.reusable and connection.drained:
            self._idle[connection] = self.used
        else:
            connection.close()

    def close_idle(self, seconds: float = _IDLE_SECONDS) -> None:
        limit = time.monotonic() - seconds
        for connection in [connection for connection, since in self._idle.items() if since <= limit]:
            del self._idle[connection]
            connection.close()

    def idle_connection(self) -> Connection | None:
        while self._idle:
            connection, _ = self._idle.popitem()
            if connection.reusable:
                return connection
        return None

    async def acquire(self) -> Connection:
        if connection := self.idle_connection():
            return connection
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._settings.connect_seconds):
                connection = await self._open()
        except OSError as error:
            raise EngineError(f"cannot be reached: {_cause(error)}") from None
        figures.observe("upstream_connect_seconds", time.monotonic() - began, self._name)
        return connection

    async def _open(self) -> Connection:
        sock, peer = await sockets.connect(await sockets.resolve(*self._address), self._settings.keepalive_seconds)
        _, connection = await asyncio.get_running_loop().create_connection(
            lambda: Connection(self.transports),
            sock=sock,
            ssl=self.tls,
            server_hostname=peer.name if self.tls else None,
        )
        return connection


def engine_tls(upstream: Upstream) -> ssl.SSLContext | None:
    try:
        return ssl.create_default_context(cafile=upstream.ca_file) if urlsplit(upstream.url).scheme == "https" else None
    except OSError as error:
        reason = "expected unencrypted PEM" if isinstance(error, ssl.SSLError) else str(error.strerror).lower()
        raise OSError(f"cannot load the CA file {upstream.ca_file}: {reason}") from None


def _cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was not accepted ({error.verify_message})"
    if isinstance(error, ssl.SSLError):
        return f"the TLS handshake failed ({error.reason})"
    if isinstance(error, TimeoutError):
        return "timed out"
    if error.errno and error.errno > 0:
        return os.strerror(error.errno).lower()
    return error.strerror or "the connection was lost"
