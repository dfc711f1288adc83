"""A PostgreSQL listener: accepts clients, sees each through its login, and stops gracefully.

Only the login runs in a task. After it, a connection is two protocols that the event loop calls directly.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import socket
from typing import TYPE_CHECKING

from gateway.postgres.connection import Connection, Unrecorded, Watcher
from gateway.postgres.greeting import Greeting
from gateway.postgres.link import Link, deadline
from gateway.postgres.listener import Listener
from gateway.postgres.login import Denied, Login
from gateway.postgres.messages import (
    ANNOUNCEMENT,
    CANCEL_CODE,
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
from lineage.model.upstream import Upstream

if TYPE_CHECKING:
    from gateway.attribution import Tenants
    from lineage.journal import Journal

log = logging.getLogger(__name__)

_LOGIN_SECONDS = 120  # above the server's own limit, and as long as PgBouncer lets a login wait


class PostgresRelay:
    def __init__(
        self,
        upstream: Upstream,
        settings: PostgresSettings,
        tenants: Tenants,
        journal: Journal | None,
        extra_parameter: ExtraParameter | None = None,
    ) -> None:
        self._upstream = upstream
        self._settings = settings
        self._tenants = tenants
        self._journal = journal
        self._extra_parameter = extra_parameter
        self._listener = Listener(self._accepted)
        self._handshakes: dict[Greeting, asyncio.Task[None]] = {}  # oldest first
        self._connections: set[Connection] = set()
        self._drained = asyncio.Event()

    @property
    def port(self) -> int:
        return self._listener.port

    async def start(self) -> None:
        """Raises OSError, with a message for the operator, for a busy port or an unreadable certificate."""
        self._tls = listener_tls(self._settings)
        self._server = Server(self._upstream, self._settings.handshake_seconds, self._extra_parameter)
        self._listener.open(*self._settings.listen)

    async def stop(self, grace_seconds: float) -> None:
        """Each connection ends as soon as it is idle outside a transaction, and all of them after the grace."""
        self._listener.close()
        for greeting in list(self._handshakes):
            self._drop(greeting, shutting_down())
        for connection in list(self._connections):
            connection.end_when_idle()
        await self._drain(grace_seconds)
        for connection in list(self._connections):
            connection.end(shutting_down())
        await self._drain(0.1)
        for connection in list(self._connections):
            connection.abort()
        await self._drain(1)

    async def _drain(self, seconds: float) -> None:
        self._drained.clear()
        if self._connections:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._drained.wait(), seconds)

    def _accepted(self, sock: socket.socket, address: str) -> None:
        if len(self._handshakes) >= self._settings.max_handshakes:
            # The oldest gives way, so that stalled handshakes cannot keep everyone else out.
            self._drop(next(iter(self._handshakes)), Fatal(TOO_MANY_CONNECTIONS, "max_handshakes is reached"))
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
            greeting.farewell = error
        except (Denied, EOFError, OSError):
            pass  # the client has left, has failed at TLS, or has the server's own error

    async def _serve(self, greeting: Greeting, address: str) -> None:
        async with deadline(self._settings.handshake_seconds, PROTOCOL_VIOLATION, "the startup packet"):
            client, packet = await greeting.first_packet()
        async with deadline(_LOGIN_SECONDS, CONNECTION_FAILURE, f"upstream {self._upstream.name}"):
            # Drivers send a cancel in plain text whatever their sslmode, and it must pass when the gateway is full.
            if packet[4:8] == CANCEL_CODE:
                await self._server.cancel(packet)
            else:
                await self._log_in(client, parse_startup(packet), address)
                greeting.release()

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
            connection = Connection(client, server, self._watcher(startup, stamp_nonce), self._closed)
        except BaseException:
            server.close()
            raise
        if self._journal and self._settings.report_query_id and not startup.replication:
            client.write(ANNOUNCEMENT.encode())
        self._connections.add(connection)
        connection.take_over(client, server)

    def _check_room(self) -> None:
        if len(self._connections) >= self._settings.max_connections:
            raise Fatal(TOO_MANY_CONNECTIONS, f"max_connections ({self._settings.max_connections}) is reached")

    def _watcher(self, startup: Startup, stamp_nonce: str | None) -> Watcher:
        if self._journal is None or startup.replication:
            return Unrecorded()
        tenant, label_errors = self._tenants.tenant_for(startup.user, startup.claimed_tenant)
        opened = Opened(self._upstream.name, tenant, startup.user, startup.database, startup.settings, label_errors)
        return Tracker(self._journal, opened, report_id=self._settings.report_query_id, stamp_nonce=stamp_nonce)

    def _closed(self, connection: Connection) -> None:
        self._connections.discard(connection)
        if not self._connections:
            self._drained.set()
