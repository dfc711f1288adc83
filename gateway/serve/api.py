"""The API process."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from socket import socket

import uvicorn
import uvloop

from gateway.api.app import create_app
from gateway.api.auth import Authenticator
from gateway.errors import GatewayError, one_line
from gateway.serve import child
from gateway.serve.messages import API
from gateway.settings import Settings
from gateway.tokens import signing_secret
from gateway.upgrade import describe
from gateway.wiring import open_service

# Longer than clients and load balancers keep an idle connection, so that no request crosses our closing it.
_KEEP_ALIVE_SECONDS = 75
_TICK_SECONDS = 0.1
_LAST_REQUEST_SECONDS = 0.5
_LAST_ANSWER_SECONDS = 10


class _Server(uvicorn.Server):
    """Takes its orders from the supervisor, not from signals."""

    def __init__(self, config: uvicorn.Config, link: child.Link) -> None:
        super().__init__(config)
        self._link = link

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def startup(self, sockets: list[socket] | None = None) -> None:
        await super().startup(sockets)
        self._link.ready()

    async def main_loop(self) -> None:
        ticking = asyncio.create_task(super().main_loop())
        while not (self._link.stop.is_set() or self._link.retire.is_set()):
            await asyncio.sleep(_TICK_SECONDS)
        ticking.cancel()
        if self._link.retire.is_set():
            await self._see_clients_off()

    async def _see_clients_off(self) -> None:
        """Closing a kept-alive connection could cross a request, so a busy client is told in its next answer."""
        for server in self.servers:
            server.close()
        self.server_state.default_headers = [*self.server_state.default_headers, (b"connection", b"close")]
        await asyncio.sleep(_LAST_REQUEST_SECONDS)
        self.config.timeout_graceful_shutdown = _LAST_ANSWER_SECONDS


def run(settings: Settings, link: child.Link) -> None:
    authenticator = Authenticator(settings.jwt, signing_secret(settings.jwt, settings.data_dir))
    service = open_service(settings, upgrade=not settings.enabled)  # Otherwise that is the recorder's work.
    config = uvicorn.Config(
        create_app(service, authenticator, settings.api, lambda: link.state, partial(describe, settings.data_dir)),
        log_config=None,
        access_log=False,  # A query string may hold a user's question.
        server_header=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=1,
        ssl_certfile=settings.api.tls_certificate,
        ssl_keyfile=settings.api.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        reason = "not a PEM certificate and its key" if isinstance(error, ssl.SSLError) else one_line(error)
        raise GatewayError(f"cannot load api.tls_certificate {settings.api.tls_certificate}: {reason}") from None
    link.stand_by()
    uvloop.run(_Server(config, link).serve(link.sockets(API)))


if __name__ == "__main__":
    child.main("api", run)
