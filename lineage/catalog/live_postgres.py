"""When to read PostgreSQL's catalog. Each database is read whole, and asking what has changed since is cheap."""

from __future__ import annotations

import asyncio
import threading
from collections import Counter
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from functools import partial
from itertools import chain
from typing import NamedTuple

from lineage.catalog.entries import CatalogKey, Entry, logic_entries
from lineage.catalog.history import History
from lineage.catalog.live import LiveCatalog
from lineage.catalog.pacing import NO_DATABASE, Budget, Pacer, now
from lineage.catalog.postgres import PostgresReader, Snapshot, home_database
from lineage.catalog.settings import AnalysisSettings
from lineage.model.upstream import Upstream
from lineage.sqltext import parse_search_path

_UNUSED_AFTER = 600_000_000  # The timer leaves a database alone when nobody has used it for so long.
_REFRESH_AFTER_DDL = 1_000_000  # for the types and comments that a replay cannot know


class _Reading(NamedTuple):
    snapshot: Snapshot
    ended: int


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
        self._routine = Budget(burst=5.0, share=0.04, least=0.004)
        self._urgent = Budget(burst=5.0, share=0.1, least=0.004)

    def budget(self, urgent: bool) -> Budget:
        return self._urgent if urgent or self.is_stale else self._routine


class PostgresCatalog(LiveCatalog):
    def __init__(self, upstream: Upstream, history: History, settings: AnalysisSettings, metrics: Counter[str]) -> None:
        super().__init__(upstream, history, settings, metrics)
        self._databases: dict[str, _Database] = {}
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
        return max(state.read_at, state.budget(urgent).opens_at)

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
        if role not in state.roles or not state.read_at:
            state.roles.add(role)
            self._read(database)

    def refresh(self, database: str, names: Collection[CatalogKey], at: int, *, urgent: bool) -> None:
        state, began = self._database(database), now()
        budget = state.budget(urgent)
        if state.read_at < at and budget.opens_at <= began:
            self._read(database)
            budget.spend((now() - began) / 1e6, began)

    def mark_stale(self, name: CatalogKey | None) -> None:
        for database, state in self._databases.items():
            state.is_stale |= name is None or name.database == database
        if name and name.database in self._databases:
            self._complete_replay(name, self._databases[name.database])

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

    def tick(self) -> None:
        present, home = now(), home_database(self.upstream)
        for database, state in list(self._databases.items()):
            state.pacer.collect()
            if state.pacer.failure == NO_DATABASE and database != home:
                self.history.record_database(database, {}, present)
                del self._databases[database]
                continue
            is_used = database == home or present - state.used_at < _UNUSED_AFTER
            interval = min(self._refresh_interval, _REFRESH_AFTER_DDL) if state.is_stale else self._refresh_interval
            if is_used and present - state.read_at >= interval:
                self._read(database, patient=False)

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

        async def read(roles: tuple[str, ...]) -> _Reading:
            return _Reading(await state.reader.read(roles), now())

        def start() -> Future[_Reading]:
            return asyncio.run_coroutine_threadsafe(read(tuple(state.roles)), self._loop)

        state.pacer.read(start, partial(self._keep, database), patient=patient)

    def _keep(self, database: str, reading: _Reading, began: int) -> None:
        state = self._databases[database]
        if reading.snapshot is not state.snapshot:
            state.entries = dict(
                chain(reading.snapshot.entries.items(), logic_entries(database, reading.snapshot.logic).items())
            )
        # Even an unchanged catalog may differ from what a replay has put into the history.
        if reading.snapshot is not state.snapshot or state.is_stale:
            self.history.record_database(database, state.entries, began, reading.ended, state.read_at)
        state.snapshot, state.read_at, state.read_ended = reading.snapshot, began, reading.ended
        state.is_stale = state.is_stale and began < self.history.latest
        if state.known_since is None:
            state.known_since = reading.ended
