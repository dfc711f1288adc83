"""When to read Trino's catalog: a table when a statement first names it, and again after the refresh interval."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from lineage.catalog.entries import CatalogKey, Entry, schema_name
from lineage.catalog.history import History
from lineage.catalog.live import LiveCatalog
from lineage.catalog.pacing import Budget, Pacer
from lineage.catalog.settings import AnalysisSettings
from lineage.catalog.trino import Reading, TrinoReader
from lineage.model.clock import now
from lineage.model.lake import MAY_LAPSE, metadata_suffix
from lineage.model.names import TableName
from lineage.model.upstream import Upstream

_MAX_NAMES = 100_000


class _TimedReading(NamedTuple):
    reading: Reading
    ended: int


class TrinoCatalog(LiveCatalog):
    def __init__(self, upstream: Upstream, history: History, settings: AnalysisSettings, metrics: Counter[str]) -> None:
        super().__init__(upstream, history, settings, metrics)
        self._reader = TrinoReader(upstream)
        self._pacers: dict[str, Pacer] = {}
        self._read_at: dict[CatalogKey, int] = {}  # of relations, and of schemas that were read whole
        self._listed_at: dict[CatalogKey, int] = {}  # when the reading of each such schema ended
        self._undescribed: set[CatalogKey] = set()  # The last reading of each found it there, but without columns.
        self._unfollowed: set[CatalogKey] = set()  # changed by DDL that could not be replayed, and not read since
        self._budget = Budget(burst=20.0, share=0.25, least=0.01)
        self._overdue_budget = Budget(burst=60.0, share=0.5, least=0.01)
        self.max_age = self._refresh_interval

    def knows_database(self, database: str) -> bool:
        return True

    def is_known_absent(self, name: CatalogKey, at: int) -> bool:
        schema = _schema_of(name)
        is_covered = schema in self._read_at and _is_in_listings(name) and name not in self._undescribed
        return is_covered and self._listed_at.get(schema, at + 1) <= at

    def is_unread(self, name: CatalogKey) -> bool:
        return not self.history.versions(name) and not self._last_read(name)

    def is_unreadable(self, name: CatalogKey) -> bool:
        """A listing alone does not tell, since the table may have been dropped just after it."""
        return name in self._undescribed and self._read_at.get(name, 0) > 0

    def trusted_until(self, database: str, names: Collection[CatalogKey]) -> int:
        return 0

    def is_overdue(self, name: CatalogKey, at: int) -> bool:
        """DDL that passed through the gateway tells as much as a reading, if it could be replayed."""
        if name in self._unfollowed:
            return True
        versions = self.history.versions(name)
        known_at = max(self._last_read(name), versions[-1].since if versions else 0)
        return 0 < known_at < at - self.max_age

    def failure(self, database: str) -> str | None:
        pacer = self._pacers.get(database)
        return pacer.failure if pacer else None

    def fetch_names(self, names: Collection[CatalogKey]) -> None:
        for name in names:
            if self.is_unread(name):  # Reading an earlier one may have brought its whole schema.
                self._read(name)

    def refresh(self, database: str, names: Collection[CatalogKey], at: int, *, urgent: bool) -> None:
        for name in names:
            fresh_since = at if urgent or name in self._undescribed else at - self._refresh_interval
            began, budget = now(), self._overdue_budget if self.is_overdue(name, at) else self._budget
            if self._last_read(name) < fresh_since and budget.opens_at <= began:
                self._read(name)
                budget.spend((now() - began) / 1e6, began)

    def mark_stale(self, name: CatalogKey) -> None:
        self._read_at[name] = 0
        self._listed_at.pop(name, None)

    def mark_unfollowed(self, name: CatalogKey) -> None:
        self._unfollowed.add(name)

    def mark_all_stale(self, database: str) -> None:
        self._read_at.clear()

    def tick(self, watermark: int) -> None:
        for pacer in self._pacers.values():
            pacer.collect()
        if len(self._read_at) > _MAX_NAMES:
            self._read_at.clear()
            self._listed_at.clear()
            self._undescribed.clear()
            self._unfollowed.clear()

    def _last_read(self, name: CatalogKey) -> int:
        return self._read_at.get(name, self._read_at.get(_schema_of(name), 0) if _is_in_listings(name) else 0)

    def _read(self, name: CatalogKey) -> None:
        if name.database not in self._pacers:
            self._pacers[name.database] = self._new_pacer(name.database)
        with_schema = self._read_at.get(_schema_of(name), 0) < now() - self._refresh_interval
        read = partial(self._reader.read, TableName(name.database, name.schema, name.name), with_schema=with_schema)
        self._pacers[name.database].read(partial(_in_thread, read), partial(self._keep, name))

    def _keep(self, wanted: CatalogKey, timed: _TimedReading, at: int) -> None:
        """A reading can take seconds, and may show a DROP that came long after it began. So its end counts too."""
        reading, ended = timed
        names = {wanted, *reading.entries}
        if reading.whole_schema:
            schema = _schema_of(wanted)
            names.update(name for name in self.history.names() if _is_in_listings(name) and _schema_of(name) == schema)
            self._read_at[schema], self._listed_at[schema] = at, ended
        found: dict[CatalogKey, Entry] = dict(reading.entries.items())
        self._undescribed.update(reading.undescribed)
        self._read_at.update((name, at if name == wanted else 0) for name in reading.undescribed)
        for name in names.difference(reading.undescribed):
            self._undescribed.discard(name)
            self._unfollowed.discard(name)
            entry = _with_what_was_declared(found.get(name), self.history.entry(name, at))
            self.history.record({name: entry}, at, ended)
            self._read_at[name] = at


def _schema_of(name: CatalogKey) -> CatalogKey:
    return schema_name(name.database, name.schema)


def _is_in_listings(name: CatalogKey) -> bool:
    """No listing of a schema has `orders$snapshots`, although a statement can read it."""
    return bool(name.name) and not metadata_suffix(name.name)


def _with_what_was_declared(entry: Entry | None, known: Entry | None) -> Entry | None:
    """Only the statement that created a Trino view shows where its unqualified names are looked up, so keep that.

    The same goes for a materialized view's grace period, which Trino 434 leaves out of SHOW CREATE.
    """
    if entry and entry.relation and entry.relation.sql and known and known.relation and known.relation.sql:
        gaps = entry.relation.gaps
        if entry.relation.kind == "materialized_view" and MAY_LAPSE in known.relation.gaps and MAY_LAPSE not in gaps:
            gaps += (MAY_LAPSE,)
        return replace(entry, relation=replace(entry.relation, search_path=known.relation.search_path, gaps=gaps))
    return entry


def _in_thread(read: Callable[[], Reading]) -> Future[_TimedReading]:
    """Run in a daemon thread. An executor's threads would hold up the process's exit for as long as Trino is silent."""
    future: Future[_TimedReading] = Future()

    def run() -> None:
        try:
            future.set_result(_TimedReading(read(), now()))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="catalog", daemon=True).start()
    return future
