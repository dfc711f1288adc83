"""Recomputes each version's sources from its parents."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from lineage.database import Database, Row, Transaction
from lineage.store.versions import skips
from lineage.store.versions.history import EVERYONE
from lineage.store.versions.model import SELECT, Parent, RawSource, Version, union

_PAGE = 1000
_UNREADABLE = (ValueError, TypeError)


@dataclass(slots=True)
class Verification:
    checked: int = 0
    skipped: int = 0  # retention has removed one of their parents
    differences: list[str] = field(default_factory=list)


def verify(database: Database) -> Verification:
    """Each page is read in a transaction of its own, so a long run holds nothing up."""
    result = Verification()
    with database.read() as tx:
        timelines = tx.rows("SELECT id, dataset, audience FROM timelines ORDER BY dataset, audience")
    for timeline, dataset, audience in timelines:
        label = dataset if audience == EVERYONE else f"{dataset} (for tenant {audience})"
        after: int | None = 0
        while after is not None:
            with database.read() as tx:
                after = _Page(tx, result, timeline, dataset, label).check(after)
    return result


@dataclass(slots=True)
class _Page:
    tx: Transaction
    result: Verification
    timeline: int
    dataset: str
    label: str

    def check(self, after: int) -> int | None:
        """Gives the last version of the page, or None after the last page."""
        sql = f"{SELECT} WHERE timeline = ? AND version > ? ORDER BY version LIMIT {_PAGE}"
        rows = self.tx.rows(sql, self.timeline, after)
        self._check_unbroken({row[1] for row in rows}, after)
        versions = [version for row in rows if (version := self._readable(row))]
        parents = self._parents([parent for version in versions for parent in version.parents])
        for version in versions:
            self._compare(version, parents)
        return rows[-1][1] if len(rows) == _PAGE else None

    def _check_unbroken(self, numbers: set[int], after: int) -> None:
        swept, head = self.tx.rows("SELECT swept, head FROM timelines WHERE id = ?", self.timeline)[0]
        last = max(numbers) if len(numbers) == _PAGE else head
        start, skip = max(after, swept), skips.load(self.tx)
        for earlier, later in pairwise([start, *sorted(n for n in numbers if start < n <= last), last + 1]):
            missing = range(earlier + 1, later)
            if missing and not (later <= last and skip.explains(missing, is_partly_swept=earlier == swept)):
                self._differ(missing[0], "its row is missing")
                return

    def _readable(self, row: Row) -> Version | None:
        try:
            return Version.from_row(self.dataset, row)
        except _UNREADABLE:
            self._differ(row[1], "its row cannot be read")
            return None

    def _parents(self, parents: list[Parent]) -> dict[tuple[int, int], Row]:
        wanted = defaultdict(set)
        for parent in parents:
            wanted[parent.timeline].add(parent.version)
        sql = f"{SELECT} WHERE timeline = ? AND version IN ?"
        return {(row[0], row[1]): row for each in wanted.items() for row in self.tx.rows(sql, *each)}

    def _compare(self, version: Version, rows: dict[tuple[int, int], Row]) -> None:
        sources: list[RawSource] = []
        for parent in version.parents:
            row = rows.get((parent.timeline, parent.version))
            if row is None and parent.version:
                self._missing(version, parent)
                return
            try:
                sources += (Version.from_row(parent.dataset, row) if row else Version(parent.dataset, 0)).sources
            except _UNREADABLE:
                self._differ(version.number, f"its parent {parent.dataset} version {parent.version} cannot be read")
                return
        self.result.checked += 1
        if bool(version.parents) != (version.content == "derived"):
            self._differ(version.number, f"it is marked {version.content} and has {len(version.parents)} parents")
        elif union(sources) != version.inherited:
            self._differ(
                version.number, f"it holds {_text(version.inherited)}; its parents give {_text(union(sources))}"
            )

    def _missing(self, version: Version, parent: Parent) -> None:
        if parent.version <= (self.tx.value("SELECT swept FROM timelines WHERE id = ?", parent.timeline) or 0):
            self.result.skipped += 1
        else:
            self._differ(version.number, f"its parent {parent.dataset} version {parent.version} is missing")

    def _differ(self, number: int, how: str) -> None:
        self.result.differences.append(f"{self.label} version {number}: {how}")


def _text(sources: tuple[RawSource, ...]) -> str:
    return ", ".join(f"{dataset} {first}..{last}" for dataset, first, last in sources) or "no source"
