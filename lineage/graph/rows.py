"""The graph's rows as values. `lineage.store.graph` reads and writes them, and `present` shows them.

A row belongs to one tenant, or to the catalog. A viewer is shown the rows that it may see, merged into one.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import orjson

CATALOG = ""  # the tenant of what the engine's catalog says
DAY = 86_400_000_000
EVIDENCE_DAYS = 90
VERDICTS = (None, "checked", "complete", "partial", "opaque", "mismatch")
CHECKED, COMPLETE = VERDICTS.index("checked"), VERDICTS.index("complete")
NEVER = 2**62  # the `since` of an edge that does not hold now
# A node's `dropped` is 0 or 1. A dataset's may also be:
DROPPED_IT = 2  # the row's own tenant dropped it
NAME_REUSED = 3  # and since it was dropped, another tenant has made a table of that name
CREATES = "create"  # the `transformation` of the edges from a statement to the table that it creates

_TIME_DIGITS = 17  # Times in texts are padded to this width, so that the texts sort by time.
_MOST_PERIODS = 32


class PartitionStep(IntEnum):
    """Whether an edge ties a partition, or a table that inherits, to its parent, and in which direction."""

    NONE = 0
    TO_PARENT = 1
    TO_CHILD = 2


class Period(NamedTuple):
    """A time during which an edge held. `since` is 0 where its beginning is not known."""

    since: int
    until: int


class NodeRow(NamedTuple):
    node: int
    tenant: str
    name: str
    folded: str  # what a substring search looks at
    dataset: int | None  # the dataset that it is, or is a column or derivation of; a routine has its own key
    kind: str = ""  # the kind of a relation, routine or query, a column's type or a derivation's operation
    detail: str = ""  # a database comment, or a query's masked SQL
    verdict: int = 0  # see `rank_verdict`
    seen: int = 0
    last_run: str = ""  # a packed `Run`; of a dataset, its last write
    reads: int = 0
    writes: int = 0
    created: int = 0  # of a dataset: when a statement last created it
    dropped: int = 0  # of a query: its edges have moved or ended, so its next run must write them again
    position: int = 0  # of a column in its definition, from 1
    expression: str = ""  # of a view's column
    is_partition: int = 0


class EdgeRow(NamedTuple):
    """The counts are those of `day`. When a later day is written they move to `earlier`, so an edge stays one row."""

    dst: int  # leads the key, which keeps most of a statement's edges on one page
    src: int
    tenant: str
    day: int = 0
    made: int = 1  # by a statement that succeeded, or by a definition; failures alone make no edge
    carries: int = 1  # the value reaches the other end
    shapes_rows: int = 0  # it filters, joins or groups
    transformation: str = ""
    runs: int = 0
    row_count: int = 0
    failures: int = 0
    last_run: str = ""
    earlier: str = ""  # `[day,runs,rows,failures],` for each day, the latest first, cut off at any point
    since: int = 0  # when it began to hold, or NEVER
    past: str = ""  # the periods in which it held before; see `periods_in`
    stated: int = 1  # 0 while it is only inferred from a routine, a trigger or the like
    partition_step: int = 0  # a PartitionStep

    def periods(self) -> list[Period]:
        """When it held, the latest first. If it still does, the first period lasts until NEVER."""
        return _joined([*periods_in(self.past), *([Period(self.since, NEVER)] if self.since < NEVER else [])])

    def ended(self, at: int) -> EdgeRow:
        periods = _joined([*periods_in(self.past), Period(self.since, max(self.since, at))])
        past = "".join(f"{until:0{_TIME_DIGITS}d}{since:0{_TIME_DIGITS}d}" for since, until in periods)
        return self._replace(since=NEVER, past=past)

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
        return f"{self.lower_bound(self.at)} {self.status} {'' if self.rows is None else self.rows} {self.query_id}"

    @staticmethod
    def lower_bound(at: int) -> str:
        """A text that sorts after the packed runs before this time, and before all others."""
        return f"{max(at, 0):0{_TIME_DIGITS}d}"

    @classmethod
    def unpack(cls, text: str) -> Run | None:
        if not text:
            return None
        at, status, rows, query_id = text.split(" ", 3)
        return cls(int(at), status, int(rows) if rows else None, query_id)


def periods_in(past: str) -> list[Period]:
    """The text holds each period's end and then its beginning, the latest period first."""
    times = [int(past[start : start + _TIME_DIGITS]) for start in range(0, len(past), _TIME_DIGITS)]
    return [Period(since, until) for until, since in zip(times[::2], times[1::2], strict=True)]


def _joined(periods: list[Period]) -> list[Period]:
    """The latest first, with those that touch made one. Beyond a limit the oldest become one too, pauses and all."""
    joined: list[Period] = []
    for period in sorted(periods, key=lambda period: period.until, reverse=True):
        if joined and (period.until >= joined[-1].since or len(joined) == _MOST_PERIODS):
            joined[-1] = Period(min(period.since, joined[-1].since), joined[-1].until)
        else:
            joined.append(period)
    return joined


def counts_since(first_day: int, histories: Iterable[str]) -> tuple[int, int, int]:
    """The runs, rows and failures in texts of the form of `EdgeRow.earlier`."""
    runs = rows = failures = 0
    for day, day_runs, day_rows, day_failures in orjson.loads(f"[{''.join(map(_whole_days, histories))[:-1]}]"):
        if day >= first_day:
            runs, rows, failures = runs + day_runs, rows + day_rows, failures + day_failures
    return runs, rows, failures


def _whole_days(earlier: str) -> str:
    days, end, _ = earlier.rpartition("],")
    return days + end


def fold(name: str, description: str) -> str:
    """The line break lets a search ask for the end of a name."""
    return f"{name}\n{description}".casefold()


def rank_verdict(position: int, day: int, written: bool) -> int:
    """A number whose maximum prefers a write to a read, then the later day, then `complete` to `checked`.

    A verdict below those two is not kept in the node's row. It comes from gaps, and passes when they do.
    """
    return written << 32 | day << 3 | position


def verdict_of(rank: int) -> str | None:
    return VERDICTS[rank & 7]
