"""Tell the graph of the tables and views in a catalog, whether or not a statement has used them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from msgspec import structs

from lineage.catalog.history import Entry
from lineage.catalog.moment import Moment
from lineage.catalog.overlay import Overlay
from lineage.catalog.trino import quoted
from lineage.model.catalog import Relation
from lineage.model.execution import Definition
from lineage.model.lineage import Lineage
from lineage.model.names import TableName, dotted
from lineage.recording.resolver.resolution import Resolution
from lineage.recording.resolver.shapes import Shapes
from lineage.sqltext import statements

_SECONDS_A_BATCH = 0.1  # A catalog with thousands of views is worked off between the statements.


class Publisher:
    def __init__(self, resolution: Resolution, shapes: Shapes) -> None:
        self._resolution = resolution
        self._catalog = resolution.catalog
        self._shapes = shapes
        # Names with a version to publish, the most recently changed last, and what was last published of each.
        self._due: dict[TableName, Entry | None] = dict.fromkeys(self._catalog.history.names())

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
            version, superseded = history.around(name, at, at)
            entry = version.entry if version else None
            if superseded and (version is None or (version.read and not _has_same_relation(entry, superseded.entry))):
                continue
            if version and version.read and entry is None and self._vanished(name):
                if self._resolution.under_ddl([name], Moment(self._catalog, Overlay(), at, at)):
                    continue  # It may be a rename, whose statement has yet to be answered.
                yield Definition(self._catalog.upstream.dataset(name), "table", {}, dropped=True)
            if entry and entry.relation and self._is_ours(name, entry) and entry is not self._due[name]:
                if entry.relation.kind != "table" and time.monotonic() > deadline:
                    continue
                self._due[name] = entry
                yield self._definition(entry, entry.relation, at)
            if not superseded:
                del self._due[name]

    def _vanished(self, name: TableName) -> bool:
        """Whether a relation was known under a name that the engine no longer has."""
        entries = (version.entry for version in self._catalog.history.versions(name))
        return name.database not in self._catalog.upstream.catalogs and any(each and each.relation for each in entries)

    def _is_ours(self, name: TableName, entry: Entry) -> bool:
        """The upstream behind a mapped Trino catalog describes its own tables, and alone knows which are views."""
        return entry.listed and name.database not in self._catalog.upstream.catalogs

    def _definition(self, entry: Entry, relation: Relation, at: int) -> Definition:
        lineage = None if relation.kind == "table" else self._analyse(relation, at)
        dataset = self._catalog.upstream.dataset(relation.name)
        # DDL is replayed without its comments, so those come from the reading that followed it.
        latest = self._catalog.history.versions(relation.name)[-1].entry
        if latest and latest.relation and latest.relation.columns.keys() == relation.columns.keys():
            entry = latest
        return Definition(dataset, relation.kind, relation.columns, entry.comment, entry.column_comments, lineage)

    def _analyse(self, view: Relation, at: int) -> Lineage:
        """Selecting everything from a view gives its lineage under its own column names."""
        name, upstream = view.name, self._catalog.upstream
        as_view, moment = Entry(replace(view, kind="view")), Moment(self._catalog, Overlay(), at, at)
        sql = "SELECT * FROM " + ".".join(map(quoted, name))
        form = statements(sql, upstream.dialect)[0].form
        request = self._resolution.request(sql, name.database, ())
        analysed = self._shapes.analyse(form, request, lambda other: as_view if other == name else moment.entry(other))
        lineage = analysed.shape.lineage
        views = [other for other in lineage.views if other != dotted(name.schema, name.name)]
        datasets = [other for other in lineage.view_datasets if other != upstream.dataset(name)]
        return structs.replace(lineage, views=views, view_datasets=datasets)


def _has_same_relation(one: Entry | None, other: Entry | None) -> bool:
    return one is not None and other is not None and one.relation == other.relation
