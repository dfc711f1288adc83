"""What an expression can see."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from lineage.analysis.constants import Constants
from lineage.analysis.values import Field, Value
from lineage.model.names import TableName


class IndexedFields(list[Field]):
    """Fields that no longer change, and can be found by name."""

    def __init__(self, fields: Iterable[Field]) -> None:
        super().__init__(fields)
        self.by_name: dict[str | None, list[Field]] = {}
        for each in self:
            self.by_name.setdefault(each.name, []).append(each)


@dataclass(slots=True, eq=False)
class FromItem:
    """A relation in FROM."""

    alias: str | None
    fields: list[Field]
    table: TableName | None = None  # where it has no alias, so that `schema.table.column` finds it
    qualified_only: bool = False  # Its columns are found only through its name, as those of `excluded` are.
    is_table: bool = False  # it has system columns
    is_scalar: bool = False  # In `SELECT n FROM generate_series(1, 3) n`, `n` is the one column and not a row.
    merged: frozenset[str] = frozenset()  # the columns that a USING has replaced

    def named(self, name: str) -> Sequence[Field]:
        if not isinstance(self.fields, IndexedFields):
            self.fields = IndexedFields(self.fields)
        return self.fields.by_name.get(name, ())

    def lookups(self) -> list[Callable[[str], Value]]:
        return [each.lookup for each in self.fields if each.lookup]

    def visible(self) -> list[Field]:
        """What it adds to a bare `*`."""
        return [] if self.qualified_only else [each for each in self.fields if each.name not in self.merged]

    def answers_to(self, qualifier: Sequence[str]) -> bool:
        if len(qualifier) == 1:
            return qualifier[0] == self.alias
        return self.table is not None and self.table[-len(qualifier) :] == tuple(qualifier)


@dataclass(slots=True, eq=False)
class Cte:
    """`resolve` runs on first use, since a CTE under RECURSIVE may name a later one."""

    resolve: Callable[[Cte], None]
    fields: list[Field] | None = None
    started: bool = False
    references: int = 0


class Window(NamedTuple):
    keys: list[Value]
    measures: list[Field]  # of its row pattern


class Reference(NamedTuple):
    """A routine's variable, as a name such as `block.row.field` finds it."""

    value: Value
    constants: Constants
    tables: frozenset[TableName]
    fields: Sequence[str]  # the rest of the name


class Variables(Protocol):
    @property
    def come_first(self) -> bool:
        """Whether a variable hides a column of its name."""

    def find(self, parts: Sequence[str]) -> Reference | None: ...


@dataclass(slots=True, eq=False)
class Scope:
    """The relations, CTEs and windows of one query. A subquery also sees those of its parents."""

    items: list[FromItem]
    parent: Scope | None
    ctes: dict[str, Cte] = field(default_factory=dict)
    windows: dict[str, Window] = field(default_factory=dict)
    # Where columns were found. It tells `t.a = u.a` from `t.a = t.b`.
    touched: set[FromItem] = field(default_factory=set)
    variables: Variables | None = None  # inside a routine
    size: int = field(init=False)  # what a search of it and its parents costs

    def __post_init__(self) -> None:
        self.size = 1 + len(self.items) + (self.parent.size if self.parent else 0)
        if self.parent:
            self.variables = self.parent.variables

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def visible(self) -> list[Field]:
        """What a bare `*` stands for."""
        return [each for item in self.items for each in item.visible()]

    def cte(self, name: str) -> Cte | None:
        return next((scope.ctes[name] for scope in self.outwards() if name in scope.ctes), None)

    def matches(self, name: str) -> list[tuple[FromItem, Field]]:
        """The columns of this name at this level."""
        return [
            (item, each)
            for item in self.items
            for each in item.named(name)
            if not item.qualified_only and name not in item.merged
        ]

    def lookups(self) -> list[tuple[FromItem, Callable[[str], Value]]]:
        """The relations at this level that may have a column of any name."""
        return [(item, lookup) for item in self.items if not item.qualified_only for lookup in item.lookups()]

    def find_items(self, qualifier: Sequence[str]) -> list[FromItem]:
        """The items of this name at the nearest level that has any."""
        for scope in self.outwards():
            if found := [item for item in scope.items if item.answers_to(qualifier)]:
                scope.touched.update(found)
                return found
        return []
