"""One socket during a login, read a message at a time and then handed to the protocol that relays it."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from typing import cast

from gateway.postgres.messages import PROTOCOL_VIOLATION, Fatal, Message
from gateway.sockets import Peer

MAX_LOGIN_MESSAGE = 65_540  # the server's own limit for an authentication token, with its length


def hang_up(transport: asyncio.Transport) -> None:
    """Closes once what is buffered has been sent.

    The loop's TLS would then wait for the peer's close_notify, which an idle client never sends. Ending our own
    reading ends that wait.
    """
    sent_tls = transport.get_extra_info("ssl_object") and not transport.get_write_buffer_size()
    sock = transport.get_extra_info("socket") if sent_tls else None
    transport.close()
    if sock:
        with contextlib.suppress(OSError), sock.dup() as same:
            same.shutdown(socket.SHUT_RD)


@contextlib.asynccontextmanager
async def deadline(seconds: float, sqlstate: str, awaited: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise Fatal(sqlstate, f"timed out waiting for {awaited}") from None


class Link(asyncio.Protocol):
    transport: asyncio.Transport
    peer: Peer  # of a link to the server

    def __init__(self, received: bytes = b"") -> None:
        self.changed = asyncio.Event()  # the two links of a login share one, so that it can wait for either
        self._buffer = bytearray(received)
        self._ended = False
        self._lost = False
        self._successor: asyncio.Protocol | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.tls = transport.get_extra_info("ssl_object")

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) > MAX_LOGIN_MESSAGE:
            self.transport.pause_reading()
        self.changed.set()

    def eof_received(self) -> bool:
        self._ended = True
        self.changed.set()
        return self.tls is None

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended = self._lost = True
        self.changed.set()
        if self._successor:  # the call was already scheduled when the transport changed hands
            self._successor.connection_lost(exc)

    @property
    def readable(self) -> bool:
        return bool(self._buffer) or self._ended

    async def wait(self) -> None:
        self.changed.clear()
        await self.changed.wait()

    async def read(self, size: int) -> bytes:
        while len(self._buffer) < size:
            if self._ended:
                raise EOFError
            self.transport.resume_reading()
            await self.wait()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    async def read_message(self, types: bytes) -> Message:
        message_type = await self.read(1)
        if message_type not in types:
            raise Fatal(PROTOCOL_VIOLATION, f"unexpected message type {message_type[0]} during login")
        length = int.from_bytes(await self.read(4))
        if not 4 <= length <= MAX_LOGIN_MESSAGE:
            raise Fatal(PROTOCOL_VIOLATION, "invalid message length during login")
        return Message(message_type, await self.read(length - 4))

    def write(self, data: bytes) -> None:
        if self.open:
            self.transport.write(data)

    @property
    def open(self) -> bool:
        return not (self._lost or self.transport.is_closing())

    def close(self) -> None:
        if self.open:
            hang_up(self.transport)

    def hand_over(self, successor: asyncio.Protocol) -> None:
        """Gives the transport to `successor`, and tells it what has arrived or happened and was not yet read."""
        self._successor = successor
        if self.open:
            self.transport.set_protocol(successor)
            self.transport.resume_reading()
        if self._buffer:
            successor.data_received(bytes(self._buffer))
        if self._lost:
            successor.connection_lost(None)
        elif self._ended and not successor.eof_received():
            self.close()
