"""When to read PostgreSQL's catalog, and how much of it.

Each statement is confirmed by a reading that began after it, and one reading serves all that were sent by then.
A small catalog is compared whole. In a large one, only the names in use are, and the rest is left to a timer.
"""

from __future__ import annotations

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from operator import attrgetter

from lineage.catalog.entries import CatalogKey
from lineage.catalog.history import History
from lineage.catalog.live import LiveCatalog
from lineage.catalog.pacing import NO_DATABASE, Budget, Pacer
from lineage.catalog.postgres import PostgresReader
from lineage.catalog.postgres_access import access_to
from lineage.catalog.postgres_database import DatabaseReadings
from lineage.catalog.postgres_login import home_database
from lineage.catalog.postgres_reading import Request, Snapshot
from lineage.catalog.postgres_sessions import SchemaUse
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
_SMALL = 1000  # So many relations are read at a time, and a catalog of no more is compared whole.
_NEARBY = 100  # So many are read along with one that a statement waits for.
_IN_USE_FOR = 1_000_000  # A name that was used so recently is checked along with a statement's own.
_MOST_IN_USE = 500
_MOST_SCHEMA_USES = 20_000
_REST = 5  # Past its budget, a whole reading waits so many times as long as the last one took,
_LONGEST_REST = 1_000_000  # but no longer than this.
_REST_FOR_SOME = 50_000  # Past theirs, readings of some names are so far apart.


class _Database(DatabaseReadings):
    def __init__(self, name: str, upstream: Upstream, history: History, pacer: Pacer) -> None:
        super().__init__(name, PostgresReader(upstream, name), history)
        self.pacer = pacer
        self.used_at = now()
        self.was_left_partly_read = False  # by an earlier run of the recorder
        self.uses: frozenset[SchemaUse] = frozenset()
        self.budget_for_some = Budget(burst=5.0, share=0.04, least=0.001)
        self._routine = Budget(burst=5.0, share=0.04, least=0.004)
        self._urgent = Budget(burst=5.0, share=0.1, least=0.004)
        self._in_use: dict[CatalogKey, int] = {}  # to the time of the last use, the latest last

    @property
    def is_partly_read(self) -> bool:
        return bool(self.snapshot.unread) or (self.was_left_partly_read and not self.read_at)

    @property
    def is_small(self) -> bool:
        return len(self.snapshot.entries) + len(self.snapshot.unread) <= _SMALL

    def budget(self, urgent: bool) -> Budget:
        """For whole readings."""
        return self._urgent if urgent or self.is_stale else self._routine

    def prefers_some(self, for_whole: Budget, at: int) -> bool:
        """Whether to compare only some names, for a statement of that time.

        If a reading since the statement lacked its names, and the budget is spent, the traffic is over more tables than
        can be checked a few at a time.
        """
        present = now()
        if self.is_small and for_whole.opens_at <= present:
            return False
        return self.budget_for_some.opens_at <= present or self.last_began < at

    def rested_at(self, *, whole: bool) -> int:
        if whole:
            return self.read_ended + min(_REST * (self.read_ended - self.read_at), _LONGEST_REST)
        return self.last_began + _REST_FOR_SOME

    def note_use(self, names: Collection[CatalogKey]) -> None:
        for name in names:
            self._in_use.pop(name, None)
            self._in_use[name] = self.used_at
        while len(self._in_use) > _MOST_IN_USE:
            del self._in_use[next(iter(self._in_use))]

    def due_for_a_check(self, names: Collection[CatalogKey], at: int) -> set[CatalogKey]:
        """These names, and those that the next statements are likely to use, unless a reading since `at` has them."""
        recent = (name for name, used_at in self._in_use.items() if self.used_at - used_at < _IN_USE_FOR)
        return {*names, *(name for name in recent if self.confirmed_at(name) < at)}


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
        return state is None or state.is_known_absent(name, at)

    def is_unread(self, name: CatalogKey) -> bool:
        state = self._databases.get(name.database)
        return state is not None and name in state.snapshot.unread

    def partly_read(self) -> Collection[str]:
        return [database for database, state in self._databases.items() if state.is_partly_read]

    def trusted_until(self, database: str, names: Collection[CatalogKey]) -> int:
        state = self._database(database)
        return min(map(state.confirmed_at, names), default=state.read_at and now() + self.max_age)

    def is_overdue(self, name: CatalogKey, at: int) -> bool:
        """Once a reading has failed, nothing after the last good one is vouched for."""
        state = self._databases.get(name.database)
        if state is None or state.known_since is None:
            return False
        return at > state.confirmed_at(name) + (0 if state.pacer.failure else self.max_age)

    def searched(self, database: str, path: Iterable[str], role: str) -> tuple[str, ...]:
        """PostgreSQL passes over those that the role may not use. Grants are not replayed: the last reading decides."""
        denied = state.snapshot.denied if (state := self._databases.get(database)) else frozenset()
        schemas = (role if schema == "$user" else schema for schema in path)
        return tuple([schema for schema in schemas if (role, schema) not in denied])

    def failure(self, database: str) -> str | None:
        state = self._databases.get(database)
        return state.pacer.failure if state else None

    def default_search_path(self, database: str, login: str) -> tuple[str, ...]:
        state = self._databases.get(database)
        return parse_search_path((state.snapshot if state else Snapshot()).search_path(login))

    def warm(self) -> None:
        self._read(self._database(home_database(self.upstream)), Request(most_new=_SMALL))

    def resume(self, database: str) -> None:
        self._database(database).was_left_partly_read = True

    def fetch_defaults(self, database: str, login: str, at: int) -> Mapping[str, str]:
        state = self._database(database)
        state.used_at = now()
        state.collect()
        if self._add_uses(state, login, self.default_search_path(database, login)) or state.last_began < at:
            self._confirm(state, (), at, urgent=False)
        return state.snapshot.defaults(login)

    def fetch_database(self, database: str, role: str, search_path: Collection[str]) -> None:
        state = self._database(database)
        state.used_at = now()
        state.collect()
        if self._add_uses(state, role, search_path) or not state.read_at:
            self._confirm(state, (), state.used_at, urgent=False)

    def _add_uses(self, state: _Database, role: str, search_path: Collection[str]) -> bool:
        """Tells whether one is new."""
        uses = frozenset(SchemaUse(role, role if schema == "$user" else schema) for schema in search_path)
        if is_new := not uses <= state.uses:
            state.uses = uses | state.uses if len(state.uses) < _MOST_SCHEMA_USES else uses
        return is_new

    def fetch_names(self, names: Collection[CatalogKey]) -> None:
        for database in {name.database for name in names if self.is_unread(name)}:
            self._read(self._databases[database], Request(wanted=frozenset(names), most_new=_NEARBY))

    def refresh(self, database: str, names: Collection[CatalogKey], at: int, *, urgent: bool) -> None:
        state, names = self._database(database), [name for name in names if name.database == database]
        state.note_use(names)
        if any(state.confirmed_at(name) < at for name in names):
            self._confirm(state, names, at, urgent=urgent)

    def _confirm(self, state: _Database, names: Collection[CatalogKey], at: int, *, urgent: bool) -> None:
        """Take a reading that covers the names. The budgets decide when, and what else it covers, but never whether."""
        budget, changes_found = state.budget(urgent), state.changes_found
        request = Request(wanted=frozenset(names), most_new=0 if state.snapshot.unread else _SMALL)
        if state.prefers_some(budget, at):
            budget, request = state.budget_for_some, request._replace(only=state.due_for_a_check(names, at))
        if not (has_time := budget.opens_at <= now()) and not state.pacer.failure:
            # Statements gather meanwhile, so the recorder loses no ground: the reading will confirm them all.
            time.sleep(max(state.rested_at(whole=request.only is None) - now(), 0) / 1e6)
        began = now()
        self._read(state, request)
        # Reading a change made elsewhere can take seconds. Charging for it would delay finding the next one.
        is_free = not (urgent or state.is_stale) and state.changes_found > changes_found
        if has_time:
            budget.spend(0 if is_free else (now() - began) / 1e6, began)

    def mark_stale(self, name: CatalogKey) -> None:
        if state := self._databases.get(name.database):
            state.mark_stale(name)

    def mark_all_stale(self, database: str) -> None:
        if state := self._databases.get(database):
            state.is_stale = True

    def count_clients(self, change: int) -> None:
        self._access.count_clients(change)

    def tick(self, watermark: int) -> None:
        self._watermark, present, home = watermark, now(), home_database(self.upstream)
        for database, state in list(self._databases.items()):
            state.pacer.collect()
            state.collect()
            if state.pacer.failure == NO_DATABASE and database != home:
                self.history.record_database(database, {}, present)
                del self._databases[database]
        # One at a time, so that a reading for which a statement waits does not queue behind a hundred of these.
        for database, state in sorted(self._databases.items(), key=lambda item: not item[1].pacer.is_reading):
            if not state.pacer.is_reading and self._is_due(state, present, is_home=database == home):
                self._read(state, Request(most_new=_SMALL), patient=False)
            if state.pacer.is_reading:
                break

    def _is_due(self, state: _Database, present: int, *, is_home: bool) -> bool:
        if state.is_partly_read:
            return True
        if state.is_stale and not state.pacer.failure:
            rest = 0 if state.is_small else _REST * (state.read_ended - state.read_at)
            return present - state.read_at >= min(self._refresh_interval, _REFRESH_AFTER_DDL + rest)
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
                            await state.take(Request(state.uses, most_new=_SMALL), while_behind=True)
            pause = max(_BEHIND_CHECK_SECONDS, 2 * _REST * (now() - began) / 1e6)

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
            self._databases[database] = _Database(database, self.upstream, self.history, self._new_pacer(database))
        return self._databases[database]

    def _read(self, state: _Database, request: Request, *, patient: bool = True) -> None:
        def start() -> Future[None]:
            return asyncio.run_coroutine_threadsafe(state.take(request._replace(uses=state.uses)), self._loop)

        state.pacer.read(start, lambda *_: state.collect(), patient=patient)
