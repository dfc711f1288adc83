"""A PostgreSQL listener: accepts clients, sees each through its login, and stops gracefully.

Only the login runs in a task. After it, a connection is two protocols that the event loop calls directly.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import resource
import socket
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gateway import figures, sockets
from gateway.postgres.connection import CANCEL_SECONDS, Connection, Unrecorded, Watcher
from gateway.postgres.greeting import Greeting
from gateway.postgres.link import Link, deadline
from gateway.postgres.listener import Listener, bind
from gateway.postgres.login import Denied, Login
from gateway.postgres.messages import (
    ANNOUNCEMENT,
    CANCEL_CODE,
    CANNOT_CONNECT_NOW,
    CONNECTION_FAILURE,
    FEATURE_NOT_SUPPORTED,
    INVALID_AUTHORIZATION,
    PROTOCOL_VIOLATION,
    TOO_MANY_CONNECTIONS,
    Fatal,
    refusal,
    shutting_down,
)
from gateway.postgres.server import ExtraParameter, Server
from gateway.postgres.settings import PostgresSettings
from gateway.postgres.startup import Startup, parse_startup
from gateway.postgres.tls import listener_tls
from gateway.postgres.tracker import Opened, Tracker
from lineage.model.upstream import Host, Upstream

if TYPE_CHECKING:
    from gateway.attribution import Tenants
    from lineage.journal import Journal

log = logging.getLogger(__name__)

_LOGIN_SECONDS = 120  # above the server's own limit, and as long as PgBouncer lets a login wait
_STALLED_SECONDS = 10.0  # without a first packet, among more than `max_handshakes`
_OTHER_DESCRIPTORS = 32
_REFUSALS = {TOO_MANY_CONNECTIONS: "full", CONNECTION_FAILURE: "upstream", CANNOT_CONNECT_NOW: "stopping"}


class PostgresRelay:
    def __init__(
        self,
        upstream: Upstream,
        settings: PostgresSettings,
        tenants: Tenants,
        journal: Journal | None,
        extra_parameter: ExtraParameter | None = None,
        hash_parameters: bool = False,
    ) -> None:
        """Raises OSError, with a message for the operator, for an unreadable certificate."""
        self.other_hosts: Sequence[Host] = ()  # where an older relay may have sessions, whose cancels come to us
        self._journal = journal
        self._extra_parameter = extra_parameter
        self._hash_parameters = hash_parameters
        self.reload(upstream, settings, tenants)
        self._listener = Listener(self._has_room, self._accepted)
        self._handshakes: dict[Greeting, asyncio.Task[None]] = {}  # oldest first
        self._connections: set[Connection] = set()
        self._by_cancel_request: dict[bytes, Connection] = {}
        self._drained = asyncio.Event()
        self._logins = asyncio.Semaphore(settings.max_handshakes)
        self._sweep: asyncio.TimerHandle | None = None
        self._stopping = False

    @property
    def port(self) -> int:
        return self._listener.port

    @property
    def connections(self) -> int:
        return len(self._connections)

    def reload(self, upstream: Upstream, settings: PostgresSettings, tenants: Tenants) -> None:
        """For the logins to come. Nothing changes if a certificate cannot be read."""
        self._tls, self._server = listener_tls(settings), Server(upstream, settings, self._extra_parameter)
        self._upstream, self._settings, self._tenants = upstream, settings, tenants

    async def start(self, listening: list[socket.socket] | None = None) -> None:
        """Without sockets it makes its own, and raises OSError for a busy port."""
        self._owns_port = listening is None
        self._listener.open(listening or bind(*self._settings.listen))
        self._watching = asyncio.create_task(sockets.watch_peers(self._transports, self._settings.keepalive_seconds))

    async def retire(self) -> None:
        """Another relay has the port. Returns when our clients have left."""
        self._listener.close()
        while self._handshakes or self._connections:
            await asyncio.sleep(0.05)

    async def stop(self, grace_seconds: float) -> None:
        """Each connection ends as soon as it is idle outside a transaction, and all of them after the grace.

        The port stays open for cancels. One that we were given stays so afterwards, for those of an older relay.
        """
        self._stopping = True
        for greeting in list(self._handshakes):
            self._drop(greeting, shutting_down())
        for connection in list(self._connections):
            connection.end_when_idle()
        await self._drain(grace_seconds)
        for connection in list(self._connections):
            connection.end(shutting_down())
        await self._drain(CANCEL_SECONDS + 0.1)
        for connection in list(self._connections):
            connection.abort()
        await self._drain(0.5)
        self._watching.cancel()
        if self._owns_port:
            self._listener.close()

    def keyed(self, connection: Connection) -> None:
        self._by_cancel_request[connection.cancel_request] = connection

    async def cancel(self, connection: Connection) -> None:
        await self._server.cancel(connection.cancel_request, connection.peer)

    def server_went_dark(self) -> None:
        log.warning("upstream %s has stopped answering on a connection", self._upstream.name)
        figures.count("upstream_failures", self._upstream.name)

    def closed(self, connection: Connection) -> None:
        self._connections.discard(connection)
        self._by_cancel_request.pop(connection.cancel_request, None)
        if not self._connections:
            self._drained.set()

    def _transports(self) -> list[asyncio.Transport]:
        return [transport for connection in self._connections for transport in connection.transports]

    async def _drain(self, seconds: float) -> None:
        self._drained.clear()
        if self._connections:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._drained.wait(), seconds)

    def _has_room(self) -> bool:
        """Each client will need a second descriptor, and is better off in the kernel's queue than failing for it."""
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < descriptors <= 2 * (len(self._handshakes) + len(self._connections)) + _OTHER_DESCRIPTORS:
            return False
        return len(self._handshakes) < self._settings.max_handshakes + self._settings.max_connections

    def _drop_stalled(self) -> None:
        """A crowd of real clients may be slow to speak too, so they have had some time."""
        self._sweep, limit = None, time.monotonic() - _STALLED_SECONDS
        for greeting in [each for each in self._handshakes if each.silent_since and each.silent_since <= limit]:
            figures.count("logins_refused", self._upstream.name, "full")
            self._drop(greeting, Fatal(TOO_MANY_CONNECTIONS, "max_handshakes is reached"))

    def _accepted(self, sock: socket.socket, address: str) -> None:
        figures.count("connections_accepted", self._upstream.name)
        with contextlib.suppress(OSError):  # already reset; its first read will say so
            sockets.tune(sock, self._settings.keepalive_seconds)
        if len(self._handshakes) >= self._settings.max_handshakes and not self._sweep:
            self._sweep = asyncio.get_running_loop().call_later(_STALLED_SECONDS + 0.1, self._drop_stalled)
        greeting = Greeting(sock, self._tls)
        task = self._handshakes[greeting] = asyncio.create_task(self._handshake(greeting, address))
        task.add_done_callback(lambda _: self._handshake_ended(greeting, task))

    def _drop(self, greeting: Greeting, error: Fatal) -> None:
        greeting.farewell = error
        self._handshakes.pop(greeting).cancel()

    def _handshake_ended(self, greeting: Greeting, task: asyncio.Task[None]) -> None:
        self._handshakes.pop(greeting, None)
        greeting.close()
        if not task.cancelled() and (error := task.exception()):
            log.error("a login failed in the gateway", exc_info=error)

    async def _handshake(self, greeting: Greeting, address: str) -> None:
        try:
            await self._serve(greeting, address)
        except Fatal as error:
            figures.count("logins_refused", self._upstream.name, _REFUSALS.get(error.sqlstate, "other"))
            greeting.farewell = error
        except Denied:  # The client has the server's own error.
            figures.count("logins_refused", self._upstream.name, "denied")
        except (EOFError, OSError):
            pass  # the client has left, or has failed at TLS

    async def _serve(self, greeting: Greeting, address: str) -> None:
        async with deadline(self._settings.handshake_seconds, PROTOCOL_VIOLATION, "the startup packet"):
            client, packet = await greeting.first_packet()
        async with deadline(_LOGIN_SECONDS, CONNECTION_FAILURE, f"upstream {self._upstream.name}"):
            # Drivers send a cancel in plain text whatever their sslmode, and it must pass when the gateway is full.
            if packet[4:8] != CANCEL_CODE:
                async with self._logins:
                    await self._log_in(client, parse_startup(packet), address)
                greeting.release()
            elif connection := self._by_cancel_request.get(packet):
                await self.cancel(connection)
            else:
                await self._server.cancel_anywhere(packet, self.other_hosts)

    async def _log_in(self, client: Link, startup: Startup, address: str) -> None:
        if self._settings.require_tls and not client.tls:
            raise Fatal(INVALID_AUTHORIZATION, "this listener requires TLS; connect with sslmode=require or stricter")
        if startup.replication_with_sql and self._journal and self._journal.refuses:
            raise refusal(FEATURE_NOT_SUPPORTED, "a connection with replication=database can run SQL unrecorded")
        self._check_room()
        server, reply, stamp_nonce = await self._server.start(startup)
        try:
            await Login(client, server, self._server, self._settings, self._tls, address).run(reply)
            self._check_room()  # others have logged in meanwhile
            connection = Connection(client, server, self._watcher(startup, stamp_nonce), self)
        except BaseException:
            server.close()
            raise
        if self._journal and self._settings.report_query_id and not startup.replication:
            client.write(ANNOUNCEMENT.encode())
        self._connections.add(connection)
        connection.take_over(client, server)

    def _check_room(self) -> None:
        if self._stopping:  # With this code libpq goes on to its next host.
            raise Fatal(CANNOT_CONNECT_NOW, "the gateway is stopping")
        if len(self._connections) >= self._settings.max_connections:
            raise Fatal(TOO_MANY_CONNECTIONS, f"max_connections ({self._settings.max_connections}) is reached")

    def _watcher(self, startup: Startup, stamp_nonce: str | None) -> Watcher:
        if self._journal is None or startup.replication:
            return Unrecorded()
        tenant, label_errors = self._tenants.tenant_for(startup.user, startup.claimed_tenant)
        name, servers = self._upstream.name, self._upstream.servers
        opened = Opened(name, tenant, startup.user, startup.database, startup.settings, label_errors, servers=servers)
        return Tracker(self._journal, opened, self._settings.report_query_id, stamp_nonce, self._hash_parameters)
