"""Committed definitions, each with the time from which it holds. Times are microseconds since the epoch."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from lineage.model.catalog import Relation
from lineage.model.names import TableName

_MAX_VERSIONS = 32  # of one name
_SINCE = attrgetter("since")


@dataclass(frozen=True, slots=True)
class Entry:
    """What a name stands for: a relation, a composite type or, with neither, a schema."""

    relation: Relation | None = None
    fields: Mapping[str, str] | None = None  # of a composite type
    oid: int = 0  # 0 until PostgreSQL has been asked
    attnums: tuple[int, ...] = ()  # of the relation's columns, in order; known with the oid
    comment: str | None = None
    column_comments: Mapping[str, str] = field(default_factory=dict)
    listed: bool = True  # false for what is no dataset of its own: a partition, a sequence, the engine's tables
    on_commit_drop: bool = False
    on_commit_delete: bool = False
    denied: tuple[str, ...] = ()  # roles that may not use the schema

    def __eq__(self, other: object) -> bool:
        """Dictionaries are equal in any order, but the order of columns is what `*` stands for."""
        return isinstance(other, Entry) and self._state() == other._state()

    def _state(self) -> list[object]:
        relation = self.relation
        columns = [relation.columns, *(bound.columns for bound in relation.bindings.values())] if relation else []
        return [*map(list, (*columns, self.fields or ())), *(getattr(self, name) for name in self.__slots__)]

    @property
    def reads(self) -> list[TableName]:
        """The relations that a view is bound to."""
        return [binding.name for binding in self.relation.bindings.values()] if self.relation else []


def schema_name(database: str, schema: str) -> TableName:
    """The name under which a schema is kept. No relation can have it."""
    return TableName(database, schema, "")


class Version(NamedTuple):
    since: int
    entry: Entry | None  # None: the name stands for nothing
    read: bool  # the engine said so at `since`; otherwise DDL that committed then was replayed
    ended: int = 0  # of a reading, which may show anything that committed until then


class History:
    """The recorder runs behind the engine, so a reading is dated later than the DDL that is replayed after it.

    Neither overwrites the other: each holds from its own time until the next version. A reading does not hold for a
    statement that was sent before it ended, since it may show what that statement, or one behind it, went on to do.
    """

    def __init__(self, saved: Mapping[TableName, Iterable[Version]] | None = None) -> None:
        self.changed: set[TableName] = set()  # the owner empties it
        self.revision = 0  # rises with each new version
        self.latest = 0  # the time of the last version
        self._versions: dict[TableName, list[Version]] = {}
        self._by_oid: dict[tuple[str, int], set[TableName]] = {}
        self._readers: dict[TableName, set[TableName]] = {}
        for name, versions in (saved or {}).items():
            for version in versions:
                self._insert(name, version)
        self.changed.clear()

    def names(self) -> Iterable[TableName]:
        return self._versions.keys()

    def versions(self, name: TableName) -> tuple[Version, ...]:
        return tuple(self._versions.get(name, ()))

    def around(self, name: TableName, at: int, sent: int) -> tuple[Version | None, Version | None]:
        """For a statement that was sent at `sent` and answered at `at`: the version in force, and the next reading.

        The first is None if nothing had been learned of the name. The second tells of a change at an unknown time,
        perhaps before the statement; it is None unless the very next version is a reading.
        """
        versions = self._versions.get(name, ())
        index = bisect_right(versions, at, key=_SINCE)
        while index and versions[index - 1].ended > sent:
            index -= 1
        following = versions[index] if index < len(versions) and versions[index].read else None
        return versions[index - 1] if index else None, following

    def version(self, name: TableName, at: int) -> Version | None:
        """The last version that is dated no later than `at`."""
        versions = self._versions.get(name, ())
        index = bisect_right(versions, at, key=_SINCE)
        return versions[index - 1] if index else None

    def entry(self, name: TableName, at: int) -> Entry | None:
        version = self.version(name, at)
        return version.entry if version else None

    def names_of(self, database: str, oid: int) -> Iterable[TableName]:
        """Every name that the relation with this oid is known to have had."""
        return self._by_oid.get((database, oid), ())

    def readers(self, name: TableName) -> Iterable[TableName]:
        """The views that have been bound to `name` at some time."""
        return self._readers.get(name, ())

    def replay(self, name: TableName, entry: Entry | None, at: int) -> None:
        self._insert(name, Version(at, entry, read=False))

    def record(self, entries: Mapping[TableName, Entry | None], at: int, ended: int = 0) -> None:
        """Keep whatever is news in a reading that began at `at`."""
        for name, entry in entries.items():
            known = self.version(name, at)
            if known is None or (known.entry is not entry and known.entry != entry):
                self._insert(name, Version(at, entry, read=True, ended=ended))

    def record_database(self, database: str, entries: Mapping[TableName, Entry], at: int, ended: int = 0) -> None:
        """The same for a reading of a whole database: what it lacks is gone."""
        gone = {name: None for name in self._versions if name.database == database and name not in entries}
        self.record({**gone, **entries}, at, ended)

    def forget(self, before: int) -> None:
        """Drop the versions that ended before `before`, and the names that have stood for nothing since."""
        self._by_oid, self._readers = {}, {}
        for name, versions in list(self._versions.items()):
            if (ended := bisect_right(versions, before, key=_SINCE) - 1) > 0:
                self._drop_oldest(name, ended)
            if len(versions) == 1 and versions[0].entry is None and versions[0].since <= before:
                del self._versions[name]
                self.changed.add(name)
            for version in versions:
                self._index(name, version.entry)

    def _insert(self, name: TableName, version: Version) -> None:
        versions = self._versions.setdefault(name, [])
        versions.insert(bisect_right(versions, version.since, key=_SINCE), version)
        if len(versions) > _MAX_VERSIONS:
            self._drop_oldest(name, 1)
        self._index(name, version.entry)
        self.changed.add(name)
        self.revision += 1
        self.latest = max(self.latest, version.since)

    def _drop_oldest(self, name: TableName, count: int) -> None:
        del self._versions[name][:count]
        self.changed.add(name)

    def _index(self, name: TableName, entry: Entry | None) -> None:
        if entry is None:
            return
        if entry.oid:
            self._by_oid.setdefault((name.database, entry.oid), set()).add(name)
        for table in entry.reads:
            self._readers.setdefault(table, set()).add(name)
