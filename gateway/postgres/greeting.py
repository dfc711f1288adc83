"""From an accepted socket to the client's first real packet: direct TLS, SSLRequest and GSSENCRequest.

These are read from the bare socket, never a byte more than they hold. Plain text sent behind an SSLRequest
therefore fails the TLS handshake; in a buffer it could pass for something that had been encrypted.
"""

from __future__ import annotations

import asyncio
import contextlib
import socket
import ssl
import time

from gateway.postgres.link import Link
from gateway.postgres.messages import GSSENC_REQUEST, PROTOCOL_VIOLATION, SSL_REQUEST, Fatal
from gateway.postgres.tls import ListenerTls
from lineage.model.tls import ALPN

_MAX_STARTUP_PACKET = 10_004  # the server's own limit, with the length
_TLS_HANDSHAKE = b"\x16"


class Greeting:
    """Owns the client's socket until its connection is relayed."""

    def __init__(self, sock: socket.socket, tls: ListenerTls | None) -> None:
        self._sock: socket.socket | None = sock  # None once a transport has it
        self._tls = tls
        self._link: Link | None = None
        self.farewell: Fatal | None = None  # sent on closing
        self.silent_since: float | None = time.monotonic()  # None once its first packet has come

    async def first_packet(self) -> tuple[Link, bytes]:
        """A StartupMessage or a CancelRequest, whole, and the link on which it came."""
        assert self._sock
        link = await self._negotiate(self._sock)
        header = await link.read(4)
        length = int.from_bytes(header)
        if not 8 <= length <= _MAX_STARTUP_PACKET:
            raise _invalid_length()
        packet = header + await link.read(length - 4)
        self.silent_since = None
        return link, packet

    def release(self) -> None:
        """The link has a new owner."""
        self._link = None

    def close(self) -> None:
        farewell = self.farewell.encode() if self.farewell else b""
        if self._link:
            self._link.write(farewell)
            self._link.close()
        elif self._sock:
            with self._sock, contextlib.suppress(OSError):
                self._sock.send(farewell)
                self._sock.recv(_MAX_STARTUP_PACKET)  # closing over unread bytes would reset the connection

    async def _negotiate(self, sock: socket.socket) -> Link:
        first = await _peek(sock)
        if first == _TLS_HANDSHAKE and self._tls:
            return await self._direct_tls(sock, self._tls)
        if first != b"\0":
            raise _invalid_length()
        unanswered = {SSL_REQUEST, GSSENC_REQUEST}
        while (header := await _receive(sock, 8)) in unanswered:
            unanswered.remove(header)
            if header == SSL_REQUEST and self._tls:
                sock.send(b"S")
                return await self._attach(sock, self._tls.context)
            sock.send(b"N")  # the server might accept GSS encryption, and the gateway could read nothing
        return await self._attach(sock, None, header)

    async def _direct_tls(self, sock: socket.socket, tls: ListenerTls) -> Link:
        link = await self._attach(sock, tls.context)
        if link.tls.selected_alpn_protocol() != ALPN:
            raise Fatal(PROTOCOL_VIOLATION, f'direct TLS needs the ALPN protocol "{ALPN}"')
        return link

    async def _attach(self, sock: socket.socket, context: ssl.SSLContext | None, received: bytes = b"") -> Link:
        self._sock = None
        link = Link(received)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: link, sock, ssl=context)
        self._link = link
        return link


def _invalid_length() -> Fatal:
    return Fatal(PROTOCOL_VIOLATION, "invalid length of startup packet")


async def _peek(sock: socket.socket) -> bytes:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sock.fileno(), readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(sock.fileno())
    if first := sock.recv(1, socket.MSG_PEEK):
        return first
    raise EOFError


async def _receive(sock: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        await _peek(sock)
        data += sock.recv(size - len(data))
    return data
