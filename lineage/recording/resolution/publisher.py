"""Tell the graph of the tables and views in a catalog, whether or not a statement has used them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

from lineage.catalog.entries import Entry
from lineage.catalog.history import VersionsAround
from lineage.catalog.live import LiveCatalog
from lineage.model.analysis import view_query_sql
from lineage.model.catalog import Relation
from lineage.model.execution import Definition
from lineage.model.lineage import Lineage
from lineage.model.names import TableName
from lineage.recording.resolution.analysis_process import AnalysisRequest
from lineage.recording.resolution.as_of import CatalogAsOf
from lineage.recording.resolution.caches import AnalysisCache
from lineage.recording.resolution.upcoming_ddl import UpcomingDdl
from lineage.session.overlay import Overlay
from lineage.sqltext import statements

_SECONDS_A_BATCH = 0.1  # A catalog with thousands of views is worked off between the statements.


class DefinitionPublisher:
    def __init__(self, catalog: LiveCatalog, analyses: AnalysisCache, upcoming_ddl: UpcomingDdl) -> None:
        self._catalog, self._analyses, self._upcoming_ddl = catalog, analyses, upcoming_ddl
        # Names with a version to publish, the most recently changed last, and what was last published of each.
        self._due: dict[TableName, Entry | None] = dict.fromkeys(catalog.history.names())

    def add(self, names: Iterable[TableName]) -> None:
        history = self._catalog.history
        for name in sorted(names):
            # A view's analysis names base tables, so it changes with any view or table beneath it.
            affected = [name]
            for below in affected:
                affected.extend(reader for reader in history.readers(below) if reader not in affected)
                self._due.pop(below, None)
                self._due[below] = None

    def definitions(self, at: int) -> Iterator[Definition]:
        """As of `at`: the graph must not hear of a new name before the rename that brings lineage to it."""
        history, deadline = self._catalog.history, time.monotonic() + _SECONDS_A_BATCH
        for name in list(reversed(self._due)):
            versions = history.around(name, at, at)
            version, entry = versions.in_force, versions.entry
            if _is_about_to_change(versions):
                continue
            if version and version.is_reading and entry is None and self._vanished(name):
                if self._upcoming_ddl.touching([name], CatalogAsOf(self._catalog, Overlay(), at, at)):
                    continue  # It may be a rename, whose statement has yet to be answered.
                yield Definition(self._catalog.upstream.dataset(name), "table", {}, dropped=True)
            if entry and entry.relation and self._is_ours(name, entry) and entry is not self._due[name]:
                if entry.relation.kind != "table" and time.monotonic() > deadline:
                    continue
                self._due[name] = entry
                yield self._definition(entry, entry.relation, at)
            if not versions.next_reading:
                del self._due[name]

    def _vanished(self, name: TableName) -> bool:
        """Whether a relation was known under a name that the engine no longer has."""
        entries = (version.entry for version in self._catalog.history.versions(name))
        return name.database not in self._catalog.upstream.catalogs and any(each and each.relation for each in entries)

    def _is_ours(self, name: TableName, entry: Entry) -> bool:
        """The upstream behind a mapped Trino catalog describes its own tables, and alone knows which are views."""
        return entry.listed and name.database not in self._catalog.upstream.catalogs

    def _definition(self, entry: Entry, relation: Relation, at: int) -> Definition:
        lineage = None if relation.kind == "table" else self._view_lineage(relation, at)
        dataset = self._catalog.upstream.dataset(relation.name)
        # DDL is replayed without its comments, so those come from the reading that followed it.
        latest = self._catalog.history.versions(relation.name)[-1].entry
        if latest and latest.relation and latest.relation.columns.keys() == relation.columns.keys():
            entry = latest
        return Definition(dataset, relation.kind, relation.columns, entry.comment, entry.column_comments, lineage)

    def _view_lineage(self, view: Relation, at: int) -> Lineage:
        request = AnalysisRequest(view_query_sql(view.name), self._catalog.upstream, view.name.database, ())
        return self._analyze(request, at).without_writes()

    def _analyze(self, request: AnalysisRequest, at: int) -> Lineage:
        """On Trino, a view may read tables that no statement has named yet."""
        form = statements(request.sql, request.upstream.dialect)[0].form
        asked: set[TableName] = set()
        while True:
            as_of = CatalogAsOf(self._catalog, Overlay(), at, at)
            lineage = self._analyses.analyze(form, request, as_of.entry).shape.lineage
            if asked.issuperset(as_of.unread):
                return lineage
            asked.update(as_of.unread)
            self._catalog.fetch_names(as_of.unread)


def _is_about_to_change(versions: VersionsAround) -> bool:
    """Whether a later reading outdates what would be published now. Replayed DDL is always published."""
    version, later = versions.in_force, versions.next_reading
    if later is None or version is None:
        return later is not None
    is_same = version.entry and later.entry and version.entry.relation == later.entry.relation
    return version.is_reading and not is_same
