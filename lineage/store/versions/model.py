"""A version, its parents and its sources.

An application makes a version with every transaction, so a row leaves out what is usual. `committed` is 0 where it
equals `at`, `query_id` is empty where it is the first writer's, and `writer` is counted from `unit`. Format 1 has
the writer's whole id, which is larger than any such count.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lineage.database import Row, encode
from lineage.database.values import decode_as, squeeze
from lineage.model.execution import Json, query_id, timestamp
from lineage.model.record import DatasetVersion, ParentVersion, SourceVersions
from lineage.store.gateways import NUMBER_BITS, NUMBER_MASK

COLUMNS = ("timeline", "version", "at", "committed", "unit", "writer", "query_id", "content", "replaces", "lineage")
FIELDS = f"v.{', v.'.join(COLUMNS)}, (SELECT journal FROM gateways g WHERE g.id = v.unit >> {NUMBER_BITS})"
SELECT = f"SELECT {FIELDS} FROM versions v"

# Only every sixteenth version is indexed by its time. Times never fall, so the one wanted lies between two of those.
_INDEXED = "SELECT version FROM versions WHERE timeline = ? AND version & 15 = 0"
_CURRENT = f"""coalesce((
    SELECT version FROM versions WHERE timeline = ? AND at + 0 <= ?
    AND version >= coalesce(({_INDEXED} AND at <= ? ORDER BY at DESC, version DESC LIMIT 1), 0)
    AND version < coalesce(({_INDEXED} AND at > ? ORDER BY at, version LIMIT 1), {2**62})
    ORDER BY version DESC LIMIT 1), 0)"""


def current_at(timeline: int, time: int) -> tuple[str, tuple[int, ...]]:
    """SQL for the number of the last version that a timeline had at a time, or 0, and its parameters."""
    return _CURRENT, (timeline, time) * 3


class Parent(NamedTuple):
    dataset: str
    version: int
    timeline: int
    concurrent: bool = False  # another commit overlapped the read, which may have seen it

    def shown(self) -> ParentVersion:
        return ParentVersion(self.dataset, self.version, self.concurrent)


class RawSource(NamedTuple):
    """A raw dataset in the data. Its versions from `first` to `last` may be there, and no others are."""

    dataset: str
    first: int
    last: int

    def shown(self) -> SourceVersions:
        return SourceVersions(*self)


def union(sources: Iterable[RawSource]) -> tuple[RawSource, ...]:
    merged: dict[str, RawSource] = {}
    for source in sources:
        if (known := merged.setdefault(source.dataset, source)) != source:
            merged[source.dataset] = RawSource(
                source.dataset, min(known.first, source.first), max(known.last, source.last)
            )
    return tuple(sorted(merged.values()))


class _StoredLineage(NamedTuple):
    parents: tuple[Parent, ...]
    inherited: tuple[RawSource, ...]
    inferred: bool = False


@dataclass(slots=True)
class Version:
    """Version 0 is the dataset as the gateway found it, and has no row."""

    dataset: str
    timeline: int
    number: int = 0
    at: int = 0  # from when reads pin it: its commit, or later if it arrived after a newer one
    committed: int = 0
    unit: int = 0  # its transaction
    writer: int = 0  # the first execution that wrote it
    query_id: str = ""  # the last one
    content: Literal["raw", "derived", "empty"] = "raw"
    replaces: bool = False  # nothing of the previous version is left
    parents: tuple[Parent, ...] = ()
    inherited: tuple[RawSource, ...] = ()
    inferred: bool = False  # No statement's own text wrote it, but only a function, a trigger or the like.

    @property
    def sources(self) -> tuple[RawSource, ...]:
        return (RawSource(self.dataset, self.number, self.number),) if self.content == "raw" else self.inherited

    def as_parent(self, concurrent: bool = False) -> Parent:
        return Parent(self.dataset, self.number, self.timeline, concurrent)

    def to_json(self) -> Json:
        return DatasetVersion(
            version=self.number,
            query_id=self.query_id or None,
            timestamp=timestamp(self.committed) if self.number else None,
            late=self.committed < self.at,
            parents=[parent.shown() for parent in self.parents],
            source_lineage=[source.shown() for source in self.sources],
            inferred=self.inferred,
        ).to_dict()

    def to_row(self, journals: Mapping[int, str]) -> Row:
        """`journals` has each gateway's, by its id."""
        has_lineage = self.parents or self.inferred
        lineage = squeeze(encode(_StoredLineage(self.parents, self.inherited, self.inferred))) if has_lineage else b""
        minted = query_id(journals[self.unit >> NUMBER_BITS], self.writer & NUMBER_MASK)
        return (
            *(self.timeline, self.number, self.at, 0 if self.committed == self.at else self.committed, self.unit),
            self.writer - self.unit,
            "" if self.query_id == minted else self.query_id,
            *(self.content, int(self.replaces), lineage),
        )

    @classmethod
    def from_row(cls, dataset: str, row: Row) -> Version:
        """The row has the `FIELDS`."""
        timeline, number, at, committed, unit, writer, name, content, replaces, lineage, journal = row
        writer = writer if writer > NUMBER_MASK else unit + writer
        name = name or query_id(journal, writer & NUMBER_MASK)
        version = cls(dataset, timeline, number, at, committed or at, unit, writer, name, content, bool(replaces))
        if lineage:
            version.parents, version.inherited, version.inferred = decode_as(_StoredLineage, lineage)
        return version
