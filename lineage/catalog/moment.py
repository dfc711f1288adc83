"""The catalog as one session saw it at one time."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from lineage.catalog.history import Entry, Version, schema_name
from lineage.catalog.live import LiveCatalog
from lineage.catalog.overlay import Overlay
from lineage.model.catalog import TEMP_SCHEMA
from lineage.model.names import TableName

_SCHEMA = Entry()


class Moment:
    def __init__(
        self, catalog: LiveCatalog, overlay: Overlay, at: int, sent: int, ahead: Collection[TableName] = ()
    ) -> None:
        """For the names in `ahead`, the next reading is believed in place of the history until then."""
        self.catalog, self.overlay, self.at, self.sent = catalog, overlay, at, sent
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
        version, later = self.around(name)
        if name in self._ahead or (version is None and self.catalog.unknown_then(name, self.sent)):
            self.borrowed.add(name)
            version, later = self.around(name)  # Trino may just have been asked.
            version = later or version
        return version.entry if version else None

    def around(self, name: TableName) -> tuple[Version | None, Version | None]:
        """The shared version in force, and the next reading."""
        return self.catalog.history.around(name, self.at, self.sent)

    def changed_since(self, *, in_detail: bool) -> set[TableName]:
        """The names looked up that a later reading found different; `in_detail`, even by a type or an oid."""
        changed = set()
        for name in self.shared - self.borrowed:
            version, later = self.around(name)
            if later and (in_detail or _outline(later.entry) != _outline(version.entry if version else None)):
                changed.add(name)
        return changed

    def later_readings(self) -> list[int]:
        """When the names looked up were next found to be different."""
        return [later.since for name in self.shared if (later := self.around(name)[1])]

    def beneath(self, name: TableName) -> list[TableName]:
        """A name and, if it is a view, all that it is bound to."""
        names = [name]
        for each in names:
            if (version := self.around(each)[0]) and version.entry:
                names.extend(other for other in version.entry.reads if other not in names)
        return names

    def search_path(self, database: str, path: Iterable[str], role: str) -> tuple[str, ...]:
        """The schemas that are really searched: PostgreSQL passes over those that the role may not use."""
        if not self._is_postgres:
            return tuple(path)
        schemas = (role if schema == "$user" else schema for schema in path)
        return tuple(schema for schema in schemas if role not in self._denied(schema_name(database, schema)))

    def _denied(self, schema: TableName) -> tuple[str, ...]:
        """By the latest reading: grants are not replayed, and a role is asked about only once it has been seen."""
        for version in reversed(self.catalog.history.versions(schema)):
            if version.read and version.entry:
                return version.entry.denied
        return ()

    def readers(self, name: TableName) -> Iterable[TableName]:
        """At least the relations that are bound to `name`."""
        return (*self.catalog.history.readers(name), *self.overlay.entries)

    def members(self, database: str, schema: str) -> list[TableName]:
        names = sorted({*self.catalog.history.names(), *self.overlay.entries})
        return [name for name in names if name[:2] == (database, schema) and name.name and self.entry(name)]


def _outline(entry: Entry | None) -> object:
    if entry is None or entry.relation is None:
        return entry and (entry.fields,)
    return entry.relation.kind, list(entry.relation.columns), entry.relation.sql, entry.reads
