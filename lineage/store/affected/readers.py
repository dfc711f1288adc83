"""The statements that read a table while it held old data, under any of its names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from lineage.database import Transaction
from lineage.model.execution import Shape, Viewer
from lineage.model.filters import Name
from lineage.model.lineage import SourceTable
from lineage.model.names import dotted, split_dotted
from lineage.store import search_terms
from lineage.store.affected.periods import Columns, Condition, Period, oldest_view_of_data, shapes_with
from lineage.store.aliases import aliases
from lineage.store.search import LATEST, Place, Search, TermMatch

# With one of these gaps, a statement may have read any column of the tables that it names.
_COLUMNS_UNKNOWN = frozenset(
    {"unknown_table", "unknown_column", "unknown_columns", "ambiguous_column", "time_travel", "metadata_values"}
)


class Exposure(NamedTuple):
    """A period's old data under one name: the table's own, a former one, or that of a parent or partition."""

    period: Period
    dataset: str
    columns: Columns
    shapes: dict[int, Shape]  # those that read it, by id
    sent: range  # when the runs of those shapes that did were sent
    seen: Condition  # which of the runs in that time they are

    def source_in(self, shape: Shape) -> SourceTable:
        return next(source for source in shape.lineage.sources if source.dataset == self.dataset)


class _Name(NamedTuple):
    dataset: str
    since: int
    until: int


class Readers:
    def __init__(self, tx: Transaction, viewer: Viewer) -> None:
        self._tx = tx
        self._viewer = viewer
        self._shapes_with = cache(partial(shapes_with, tx))
        self._lag = oldest_view_of_data(tx)
        self._names = cache(self._load_names)

    def exposures(self, period: Period) -> Iterator[Exposure]:
        for (dataset, since, until), columns in self._names(period.dataset, period.columns).items():
            reading = self._shapes_with(search_terms.reads(dataset))
            if shapes := {key: shape for key, shape in reading.items() if _reads(shape, dataset, columns)}:
                seen = period.seen().and_("e.started + 0 BETWEEN ? AND ?", since, until)
                sent = range(max(period.sent, since), min(period.end.at + self._lag, until, LATEST - 1) + 1)
                yield Exposure(period, dataset, columns, shapes, sent, seen)

    def newest(
        self, exposures: Iterable[Exposure], since: int, before: Place, without: int, limit: int
    ) -> dict[Place, list[Exposure]]:
        """The latest statements that read any of them, each with what it read. One that failed may have sent rows."""
        found: dict[Place, list[Exposure]] = {}
        for exposure in exposures:
            oldest = min(found).started if len(found) == limit else since
            search = Search(self._viewer, max(oldest, exposure.sent.start), min(before, Place(exposure.sent.stop, 0)))
            search.having_one_of([TermMatch([search_terms.reads(exposure.dataset)])])
            search.where("grp.shape + 0 IN ? AND e.id + 0 <> ?", list(exposure.shapes), without)
            search.where("(e.status NOT IN ('error', 'skipped') OR e.row_count > 0)")
            for place in search.where(exposure.seen.sql, *exposure.seen.parameters).newest(self._tx, limit):
                found.setdefault(place, []).append(exposure)
            found = {place: found[place] for place in sorted(found, reverse=True)[:limit]}
        return found

    def _load_names(self, dataset: str, columns: Columns) -> dict[_Name, Columns]:
        table = tuple(split_dotted(dataset))
        found: defaultdict[_Name, set[str]] = defaultdict(set)
        for alias in aliases(self._tx, [Name(table, column) for column in columns or [None]]):
            found[_Name(dotted(*alias.name.table), alias.since, alias.until)].add(alias.name.column or "")
        return {name: None if columns is None else frozenset(called) for name, called in found.items()}


def _reads(shape: Shape, dataset: str, columns: Columns) -> bool:
    """CREATE VIEW and EXPLAIN name a table without reading it."""
    if shape.kind not in ("read", "write"):
        return False
    if columns is None or has_unknown_columns(shape):
        return True
    return any(each.dataset == dataset and not columns.isdisjoint(each.columns_read) for each in shape.lineage.sources)


def has_unknown_columns(shape: Shape) -> bool:
    return any(gap.code in _COLUMNS_UNKNOWN for gap in shape.lineage.gaps)
