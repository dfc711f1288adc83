"""An upstream's history, and when to ask its engine again."""

from __future__ import annotations

import asyncio
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from lineage.catalog.history import Entry, History, schema_name
from lineage.catalog.pacing import NO_DATABASE, Budget, Pacer, now
from lineage.catalog.postgres import PostgresReader, Snapshot, home_database
from lineage.catalog.settings import AnalysisSettings
from lineage.catalog.trino import Reading, TrinoReader
from lineage.model.names import TableName
from lineage.model.upstream import Upstream

_MANY_NAMES = 100_000
_DISUSE = 600_000_000  # The timer leaves a database alone when nobody has used it for so long.


class LiveCatalog(ABC):
    def __init__(self, upstream: Upstream, history: History, settings: AnalysisSettings, metrics: Counter[str]) -> None:
        self.upstream = upstream
        self.history = history
        self._refresh = int(settings.catalog_refresh_seconds * 1e6)
        self._pacer_for: Callable[[str], Pacer] = lambda database: Pacer(
            f"{upstream.name}.{database}", settings.catalog_wait_seconds, metrics
        )

    def warm(self) -> None:  # noqa: B027
        """Read what is worth having before the first client comes."""

    def search_path(self, database: str, role: str) -> str:
        """The setting with which a session starts."""
        return ""

    @abstractmethod
    def prepare(self, database: str, role: str) -> bool:
        """Get ready for a statement. False if nothing at all is known of its database."""

    @abstractmethod
    def unknown_then(self, name: TableName, at: int) -> bool:
        """For a name of which history knew nothing at `at`: true unless that shows that it did not exist."""

    @abstractmethod
    def confirm(self, database: str, names: Collection[TableName], at: int, *, urgent: bool) -> None:
        """Try for a reading later than `at`. It is `urgent` when the statement does not fit what is known."""

    @abstractmethod
    def trusted_until(self, database: str, *, urgent: bool) -> int:
        """`confirm` will do nothing for a statement earlier than this."""

    @abstractmethod
    def failure(self, database: str) -> str | None:
        """Why the database cannot be read, while it cannot."""

    @abstractmethod
    def doubt(self, name: TableName | None) -> None:
        """DDL has committed, on `name` or on anything."""

    @abstractmethod
    def tick(self) -> None:
        """Background work. Never waits."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections and threads."""


class _Database:
    def __init__(self, reader: PostgresReader, pacer: Pacer, known_since: int | None) -> None:
        self.reader, self.pacer = reader, pacer
        self.known_since = known_since
        self.snapshot = Snapshot()
        self.roles: set[str] = set()
        self.read_at = 0
        self.used_at = now()
        self.doubted = False
        self._routine = Budget(burst=5.0, share=0.04, least=0.004)
        self._urgent = Budget(burst=5.0, share=0.1, least=0.004)

    def budget(self, urgent: bool) -> Budget:
        return self._urgent if urgent or self.doubted else self._routine


class PostgresCatalog(LiveCatalog):
    """Whole databases. Asking what has changed is cheap, so a budget allows it after most statements."""

    def __init__(self, upstream: Upstream, history: History, settings: AnalysisSettings, metrics: Counter[str]) -> None:
        super().__init__(upstream, history, settings, metrics)
        self._databases: dict[str, _Database] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="catalog", daemon=True)
        self._thread.start()

    def warm(self) -> None:
        self._read(home_database(self.upstream))

    def search_path(self, database: str, role: str) -> str:
        began = now()
        self.prepare(database, role)
        self.confirm(database, (), began, urgent=False)
        return self._database(database).snapshot.search_path(role)

    def prepare(self, database: str, role: str) -> bool:
        state = self._database(database)
        state.used_at = now()
        if role not in state.roles or not state.read_at:
            state.roles.add(role)
            self._read(database)
        return state.known_since is not None

    def unknown_then(self, name: TableName, at: int) -> bool:
        state = self._databases.get(name.database)
        return state is not None and at < (state.known_since or 0)

    def confirm(self, database: str, names: Collection[TableName], at: int, *, urgent: bool) -> None:
        state, began = self._database(database), now()
        budget = state.budget(urgent)
        if state.read_at < at and budget.opens_at <= began:
            self._read(database)
            budget.spend((now() - began) / 1e6, began)

    def trusted_until(self, database: str, *, urgent: bool) -> int:
        state = self._database(database)
        return max(state.read_at, state.budget(urgent).opens_at)

    def failure(self, database: str) -> str | None:
        state = self._databases.get(database)
        return state.pacer.failure if state else None

    def doubt(self, name: TableName | None) -> None:
        for database, state in self._databases.items():
            state.doubted |= name is None or name.database == database

    def tick(self) -> None:
        moment, home = now(), home_database(self.upstream)
        for database, state in list(self._databases.items()):
            state.pacer.collect()
            if state.pacer.failure == NO_DATABASE and database != home:
                self.history.record_database(database, {}, moment)
                del self._databases[database]
                continue
            wanted = database == home or moment - state.used_at < _DISUSE
            # Soon after DDL, for the types and comments that a replay cannot know.
            interval = min(self._refresh, 1_000_000) if state.doubted else self._refresh
            if wanted and moment - state.read_at >= interval:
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
            firsts = (self.history.versions(name)[0] for name in self.history.names() if name.database == database)
            saved = (max(version.since, version.ended) for version in firsts)
            reader = PostgresReader(self.upstream, database)
            self._databases[database] = _Database(reader, self._pacer_for(database), min(saved, default=None))
        return self._databases[database]

    def _read(self, database: str, *, patient: bool = True) -> None:
        state = self._database(database)

        async def read(roles: tuple[str, ...]) -> tuple[Snapshot, int]:
            return await state.reader.read(roles), now()

        def start() -> Future[tuple[Snapshot, int]]:
            return asyncio.run_coroutine_threadsafe(read(tuple(state.roles)), self._loop)

        state.pacer.read(start, partial(self._keep, database), patient=patient)

    def _keep(self, database: str, reading: tuple[Snapshot, int], at: int) -> None:
        state, (snapshot, ended) = self._databases[database], reading
        if snapshot is not state.snapshot or state.doubted:
            self.history.record_database(database, snapshot.entries, at, ended)
        state.snapshot, state.read_at = snapshot, at
        state.doubted = state.doubted and at < self.history.latest
        if state.known_since is None:
            state.known_since = ended


class TrinoCatalog(LiveCatalog):
    """A table is read when a statement first names it, and again when one does so after the refresh interval."""

    def __init__(self, upstream: Upstream, history: History, settings: AnalysisSettings, metrics: Counter[str]) -> None:
        super().__init__(upstream, history, settings, metrics)
        self._reader = TrinoReader(upstream)
        self._pacers: dict[str, Pacer] = {}
        self._read_at: dict[TableName, int] = {}  # of relations, and of schemas that were read whole
        self._budget = Budget(burst=20.0, share=0.25, least=0.01)

    def prepare(self, database: str, role: str) -> bool:
        return True

    def unknown_then(self, name: TableName, at: int) -> bool:
        if 0 < self._read_at.get(_schema_of(name), 0) <= at:
            return False
        if not self.history.versions(name) and not self._last_read(name):
            self._read(name)
        return True

    def confirm(self, database: str, names: Collection[TableName], at: int, *, urgent: bool) -> None:
        for name in names:
            began = now()
            if self._last_read(name) < (at if urgent else at - self._refresh) and self._budget.opens_at <= began:
                self._read(name)
                self._budget.spend((now() - began) / 1e6, began)

    def trusted_until(self, database: str, *, urgent: bool) -> int:
        return 0

    def failure(self, database: str) -> str | None:
        pacer = self._pacers.get(database)
        return pacer.failure if pacer else None

    def doubt(self, name: TableName | None) -> None:
        if name is None:
            self._read_at.clear()
        else:
            self._read_at[name] = 0

    def tick(self) -> None:
        for pacer in self._pacers.values():
            pacer.collect()
        if len(self._read_at) > _MANY_NAMES:
            self._read_at.clear()

    def _last_read(self, name: TableName) -> int:
        return self._read_at.get(name, self._read_at.get(_schema_of(name), 0))

    def _read(self, name: TableName) -> None:
        if name.database not in self._pacers:
            self._pacers[name.database] = self._pacer_for(name.database)
        with_schema = self._read_at.get(_schema_of(name), 0) < now() - self._refresh
        read = partial(self._reader.read, name, with_schema=with_schema)
        self._pacers[name.database].read(partial(_in_thread, read), partial(self._keep, name))

    def _keep(self, wanted: TableName, reading: Reading, at: int) -> None:
        names = {wanted, *reading.entries}
        if reading.whole_schema:
            names.update(name for name in self.history.names() if name[:2] == wanted[:2] and name.name)
            self._read_at[_schema_of(wanted)] = at
        for name in names:
            self.history.record({name: _with_known_path(reading.entries.get(name), self.history.entry(name, at))}, at)
            self._read_at[name] = at


def _schema_of(name: TableName) -> TableName:
    return schema_name(name.database, name.schema)


def _with_known_path(entry: Entry | None, known: Entry | None) -> Entry | None:
    """Only the statement that created a Trino view shows where its unqualified names are looked up."""
    if entry and entry.relation and entry.relation.sql and known and known.relation and known.relation.sql:
        return replace(entry, relation=replace(entry.relation, search_path=known.relation.search_path))
    return entry


def _in_thread(read: Callable[[], Reading]) -> Future[Reading]:
    """A daemon, since an executor's threads would hold up the process's exit for as long as Trino is silent."""
    future: Future[Reading] = Future()

    def run() -> None:
        try:
            future.set_result(read())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="catalog", daemon=True).start()
    return future


def open_catalog(
    upstream: Upstream, history: History, settings: AnalysisSettings, metrics: Counter[str]
) -> LiveCatalog:
    kind = PostgresCatalog if upstream.dialect == "postgres" else TrinoCatalog
    return kind(upstream, history, settings, metrics)
