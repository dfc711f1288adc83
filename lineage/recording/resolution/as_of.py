"""The catalog as one session saw it at one time."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from lineage.catalog.entries import CatalogKey, Entry, ObjectKey, setting_key
from lineage.catalog.history import EntryVersion, VersionsAround
from lineage.catalog.live import KnownCatalog
from lineage.model.catalog import TEMP_SCHEMA
from lineage.model.names import TableName
from lineage.recording.resolution.values import Namespace
from lineage.session.overlay import Overlay

_ANY_SCHEMA = Entry()


class CatalogAsOf:
    """Answers from the session's overlay and the history, and takes note of what it was asked. It never does I/O."""

    def __init__(
        self,
        catalog: KnownCatalog,
        overlay: Overlay,
        at: int,
        sent: int,
        believe_later: Collection[CatalogKey] = (),
        namespace: Namespace | None = None,
    ) -> None:
        """For the names in `believe_later`, the next reading answers in place of the version in force.

        Without a `namespace` there is no session, and no setting is known.
        """
        self.catalog, self.overlay, self.at, self.sent = catalog, overlay, at, sent
        self.shared: set[CatalogKey] = set()  # the names that were looked up in the history
        self.read_later: set[CatalogKey] = set()  # those of them for which a later reading had to answer
        self.unread: dict[CatalogKey, None] = {}  # those that the engine has yet to be asked about
        self._found_changed: dict[CatalogKey, EntryVersion] = {}  # those that have a next reading, which few do
        self._believe_later, self._namespace = believe_later, namespace
        self._is_postgres = catalog.upstream.dialect == "postgres"

    def entry(self, name: CatalogKey) -> Entry | None:
        if not self._is_postgres and not name.name:
            return _ANY_SCHEMA  # Trino has one current schema, so there is nothing to choose between.
        if name in self.overlay.entries or name.schema == TEMP_SCHEMA:
            return self.overlay.entries.get(name)
        if isinstance(name, ObjectKey) and name.kind == "setting":
            return self._setting(name)
        self.shared.add(name)
        version, next_reading = versions = self.catalog.history.around(name, self.at, self.sent)
        if next_reading:
            self._found_changed[name] = next_reading
            version, next_reading = self._bearing(versions)
        if name in self._believe_later or (version is None and not self.catalog.is_known_absent(name, self.sent)):
            self.read_later.add(name)
            version = next_reading or version
        if self.catalog.is_unread(name):
            self.unread[name] = None
        return version.entry if version else None

    def _setting(self, key: ObjectKey) -> Entry | None:
        if self._namespace is None:
            return None
        if key == setting_key("role"):
            return Entry(setting=self._namespace.role) if self._namespace.is_role_known else None
        return Entry(setting=self._namespace.replication_role)

    def around(self, name: CatalogKey) -> VersionsAround:
        return self._bearing(self.catalog.history.around(name, self.at, self.sent))

    def _bearing(self, versions: VersionsAround) -> VersionsAround:
        """A change says nothing of the statement if a reading between the two still found the old entry."""
        version, later = versions
        if version and version.is_reading and later and later.previous > self.at:
            return VersionsAround(version, None)
        return versions

    def changed_since(self, *, in_detail: bool) -> set[CatalogKey]:
        """The names looked up that a later reading found different. Types and oids count only `in_detail`."""
        changed = set()
        for name in self._found_changed.keys() - self.read_later:
            versions = self.around(name)
            later = versions.next_reading
            if later and (in_detail or _outline(later.entry) != _outline(versions.entry)):
                changed.add(name)
        return changed

    def with_other_logic_later(self) -> set[CatalogKey]:
        """Those whose next reading differs in routines, triggers or the like, and in nothing that a result shows."""
        return set(filter(self._has_other_logic_later, self._found_changed.keys() - self.read_later))

    def _has_other_logic_later(self, name: CatalogKey) -> bool:
        versions = self.around(name)
        if versions.next_reading is None or isinstance(name, ObjectKey):
            return versions.next_reading is not None
        now, later = versions.entry, versions.next_reading.entry
        return bool(now and later and now.logic != later.logic and _structure(now) == _structure(later))

    def later_readings(self) -> list[int]:
        """When the names looked up were next found to be different, or were last found to be the same."""
        return [later.previous if later.previous > self.at else later.since for later in self._found_changed.values()]

    def beneath(self, name: CatalogKey) -> list[CatalogKey]:
        """A name and all on which its entry depends: what a view is bound to, and the other ends of a table's keys."""
        names = [name]
        for each in names:
            if entry := self.around(each).entry:
                names.extend(other for other in entry.reads if other not in names)
        own = self.around(name).entry
        return [*names, *(own.logic.related if own else ())]

    def likely_search_path(self, name: TableName, owner: str | None) -> tuple[str, ...]:
        """For a routine or a view that nobody has run yet. A body's names are looked up by its caller's path.

        It is the path of a new session of the owner, and then its own schema, which its callers are likely to have.
        """
        default = self.catalog.default_search_path(name.database, owner or "")
        path = self.catalog.searched(name.database, default, owner or "")
        return tuple(dict.fromkeys(filter(None, (*path, name.schema))))

    def readers(self, name: CatalogKey) -> Iterable[CatalogKey]:
        return (*self.catalog.history.readers(name), *self.overlay.entries)

    def members(self, database: str, schema: str) -> list[CatalogKey]:
        names = {*self.catalog.history.names(), *self.overlay.entries}
        inside = sorted(name for name in names if (name.database, name.schema) == (database, schema) and name.name)
        return [name for name in inside if self.entry(name)]


def _outline(entry: Entry | None) -> object:
    """The part of an entry on which lineage rests."""
    if entry is None or entry.relation is None:
        return entry
    return _structure(entry), entry.logic


def _structure(entry: Entry) -> object:
    """The part of a relation that a replay of DDL gets right."""
    relation = entry.relation
    return relation and (relation.kind, list(relation.columns), relation.sql, entry.reads)
