"""Tell the graph of the tables and views in a catalog, whether or not a statement has used them."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator

from lineage.catalog.entries import CatalogKey, Entry
from lineage.catalog.history import EntryVersion, VersionsAround
from lineage.catalog.live import LiveCatalog
from lineage.model.analysis import view_query_sql
from lineage.model.catalog import Relation
from lineage.model.execution import Definition, TableDefinition
from lineage.model.lineage import Lineage
from lineage.model.names import TableName
from lineage.recording.resolution import table_definitions
from lineage.recording.resolution.analysis_messages import AnalysisRequest
from lineage.recording.resolution.as_of import CatalogAsOf
from lineage.recording.resolution.caches import AnalysisCache, Analyzed
from lineage.recording.resolution.schedule import Schedule
from lineage.recording.resolution.upcoming_ddl import UpcomingDdl
from lineage.session.overlay import Overlay
from lineage.sqltext import NormalForm, statements


class RelationPublisher:
    def __init__(self, catalog: LiveCatalog, analyses: AnalysisCache, upcoming_ddl: UpcomingDdl) -> None:
        self._catalog, self._analyses, self._upcoming_ddl = catalog, analyses, upcoming_ddl
        self._history, self._dataset = catalog.history, catalog.upstream.dataset
        self._schedule = Schedule(catalog.history)
        self.is_behind = False  # The last batch left something that was due.
        self.add(list(catalog.history.names()))

    def add(self, changed: Collection[CatalogKey]) -> None:
        self._schedule.add(sorted(key for key in changed if isinstance(key, TableName)))
        self._schedule.add_dependants(changed)

    def definitions(self, at: int, deadline: float) -> Iterator[Definition]:
        """As of `at`: the graph must not hear of a new name before the rename that brings lineage to it.

        Nothing is analysed after the `deadline`, or before its database has been read whole. Most tables need no
        analysis, so all of those come at once.
        """
        partly_read, self.is_behind = self._catalog.partly_read(), False
        for name in self._schedule.due(at):
            if name.database in partly_read and self._catalog.is_unread(name):
                continue  # It is from the saved state, all of which would be too much for one batch.
            versions = self._history.around(name, at, at)
            version, entry = versions.in_force, versions.entry
            if version is None or _is_about_to_change(versions) or not self._is_ours(name, entry):
                self._schedule.done(name, at)
            elif (is_gone := self._is_gone(name, version)) and self._may_be_explained(name, at):
                continue  # A statement that renames or replaces it has yet to be answered.
            elif entry is None or entry.relation is None:
                if is_gone:
                    yield Definition(self._dataset(TableName._make(name)), "table", {}, dropped=True)
                self._schedule.done(name, at)
            elif _needs_analysis(entry.relation) and (name.database in partly_read or time.monotonic() >= deadline):
                self.is_behind = True
            else:
                yield self._definition(entry, entry.relation, at, version.previous if is_gone else 0)

    def _is_ours(self, name: CatalogKey, entry: Entry | None) -> bool:
        """The upstream behind a mapped Trino catalog describes its own tables, and alone knows which are views."""
        return (entry is None or entry.listed) and name.database not in self._catalog.upstream.catalogs

    def _is_gone(self, name: CatalogKey, version: EntryVersion) -> bool:
        """Whether a reading found that the relation known under a name has been dropped or replaced."""
        if not version.is_reading:
            return False
        earlier = [each.entry for each in self._history.versions(name) if each.since < version.since]
        if version.entry is None:
            return any(entry and entry.relation for entry in earlier)
        return bool(earlier and earlier[-1] and earlier[-1].oid not in (0, version.entry.oid))

    def _may_be_explained(self, name: CatalogKey, at: int) -> bool:
        return bool(self._upcoming_ddl.touching([name], CatalogAsOf(self._catalog, Overlay(), at, at)))

    def _definition(self, entry: Entry, relation: Relation, at: int, replaced_after: int) -> Definition:
        lineage: Lineage | None = None
        self._schedule.done(relation.name, at)
        logic, looked_up = self._logic(entry, relation, at)
        if relation.kind != "table":
            analyzed = self._analyze_view(relation, at)
            lineage = analyzed.shape.lineage.without_writes()
            looked_up |= {*analyzed.lookups, *entry.reads}
        if looked_up:
            self._schedule.rests_on(relation.name, at, looked_up)
        # DDL is replayed without its comments, so those come from the reading that followed it.
        latest = self._history.versions(relation.name)[-1].entry
        if latest and latest.relation and latest.relation.columns.keys() == relation.columns.keys():
            entry = latest
        return Definition(
            self._dataset(relation.name),
            relation.kind,
            relation.columns,
            entry.comment,
            entry.column_comments,
            lineage,
            parents=tuple(map(self._dataset, relation.logic.parents)),
            is_partition=relation.logic.is_partition,
            replaced_after=replaced_after,
            logic=logic,
        )

    def _logic(self, entry: Entry, relation: Relation, at: int) -> tuple[tuple[TableDefinition, ...], set[CatalogKey]]:
        """Its policies, keys and the like, and what their analysis looked up."""
        logic = list(table_definitions.of_columns(relation, self._dataset))
        looked_up: set[CatalogKey] = set()
        for subject in table_definitions.to_analyze(relation):
            as_of = CatalogAsOf(self._catalog, Overlay(), at, at)
            path = as_of.likely_search_path(relation.name, relation.logic.owner)
            request = AnalysisRequest("", self._catalog.upstream, relation.name.database, path, routine=subject)
            # A failure is remembered by the fingerprint, so the definition gets another try when its table changes.
            form = NormalForm(entry.digest().hex(), "", "", 0, session_or_catalog=False)
            analyzed = self._analyses.analyze(form, request, as_of.entry)
            logic.append(table_definitions.analyzed(subject, analyzed.shape.lineage, self._dataset))
            looked_up.update(analyzed.lookups)
        return tuple(logic), looked_up

    def _analyze_view(self, view: Relation, at: int) -> Analyzed:
        """It needs a fetch loop of its own, since a Trino view may read tables that no statement has named yet."""
        upstream, sql = self._catalog.upstream, view_query_sql(view.name)
        form = statements(sql, upstream.dialect)[0].form
        asked: set[CatalogKey] = set()
        while True:
            as_of = CatalogAsOf(self._catalog, Overlay(), at, at)
            path = as_of.likely_search_path(view.name, view.logic.owner)
            request = AnalysisRequest(sql, upstream, view.name.database, path)
            analyzed = self._analyses.analyze(form, request, as_of.entry)
            if asked.issuperset(as_of.unread):
                return analyzed
            asked.update(as_of.unread)
            self._catalog.fetch_names(as_of.unread)


def _needs_analysis(relation: Relation) -> bool:
    return relation.kind != "table" or bool(table_definitions.to_analyze(relation))


def _is_about_to_change(versions: VersionsAround) -> bool:
    """Whether a later reading outdates what would be published now. Replayed DDL is always published."""
    version, later = versions.in_force, versions.next_reading
    if later is None or version is None:
        return later is not None
    is_same = version.entry and later.entry and version.entry.relation == later.entry.relation
    return version.is_reading and not is_same
