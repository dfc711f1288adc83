"""One Trino listener, from start to stop."""

from __future__ import annotations

import asyncio
import socket
import ssl
import time
from contextlib import suppress

from uvicorn import Config
from uvicorn.server import ServerState

from gateway import sockets
from gateway.attribution import Tenants
from gateway.trino.engine import Engine, engine_tls
from gateway.trino.proxy import Proxy
from gateway.trino.settings import TrinoSettings
from gateway.trino.shortcut import PollingClient
from gateway.trino.tracker import Tracker
from lineage.journal import Journal
from lineage.model.upstream import Upstream

_KEEP_ALIVE_SECONDS = 200  # as long as Trino's own, since the Java client does not retry a POST that crosses a close
_POLLING_SECONDS = 3  # at shutdown, a query is waited for while its client polls at least this often


class TrinoRelay:
    port: int

    def __init__(
        self,
        upstream: Upstream,
        settings: TrinoSettings,
        tenants: Tenants,
        journal: Journal | None,
        hash_parameters: bool = False,
    ) -> None:
        self._settings = settings
        self._tls = server_tls(settings)
        self._engine = Engine(upstream, settings)
        self.tracker: Tracker | None = None
        if journal is not None:
            field = settings.principal_field
            self.tracker = Tracker(journal, upstream.name, tenants, time.monotonic, hash_parameters, field)
        self._proxy = Proxy(upstream.name, settings, self._engine, self.tracker)
        self._state = ServerState()

    @property
    def connections(self) -> int:
        return len(self._state.connections)

    def reload(self, upstream: Upstream, settings: TrinoSettings, tenants: Tenants) -> None:
        """For the connections and queries to come. Nothing changes if a certificate cannot be read."""
        self._engine.tls, checked = engine_tls(upstream), server_tls(settings)
        if self._tls and checked:  # The listener keeps its context, which hands each handshake to the new one.
            self._tls.sni_callback = lambda connection, *_: setattr(connection, "context", checked)
        if self.tracker:
            self.tracker.tenants, self.tracker.principal_field = tenants, settings.principal_field

    async def start(self, listening: list[socket.socket] | None = None) -> None:
        """uvicorn's own Server would take over the process's signals, and exit on a busy port."""
        config = Config(
            self._proxy,
            interface="asgi3",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_config=None,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        config.load()
        listening = listening or sockets.listen(*self._settings.listen)
        self.port = listening[0].getsockname()[1]
        self._servers = [
            await asyncio.get_running_loop().create_server(
                lambda: PollingClient(config, self._state, self._proxy),
                sock=sock,
                backlog=sockets.BACKLOG,
                ssl=self._tls,
                ssl_handshake_timeout=self._settings.handshake_seconds if self._tls else None,
            )
            for sock in listening
        ]
        watching = sockets.watch_peers(self._transports, self._settings.keepalive_seconds)
        self._housekeeping = [asyncio.create_task(self._keep_house()), asyncio.create_task(watching)]

    async def retire(self) -> None:
        """Another relay has the port, and shares the running queries. Returns when our clients have left.

        An idle connection is left to its next request or its usual timeout, since a close could cross a POST.
        """
        self._close_port()
        self._proxy.retiring = True
        self._state.default_headers = [(b"connection", b"close")]
        await asyncio.sleep(self._settings.handshake_seconds if self._tls else 0.1)  # for those not yet counted
        while self._state.connections or self._state.tasks:
            await asyncio.sleep(0.05)

    async def stop(self, grace_seconds: float) -> None:
        """New queries get 503 at once. The port stays open for the polls of those that are running."""
        self._proxy.stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                await self._let_queries_finish()
        self._close_port()
        for connection in list(self._state.connections):
            connection.shutdown()
            connection.transport.abort()
        tasks = [*self._housekeeping, *self._state.tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._engine.close_idle(seconds=0)
        if self.tracker and not self._proxy.retiring:
            self.tracker.abandon(idle_seconds=0)

    def _close_port(self) -> None:
        while self._servers:
            self._servers.pop().close()

    def _transports(self) -> list[asyncio.BaseTransport]:
        return [*self._engine.transports, *(connection.transport for connection in self._state.connections)]

    async def _let_queries_finish(self) -> None:
        while self._state.tasks or self._clients_are_polling():
            await asyncio.sleep(0.02)
        self._close_port()
        for connection in list(self._state.connections):
            connection.shutdown()
        while self._state.tasks or any(
            connection.transport.get_write_buffer_size() for connection in self._state.connections
        ):
            await asyncio.sleep(0.02)

    def _clients_are_polling(self) -> bool:
        if self._proxy.retiring:  # They poll the other relay.
            return False
        if self.tracker:
            return self.tracker.polled_within(_POLLING_SECONDS)
        return time.monotonic() - self._engine.used < 1

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(min(1, self._settings.abandon_seconds))
            self._engine.close_idle()
            if self.tracker:
                self.tracker.abandon(self._settings.abandon_seconds)


def server_tls(settings: TrinoSettings) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.set_alpn_protocols(["http/1.1"])
    try:
        context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    except OSError as error:
        files = " and ".join(filter(None, (settings.tls_certificate, settings.tls_key)))
        raise OSError(f"cannot load a certificate and its key from {files}: {_cause(error)}") from None
    return context


def _cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLError):
        return "expected unencrypted PEM, and a key that matches its certificate"
    return str(error.strerror).lower()
