"""What the readings of one PostgreSQL database have found, and when each name was last confirmed."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import NamedTuple, TypeVar

from lineage.catalog.entries import CatalogKey, Entry, logic_entries
from lineage.catalog.history import History
from lineage.catalog.postgres import PostgresReader
from lineage.catalog.postgres_reading import Request, Snapshot
from lineage.model.clock import now
from lineage.model.names import TableName

_Key = TypeVar("_Key", bound=CatalogKey)


class _TimedReading(NamedTuple):
    snapshot: Snapshot
    began: int = 0
    ended: int = 0
    previous: int = 0  # when the last whole reading before it began
    while_behind: bool = False
    only: Collection[CatalogKey] | None = None  # It vouches for these names, or else for all.


class DatabaseReadings:
    """`take` runs in the catalog's thread, and all else in the recorder's."""

    def __init__(self, name: str, reader: PostgresReader, history: History) -> None:
        self.reader = reader
        self.snapshot = Snapshot()
        self.read_at = self.read_ended = 0  # of the last whole reading
        self.is_stale = False  # DDL has committed since then.
        self.last_began = 0  # of any reading. Each covers the sessions' default settings.
        self.changes_found = 0
        self.uncollected: deque[_TimedReading] = deque()
        self._name, self._history = name, history
        # After a restart, the saved history tells since when the database has been known.
        firsts = (history.versions(key)[0] for key in history.names() if key.database == name)
        self.known_since = min((max(version.since, version.ended) for version in firsts), default=None)
        self._objects: Mapping[CatalogKey, Entry] = {}  # the snapshot's routines and the like
        self._checked_at: dict[CatalogKey, int] = {}  # by readings of some names only, since the last whole one
        self._listed = _TimedReading(self.snapshot)  # the first reading with the snapshot's listing
        self._unknown_until: dict[CatalogKey, int] = {}  # of relations that may have changed before they were read
        self._one_at_a_time = asyncio.Lock()
        self._latest = self._listed
        self._latest_whole_at = 0

    async def take(self, request: Request, *, while_behind: bool = False) -> None:
        """It leaves its result for `collect`."""
        async with self._one_at_a_time:
            began, earlier = now(), self._latest.snapshot
            snapshot, is_whole = await self.reader.answer(request)
            only = None if is_whole else request.only
            self._latest = _TimedReading(snapshot, began, now(), self._latest_whole_at, while_behind, only)
            self._latest_whole_at = began if is_whole else self._latest_whole_at
            if snapshot is not earlier or not while_behind:
                self.uncollected.append(self._latest)

    def confirmed_at(self, name: CatalogKey) -> int:
        """When the last reading began that vouches for the name."""
        return 0 if name in self.snapshot.unread else self._checked_at.get(name, self.read_at)

    def is_known_absent(self, name: CatalogKey, at: int) -> bool:
        return name not in self.snapshot.unread and at >= self._unknown_until.get(name, self.known_since or 0)

    def mark_stale(self, name: CatalogKey) -> None:
        """It also puts the last reading behind a replay that lacks a body, in case that reading found no change.

            10:00:00  a reading finds f()
            10:00:01  CREATE OR REPLACE FUNCTION f(), with the same body, which the relay masks
            10:00:02  SELECT f()
            10:00:03  a reading finds the same f(), and adds no version

        When the recorder comes to the SELECT, the reading of 10:00:03 is recent enough, and only it has the body.
        """
        self.is_stale = True
        self._checked_at.pop(name, None)
        replayed = self._history.entry(name, self.read_at)
        if replayed and replayed.lacks_texts and name not in self.snapshot.unread:
            self._history.record({name: self._entry(name)}, self.read_at, self.read_ended)

    def collect(self) -> None:
        while self.uncollected:
            reading = self.uncollected.popleft()
            earlier, earlier_objects, self.snapshot = self.snapshot, self._objects, reading.snapshot
            if self.snapshot.logic is not earlier.logic:
                self._objects = dict(logic_entries(self._name, self.snapshot.logic).items())
            self.last_began = reading.began
            self.changes_found += self.snapshot is not earlier
            if reading.only is None:
                self._keep_whole(reading, earlier)
                continue
            # Such a reading leaves the relations as they were, but it may find other schemas and routines.
            changed = [*_differing(earlier_objects, self._objects), *_differing(earlier.entries, self.snapshot.entries)]
            self._record([*changed, *(reading.only if self.is_stale else ())], reading)
            self._checked_at.update(dict.fromkeys(reading.only, reading.began))

    def _keep_whole(self, reading: _TimedReading, earlier: Snapshot) -> None:
        snapshot, began = reading.snapshot, reading.began
        # Even an unchanged catalog may differ from what a replay has put into the history.
        if snapshot is not earlier or self.is_stale:
            self._record_formerly_unread(reading, earlier)
            self._record(self._checked_at, reading)
            entries = dict(chain(snapshot.entries.items(), self._objects.items()))
            self._history.record_database(
                self._name, entries, began, reading.ended, reading.previous, reading.while_behind, snapshot.unread
            )
        self.read_at, self.read_ended, self._checked_at = began, reading.ended, {}
        self.is_stale = self.is_stale and began < self._history.latest
        if self.known_since is None:
            self.known_since = reading.ended

    def _record_formerly_unread(self, reading: _TimedReading, earlier: Snapshot) -> None:
        """While no relation changes, one that is read late is known to have been the same when it was listed."""
        if reading.snapshot.listing != earlier.listing:
            self._listed = reading._replace(snapshot=Snapshot())
            self._unknown_until.update(dict.fromkeys(earlier.unread, reading.ended))
        entries = reading.snapshot.entries
        found: dict[CatalogKey, Entry] = {name: entries[name] for name in earlier.unread if name in entries}
        self._history.record(found, self._listed.began, self._listed.ended)

    def _record(self, names: Iterable[CatalogKey], reading: _TimedReading) -> None:
        """A change to one of these came after the last reading that covered that very name."""
        for name in names:
            entry, previous = self._entry(name), max(reading.previous, self._checked_at.get(name, 0))
            if (entry or self._history.versions(name)) and name not in self.snapshot.unread:
                self._history.record({name: entry}, reading.began, reading.ended, previous, reading.while_behind)

    def _entry(self, name: CatalogKey) -> Entry | None:
        return self.snapshot.entries.get(name) if isinstance(name, TableName) else self._objects.get(name)


def _differing(before: Mapping[_Key, Entry], after: Mapping[_Key, Entry]) -> list[_Key]:
    if before is after:
        return []
    pairs = ((name, before.get(name), after.get(name)) for name in before.keys() | after.keys())
    return [name for name, old, new in pairs if old is not new and old != new]
