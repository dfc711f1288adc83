"""When to read PostgreSQL's catalog. Each database is read whole, and asking what has changed since is cheap."""

from __future__ import annotations

import asyncio
import threading
from collections import Counter, deque
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from lineage.catalog.entries import CatalogKey, Entry, logic_entries
from lineage.catalog.history import History
from lineage.catalog.live import LiveCatalog
from lineage.catalog.pacing import NO_DATABASE, Budget, Pacer
from lineage.catalog.postgres import PostgresReader, Snapshot
from lineage.catalog.postgres_access import access_to
from lineage.catalog.postgres_login import home_database
from lineage.catalog.settings import AnalysisSettings
from lineage.model.clock import now
from lineage.model.upstream import Upstream
from lineage.sqltext import parse_search_path

_UNUSED_AFTER = 600_000_000  # The timer leaves a database alone when nobody has used it for so long.
_REFRESH_AFTER_DDL = 1_000_000  # for the types and comments that a replay cannot know
_BEHIND = range(1_000_000, 300_000_000)  # A recorder that lags further than this is not about to catch up.
_BEHIND_CHECK_SECONDS = 0.5
_READ_WHILE_BEHIND = 3  # the most recently used databases
_MOST_UNCOLLECTED = 16


class _Reading(NamedTuple):
    snapshot: Snapshot
    began: int
    ended: int
    previous: int  # when the reading before it began
    while_behind: bool


class _Database:
    def __init__(self, reader: PostgresReader, pacer: Pacer, known_since: int | None) -> None:
        self.reader, self.pacer = reader, pacer
        self.known_since = known_since  # the end of the first reading
        self.snapshot = Snapshot()
        self.roles: set[str] = set()  # those that clients have used
        self.entries: dict[CatalogKey, Entry] = {}  # all that the snapshot holds
        self.read_at = self.read_ended = 0  # of the last reading
        self.used_at = now()
        self.is_stale = False  # DDL has committed since the last reading.
        self.changes_found = 0
        self.uncollected: deque[_Reading] = deque()  # from the catalog's thread, in order
        self._one_at_a_time = asyncio.Lock()
        self._latest = _Reading(self.snapshot, 0, 0, 0, while_behind=False)
        self._routine = Budget(burst=5.0, share=0.04, least=0.004)
        self._urgent = Budget(burst=5.0, share=0.1, least=0.004)

    def budget(self, urgent: bool) -> Budget:
        return self._urgent if urgent or self.is_stale else self._routine

    async def read(self, *, while_behind: bool = False) -> None:
        """Runs in the catalog's thread, and leaves its result in `uncollected`."""
        async with self._one_at_a_time:
            began = now()
            snapshot = await self.reader.read(tuple(self.roles))
            earlier, self._latest = self._latest, _Reading(snapshot, began, now(), self._latest.began, while_behind)
            if snapshot is not earlier.snapshot or not while_behind:
                self.uncollected.append(self._latest)


class PostgresCatalog(LiveCatalog):
    max_age = 2_000_000

    def __init__(self, upstream: Upstream, history: History, settings: AnalysisSettings, metrics: Counter[str]) -> None:
        super().__init__(upstream, history, settings, metrics)
        self._databases: dict[str, _Database] = {}
        self._access = access_to(upstream)
        self._watermark = now()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="catalog", daemon=True)
        self._thread.start()

    def knows_database(self, database: str) -> bool:
        return self._database(database).known_since is not None

    def is_known_absent(self, name: CatalogKey, at: int) -> bool:
        state = self._databases.get(name.database)
        return state is None or at >= (state.known_since or 0)

    def is_unread(self, name: CatalogKey) -> bool:
        return False

    def trusted_until(self, database: str, *, urgent: bool) -> int:
        state = self._database(database)
        if state.pacer.failure:
            return state.read_at
        return max(state.read_at, min(state.budget(urgent).opens_at, state.read_at + self.max_age))

    def is_overdue(self, name: CatalogKey, at: int) -> bool:
        """Once a reading has failed, nothing after the last good one is vouched for."""
        state = self._databases.get(name.database)
        if state is None or state.known_since is None:
            return False
        return at > state.read_at + (0 if state.pacer.failure else self.max_age)

    def failure(self, database: str) -> str | None:
        state = self._databases.get(database)
        return state.pacer.failure if state else None

    def default_search_path(self, database: str, login: str) -> tuple[str, ...]:
        state = self._databases.get(database)
        return parse_search_path((state.snapshot if state else Snapshot()).search_path(login))

    def warm(self) -> None:
        self._read(home_database(self.upstream))

    def fetch_defaults(self, database: str, login: str) -> Mapping[str, str]:
        began = now()
        self.fetch_database(database, login)
        self.refresh(database, (), began, urgent=False)
        return self._database(database).snapshot.defaults(login)

    def fetch_database(self, database: str, role: str) -> None:
        state = self._database(database)
        state.used_at = now()
        self._collect(database)
        if role not in state.roles or not state.read_at:
            state.roles.add(role)
            self._read(database)

    def refresh(self, database: str, names: Collection[CatalogKey], at: int, *, urgent: bool) -> None:
        state, began = self._database(database), now()
        budget, is_routine, changes_found = state.budget(urgent), not (urgent or state.is_stale), state.changes_found
        if state.read_at < at and (budget.opens_at <= began or at > state.read_at + self.max_age):
            self._read(database)
            # Reading a change made elsewhere can take seconds. Charging for it would delay finding the next one.
            is_free = is_routine and state.changes_found > changes_found
            budget.spend(0 if is_free else (now() - began) / 1e6, began)

    def mark_stale(self, name: CatalogKey) -> None:
        if state := self._databases.get(name.database):
            state.is_stale = True
            self._complete_replay(name, state)

    def mark_all_stale(self, database: str) -> None:
        if state := self._databases.get(database):
            state.is_stale = True

    def count_clients(self, change: int) -> None:
        self._access.count_clients(change)

    def _complete_replay(self, name: CatalogKey, state: _Database) -> None:
        """Put the last reading behind a replay that lacks a body, in case that reading found no change.

            10:00:00  a reading finds f()
            10:00:01  CREATE OR REPLACE FUNCTION f(), with the same body, which the relay masks
            10:00:02  SELECT f()
            10:00:03  a reading finds the same f(), and adds no version

        When the recorder comes to the SELECT, the reading of 10:00:03 is recent enough, and only it has the body.
        """
        replayed = self.history.entry(name, state.read_at)
        if replayed and replayed.lacks_texts:
            self.history.record({name: state.entries.get(name)}, state.read_at, state.read_ended)

    def tick(self, watermark: int) -> None:
        self._watermark, present, home = watermark, now(), home_database(self.upstream)
        for database, state in list(self._databases.items()):
            state.pacer.collect()
            self._collect(database)
            if state.pacer.failure == NO_DATABASE and database != home:
                self.history.record_database(database, {}, present)
                del self._databases[database]
        # One at a time, so that a reading for which a statement waits does not queue behind a hundred of these.
        for database, state in sorted(self._databases.items(), key=lambda item: not item[1].pacer.is_reading):
            if not state.pacer.is_reading and self._is_due(state, present, is_home=database == home):
                self._read(database, patient=False)
            if state.pacer.is_reading:
                break

    def _is_due(self, state: _Database, present: int, *, is_home: bool) -> bool:
        if state.is_stale and not state.pacer.failure:
            return present - state.read_at >= min(self._refresh_interval, _REFRESH_AFTER_DDL)
        if is_home and not state.read_at:
            return True  # The engine was not up when the gateway started.
        is_used = self._access.has_clients and (is_home or present - state.used_at < _UNUSED_AFTER)
        return is_used and present - state.read_at >= self._refresh_interval

    def read_while_behind(self) -> None:
        asyncio.run_coroutine_threadsafe(self._read_while_behind(), self._loop)

    async def _read_while_behind(self) -> None:
        """A change is dated by the reading that finds it, so readings must not wait for a recorder that is held up."""
        pause = _BEHIND_CHECK_SECONDS
        while True:
            await asyncio.sleep(pause)
            began = now()
            if began - self._watermark in _BEHIND and self._access.has_clients:
                for state in sorted(self._databases.values(), key=attrgetter("used_at"))[-_READ_WHILE_BEHIND:]:
                    if not state.pacer.failure and len(state.uncollected) < _MOST_UNCOLLECTED:
                        with suppress(Exception):  # The recorder's own reading will report it.
                            await state.read(while_behind=True)
            pause = max(_BEHIND_CHECK_SECONDS, 4 * (now() - began) / 1e6)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._disconnect(), self._loop)
        self._thread.join(timeout=1)
        if not self._thread.is_alive():
            self._loop.close()

    async def _disconnect(self) -> None:
        reads = asyncio.all_tasks() - {asyncio.current_task()}
        for read in reads:
            read.cancel()
        await asyncio.gather(*reads, return_exceptions=True)
        for state in self._databases.values():
            state.reader.close()
        self._loop.call_soon(self._loop.stop)

    def _database(self, database: str) -> _Database:
        if database not in self._databases:
            # After a restart, the saved history tells since when the database has been known.
            firsts = (self.history.versions(name)[0] for name in self.history.names() if name.database == database)
            known_since = min((max(version.since, version.ended) for version in firsts), default=None)
            reader = PostgresReader(self.upstream, database)
            self._databases[database] = _Database(reader, self._new_pacer(database), known_since)
        return self._databases[database]

    def _read(self, database: str, *, patient: bool = True) -> None:
        state = self._database(database)

        def start() -> Future[None]:
            return asyncio.run_coroutine_threadsafe(state.read(), self._loop)

        state.pacer.read(start, lambda *_: self._collect(database), patient=patient)

    def _collect(self, database: str) -> None:
        readings = self._databases[database].uncollected
        while readings:
            self._keep(database, readings.popleft())

    def _keep(self, database: str, reading: _Reading) -> None:
        state, began = self._databases[database], reading.began
        if reading.snapshot is not state.snapshot:
            state.changes_found += 1
            state.entries = dict(
                chain(reading.snapshot.entries.items(), logic_entries(database, reading.snapshot.logic).items())
            )
        # Even an unchanged catalog may differ from what a replay has put into the history.
        if reading.snapshot is not state.snapshot or state.is_stale:
            self.history.record_database(
                database, state.entries, began, reading.ended, reading.previous, reading.while_behind
            )
        state.snapshot, state.read_at, state.read_ended = reading.snapshot, began, reading.ended
        state.is_stale = state.is_stale and began < self.history.latest
        if state.known_since is None:
            state.known_since = reading.ended
