"""Committed definitions, each with the time from which it holds. Times are microseconds since the epoch."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Container, Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from lineage.catalog.entries import CatalogKey, Entry

_MAX_VERSIONS = 32  # of one name
_SINCE = attrgetter("since")


class EntryVersion(NamedTuple):
    since: int
    entry: Entry | None  # None: the name stands for nothing
    is_reading: bool  # The engine was asked at `since`. Otherwise this is the replay of DDL that committed then.
    ended: int = 0  # when the reading came back; it may show anything that committed until then
    previous: int = 0  # when the reading before it began, so the change that it found came later; 0 if not known
    while_behind: bool = False  # It was taken by the clock, as the recorder lagged, and not right after a statement.


class VersionsAround(NamedTuple):
    """What the history knows of one name, seen from one statement."""

    in_force: EntryVersion | None  # None if nothing had been learned of the name yet
    # The next version, if that is a reading. It found a change but not its time, which may be before the statement.
    next_reading: EntryVersion | None

    @property
    def entry(self) -> Entry | None:
        return self.in_force.entry if self.in_force else None


_NO_VERSIONS = VersionsAround(None, None)


class History:
    """The versions of every name, from two sources: readings of the engine's catalog, and DDL that was replayed.

    The recorder runs behind the engine, so it often learns them out of order:

        10:00:01  SELECT * FROM t
        10:00:02  ALTER TABLE t ADD b int
        10:00:03  ALTER TABLE t ADD c int
        10:00:04  the recorder, still at the SELECT, reads the catalog and finds (a, b, c)

    The reading is kept as a version of 10:00:04, and the two ALTERs are later put in front of it. No version overwrites
    another: each holds from its own time until the next.
    """

    def __init__(self, saved: Mapping[CatalogKey, Iterable[EntryVersion]] | None = None) -> None:
        self.changed: set[CatalogKey] = set()  # names with a new or dropped version; whoever saves them empties it
        self.revision = 0  # rises with each new version
        self.latest = 0  # the time of the last version
        self._versions: dict[CatalogKey, list[EntryVersion]] = {}
        self._by_oid: dict[tuple[str, int], tuple[CatalogKey, ...]] = {}
        self._readers: dict[CatalogKey, set[CatalogKey]] = {}
        for name, versions in (saved or {}).items():
            for version in versions:
                self._insert(name, version)
        self.changed.clear()
        self._withheld = {name for name, its in self._versions.items() if any(map(_is_withheld, its))}

    def names(self) -> Iterable[CatalogKey]:
        return self._versions.keys()

    def versions(self, name: CatalogKey) -> tuple[EntryVersion, ...]:
        return tuple(self._versions.get(name, ()))

    def around(self, name: CatalogKey, at: int, sent: int) -> VersionsAround:
        """The versions that bear on a statement that was sent at `sent` and answered at `at`.

        A reading that ended after `sent` is not yet in force. PostgreSQL may hold back the replies to a message such as
        `SELECT * FROM t; DROP TABLE t`, so a reading from before the SELECT's reply can already show the DROP.
        """
        if not (versions := self._versions.get(name)):  # Most names are tried in schemas that lack them.
            return _NO_VERSIONS
        index = bisect_right(versions, at, key=_SINCE)
        while index and versions[index - 1].ended > sent:
            index -= 1
        following = versions[index] if index < len(versions) and versions[index].is_reading else None
        return VersionsAround(versions[index - 1] if index else None, following)

    def version(self, name: CatalogKey, at: int) -> EntryVersion | None:
        """The last version that is dated no later than `at`."""
        versions = self._versions.get(name, ())
        index = bisect_right(versions, at, key=_SINCE)
        return versions[index - 1] if index else None

    def entry(self, name: CatalogKey, at: int) -> Entry | None:
        version = self.version(name, at)
        return version.entry if version else None

    def names_of(self, database: str, oid: int) -> Iterable[CatalogKey]:
        """Every name that the relation with this oid is known to have had."""
        return self._by_oid.get((database, oid), ())

    def readers(self, name: CatalogKey) -> Iterable[CatalogKey]:
        """The views that have been bound to `name` at some time."""
        return self._readers.get(name, ())

    def replay(self, name: CatalogKey, entry: Entry | None, at: int) -> None:
        self._insert(name, EntryVersion(at, entry, is_reading=False))

    def record(
        self,
        entries: Mapping[CatalogKey, Entry | None],
        at: int,
        ended: int = 0,
        previous: int = 0,
        while_behind: bool = False,
    ) -> None:
        """Add a version for each name that a reading, begun at `at`, found to be different."""
        for name, entry in entries.items():
            if entry and name in self._withheld:
                self._restore(name, entry)
            known = self.version(name, at)
            if known is None or (known.entry is not entry and known.entry != entry):
                self._insert(name, EntryVersion(at, entry, True, ended, previous, while_behind))
            elif known.entry is not entry:  # Keep one copy, and let the next comparison end at its identity.
                versions = self._versions[name]
                versions[bisect_right(versions, at, key=_SINCE) - 1] = known._replace(entry=entry)

    def record_database(
        self,
        database: str,
        entries: Mapping[CatalogKey, Entry],
        at: int,
        ended: int = 0,
        previous: int = 0,
        while_behind: bool = False,
        unread: Container[CatalogKey] = (),
    ) -> None:
        """Record a reading of a whole database. A name that it lacks no longer exists, unless that is `unread`."""
        lacked = (name for name in self._versions if name not in entries and name not in unread)
        gone = {name: None for name in lacked if name.database == database}
        self.record({**gone, **entries}, at, ended, previous, while_behind)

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

    def _restore(self, name: CatalogKey, whole: Entry) -> None:
        """Saved versions lack their literals. Those that the first reading finds unchanged get them back."""
        self._withheld.discard(name)
        versions, digest = self._versions.get(name, []), whole.digest()
        for index, version in enumerate(versions):
            if version.entry and version.entry.withheld == digest:
                versions[index] = version._replace(entry=whole)
                self.changed.add(name)
                self.revision += 1

    def _insert(self, name: CatalogKey, version: EntryVersion) -> None:
        versions = self._versions.setdefault(name, [])
        versions.insert(bisect_right(versions, version.since, key=_SINCE), version)
        if len(versions) > _MAX_VERSIONS:
            self._drop_oldest(name, 1)
        self._index(name, version.entry)
        self.changed.add(name)
        self.revision += 1
        self.latest = max(self.latest, version.since)

    def _drop_oldest(self, name: CatalogKey, count: int) -> None:
        del self._versions[name][:count]
        self.changed.add(name)

    def _index(self, name: CatalogKey, entry: Entry | None) -> None:
        if entry is None:
            return
        if entry.oid and name not in (names := self._by_oid.get((name.database, entry.oid), ())):
            self._by_oid[name.database, entry.oid] = (*names, name)
        for table in entry.reads:
            self._readers.setdefault(table, set()).add(name)


def _is_withheld(version: EntryVersion) -> bool:
    return version.entry is not None and bool(version.entry.withheld)
