"""The relay process: every listener on one event loop, writing one journal."""

from __future__ import annotations

import asyncio
import gc
import logging
import resource
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import uvloop

from gateway import figures
from gateway.errors import one_line
from gateway.postgres.settings import PostgresSettings
from gateway.serve import child
from gateway.serve.messages import Heartbeat, State, purpose_of
from gateway.settings import Listener, Settings
from lineage import capture
from lineage.journal import Journal, JournalError
from lineage.journal.buffer import buffer_of, buffer_settings
from lineage.model.upstream import Host
from lineage.stamps.logins import LoginCheck

if TYPE_CHECKING:
    from gateway.postgres.relay import PostgresRelay
    from gateway.trino.relay import TrinoRelay

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.05
_HEARTBEAT_SECONDS = 0.25


def run(settings: Settings, link: child.Link) -> None:
    with suppress(ValueError, OSError):  # Each client takes two descriptors.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    journal = _open_journal(settings, link) if settings.enabled else None
    try:
        uvloop.run(_Process(settings, journal, link).serve())
    finally:
        if journal is not None:
            journal.close()


def _open_journal(settings: Settings, link: child.Link) -> Journal:
    directory, limits = settings.journal_directory, settings.journal
    if link.start.buffered:
        directory, limits = buffer_of(directory), buffer_settings(limits)
    return Journal(directory, limits, number=link.start.number, joins=link.start.joins)


def make_relay(listener: Listener, settings: Settings, journal: Journal | None) -> PostgresRelay | TrinoRelay:
    """The imports are here so that a gateway for one engine does not load the other's relay."""
    hashes = settings.recorder.hash_parameters
    if isinstance(listener.relay, PostgresSettings):
        from gateway.postgres.relay import PostgresRelay

        stamps = LoginCheck(settings.stamped_databases(listener.upstream))
        stamp_parameter = stamps.startup_parameter if journal else None
        return PostgresRelay(listener.upstream, listener.relay, settings.tenants, journal, stamp_parameter, hashes)
    from gateway.trino.relay import TrinoRelay

    return TrinoRelay(listener.upstream, listener.relay, settings.tenants, journal, hashes)


class _Process:
    def __init__(self, settings: Settings, journal: Journal | None, link: child.Link) -> None:
        self._settings = settings
        self._journal = journal
        self._link = link
        self._relays = {name: make_relay(each, settings, journal) for name, each in settings.upstreams.items()}
        self._state: State | None = None
        self._sharing = 0
        self._ended_relays: list[int] = []
        self._trackers = [tracker for relay in self._relays.values() if (tracker := getattr(relay, "tracker", None))]
        for tracker in () if link.start.joins else self._trackers:
            tracker.forget_shared()

    async def serve(self) -> None:
        link = self._link
        gc.freeze()
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(self._follow_supervisor())
            await asyncio.to_thread(link.stand_by)
            await asyncio.to_thread(link.may_accept.wait)
            self._follow(link.state)
            for name, relay in self._relays.items():
                await relay.start(link.sockets(purpose_of(name)))
            link.ready()
            await self._serve_until_stopped()
            following.cancel()

    async def _serve_until_stopped(self) -> None:
        link, shutdown = self._link, self._settings.shutdown
        while not (link.stop.is_set() or link.retire.is_set()):
            await asyncio.sleep(_TICK_SECONDS)
        if link.retire.is_set():
            await self._outlast_clients(time.monotonic() + shutdown.handover_seconds)
        await asyncio.gather(*(relay.stop(shutdown.grace_seconds) for relay in self._relays.values()))
        while link.state.draining and not link.retire.is_set():  # Their clients' cancels come to our port.
            await asyncio.sleep(_TICK_SECONDS)

    async def _outlast_clients(self, deadline: float) -> None:
        retiring = [asyncio.create_task(relay.retire()) for relay in self._relays.values()]
        while (await asyncio.wait(retiring, timeout=_TICK_SECONDS))[1]:
            if self._link.stop.is_set() or time.monotonic() > deadline:
                break
        for task in retiring:
            task.cancel()

    async def _follow_supervisor(self) -> None:
        """Runs on the event loop, so its heartbeat stops when clients are not being served."""
        beaten = 0.0
        while True:
            sharing = self._sharing
            self._follow(self._link.state)
            if self._journal:
                self._journal.catch_up()
            if (now := time.monotonic()) > beaten + _HEARTBEAT_SECONDS or sharing != self._sharing:
                gauges = {figures.key("connections", name): float(r.connections) for name, r in self._relays.items()}
                self._link.send_if_heard(Heartbeat(self._sharing, dict(figures.counters), gauges))
                beaten = now
            await asyncio.sleep(_TICK_SECONDS)
            figures.observe("relay_delay_seconds", max(time.monotonic() - now - _TICK_SECONDS, 0))

    def _follow(self, state: State) -> None:
        while self._link.reloads:
            self._reload(self._link.reloads.popleft())
        if state is self._state and state.sharing == self._sharing:
            return
        self._state = state
        for name, relay in self._relays.items():
            if hasattr(relay, "other_hosts"):
                relay.other_hosts = [Host(*host) for host in state.servers.get(name, ())]
        for number in state.ended_relays:
            if self._journal and number not in self._ended_relays:
                self._journal.append_eventually(capture.RELAY_ENDED, number, b"")
        self._ended_relays = state.ended_relays
        with suppress(OSError, JournalError):  # Tried again at the next tick, and the next relay waits for it.
            self._share(state.sharing)

    def _share(self, sharing: int) -> None:
        if self._journal and sharing:
            self._journal.share()
        for tracker in self._trackers:
            (tracker.share if sharing else tracker.stop_sharing)()
        if self._journal and not sharing:
            self._journal.stop_sharing()
        self._sharing = sharing

    def _reload(self, settings: Settings) -> None:
        for name, listener in settings.upstreams.items():
            try:
                self._relays[name].reload(listener.upstream, listener.relay, settings.tenants)  # type: ignore[arg-type]
            except OSError as error:  # A file has changed again since the planner read it.
                log.error("the upstream %s keeps its old certificates and tenants: %s", name, one_line(error))


if __name__ == "__main__":
    child.main("relay", run)
