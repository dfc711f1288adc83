"""The graph's rows as values. `lineage.store.graph` reads and writes them, and `present` shows them.

A row belongs to one tenant, or to the catalog. A viewer is shown the rows that it may see, merged into one.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import orjson

from lineage.model.lineage import Lineage

CATALOG = ""  # the tenant of what the engine's catalog says
DAY = 86_400_000_000
EVIDENCE_DAYS = 90
VERDICTS = (None, "checked", "complete", "partial", "opaque", "mismatch")
# A node's `dropped` is 0 or 1. A dataset's may also be:
DROPPED_IT = 2  # the row's own tenant dropped it
NAME_REUSED = 3  # and since it was dropped, another tenant has made a table of that name


class NodeRow(NamedTuple):
    node: int
    tenant: str
    name: str
    folded: str  # what a substring search looks at
    dataset: int | None  # the dataset that it is, or that it is a column or derivation of
    kind: str = ""  # a relation's kind, a column's type or a derivation's operation
    detail: str = ""  # a database comment, or a query's masked SQL
    verdict: int = 0  # see `rank_verdict`
    seen: int = 0
    last_run: str = ""  # a packed `Run`; of a dataset, its last write
    reads: int = 0
    writes: int = 0
    created: int = 0
    dropped: int = 0  # of a query: a rename has taken its edges along
    position: int = 0  # of a column in its definition, from 1


class EdgeRow(NamedTuple):
    """The counts are those of `day`. When a later day is written they move to `earlier`, so an edge stays one row."""

    dst: int  # leads the key, which keeps most of a statement's edges on one page
    src: int
    tenant: str
    day: int
    made: int  # by a statement that succeeded, or by a definition; failures alone make no edge
    carries: int  # the value reaches the other end
    shapes_rows: int  # it filters, joins or groups
    transformation: str
    runs: int = 0
    row_count: int = 0
    failures: int = 0
    last_run: str = ""
    earlier: str = ""  # `[day,runs,rows,failures],` for each day, the latest first, cut off at any point

    def moved(self, src: int, dst: int) -> EdgeRow:
        """Between other nodes, and fit to merge with a row of any day."""
        earlier = f"[{self.day},{self.runs},{self.row_count},{self.failures}]," + _whole_days(self.earlier)
        return self._replace(src=src, dst=dst, runs=0, row_count=0, failures=0, earlier=earlier)


class Run(NamedTuple):
    at: int
    status: str
    rows: int | None
    query_id: str

    def pack(self) -> str:
        """A text that sorts by time, so that SQL's `max` keeps the latest run whole."""
        return f"{self.at:017d} {self.status} {'' if self.rows is None else self.rows} {self.query_id}"

    @classmethod
    def unpack(cls, text: str) -> Run | None:
        if not text:
            return None
        at, status, rows, query_id = text.split(" ", 3)
        return cls(int(at), status, int(rows) if rows else None, query_id)


def counts_since(first_day: int, histories: Iterable[str]) -> tuple[int, int, int]:
    """The runs, rows and failures in texts of the form of `EdgeRow.earlier`."""
    runs = rows = failures = 0
    for day in orjson.loads(f"[{''.join(map(_whole_days, histories))[:-1]}]"):
        if day[0] >= first_day:
            runs, rows, failures = runs + day[1], rows + day[2], failures + day[3]
    return runs, rows, failures


def _whole_days(earlier: str) -> str:
    days, end, _ = earlier.rpartition("],")
    return days + end


def fold(name: str, description: str) -> str:
    """The line break lets a search ask for the end of a name."""
    return f"{name}\n{description}".casefold()


def grade(lineage: Lineage, check: str) -> int:
    """A statement's position in VERDICTS."""
    if check == "mismatch":
        return VERDICTS.index("mismatch")
    complete = lineage.coverage == "complete"
    return VERDICTS.index("checked" if complete and check == "matches" else lineage.coverage)


def rank_verdict(position: int, day: int, written: bool) -> int:
    """A number whose maximum prefers a write to a read, then the later day, then the worse verdict."""
    return written << 32 | day << 3 | position


def verdict_of(rank: int) -> str | None:
    return VERDICTS[rank & 7]
