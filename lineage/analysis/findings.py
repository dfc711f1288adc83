"""All that the resolver learns of one statement, apart from its outputs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.analysis.errors import too_complex
from lineage.analysis.values import Field, TextSpan, Value
from lineage.model.catalog import BaseColumn, Binding, ColumnRole, Relation
from lineage.model.names import TableName

ROLES: tuple[ColumnRole, ...] = ("read", "filter", "join", "group", "sort")
MAX_STEPS = 1_000_000


class JoinPair(NamedTuple):
    type: str
    left: BaseColumn
    right: BaseColumn


@dataclass(slots=True)
class FoundWrite:
    """A write to one relation, with the value of each column that it sets."""

    table: TableName
    relation: Relation | None  # as it will be when the statement runs; None where it is not known
    operation: str
    columns: dict[str, Value] = field(default_factory=dict)
    upstream: set[TableName] | None = None  # the tables that may feed it; None for all that the statement reads
    empties: bool = False  # a DELETE of every row


@dataclass(slots=True)
class Findings:
    """The resolvers of a statement and of the views beneath it all add to this. A dict of None is an ordered set."""

    tables: set[TableName] = field(default_factory=set)  # the base tables that are read
    scanned: set[TableName] = field(default_factory=set)  # those read now, and not only as a temporary table's copy
    views: set[TableName] = field(default_factory=set)  # the views and temporary tables that were looked through
    expanded: dict[TableName, list[Field] | None] = field(default_factory=dict)  # None while a view is being read
    uses: dict[ColumnRole, dict[BaseColumn, None]] = field(default_factory=lambda: {role: {} for role in ROLES})
    starred: set[BaseColumn] = field(default_factory=set)  # read through `*`, or as part of a whole row
    named: set[BaseColumn] = field(default_factory=set)  # read by a name in the text
    joins: dict[JoinPair, None] = field(default_factory=dict)
    filters: dict[TextSpan, tuple[BaseColumn, ...]] = field(default_factory=dict)
    join_conditions: dict[TextSpan, tuple[BaseColumn, ...]] = field(default_factory=dict)  # those `joins` cannot show
    gaps: dict[tuple[str, str], None] = field(default_factory=dict)  # each a code and a detail
    writes: list[FoundWrite] = field(default_factory=list)
    bindings: dict[TableName, Binding] = field(default_factory=dict)  # of the relations that the text itself names
    steps: int = 0  # the work done so far

    def use(self, role: ColumnRole, columns: Iterable[BaseColumn]) -> None:
        used = dict.fromkeys(columns)
        self.uses[role].update(used)
        self.uses["read"].update(used)

    def tables_read(self) -> set[TableName]:
        return self.tables | {column.table for column in self.uses["read"]}

    def only_starred(self) -> set[BaseColumn]:
        return self.starred.difference(self.named, *(self.uses[role] for role in ROLES if role != "read"))

    def gap(self, code: str, detail: str) -> None:
        self.gaps[code, detail] = None

    def spend(self, steps: int) -> None:
        """Stars and nested recursive CTEs can make the work grow far faster than the text."""
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise too_complex("the statement expands to more columns than the analysis follows")
