"""The catalog that a check starts from: the engine's, less what the viewer may not see.

It is read anew, since the store holds no routine's body.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from lineage.catalog.constraints import Constraints, read_constraints
from lineage.catalog.entries import CatalogKey, Entry, logic_entries
from lineage.catalog.pacing import describe_failure
from lineage.catalog.postgres import PostgresReader
from lineage.catalog.postgres_access import access_to
from lineage.catalog.postgres_reading import Snapshot
from lineage.catalog.postgres_relations import SYSTEM_SCHEMAS
from lineage.catalog.trino import TrinoReader
from lineage.check.values import Entries, StartingCatalog
from lineage.model.errors import Unavailable
from lineage.model.names import Dialect, TableName
from lineage.model.upstream import Upstream
from lineage.recording.resolution.saved import load_history
from lineage.sqltext import parse_search_path

# Of some nodes of the graph, those that the viewer may see. None for a viewer from whom nothing is hidden.
Visible = Callable[[Collection[str]], Collection[str]] | None


class CatalogSource:
    def __init__(self, upstream: Upstream, visible: Visible) -> None:
        self._upstream = upstream
        self._visible = visible
        self._snapshot = Snapshot()
        self._trino = TrinoReader(upstream)
        self._read_schemas: set[tuple[str, str]] = set()

    @staticmethod
    def saved_dialect(state: Mapping[str, bytes], upstream: str) -> Dialect:
        """Only PostgreSQL's catalog has entries for schemas."""
        return "postgres" if any(not key.name for key in load_history(state, upstream).names()) else "trino"

    def search_path(self, login: str) -> tuple[str, ...]:
        """That of a new session."""
        return parse_search_path(self._snapshot.search_path(login)) if self._upstream.dialect == "postgres" else ()

    def from_postgres(self, database: str) -> StartingCatalog:
        with self._reading():
            self._snapshot, constraints = asyncio.run(_read_postgres(self._upstream, database))
        entries: dict[CatalogKey, Entry] = dict(self._snapshot.entries.items())
        entries.update(logic_entries(database, self._snapshot.logic).items())
        return self._start(entries, constraints)

    def from_trino(self, catalogs: Collection[str]) -> StartingCatalog:
        with self._reading():
            views = [view for each in self._trino.catalogs() if each in catalogs for view in self._trino.views(each)]
        shown = self._shown(dict.fromkeys(views, Entry()))
        return self._start({}, {})._replace(views=tuple(view for view in views if view in shown))

    def from_store(self, state: Mapping[str, bytes], database: str | None) -> StartingCatalog:
        """What the recorder last saved. Of Trino's catalog, that is only what statements have named."""
        history, is_postgres = load_history(state, self._upstream.name), self._upstream.dialect == "postgres"
        keys = [key for key in history.names() if key.database == database or not is_postgres]
        start = self._start({key: history.versions(key)[-1].entry for key in keys}, {})
        return start._replace(is_whole=start.is_whole and is_postgres)

    def ask_trino(self, name: TableName) -> Entries:
        """A relation with the rest of a small schema, or for a schema's name all that it holds."""
        reader, schema = self._trino, (name.database, name.schema)
        if schema in self._read_schemas:
            return {} if name.name else {name: Entry()}
        with self._reading():
            if not name.name:
                entries, is_whole = reader.relations(*schema), True
            else:
                reading = reader.read(name, with_schema=True)
                entries, is_whole = reading.entries, reading.whole_schema and not reading.undescribed
        self._read_schemas.update([schema] if is_whole else [])
        return {**self._shown(dict(entries.items())), **({} if name.name else {name: Entry()})}

    def _start(self, entries: Entries, constraints: Mapping[TableName, Constraints]) -> StartingCatalog:
        shown = self._shown(entries)
        path = tuple(schema for schema in self.search_path("") if schema != "$user")
        visible = {table: each for table, each in constraints.items() if table in shown}
        return StartingCatalog(shown, visible, path, is_whole=self._visible is None)

    def _shown(self, entries: Entries) -> dict[CatalogKey, Entry | None]:
        if self._visible is None:
            return dict(entries)
        nodes = {key: self._nodes(key, entry) for key, entry in entries.items() if entry}
        seen = set(self._visible([node for each in nodes.values() for node in each if node]))
        shown: dict[CatalogKey, Entry] = {}
        for key, its_nodes in nodes.items():
            entry, is_seen = entries[key] or Entry(), [node is None or node in seen for node in its_nodes]
            if entry.routines:
                shown[key] = replace(
                    entry, routines=tuple(each for each, ok in zip(entry.routines, is_seen, strict=True) if ok)
                )
            elif all(is_seen):
                shown[key] = entry
        used = {(key.database, key.schema) for key, entry in shown.items() if entry.relation or entry.routines}
        return {
            key: _tied_to(entry, shown) for key, entry in shown.items() if key.name or not key.schema or key[:2] in used
        }

    def _nodes(self, key: CatalogKey, entry: Entry) -> list[str | None]:
        """The node of a relation or of each routine. What came with the engine or an extension has none."""
        dataset = self._upstream.dataset
        if entry.routines:
            return [
                None if each.extension else f"routine:{each.signature.graph_name(dataset)}" for each in entry.routines
            ]
        is_users = isinstance(key, TableName) and key.name and key.schema not in SYSTEM_SCHEMAS and entry.fields is None
        return [f"dataset:{dataset(TableName._make(key))}" if is_users else None]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The two drivers share no base class.
            raise Unavailable(
                f"The catalog of {self._upstream.name} cannot be read: {describe_failure(error)}"
            ) from None


def _tied_to(entry: Entry, shown: Mapping[CatalogKey, Entry]) -> Entry:
    """Without the foreign keys, parents and partitions that lead to a table which is not shown."""
    if entry.relation is None or not (hidden := entry.logic.related - shown.keys()):
        return entry
    logic = entry.logic
    for table in hidden:
        logic = logic.with_table_renamed(table, None)
    return replace(entry, relation=replace(entry.relation, logic=logic))


async def _read_postgres(upstream: Upstream, database: str) -> tuple[Snapshot, dict[TableName, Constraints]]:
    reader = PostgresReader(upstream, database)
    try:
        snapshot = await reader.read()
    finally:
        reader.close()
    async with access_to(upstream).visit(database, "lineage-gateway catalog") as connection:
        return snapshot, await read_constraints(connection, database)
