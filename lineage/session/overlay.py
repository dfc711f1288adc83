"""What one session alone can see: its temporary relations, and the DDL of its open transaction."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from lineage.catalog.entries import CatalogKey, Entry, ObjectKey
from lineage.model.catalog import TEMP_SCHEMA, Contents


class OverlayWrite(NamedTuple):
    name: CatalogKey
    entry: Entry | None  # None: it was dropped


class Overlay:
    def __init__(self, temporary: Mapping[CatalogKey, Entry] | None = None, log: Iterable[OverlayWrite] = ()) -> None:
        self.temporary = dict(temporary or {})  # as of the last commit
        self.log = list(log)  # the open transaction's DDL; a savepoint notes how long it was
        self.entries: dict[CatalogKey, Entry | None] = {}  # both together; None hides a shared name
        self._rebuild()

    def write(self, name: CatalogKey, entry: Entry | None) -> None:
        self.log.append(OverlayWrite(name, entry))
        self.entries[name] = entry

    def write_all(self, entries: Mapping[CatalogKey, Entry | None]) -> None:
        for name, entry in entries.items():
            self.write(name, entry)

    def rollback_to(self, mark: int) -> None:
        del self.log[mark:]
        self._rebuild()

    def commit(self) -> dict[CatalogKey, Entry | None]:
        """End the transaction, and return what every session can now see."""
        shared = {}
        for name, entry in dict(self.log).items():
            if isinstance(name, ObjectKey) and name.kind == "unfollowed_ddl":
                continue  # From now on a reading can show what it did.
            if name.schema != TEMP_SCHEMA:
                shared[name] = entry
            elif entry is None or entry.on_commit_drop:
                self.temporary.pop(name, None)
            elif entry.on_commit_delete and entry.relation:
                self.temporary[name] = replace(entry, relation=replace(entry.relation, contents=Contents()))
            else:
                self.temporary[name] = entry
        self.rollback_to(0)
        return shared

    def discard_temporary(self) -> None:
        """DISCARD TEMP. When it follows DDL in a transaction, it joins the log, so that a rollback undoes it too."""
        if not self.log:
            self.temporary.clear()
            self._rebuild()
        for name in [name for name in self.entries if name.schema == TEMP_SCHEMA]:
            self.write(name, None)

    def _rebuild(self) -> None:
        self.entries = {**self.temporary, **dict(self.log)}
