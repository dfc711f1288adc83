"""Flows of values between columns, and the periods in which they happened."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from lineage.graph.ids import column_id
from lineage.graph.rows import Period
from lineage.model.names import dotted
from lineage.store.inheritance import FOR_EVER

ALWAYS = Period(0, FOR_EVER)

FlowKind = Literal[
    "copy",  # A statement wrote the values. They stay until the target is emptied or removed.
    "passing",  # The same, but they were there only for the period, as in a transaction that was rolled back.
    "defined",  # A trigger, a materialized view or the like may have copied them, unseen, at any time of the period.
    "view",  # The target shows the values for as long as the source holds them.
    "rename",
    "emptied",  # This and the next have no source. Both ends of each period are times at which it happened.
    "removed",  # The name stopped meaning that table or column.
]


class Column(NamedTuple):
    dataset: str
    name: str | None = None  # None stands for every column

    def __str__(self) -> str:
        return self.dataset if self.name is None else f"{self.dataset}.{dotted(self.name)}"

    @property
    def node(self) -> str:
        return f"dataset:{self.dataset}" if self.name is None else column_id(self.dataset, self.name)


class ColumnPair(NamedTuple):
    source: str
    target: str
    views: tuple[Column, ...] = ()  # those between the two, any of which may clear a tag


class Flow(NamedTuple):
    kind: FlowKind
    source: str
    target: str
    columns: tuple[ColumnPair, ...] = ()  # none where it is about the whole table
    owner: str = ""  # the relation or trigger function whose definition it follows from


def joined(periods: Iterable[Period]) -> list[Period]:
    """In order, with those that overlap or touch made one."""
    found: list[Period] = []
    for period in sorted(periods):
        if found and period.since <= found[-1].until:
            found[-1] = Period(found[-1].since, max(found[-1].until, period.until))
        else:
            found.append(period)
    return found


def thinned(periods: Iterable[Period], most: int) -> list[Period]:
    """At most so many. The shortest pauses are bridged, which can make an audit list too much and never too little."""
    if len(found := joined(periods)) <= most:
        return found
    pauses = heapq.nlargest(most - 1, range(1, len(found)), key=lambda at: (found[at].since - found[at - 1].until, at))
    return [
        Period(found[first].since, found[end - 1].until) for first, end in pairwise([0, *sorted(pauses), len(found)])
    ]


def within(periods: Sequence[Period], bound: Period) -> Iterator[Period]:
    for period in periods:
        if period.since < bound.until and bound.since < period.until:
            yield Period(max(period.since, bound.since), min(period.until, bound.until))
