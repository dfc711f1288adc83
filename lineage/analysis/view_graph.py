"""The views beneath one statement, each with the lineage of its own query, and what follows from walking them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from lineage.model.catalog import ViewColumn
from lineage.model.lineage import ColumnLineage, ColumnsByDataset, Lineage, SourceTable, ViewStep
from lineage.model.names import dotted, split_dotted

ColumnKey = tuple[str, str]  # a dataset and a column

_ROW_ROLES = ("filter_columns", "join_columns", "group_columns", "sort_columns")


class ViewGraph:
    """Every `Lineage` here is one in which views are closed."""

    def __init__(self) -> None:
        self._queries: dict[str, Lineage] = {}
        self._columns: dict[ColumnKey, ViewColumn] = {}

    def add_view(self, dataset: str, query: Lineage) -> None:
        self._queries[dataset] = query
        for each in query.column_lineage:
            self._columns.setdefault(
                (dataset, each.output), ViewColumn(dataset, each.output, each.expression, tuple(_inputs(each)))
            )

    def add_copied(self, columns: Iterable[ViewColumn]) -> None:
        """The view columns behind a temporary table, as they were when it was filled."""
        self._columns.update({(each.dataset, each.column): each for each in columns})

    def through(self, output: ColumnLineage) -> list[ViewStep]:
        return [ViewStep(each.dataset, each.column, each.expression) for each in self.beneath(_inputs(output))]

    def beneath(self, columns: Iterable[ColumnKey]) -> list[ViewColumn]:
        """The view columns among these and behind them, each before those that it is made from."""
        found = {key: self._columns[key] for key in self._reached(columns) if key in self._columns}
        if len(found) < 2:
            return list(found.values())
        order = TopologicalSorter[ColumnKey](dict.fromkeys(found, ()))
        for key, column in found.items():
            for source in filter(found.__contains__, column.inputs):
                order.add(source, key)
        try:
            return [found[key] for key in order.static_order()]
        except CycleError:  # views that read each other, which has its gap
            return list(found.values())

    def view_sources(self, statement: Lineage) -> list[SourceTable]:
        """A view's own conditions count, as they do for base columns. What it only offers as a column does not."""
        roles = {role: self._reached(_columns(self._all(statement), role)) for role in _ROW_ROLES}
        read = {
            *self._reached(_columns([statement], "columns_read")),
            *(key for keys in roles.values() for key in keys),
        }
        by_role = {role: _by_dataset(keys) for role, keys in {"columns_read": read, **roles}.items()}
        tables = {source.dataset: source.table for each in self._all(statement) for source in each.sources}
        views = {*self._queries, *(dataset for dataset, _ in read & self._columns.keys())}
        return [
            SourceTable(
                table=tables.get(dataset) or dotted(*split_dotted(dataset)[-2:]),
                dataset=dataset,
                inferred=False,
                **{role: columns.get(dataset, []) for role, columns in by_role.items()},
            )
            for dataset in sorted(views)
        ]

    def dependencies(self) -> ColumnsByDataset:
        """To drop one of these columns is to drop a view, whichever of the view's columns are used."""
        return _by_dataset(_columns(self._queries.values(), "columns_read"))

    def star_columns(self, statement: Lineage) -> ColumnsByDataset:
        starred = {(dataset, column) for dataset, columns in statement.star_columns.items() for column in columns}
        named = {*_columns([statement], "columns_read")} - starred
        named.update(key for role in _ROW_ROLES for key in _columns(self._queries.values(), role))
        return _by_dataset(self._reached(starred).keys() - self._reached(named).keys())

    def _all(self, statement: Lineage) -> list[Lineage]:
        return [statement, *self._queries.values()]

    def _reached(self, columns: Iterable[ColumnKey]) -> dict[ColumnKey, None]:
        """These columns and all that they are made from, down to base columns."""
        reached = dict.fromkeys(columns)
        pending = list(reached)
        for key in pending:  # grows as it is walked
            for source in self._columns[key].inputs if key in self._columns else ():
                if source not in reached:
                    reached[source] = None
                    pending.append(source)
        return reached


def _inputs(output: ColumnLineage) -> Iterator[ColumnKey]:
    return ((each.dataset, each.column) for each in output.inputs)


def _columns(lineages: Iterable[Lineage], role: str) -> Iterator[ColumnKey]:
    return ((each.dataset, name) for lineage in lineages for each in lineage.sources for name in getattr(each, role))


def _by_dataset(columns: Iterable[ColumnKey]) -> ColumnsByDataset:
    grouped: ColumnsByDataset = {}
    for dataset, column in sorted(set(columns)):
        grouped.setdefault(dataset, []).append(column)
    return grouped
