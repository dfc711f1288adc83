"""What the analysis knows of an engine's relations, and how statements change it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol, TypeVar

from lineage.model.database_logic import Database, Domain
from lineage.model.lineage import ColumnKind
from lineage.model.names import TableName
from lineage.model.routines import Operator, Routine
from lineage.model.table_logic import NO_LOGIC, TableLogic

TEMP_SCHEMA = "pg_temp"

_T = TypeVar("_T")
ColumnRole = Literal["read", "filter", "join", "group", "sort"]


class BaseColumn(NamedTuple):
    table: TableName
    column: str


class ColumnUse(NamedTuple):
    role: ColumnRole
    column: BaseColumn


class Origin(NamedTuple):
    """Where the values in one column of a temporary table came from."""

    inputs: tuple[BaseColumn, ...]
    kind: ColumnKind
    transformation: str | None


class ViewColumn(NamedTuple):
    """A column of a view, as the view's own query makes it."""

    dataset: str
    column: str
    expression: str | None
    inputs: tuple[tuple[str, str], ...]  # each a dataset and a column, of a table or of another view


@dataclass(frozen=True, slots=True)
class Contents:
    """The lineage of everything that has been written to a temporary table."""

    origins: Mapping[str, Origin] = field(default_factory=dict)  # of the columns that were written
    tables: tuple[TableName, ...] = ()
    uses: tuple[ColumnUse, ...] = ()  # the columns that chose, joined, grouped or sorted its rows
    gaps: tuple[tuple[str, str], ...] = ()  # each a code and a detail
    # After `AS SELECT ... LIMIT 0`, the next write replaces this lineage and does not add to it.
    is_empty: bool = False
    direct: Contents | None = None  # where it was filled from views: the same, with those views taken as tables
    view_columns: tuple[ViewColumn, ...] = ()  # the columns of those views, which may have been replaced since

    def following(self, change: Rename | RenameColumn) -> Contents:
        origins = {
            name: origin._replace(inputs=tuple(map(change.column_after, origin.inputs)))
            for name, origin in self.origins.items()
        }
        uses = tuple(ColumnUse(role, change.column_after(column)) for role, column in self.uses)
        tables, direct = tuple(map(change.table_after, self.tables)), self.direct and self.direct.following(change)
        return replace(self, origins=origins, tables=tables, uses=uses, direct=direct)

    def with_column_renamed(self, column: str, to: str) -> Contents:
        direct = self.direct and self.direct.with_column_renamed(column, to)
        return replace(self, origins=_with_key_renamed(self.origins, column, to), direct=direct)


@dataclass(frozen=True, slots=True)
class Binding:
    """A relation that a view's text names. PostgreSQL binds the view to it, and not to its name.

    After `CREATE VIEW v AS SELECT a FROM t` and `ALTER TABLE t RENAME TO u`, the text says `t` and the view reads `u`.
    """

    name: TableName  # what it is called now
    columns: Mapping[str, str]  # each column that it had when the view was made, to that column's name now

    def following(self, change: Rename | RenameColumn) -> Binding:
        columns = {then: change.column_after(BaseColumn(self.name, now)).column for then, now in self.columns.items()}
        return Binding(change.table_after(self.name), columns)


@dataclass(frozen=True, slots=True)
class Relation:
    name: TableName  # a temporary one is in TEMP_SCHEMA
    kind: Literal["table", "view", "materialized_view"]
    columns: Mapping[str, str]  # name to type, in order; "" where the type is unknown
    sql: str | None = None  # the query of a view or materialized view
    search_path: tuple[str, ...] = ()  # where unqualified names in `sql` are looked up
    bindings: Mapping[TableName, Binding] = field(default_factory=dict)  # by the names that `sql` uses
    contents: Contents | None = None  # of a temporary table
    logic: TableLogic = NO_LOGIC
    has_partition_columns: bool = False  # as a Hive table has, which keeps them behind any column that is added
    gaps: tuple[tuple[str, str], ...] = ()  # those of any statement that uses it; each a code and a detail

    def following(self, change: Rename | RenameColumn) -> Relation:
        """This relation, still tied to the same tables and columns after `change`; itself if it is not concerned."""
        if self.contents is not None and change.name in self.contents.tables:
            return replace(self, contents=self.contents.following(change))
        if any(binding.name == change.name for binding in self.bindings.values()):
            return replace(self, bindings={name: bound.following(change) for name, bound in self.bindings.items()})
        return self

    def with_column_renamed(self, column: str, to: str) -> Relation:
        """This relation after one of its own columns is renamed."""
        contents = self.contents and self.contents.with_column_renamed(column, to)
        logic = self.logic.with_column_renamed(column, to)
        return replace(self, columns=_with_key_renamed(self.columns, column, to), contents=contents, logic=logic)


def _with_key_renamed(mapping: Mapping[str, _T], key: str, to: str) -> dict[str, _T]:
    return {to if name == key else name: value for name, value in mapping.items()}


class CatalogLookup(Protocol):
    """Exact-name lookups. An analysis depends on nothing but its text, its session and these answers."""

    def relation(self, name: TableName) -> Relation | None: ...

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        """The fields of a composite type."""

    def has_schema(self, database: str, schema: str) -> bool: ...


@dataclass(frozen=True, slots=True)
class Define:
    """A relation is created, or replaced by a changed copy of itself."""

    relation: Relation
    on_commit_drop: bool = False
    on_commit_delete: bool = False
    is_new: bool = field(default=True, compare=False)  # False where ALTER or a write changes one that goes on


@dataclass(frozen=True, slots=True)
class Drop:
    name: TableName
    cascade: bool = False


@dataclass(frozen=True, slots=True)
class Rename:
    name: TableName
    to: TableName

    def table_after(self, table: TableName) -> TableName:
        return self.to if table == self.name else table

    def column_after(self, column: BaseColumn) -> BaseColumn:
        return BaseColumn(self.table_after(column.table), column.column)


@dataclass(frozen=True, slots=True)
class RenameColumn:
    name: TableName
    column: str
    to: str

    def table_after(self, table: TableName) -> TableName:
        return table

    def column_after(self, column: BaseColumn) -> BaseColumn:
        return BaseColumn(self.name, self.to) if column == (self.name, self.column) else column


@dataclass(frozen=True, slots=True)
class CreateSchema:
    database: str
    schema: str


@dataclass(frozen=True, slots=True)
class DropSchema:
    database: str
    schema: str


@dataclass(frozen=True, slots=True)
class RenameSchema:
    database: str
    schema: str
    to: str


@dataclass(frozen=True, slots=True)
class Refetch:
    """DDL that is not modelled: the engine has to be asked again, about `name` or else about everything."""

    name: TableName | None = None


@dataclass(frozen=True, slots=True)
class SetLogic:
    """A relation gets other triggers, keys or the like, and otherwise stays as it is."""

    name: TableName
    logic: TableLogic


@dataclass(frozen=True, slots=True)
class SetRoutines:
    name: TableName
    overloads: tuple[Routine, ...]  # all that the name now has


@dataclass(frozen=True, slots=True)
class SetOperators:
    name: TableName
    overloads: tuple[Operator, ...]


@dataclass(frozen=True, slots=True)
class SetDomain:
    name: TableName
    domain: Domain | None


@dataclass(frozen=True, slots=True)
class SetComposite:
    name: TableName
    fields: Mapping[str, str] | None  # the type of each; None once the type is gone


@dataclass(frozen=True, slots=True)
class SetDatabase:
    """Its casts, its comparisons or its event triggers change."""

    name: str
    database: Database


LogicChange = SetLogic | SetRoutines | SetOperators | SetDomain | SetComposite | SetDatabase
Change = Define | Drop | Rename | RenameColumn | CreateSchema | DropSchema | RenameSchema | Refetch | LogicChange
