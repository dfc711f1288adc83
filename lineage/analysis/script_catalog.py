"""A catalog, with the changes that a script has made to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from lineage.analysis.catalog_file import Catalog
from lineage.analysis.declarations.dependants import changes_to_dependants
from lineage.catalog.definitions import EntryDefinitions
from lineage.catalog.entries import CatalogKey, Entry, ObjectKey, schema_name
from lineage.model.catalog import CatalogLookup, Change, Relation
from lineage.model.database_logic import LogicDefinitions, SessionSetting
from lineage.model.names import Dialect, TableName
from lineage.session.overlay import Overlay
from lineage.session.replay import Replay
from lineage.session.settings import SessionSettings


class ScriptCatalog(EntryDefinitions):
    """DDL is replayed into an overlay, as the recorder does it. The caller's catalog stands in for the history."""

    def __init__(self, base: CatalogLookup | None, dialect: Dialect, settings: SessionSettings) -> None:
        super().__init__(self.entry, dialect)
        self.overlay = Overlay()
        self.looked_up: dict[CatalogKey, None] = {}  # by the latest analysis, in order
        self._base = base or Catalog()
        self._logic = base if isinstance(base, LogicDefinitions) else Catalog()
        self._settings = settings
        self._exists = base is not None

    @property
    def definitions(self) -> CatalogLookup | None:
        """None while there is no catalog at all, which the analysis tells from one that lacks a name."""
        return self if self._exists else None

    def apply(self, changes: Sequence[Change]) -> None:
        looked_up = dict(self.looked_up)  # A replay searches the whole catalog for what depends on a change.
        replay = Replay(self, str)
        for change in (*changes_to_dependants(changes, self, self._relations), *changes):
            replay.apply(change)
            self._exists = True
        self.overlay.write_all(replay.written)
        # Nothing can be created in a schema that does not exist, whatever the catalog says.
        schemas = (schema_name(key.database, key.schema) for key, entry in replay.written.items() if entry)
        self.overlay.write_all(dict.fromkeys(schemas, Entry()))
        self.looked_up = looked_up

    def commit(self) -> None:
        """There is no history to hand the changes to, so they stay in the overlay."""
        dropped = [key for key, entry in self.overlay.entries.items() if entry and entry.on_commit_drop]
        self.overlay.write_all(dict.fromkeys(dropped))

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        return super().composite(name) if name in self.overlay.entries else self._base.composite(name)

    def setting(self, name: SessionSetting) -> str | None:
        """A script has no login, so its role is known only after SET ROLE."""
        own = self._settings.role({}, None) if name == "role" else self._settings.current.get(name)
        return own or self._logic.setting(name)

    def entry(self, key: CatalogKey) -> Entry | None:
        self.looked_up[key] = None
        if key in self.overlay.entries:
            return self.overlay.entries[key]
        if isinstance(key, ObjectKey):
            return self._object_entry(key)
        if not key.name:
            return Entry() if self._base.has_schema(key.database, key.schema) else None
        relation = self._base.relation(key)
        return Entry(relation) if relation else None

    def readers(self, name: TableName) -> Iterable[CatalogKey]:
        return self._keys()

    def members(self, database: str, schema: str) -> list[CatalogKey]:
        inside = sorted(key for key in self._keys() if (key.database, key.schema) == (database, schema) and key.name)
        return [key for key in inside if self.entry(key)]

    def _keys(self) -> set[CatalogKey]:
        return {*self.overlay.entries, *(self._base.keys() if isinstance(self._base, Catalog) else ())}

    def _relations(self) -> list[Relation]:
        return [entry.relation for entry in map(self.entry, self._keys()) if entry and entry.relation]

    def _object_entry(self, key: ObjectKey) -> Entry | None:
        name = TableName(key.database, key.schema, key.name)
        match key.kind:
            case "routine":
                return Entry(routines=tuple(self._logic.routines(name)))
            case "operator":
                return Entry(operators=tuple(self._logic.operators(name)))
            case "domain":
                return Entry(domain=self._logic.domain(name))
            case "role":
                return Entry(role=self._logic.role(key.database, key.name))
            case "database":
                return Entry(database=self._logic.database(key.database))
        return None
