"""The recorder's one way in to catalogs and analysis."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import orjson

from lineage.catalog.history import History
from lineage.catalog.live import LiveCatalog
from lineage.catalog.live_postgres import PostgresCatalog
from lineage.catalog.live_trino import TrinoCatalog
from lineage.catalog.postgres_reading import DEFAULT_SEARCH_PATH
from lineage.catalog.settings import AnalysisSettings
from lineage.model.execution import CATALOG_PARTIAL, Batch
from lineage.model.upstream import Upstream
from lineage.recording.resolution import saved
from lineage.recording.resolution.caches import AnalysisCache
from lineage.recording.resolution.relation_publisher import RelationPublisher
from lineage.recording.resolution.routine_publisher import RoutinePublisher
from lineage.recording.resolution.session_catalog import SessionCatalog
from lineage.recording.resolution.upcoming_ddl import DdlAhead, UpcomingDdl
from lineage.recording.resolution.upstream_catalog import UpstreamCatalog
from lineage.recording.resolution.values import StatementsAhead
from lineage.session.overlay import Overlay

_PUBLISH_SECONDS = 0.1  # in each batch. Thousands of views and routines are worked off between the statements.
_FORGET_EVERY = 60_000_000
# A Trino query is resolved as of its start, however long it has run. PostgreSQL's are resolved as of their replies.
_HISTORY_KEPT = {"postgres": 60_000_000, "trino": 6 * 3_600_000_000}


class _Publishers(NamedTuple):
    relations: RelationPublisher
    routines: RoutinePublisher


class Catalogs:
    def __init__(
        self,
        upstreams: Mapping[str, Upstream],
        settings: AnalysisSettings,
        state: Mapping[str, bytes],
        ddl_ahead: DdlAhead,
        statements_ahead: StatementsAhead = lambda _: (),
    ) -> None:
        self._metrics: Counter[str] = Counter()
        self._analyses = AnalysisCache(settings, state, self._metrics)
        self._ddl_ahead, self._statements_ahead = ddl_ahead, statements_ahead
        self._saved_overlays = saved.load_overlays(state)
        self._upstreams: dict[str, UpstreamCatalog] = {}
        self._live: list[LiveCatalog] = []
        self._publishers: dict[str, _Publishers] = {}
        self._forgot_at = 0
        # The upstream and the name of each large database that the graph does not have whole yet.
        self._partial = {(name, database) for name, database in orjson.loads(state.get(CATALOG_PARTIAL, b"[]"))}
        for name, upstream in upstreams.items():
            history, upcoming_ddl, live = saved.load_history(state, name), UpcomingDdl(name, ddl_ahead), None
            if settings.parse_sql:
                kind = PostgresCatalog if upstream.dialect == "postgres" else TrinoCatalog
                self._live.append(live := kind(upstream, history, settings, self._metrics))
                self._publishers[name] = _Publishers(
                    RelationPublisher(live, self._analyses, upcoming_ddl), RoutinePublisher(live, self._analyses)
                )
            self._upstreams[name] = UpstreamCatalog(history, live, self._analyses, upcoming_ddl, statements_ahead)
        for name, database in self._partial:
            if resumed := self._upstream(name).live:
                resumed.resume(database)

    def warm(self) -> None:
        """Start the analysis process, and read each PostgreSQL upstream's own database. The wait is bounded."""
        if self._live:
            self._analyses.process.start()
            for live in self._live:
                live.warm()
            self._analyses.process.wait_until_ready()

    def read_while_behind(self) -> None:
        """For a caller that drains several times a second, unless it is held up."""
        for live in self._live:
            live.read_while_behind()

    def default_settings(self, upstream: str, database: str, login: str, at: int) -> Mapping[str, str]:
        """The settings with which a PostgreSQL session starts. It may wait for the engine."""
        live = self._upstream(upstream).live
        return {"search_path": DEFAULT_SEARCH_PATH, **(live.fetch_defaults(database, login, at) if live else {})}

    def session(self, key: str, upstream: str) -> SessionCatalog:
        return SessionCatalog(key, self._upstream(upstream), self._saved_overlays.pop(key, Overlay()))

    def drain(self, batch: Batch) -> None:
        """Add changed state, definitions and metrics to a batch whose watermark is set, and do background work."""
        if self._live:
            self._analyses.process.start()
        for live in self._live:
            live.tick(batch.watermark)
        self._forget(batch.watermark)
        for name, upstream in self._upstreams.items():
            self._drain_upstream(name, upstream, batch)
        self._tell_of_partial_graph(batch)
        batch.state.update(self._analyses.refusals.unsaved)
        self._analyses.refusals.unsaved.clear()
        for metric, count in (+self._metrics).items():
            batch.metrics[metric] = batch.metrics.get(metric, 0) + count
        self._metrics.clear()

    def close(self) -> None:
        self._analyses.process.close()
        for live in self._live:
            live.close()

    def _upstream(self, name: str) -> UpstreamCatalog:
        if name not in self._upstreams:  # The journal is older than the configuration.
            upcoming_ddl, reason = UpcomingDdl(name, self._ddl_ahead), "its upstream is not configured"
            self._upstreams[name] = UpstreamCatalog(
                History(), None, self._analyses, upcoming_ddl, self._statements_ahead, reason
            )
        return self._upstreams[name]

    def _drain_upstream(self, name: str, upstream: UpstreamCatalog, batch: Batch) -> None:
        changed, upstream.history.changed = upstream.history.changed, set()
        batch.state.update(saved.history_state(name, upstream.history, changed))
        batch.state.update(saved.overlay_state(upstream.unsaved_overlays))
        upstream.unsaved_overlays.clear()
        if publishers := self._publishers.get(name):
            at, deadline = max(batch.watermark, upstream.ddl_committed_at), time.monotonic() + _PUBLISH_SECONDS
            publishers.relations.add(changed)
            publishers.routines.add(changed)
            batch.definitions.extend(publishers.relations.definitions(at, deadline))
            batch.routines.extend(publishers.routines.definitions(at, deadline))
            self._metrics["shape_cache_hits"] += upstream.repeat_hits
        upstream.repeat_hits = 0

    def _tell_of_partial_graph(self, batch: Batch) -> None:
        """A large catalog is read in parts. From the first until the graph has all of it, an impact must say so."""
        partial = {(live.upstream.name, database) for live in self._live for database in live.partly_read()}
        if any(publisher.is_behind for each in self._publishers.values() for publisher in each):
            partial |= self._partial
        if partial != self._partial:
            self._partial = partial
            batch.state[CATALOG_PARTIAL] = orjson.dumps(sorted(partial)) if partial else None

    def _forget(self, watermark: int) -> None:
        if watermark - self._forgot_at >= _FORGET_EVERY:
            self._forgot_at = watermark
            for live in self._live:
                live.history.forget(watermark - _HISTORY_KEPT[live.upstream.dialect])
