"""The catalog as one session saw it at one time."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from lineage.catalog.history import Entry, schema_name
from lineage.catalog.live import LiveCatalog
from lineage.catalog.overlay import Overlay
from lineage.model.catalog import TEMP_SCHEMA
from lineage.model.names import TableName

_SCHEMA = Entry()


class Moment:
    def __init__(self, catalog: LiveCatalog, overlay: Overlay, at: int, ahead: Collection[TableName] = ()) -> None:
        """For the names in `ahead`, the first reading after `at` is believed in place of the history until then."""
        self.catalog, self.overlay, self.at = catalog, overlay, at
        self.shared: set[TableName] = set()  # the names that were looked up in the history
        self.borrowed: set[TableName] = set()  # those of them that a later reading had to answer
        self._ahead = ahead
        self._is_postgres = catalog.upstream.dialect == "postgres"

    def entry(self, name: TableName) -> Entry | None:
        if not self._is_postgres and not name.name:
            return _SCHEMA  # Trino has one current schema, so there is nothing to choose between.
        if name in self.overlay.entries or name.schema == TEMP_SCHEMA:
            return self.overlay.entries.get(name)
        self.shared.add(name)
        history = self.catalog.history
        version = history.version(name, self.at)
        if name in self._ahead or (version is None and self.catalog.unknown_then(name, self.at)):
            self.borrowed.add(name)
            version = history.next_reading(name, self.at) or history.version(name, self.at)
        return version.entry if version else None

    def changed_since(self, *, in_detail: bool) -> set[TableName]:
        """The names looked up that a later reading found different; `in_detail`, even by a type or an oid."""
        history, changed = self.catalog.history, set()
        for name in self.shared - self.borrowed if history.latest > self.at else ():
            later = history.next_reading(name, self.at)
            if later and (in_detail or _outline(later.entry) != _outline(history.entry(name, self.at))):
                changed.add(name)
        return changed

    def later_readings(self) -> list[int]:
        """When the names looked up were next found to be different."""
        history = self.catalog.history
        names = self.shared if history.latest > self.at else ()
        return [later.since for name in names if (later := history.next_reading(name, self.at))]

    def search_path(self, database: str, path: Iterable[str], role: str) -> tuple[str, ...]:
        """The schemas that are really searched: PostgreSQL passes over those that the role may not use."""
        if not self._is_postgres:
            return tuple(path)
        schemas = (role if schema == "$user" else schema for schema in path)
        return tuple(
            name for name in schemas if role not in (self.entry(schema_name(database, name)) or _SCHEMA).denied
        )

    def readers(self, name: TableName) -> Iterable[TableName]:
        """At least the relations that are bound to `name`."""
        return (*self.catalog.history.readers(name), *self.overlay.entries)

    def members(self, database: str, schema: str) -> list[TableName]:
        names = sorted({*self.catalog.history.names(), *self.overlay.entries})
        return [name for name in names if name[:2] == (database, schema) and name.name and self.entry(name)]


def _outline(entry: Entry | None) -> object:
    if entry is None or entry.relation is None:
        return entry
    return entry.relation.kind, list(entry.relation.columns), entry.relation.sql, entry.reads
