"""One Trino listener, from start to stop."""

from __future__ import annotations

import asyncio
import ssl
import time
from contextlib import suppress

from uvicorn import Config
from uvicorn.server import ServerState

from gateway.attribution import Tenants
from gateway.trino.engine import Engine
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

    def __init__(self, upstream: Upstream, settings: TrinoSettings, tenants: Tenants, journal: Journal | None) -> None:
        self._settings = settings
        self._tls = _server_tls(settings)
        try:
            self._engine = Engine(upstream, settings.connect_seconds)
        except OSError as error:
            raise OSError(f"cannot load the CA file {upstream.ca_file}: {_cause(error)}") from None
        self._tracker = None if journal is None else Tracker(journal, upstream.name, tenants, time.monotonic)
        self._proxy = Proxy(upstream.name, settings, self._engine, self._tracker)
        self._state = ServerState()

    async def start(self) -> None:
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
        self._server = await asyncio.get_running_loop().create_server(
            lambda: PollingClient(config, self._state, self._proxy),
            *self._settings.listen,
            backlog=config.backlog,
            ssl=self._tls,
            ssl_handshake_timeout=self._settings.handshake_seconds if self._tls else None,
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self._housekeeping = asyncio.create_task(self._keep_house())

    async def stop(self, grace_seconds: float) -> None:
        """New queries get 503 at once. The port stays open for the polls of those that are running."""
        self._proxy.stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                await self._let_queries_finish()
        self._server.close()
        for connection in list(self._state.connections):
            connection.shutdown()
            connection.transport.abort()
        tasks = [self._housekeeping, *self._state.tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._engine.close_idle(seconds=0)
        if self._tracker:
            self._tracker.abandon(idle_seconds=0)

    async def _let_queries_finish(self) -> None:
        while self._state.tasks or self._clients_are_polling():
            await asyncio.sleep(0.02)
        self._server.close()
        for connection in list(self._state.connections):
            connection.shutdown()
        while self._state.tasks or any(
            connection.transport.get_write_buffer_size() for connection in self._state.connections
        ):
            await asyncio.sleep(0.02)

    def _clients_are_polling(self) -> bool:
        if self._tracker:
            return self._tracker.polled_within(_POLLING_SECONDS)
        return time.monotonic() - self._engine.used < 1

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(min(1, self._settings.abandon_seconds))
            self._engine.close_idle()
            if self._tracker:
                self._tracker.abandon(self._settings.abandon_seconds)


def _server_tls(settings: TrinoSettings) -> ssl.SSLContext | None:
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
