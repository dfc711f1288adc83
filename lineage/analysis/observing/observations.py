"""What is noted while one statement or definition is resolved."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lineage.analysis.tokens import SqlText
from lineage.analysis.values import Field, Value
from lineage.model.catalog import BaseColumn
from lineage.model.names import TableName
from lineage.model.routines import Signature
from lineage.model.table_logic import Event

FaultKind = Literal["relation", "column", "routine", "line_up", "type"]


class Fault(NamedTuple):
    """Something for which the engine would refuse the text. `problem` never quotes a literal."""

    kind: FaultKind
    problem: str


class Site(NamedTuple):
    """A name as one text writes it. The text may be the statement's, or that of a routine or view which it uses."""

    text: str
    name: tuple[str, ...]


class SeenWrite(NamedTuple):
    table: TableName  # that gets the rows
    event: Event
    stated: tuple[BaseColumn, ...]  # the columns that the text sets, of the relation that it names
    columns: dict[str, Value]  # those of `table` that are set, also by a trigger
    nulls: frozenset[str]  # the columns that are set to NULL
    defaults: frozenset[str]  # and those set to DEFAULT


class Arbiter(NamedTuple):
    """The unique index that an ON CONFLICT needs, by its columns or by its name."""

    table: TableName
    columns: frozenset[str]
    name: str | None


@dataclass(slots=True)
class Uses:
    """What one text itself names, which is what PostgreSQL binds a view or a policy to."""

    relations: set[TableName] = field(default_factory=set)
    columns: set[BaseColumn] = field(default_factory=set)
    routines: set[Signature] = field(default_factory=set)


@dataclass(slots=True)
class Observations:
    statement: SqlText | None = None
    failure: str | None = None  # why it could not be resolved at all
    uses: defaultdict[str, Uses] = field(default_factory=lambda: defaultdict(Uses))  # by text
    writes: list[SeenWrite] = field(default_factory=list)
    outputs: list[Field] = field(default_factory=list)
    grouped: set[BaseColumn] = field(default_factory=set)
    unseen: list[tuple[str, str]] = field(default_factory=list)  # the gaps, each a code and a detail
    ddl: dict[str, None] = field(default_factory=dict)  # the statements of that kind which its routines may run

    # These are only of texts whose names are looked up at each run: see `is_bound`.
    faults: dict[Fault, None] = field(default_factory=dict)
    columns: defaultdict[Site, list[Value]] = field(default_factory=lambda: defaultdict(list))
    relations: defaultdict[Site, set[TableName]] = field(default_factory=lambda: defaultdict(set))
    calls: defaultdict[Site, set[Signature]] = field(default_factory=lambda: defaultdict(set))
    compared: defaultdict[Site, set[str]] = field(default_factory=lambda: defaultdict(set))  # columns, without a name
    types: set[str] = field(default_factory=set)  # that a cast names
    arbiters: set[Arbiter] = field(default_factory=set)

    def is_bound(self, source: SqlText) -> bool:
        """PostgreSQL looks up the names of a view, a policy or an atomic body once, and then follows every rename."""
        if source.dialect == "trino" or source is self.statement:
            return False
        return not source.has_variables or is_atomic(source)

    def fault(self, kind: FaultKind, problem: str) -> None:
        self.faults[Fault(kind, problem)] = None

    def all_uses(self) -> Uses:
        every = self.uses.values()
        return Uses(
            {each for uses in every for each in uses.relations},
            {each for uses in every for each in uses.columns},
            {each for uses in every for each in uses.routines},
        )


def is_atomic(body: SqlText) -> bool:
    keys = [token.key for token in body.tokens[:2]]
    return keys[:1] == ["return"] or keys == ["begin", "atomic"]
