"""Connections to the server behind the gateway."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import Callable
from typing import Any

from gateway.postgres.link import Link, tune
from gateway.postgres.messages import CONNECTION_FAILURE, SSL_REQUEST, Fatal, Message
from gateway.postgres.startup import Startup
from gateway.postgres.tls import cause
from lineage.model.tls import is_direct, postgres_tls
from lineage.model.upstream import Upstream

log = logging.getLogger(__name__)

# From a database's name to the name and value of one more startup parameter for its sessions, if any.
ExtraParameter = Callable[[str], tuple[str, str] | None]


class Server:
    def __init__(self, upstream: Upstream, connect_seconds: float, extra_parameter: ExtraParameter | None) -> None:
        self._upstream = upstream
        self._tls = postgres_tls(upstream)
        self._connect_seconds = connect_seconds
        self._extra_parameter = extra_parameter

    async def cancel(self, packet: bytes) -> None:
        """Returns once the server has acted, so that the client's next query cannot be the one cancelled."""
        link = await self._connect()
        try:
            link.write(packet)
            while not link.readable:
                await link.wait()
        finally:
            link.close()

    async def start(self, startup: Startup) -> tuple[Link, Message, str | None]:
        """Opens a session: its link, the server's first reply, and the extra parameter's value if one was taken."""
        extra = self._extra_parameter(startup.database) if self._extra_parameter and not startup.replication else None
        if extra is None:
            return *await self._send(startup.packet), None
        name, value = extra
        link, reply = await self._send(startup.packet_with(name, value))
        if not _refuses(reply, name):
            return link, reply, value
        link.close()  # A pooler refuses parameters that it does not know.
        link, reply = await self._send(startup.packet)
        # An error that still has the name only quotes the client, who must not be able to turn it off for all.
        if self._extra_parameter is not None and not _refuses(reply, name):
            self._extra_parameter = None
            log.warning("upstream %s refuses the startup parameter %s: going without", self._upstream.name, name)
        return link, reply, None

    async def reply(self, link: Link) -> Message:
        try:
            return await link.read_message(b"RENv")
        except EOFError:
            raise self._failure("it closed the connection during login") from None
        except Fatal:
            raise self._failure("it does not answer in the PostgreSQL protocol") from None

    async def _send(self, packet: bytes) -> tuple[Link, Message]:
        link = await self._connect()
        try:
            link.write(packet)
            return link, await self.reply(link)
        except BaseException:
            link.close()
            raise

    async def _connect(self) -> Link:
        try:
            async with asyncio.timeout(self._connect_seconds):
                return await self._first_address_that_answers()
        except OSError as error:
            refused = isinstance(error, ConnectionError) and error.errno  # the loop's own text holds the address
            raise self._failure(os.strerror(refused) if refused else cause(error)) from None

    async def _first_address_that_answers(self) -> Link:
        loop = asyncio.get_running_loop()
        *others, last = await loop.getaddrinfo(self._upstream.host, self._upstream.port, type=socket.SOCK_STREAM)
        for family, *_, address in others:
            try:
                return await self._open(family, address)
            except ssl.SSLError:
                raise  # the next address would only hide it
            except OSError:
                continue
        family, *_, address = last
        return await self._open(family, address)

    async def _open(self, family: int, address: Any) -> Link:
        loop = asyncio.get_running_loop()
        sock = socket.socket(family, socket.SOCK_STREAM)
        try:
            tune(sock)
            await loop.sock_connect(sock, address)
            if self._tls and not is_direct(self._upstream):
                await loop.sock_sendall(sock, SSL_REQUEST)
                if await loop.sock_recv(sock, 1) != b"S":
                    raise self._failure("it does not offer TLS")
        except BaseException:
            sock.close()
            raise
        name = self._upstream.host if self._tls else None
        return (await loop.create_connection(Link, sock=sock, ssl=self._tls, server_hostname=name))[1]

    def _failure(self, reason: str) -> Fatal:
        """The server's address goes to the log only: the client has not logged in."""
        upstream = self._upstream
        log.warning("cannot reach upstream %s at %s:%d: %s", upstream.name, upstream.host, upstream.port, reason)
        return Fatal(CONNECTION_FAILURE, f"cannot reach upstream {upstream.name}: {reason}")


def _refuses(reply: Message, parameter: str) -> bool:
    return reply.type == b"E" and parameter.encode() in reply.body
