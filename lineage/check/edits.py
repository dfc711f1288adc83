"""What a migration has done so far, by which line, and which tables and columns are still the same ones."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, NamedTuple

from lineage.catalog.entries import CatalogKey
from lineage.check.concern import word_for, words_of
from lineage.model.catalog import BaseColumn
from lineage.model.names import TableName, dotted

_NEW = TableName("", "", "")  # the former name of what had none

# `omits` is an insert that does not set a column, and `uses` any statement that names it.
Occasion = Literal["read", "insert", "update", "delete", "omits", "uses"]


class Edit(NamedTuple):
    line: int
    key: CatalogKey
    column: str | None  # where nothing else of the relation is concerned
    description: str  # it continues "the migration ..."


class Caution(NamedTuple):
    """An edit that no name shows, such as a new trigger. It changes what some statements on a table do."""

    edit: Edit
    occasions: tuple[Occasion, ...]
    column: str | None = None  # by its former name
    aspect: str | None = None  # a field of `TableLogic`; if that ends up as it began, the caution is void


def shown(name: TableName, *column: str) -> str:
    return dotted(*name[1:], *column)


class Edits:
    def __init__(self) -> None:
        self.made: list[Edit] = []
        self.cautions: dict[TableName, list[Caution]] = {}  # by the table's former name
        self.lost_types: dict[str, Edit] = {}
        self._tables: dict[TableName, TableName] = {}  # from the present name to the former, where they differ
        self._columns: dict[TableName, dict[str, str | None]] = {}  # likewise, by the present name of their table

    def add(self, line: int, key: CatalogKey, description: str, column: str | None = None) -> Edit:
        self.made.append(edit := Edit(line, key, column, description))
        return edit

    def caution(self, edit: Edit, *occasions: Occasion, aspect: str | None = None) -> None:
        """Nothing was using a table or a column that is new."""
        table = TableName._make(edit.key)
        former = self.former_column(BaseColumn(table, edit.column or ""))
        if former.table != _NEW:
            self.cautions.setdefault(former.table, []).append(Caution(edit, occasions, former.column or None, aspect))

    def former_table(self, table: TableName) -> TableName:
        return self._tables.get(table, table)

    def former_column(self, column: BaseColumn) -> BaseColumn:
        table, name = (
            self.former_table(column.table),
            self._columns.get(column.table, {}).get(column.column, column.column),
        )
        return BaseColumn(_NEW, column.column) if name is None else BaseColumn(table, name)

    def is_new(self, table: TableName) -> bool:
        return self.former_table(table) == _NEW

    def create_table(self, table: TableName) -> None:
        self._tables[table] = _NEW
        self._columns.pop(table, None)

    def rename_table(self, table: TableName, to: TableName) -> None:
        self._tables[to], self._columns[to] = self.former_table(table), self._columns.get(table, {})
        self.create_table(table)

    def add_column(self, table: TableName, column: str) -> None:
        self._columns.setdefault(table, {})[column] = None

    def rename_column(self, table: TableName, column: str, to: str) -> None:
        columns = self._columns.setdefault(table, {})
        columns[to], columns[column] = columns.get(column, column), None

    def cause(self, consulted: Collection[CatalogKey], problem: str) -> Edit | None:
        """Of the edits to what was looked up, the first of those whose names the problem mentions most."""
        words = words_of(problem)

        def fit(edit: Edit) -> int:
            return 2 * (word_for(edit.column) in words if edit.column else 0) + (word_for(edit.key.name) in words)

        return max((edit for edit in self.made if edit.key in consulted), key=fit, default=None)
