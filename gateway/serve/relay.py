"""The relay process: every listener on one event loop, writing one journal."""

from __future__ import annotations

import asyncio
import gc
import resource
from contextlib import suppress
from typing import Protocol

import uvloop

from gateway.postgres.settings import PostgresSettings
from gateway.serve import child
from gateway.settings import Listener, Settings
from lineage.journal import Journal

_CATCH_UP_SECONDS = 0.25


class _Relay(Protocol):
    async def start(self) -> None: ...

    async def stop(self, grace_seconds: float, /) -> None: ...


def run(settings: Settings, link: child.Link) -> None:
    with suppress(ValueError, OSError):  # Each client takes two descriptors.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    journal = Journal(settings.journal_directory, settings.journal) if settings.enabled else None
    try:
        uvloop.run(_serve(settings, journal, link))
    finally:
        if journal is not None:
            journal.close()


async def _serve(settings: Settings, journal: Journal | None, link: child.Link) -> None:
    relays = [_relay(listener, settings, journal) for listener in settings.upstreams.values()]
    gc.freeze()
    link.may_accept.wait()
    for relay in relays:
        await relay.start()
    link.ready()
    while not await asyncio.to_thread(link.stop.wait, _CATCH_UP_SECONDS):
        if journal is not None:
            journal.catch_up()
    await asyncio.gather(*(relay.stop(settings.shutdown.grace_seconds) for relay in relays))


def _relay(listener: Listener, settings: Settings, journal: Journal | None) -> _Relay:
    """The imports are here so that a gateway for one engine does not load the other's relay."""
    if isinstance(listener.relay, PostgresSettings):
        from gateway.postgres.relay import PostgresRelay

        stamp_parameter = settings.stamped_databases(listener.upstream).startup_parameter if journal else None
        return PostgresRelay(listener.upstream, listener.relay, settings.tenants, journal, stamp_parameter)
    from gateway.trino.relay import TrinoRelay

    return TrinoRelay(listener.upstream, listener.relay, settings.tenants, journal)


if __name__ == "__main__":
    child.main("relay", run)
