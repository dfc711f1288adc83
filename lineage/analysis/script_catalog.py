"""A catalog, with the changes that a script has made to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from lineage.analysis.catalog_file import Catalog
from lineage.catalog.entries import Entry, schema_name
from lineage.model.catalog import CatalogLookup, Change, Relation
from lineage.model.names import TableName
from lineage.session.overlay import Overlay
from lineage.session.replay import Replay


class ScriptCatalog:
    """DDL is replayed into an overlay, as the recorder does it. The caller's catalog stands in for the history."""

    def __init__(self, base: CatalogLookup | None) -> None:
        self.overlay = Overlay()
        self._given = base
        self._base = base or Catalog()
        self._has_changed = False

    @property
    def definitions(self) -> CatalogLookup | None:
        """None while there is no catalog at all, which the analysis tells from one that lacks a name."""
        return self if self._has_changed else self._given

    def apply(self, changes: Sequence[Change]) -> None:
        replay = Replay(self, str)
        for change in changes:
            replay.apply(change)
            self._has_changed = True
        self.overlay.write_all(replay.written)
        # A relation cannot be created in a schema that does not exist, whatever the catalog says.
        schemas = (schema_name(name.database, name.schema) for name, entry in replay.written.items() if entry)
        self.overlay.write_all(dict.fromkeys(schemas, Entry()))

    def relation(self, name: TableName) -> Relation | None:
        entry = self.entry(name)
        return entry.relation if entry else None

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        return self._base.composite(name)

    def has_schema(self, database: str, schema: str) -> bool:
        return self.entry(schema_name(database, schema)) is not None

    def entry(self, name: TableName) -> Entry | None:
        if name in self.overlay.entries:
            return self.overlay.entries[name]
        if not name.name:
            return Entry() if self._base.has_schema(name.database, name.schema) else None
        relation = self._base.relation(name)
        return Entry(relation) if relation else None

    def readers(self, name: TableName) -> Iterable[TableName]:
        """The views of a catalog file are bound to nothing, so only the script's own can be."""
        return self.overlay.entries

    def members(self, database: str, schema: str) -> list[TableName]:
        names = {*self.overlay.entries, *(self._base.names() if isinstance(self._base, Catalog) else ())}
        inside = sorted(name for name in names if (name.database, name.schema) == (database, schema) and name.name)
        return [name for name in inside if self.entry(name)]
