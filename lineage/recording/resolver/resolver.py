"""The recorder's one way in to catalogs and analysis."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from lineage.catalog.live import open_catalog
from lineage.catalog.overlay import Overlay
from lineage.catalog.postgres import DEFAULT_SEARCH_PATH
from lineage.catalog.settings import AnalysisSettings
from lineage.model.execution import Batch
from lineage.model.upstream import Upstream
from lineage.recording.resolver import saved
from lineage.recording.resolver.definitions import Publisher
from lineage.recording.resolver.resolution import DdlAhead, Resolution
from lineage.recording.resolver.session import SessionCatalog, Source
from lineage.recording.resolver.shapes import Shapes
from lineage.sqltext import parse_search_path

_FORGET_EVERY = 60_000_000
# A Trino query is resolved as of its start, however long it has run. PostgreSQL's are resolved as of their replies.
_HISTORY_KEPT = {"postgres": 60_000_000, "trino": 6 * 3_600_000_000}


class Resolver:
    def __init__(
        self,
        upstreams: Mapping[str, Upstream],
        settings: AnalysisSettings,
        state: Mapping[str, bytes],
        ddl_ahead: DdlAhead,
    ) -> None:
        """`ddl_ahead(upstream, at)` gives the journal's DDL that is still to be applied, without comments."""
        self._metrics: Counter[str] = Counter()
        self._shapes = Shapes(settings, state, self._metrics)
        self._overlays = saved.load_overlays(state)
        self._sources: dict[str, Source] = {}
        self._publishers: dict[str, Publisher] = {}
        self._forgot_at = 0
        for name, upstream in upstreams.items():
            source = self._sources[name] = Source(saved.load_history(state, name), None)
            if settings.parse_sql:
                catalog = open_catalog(upstream, source.history, settings, self._metrics)
                source.resolution = Resolution(catalog, self._shapes, ddl_ahead)
                self._publishers[name] = Publisher(source.resolution, self._shapes)

    def warm(self) -> None:
        """Start the analyser and take a snapshot of each PostgreSQL upstream's own database. The wait is bounded."""
        if self._publishers:
            self._shapes.analyser.start()
            for resolution in self._resolutions():
                resolution.catalog.warm()
            self._shapes.analyser.wait_until_ready()

    def default_search_path(self, upstream: str, database: str, user: str) -> tuple[str, ...]:
        resolution = self._source(upstream).resolution
        return parse_search_path(resolution.catalog.search_path(database, user) if resolution else DEFAULT_SEARCH_PATH)

    def session(self, key: str, upstream: str) -> SessionCatalog:
        return SessionCatalog(key, self._source(upstream), self._overlays.pop(key, Overlay()))

    def drain(self, batch: Batch) -> None:
        """Add changed state, definitions and metrics to a batch whose watermark is set, and do background work."""
        if self._publishers:
            self._shapes.analyser.start()
        for resolution in self._resolutions():
            resolution.catalog.tick()
        self._forget(batch.watermark)
        for name, source in self._sources.items():
            self._drain_source(name, source, batch)
        batch.state.update(self._shapes.unsaved)
        self._shapes.unsaved.clear()
        for metric, count in (+self._metrics).items():
            batch.metrics[metric] = batch.metrics.get(metric, 0) + count
        self._metrics.clear()

    def close(self) -> None:
        self._shapes.analyser.close()
        for resolution in self._resolutions():
            resolution.catalog.close()

    def _resolutions(self) -> list[Resolution]:
        return [source.resolution for source in self._sources.values() if source.resolution]

    def _source(self, upstream: str) -> Source:
        if upstream not in self._sources:  # The journal is older than the configuration.
            self._sources[upstream] = Source(saved.load_history({}, upstream), None, "its upstream is not configured")
        return self._sources[upstream]

    def _drain_source(self, upstream: str, source: Source, batch: Batch) -> None:
        changed, source.history.changed = source.history.changed, set()
        batch.state.update(saved.history_state(upstream, source.history, changed))
        batch.state.update(saved.overlay_state(source.unsaved))
        source.unsaved.clear()
        if publisher := self._publishers.get(upstream):
            publisher.add(changed)
            batch.definitions.extend(publisher.definitions(max(batch.watermark, source.committed_at)))
            self._metrics["shape_cache_hits"] += source.hits
        source.hits = 0

    def _forget(self, watermark: int) -> None:
        if watermark - self._forgot_at >= _FORGET_EVERY:
            self._forgot_at = watermark
            for resolution in self._resolutions():
                resolution.catalog.history.forget(watermark - _HISTORY_KEPT[resolution.catalog.upstream.dialect])
