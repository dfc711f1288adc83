"""The catalog as one session saw it at one time."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from lineage.catalog.entries import Entry, schema_name
from lineage.catalog.history import VersionsAround
from lineage.catalog.live import KnownCatalog
from lineage.model.catalog import TEMP_SCHEMA
from lineage.model.names import TableName
from lineage.session.overlay import Overlay

_ANY_SCHEMA = Entry()


class CatalogAsOf:
    """Answers from the session's overlay and the history, and takes note of what it was asked. It never does I/O."""

    def __init__(
        self, catalog: KnownCatalog, overlay: Overlay, at: int, sent: int, believe_later: Collection[TableName] = ()
    ) -> None:
        """For the names in `believe_later`, the next reading answers in place of the version in force."""
        self.catalog, self.overlay, self.at, self.sent = catalog, overlay, at, sent
        self.shared: set[TableName] = set()  # the names that were looked up in the history
        self.read_later: set[TableName] = set()  # those of them for which a later reading had to answer
        self.unread: dict[TableName, None] = {}  # those that the engine has yet to be asked about; they gave None
        self._believe_later = believe_later
        self._is_postgres = catalog.upstream.dialect == "postgres"

    def entry(self, name: TableName) -> Entry | None:
        if not self._is_postgres and not name.name:
            return _ANY_SCHEMA  # Trino has one current schema, so there is nothing to choose between.
        if name in self.overlay.entries or name.schema == TEMP_SCHEMA:
            return self.overlay.entries.get(name)
        self.shared.add(name)
        version, next_reading = self.around(name)
        if name in self._believe_later or (version is None and not self.catalog.is_known_absent(name, self.sent)):
            self.read_later.add(name)
            version = next_reading or version
            if version is None and self.catalog.is_unread(name):
                self.unread[name] = None
        return version.entry if version else None

    def around(self, name: TableName) -> VersionsAround:
        return self.catalog.history.around(name, self.at, self.sent)

    def changed_since(self, *, in_detail: bool) -> set[TableName]:
        """The names looked up that a later reading found different. Types and oids count only `in_detail`."""
        changed = set()
        for name in self.shared - self.read_later:
            versions = self.around(name)
            later = versions.next_reading
            if later and (in_detail or _outline(later.entry) != _outline(versions.entry)):
                changed.add(name)
        return changed

    def later_readings(self) -> list[int]:
        """When the names looked up were next found to be different."""
        return [later.since for name in self.shared if (later := self.around(name).next_reading)]

    def beneath(self, name: TableName) -> list[TableName]:
        """A name and, if it is a view, all that it is bound to."""
        names = [name]
        for each in names:
            if entry := self.around(each).entry:
                names.extend(other for other in entry.reads if other not in names)
        return names

    def search_path(self, database: str, path: Iterable[str], role: str) -> tuple[str, ...]:
        """The schemas that are really searched: PostgreSQL passes over those that the role may not use."""
        if not self._is_postgres:
            return tuple(path)
        schemas = (role if schema == "$user" else schema for schema in path)
        return tuple(schema for schema in schemas if role not in self._denied(schema_name(database, schema)))

    def _denied(self, schema: TableName) -> tuple[str, ...]:
        """The latest reading decides, since grants are not replayed and a role is asked about only once it is seen."""
        for version in reversed(self.catalog.history.versions(schema)):
            if version.is_reading and version.entry:
                return version.entry.denied
        return ()

    def readers(self, name: TableName) -> Iterable[TableName]:
        return (*self.catalog.history.readers(name), *self.overlay.entries)

    def members(self, database: str, schema: str) -> list[TableName]:
        names = {*self.catalog.history.names(), *self.overlay.entries}
        inside = sorted(name for name in names if (name.database, name.schema) == (database, schema) and name.name)
        return [name for name in inside if self.entry(name)]


def _outline(entry: Entry | None) -> object:
    """The part of an entry that a replay of DDL gets right, and on which lineage rests."""
    if entry is None or entry.relation is None:
        return entry and (entry.fields,)
    return entry.relation.kind, list(entry.relation.columns), entry.relation.sql, entry.reads
