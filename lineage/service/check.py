"""`check`: chooses the database, and takes the recorded statements past the checker."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from lineage.check.process import CheckerProcess
from lineage.check.sources import CatalogSource, Visible
from lineage.check.values import Job, StartingCatalog
from lineage.model.check import BlindSpot, CheckResult
from lineage.model.errors import Unavailable
from lineage.model.execution import Json, Viewer, timestamp
from lineage.model.names import split_dotted
from lineage.model.upstream import Upstream
from lineage.service.check_places import Places, only_schema
from lineage.service.check_traffic import TrafficCheck
from lineage.service.unseen import capped, unseen_traffic
from lineage.service.unused import unused
from lineage.sqltext import parse_search_path
from lineage.store import Store
from lineage.store.graph.inventory import datasets
from lineage.store.graph.reader import Reader
from lineage.store.traffic import Traffic, saved_catalogs

SECONDS_A_CHECK = 100
_AT_ONCE, _MOST_WAITING, _WAIT_SECONDS = 2, 8, 15
_NO_ENGINE = BlindSpot(
    "catalog_unavailable",
    "no upstream is configured, so the catalog is the store's, which has no routine's body and no constraint;"
    " give --config, or --url",
)


class ChangeService:
    """What may be changed: `check` and `unused`."""

    def __init__(
        self,
        store: Callable[[], Store],
        reading: Callable[[Viewer], AbstractContextManager[Reader]],
        pending: Callable[[], int],
        upstreams: Mapping[str, Upstream],
        sole_tenant: str | None,
        memory_mb: int,
    ) -> None:
        self._store = store
        self._reading = reading
        self._pending = pending
        self._upstreams = upstreams
        self._sole_tenant = sole_tenant
        self._memory_mb = memory_mb
        self._running, self._admitted = threading.Semaphore(_AT_ONCE), threading.Semaphore(_AT_ONCE + _MOST_WAITING)

    def check(
        self,
        viewer: Viewer,
        sql: str,
        *,
        upstream: str | None = None,
        database: str | None = None,
        search_path: str | None = None,
        since: int | None = None,
    ) -> Json:
        with self._turn(), CheckerProcess(self._memory_mb, SECONDS_A_CHECK) as checker:
            behind, traffic = self._pending(), Traffic(viewer, since)
            with self._reading(viewer) as reader:
                known = [split_dotted(name) for name in datasets(reader)]
                observed_since, unseen = (
                    traffic.observed_since(reader.tx),
                    unseen_traffic(reader, viewer, traffic, behind),
                )
            engine, database = Places(self._engines(known), known, self._sees_all(viewer)).choose(
                sql, upstream, database
            )
            source = CatalogSource(engine, self._visible(viewer))
            catalog = self._catalog(source, engine, database, known)
            path = (
                parse_search_path(search_path)
                if search_path
                else catalog.search_path or only_schema(known, engine, database)
            )
            applied = checker.apply(Job(sql, replace(engine, url=""), database, path, catalog), source.ask_trino)
            run = TrafficCheck(self._store().database, traffic, engine, database, source.search_path)
            run.judge_all(checker, applied.concern)
        breaks, changes = run.items(applied.definitions)
        unseen += [] if engine.url else [_NO_ENGINE]
        spots, is_cut = capped([*unseen, *applied.blind_spots, *run.blind_spots])
        since_text = None if observed_since is None else timestamp(observed_since)
        return CheckResult(
            engine.name, database, breaks, changes, spots, is_cut, run.count, since_text, behind
        ).to_dict()

    def unused(self, viewer: Viewer, *, since: int | None = None, limit: int = 1000, cursor: str | None = None) -> Json:
        pending, has_trino = self._pending(), any(each.dialect == "trino" for each in self._upstreams.values())
        with self._reading(viewer) as reader:
            return unused(reader, viewer, since=since, limit=limit, cursor=cursor, pending=pending, has_trino=has_trino)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Each check has a process and holds a thread, so that many at once would stall the API."""
        busy = Unavailable("Too many checks are running. Try again in a moment.")
        if not self._admitted.acquire(blocking=False):
            raise busy
        try:
            if not self._running.acquire(timeout=_WAIT_SECONDS):
                raise busy
            try:
                yield
            finally:
                self._running.release()
        finally:
            self._admitted.release()

    def _sees_all(self, viewer: Viewer) -> bool:
        return viewer.tenants is None or viewer.tenant == self._sole_tenant

    def _visible(self, viewer: Viewer) -> Visible:
        def visible(nodes: Collection[str]) -> Collection[str]:
            with self._reading(viewer) as reader:
                return reader.nodes(nodes).keys()

        return None if self._sees_all(viewer) else visible

    def _engines(self, known: list[list[str]]) -> Mapping[str, Upstream]:
        """A command that was given only a store has no upstreams."""
        if self._upstreams:
            return self._upstreams
        with self._store().database.read() as tx:
            state = saved_catalogs(tx)
        return {
            name: Upstream(name, CatalogSource.saved_dialect(state, name), "") for name in {each[0] for each in known}
        }

    def _catalog(
        self, source: CatalogSource, engine: Upstream, database: str | None, known: list[list[str]]
    ) -> StartingCatalog:
        if not engine.url:
            with self._store().database.read() as tx:
                return source.from_store(saved_catalogs(tx), database)
        if engine.dialect == "postgres":
            return source.from_postgres(database or "")
        return source.from_trino(
            {database or "", *engine.catalogs, *(each[1] for each in known if each[0] == engine.name)}
        )
