"""Which of an upstream's hosts a new session goes to.

libpq logs in at each host, and moves on if it is of the wrong kind. A client logs in only once, so for
`target_session_attrs` the gateway asks the hosts beforehand, with the login of the upstream's URL.
"""

from __future__ import annotations

import asyncio
import ssl
import time
from contextlib import suppress
from typing import NamedTuple

from lineage.model.libpq_urls import for_asyncpg
from lineage.model.upstream import Host, Upstream

_BELIEVED_SECONDS = 1.0
_AVOIDED_SECONDS = 10.0
_ASK_SECONDS = 2.0
_QUESTION = "SELECT pg_catalog.pg_is_in_recovery(), pg_catalog.current_setting('transaction_read_only') = 'on'"


class _Role(NamedTuple):
    standby: bool
    read_only: bool

    def fits(self, wanted: str) -> bool:
        if wanted in ("read-write", "read-only"):
            return self.read_only == (wanted == "read-only")
        return self.standby != (wanted == "primary")


class Hosts:
    def __init__(self, upstream: Upstream, tls: ssl.SSLContext | None) -> None:
        self._upstream = upstream
        self._tls = tls
        self._wanted = upstream.target_session_attrs
        self._failed: dict[Host, float] = {}
        self._choice: asyncio.Task[list[Host]] | None = None
        self._chosen_at = 0.0

    async def in_order(self) -> list[Host]:
        """The hosts to try. Empty if every host is known to be of the wrong kind."""
        if self._wanted == "any":
            return self._failed_last()
        if self._choice is None or (self._choice.done() and time.monotonic() > self._chosen_at + _BELIEVED_SECONDS):
            self._choice = asyncio.create_task(self._choose())
        return await asyncio.shield(self._choice)

    def note_failure(self, host: Host) -> None:
        """So that not every login waits for a dark host."""
        self._failed[host] = time.monotonic() + _AVOIDED_SECONDS

    def _failed_last(self) -> list[Host]:
        return sorted(self._upstream.hosts, key=lambda host: self._failed.get(host, 0) > time.monotonic())

    async def _choose(self) -> list[Host]:
        """A host that would not say is still tried: a fault of the gateway's own login must not keep clients out."""
        unknown: list[Host] = []
        unfit: list[Host] = []
        try:
            for host in self._failed_last():
                role = await self._ask(host)
                if role and role.fits(self._wanted):
                    return [host]
                (unfit if role else unknown).append(host)
            return unfit + unknown if self._wanted == "prefer-standby" else unknown
        finally:
            self._chosen_at = time.monotonic()

    async def _ask(self, host: Host) -> _Role | None:
        import asyncpg  # Few gateways need it in the relay.

        with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError):
            async with asyncio.timeout(_ASK_SECONDS):
                connection = await asyncpg.connect(
                    for_asyncpg(self._upstream.url),
                    host=host.name,
                    port=host.port,
                    ssl=self._tls,
                    target_session_attrs="any",
                    statement_cache_size=0,  # for PgBouncer
                    server_settings={"application_name": "lineage-gateway host check"},
                )
                try:
                    return _Role(*await connection.fetchrow(_QUESTION))
                finally:
                    connection.terminate()
        self.note_failure(host)
        return None
