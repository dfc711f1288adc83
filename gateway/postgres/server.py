"""Connections to the server behind the gateway."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Sequence

from gateway import figures, sockets
from gateway.postgres.hosts import Hosts
from gateway.postgres.link import Link
from gateway.postgres.messages import CONNECTION_FAILURE, SSL_REQUEST, Fatal, Message
from gateway.postgres.settings import PostgresSettings
from gateway.postgres.startup import Startup
from gateway.postgres.tls import cause
from gateway.sockets import Peer
from lineage.model.tls import is_direct, postgres_tls
from lineage.model.upstream import Host, Upstream

log = logging.getLogger(__name__)

_STRAY_CANCEL_SECONDS = 2.0

# From a database's name to the name and value of one more startup parameter for its sessions, if any.
ExtraParameter = Callable[[str], Awaitable[tuple[str, str] | None]]


class Server:
    def __init__(self, upstream: Upstream, settings: PostgresSettings, extra_parameter: ExtraParameter | None) -> None:
        self._upstream = upstream
        self._settings = settings
        self._extra_parameter = extra_parameter
        self._tls = postgres_tls(upstream)
        self._hosts = Hosts(upstream, self._tls)

    async def cancel(self, packet: bytes, peer: Peer) -> None:
        """Returns once the server has acted, so that the client's next query cannot be the one cancelled."""
        try:
            async with asyncio.timeout(self._settings.handshake_seconds):
                link = await self._open([peer])
        except OSError as error:
            raise self._failure(_reason(error)) from None
        try:
            link.write(packet)
            while not link.readable:
                await link.wait()
        finally:
            link.close()

    async def cancel_anywhere(self, packet: bytes, other_hosts: Sequence[Host]) -> None:
        """For a session of another relay or gateway. A server ignores a key that is not its own."""
        hosts = dict.fromkeys([*self._upstream.hosts, *other_hosts])
        found = await asyncio.gather(*(sockets.resolve(*host) for host in hosts), return_exceptions=True)
        peers = [peer for each in found if isinstance(each, list) for peer in each]
        async with asyncio.timeout(_STRAY_CANCEL_SECONDS if len(peers) > 1 else None):
            await asyncio.gather(*(self.cancel(packet, peer) for peer in peers), return_exceptions=True)

    async def start(self, startup: Startup) -> tuple[Link, Message, str | None]:
        """Opens a session: its link, the server's first reply, and the extra parameter's value if one was taken."""
        ask = None if startup.replication else self._extra_parameter
        extra = await ask(startup.database) if ask else None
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
        """The hosts share the time that one would have."""
        hosts = await self._hosts.in_order()
        reason = f"no host is {self._upstream.target_session_attrs}"
        for host in hosts:
            began = time.monotonic()
            try:
                async with asyncio.timeout(self._settings.handshake_seconds / len(hosts)):
                    link = await self._open(await sockets.resolve(*host))
            except OSError as error:
                self._hosts.note_failure(host)
                reason = _reason(error)
            else:
                figures.observe("upstream_connect_seconds", time.monotonic() - began, self._upstream.name)
                return link
        raise self._failure(reason)

    async def _open(self, peers: list[Peer]) -> Link:
        loop = asyncio.get_running_loop()
        sock, peer = await sockets.connect(peers, self._settings.keepalive_seconds)
        try:
            if self._tls and not is_direct(self._upstream):
                await loop.sock_sendall(sock, SSL_REQUEST)
                if await loop.sock_recv(sock, 1) != b"S":
                    raise OSError("it does not offer TLS")
        except BaseException:
            sock.close()
            raise
        name = peer.name if self._tls else None
        _, link = await loop.create_connection(Link, sock=sock, ssl=self._tls, server_hostname=name)
        link.peer = peer
        return link

    def _failure(self, reason: str) -> Fatal:
        """The server's address goes to the log only: the client has not logged in."""
        name, hosts = self._upstream.name, ",".join(f"{host}:{port}" for host, port in self._upstream.hosts)
        log.warning("cannot reach upstream %s at %s: %s", name, hosts, reason)
        figures.count("upstream_failures", name)
        return Fatal(CONNECTION_FAILURE, f"cannot reach upstream {name}: {reason}")


def _reason(error: OSError) -> str:
    refused = isinstance(error, ConnectionError) and error.errno  # the loop's own text holds the address
    return os.strerror(refused) if refused else cause(error)


def _refuses(reply: Message, parameter: str) -> bool:
    return reply.type == b"E" and parameter.encode() in reply.body
