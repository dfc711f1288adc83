"""All that the resolver learns of one statement, apart from its outputs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from lineage.analysis.constants import Constants
from lineage.analysis.errors import too_complex
from lineage.analysis.values import Field, TextSpan, Value, either
from lineage.model.analysis import SettingChange
from lineage.model.catalog import BaseColumn, Binding, ColumnRole, Relation
from lineage.model.lineage import DefinitionKind
from lineage.model.names import TableName
from lineage.model.routines import Operator, Signature

ROLES: tuple[ColumnRole, ...] = ("read", "filter", "join", "group", "sort")
MAX_STEPS = 1_000_000


class JoinPair(NamedTuple):
    type: str
    left: BaseColumn
    right: BaseColumn


class FoundBranch(NamedTuple):
    """One of the ways in which an upsert or a MERGE may write a row."""

    action: Literal["insert", "update"]
    columns: Mapping[str, Value]


@dataclass(slots=True)
class FoundWrite:
    """A write to one relation, with the value of each column that it sets."""

    table: TableName
    relation: Relation | None  # as it will be when the statement runs; None where it is not known
    operation: str
    columns: dict[str, Value] = field(default_factory=dict)
    upstream: set[TableName] | None = None  # the tables that may feed it; None for all that the statement reads
    empties: bool = False  # a DELETE of every row
    only: bool = False  # The statement names the table with ONLY.
    branches: list[FoundBranch] = field(default_factory=list)
    is_inferred: bool = False  # It is known from a definition, or from the body of a DO.
    via: str | None = None  # the name of that definition


class Followed(NamedTuple):
    kind: DefinitionKind
    name: str


class WriteKey(NamedTuple):
    table: TableName
    operation: str
    via: str | None


@dataclass(slots=True)
class Effects:
    """What some work hands to the work that set it off."""

    writes: set[WriteKey] = field(default_factory=set)  # the inferred ones, which the caller's tables may feed too
    risks: dict[BaseColumn, None] = field(default_factory=dict)  # Their data may raise an error, as a cast's may.
    quoted: dict[BaseColumn, None] = field(default_factory=dict)  # Their data may be in an error's message.
    stored: dict[BaseColumn, None] = field(default_factory=dict)  # The detail of a broken constraint shows their data.

    def add(self, other: Effects) -> None:
        self.writes |= other.writes
        self.risks |= other.risks
        self.quoted |= other.quoted
        self.stored |= other.stored


@dataclass(slots=True)
class Inferred:
    """What the database's own logic does for one statement, however deep the calls and triggers go."""

    followed: dict[Followed, None] = field(default_factory=dict)
    routines: dict[Signature, set[TableName]] = field(default_factory=dict)  # each that runs, with what it writes
    reading: Findings | None = None  # the tables, roles and gaps of all its pieces
    writes: dict[WriteKey, FoundWrite] = field(default_factory=dict)
    written_views: dict[TableName, set[str]] = field(default_factory=dict)  # each with the columns that are set
    steps: int = 0
    settings: dict[SettingChange, None] = field(default_factory=dict)
    operators: dict[Hashable, list[Operator]] = field(default_factory=dict)  # Every expression looks some up.
    notified: set[BaseColumn] = field(default_factory=set)  # RAISE NOTICE or the like sends the client their data.
    met_masked_literal: bool = False  # A routine was given a literal whose value is not known.

    def add_write(self, write: FoundWrite, via: str | None, tables: set[TableName]) -> WriteKey:
        """A loop, or a second call, makes the same write again."""
        key = WriteKey(write.table, write.operation, write.via or via)
        if key not in self.writes:
            self.writes[key] = replace(write, columns={}, branches=[], upstream=set(), is_inferred=True, via=key.via)
        united = self.writes[key]
        if write.branches or united.branches:
            united.branches = _by_action([*_branches(united), *_branches(write)])
        _unite(united.columns, write.columns)
        self.feed({key}, tables if write.upstream is None else write.upstream)
        return key

    def feed(self, keys: Iterable[WriteKey], tables: set[TableName]) -> None:
        for key in keys:
            self.writes[key].upstream = (self.writes[key].upstream or set()) | tables


@dataclass(slots=True)
class Findings:
    """The resolvers of a statement and of the views beneath it all add to this. A dict of None is an ordered set.

    Each piece of a definition, such as a statement of a routine, has findings of its own. `whole` puts them together.
    """

    tables: set[TableName] = field(default_factory=set)  # the base tables that are read
    scanned: set[TableName] = field(default_factory=set)  # those read now, and not only as a temporary table's copy
    past: set[TableName] = field(default_factory=set)  # those of which a snapshot is read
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
    target: FoundWrite | None = None  # of the last write resolved; not in `writes` if its rows all go elsewhere
    bindings: dict[TableName, Binding] = field(default_factory=dict)  # of the relations that the text itself names
    steps: int = 0  # the work done so far
    inferred: Inferred = field(default_factory=Inferred)  # one for all the findings of a statement
    via: str | None = None  # the definition that this is a piece of
    behind: set[TableName] = field(default_factory=set)  # tables that bear on it through variables, calls or policies
    effects: Effects = field(default_factory=Effects)
    results: dict[int, Constants] = field(default_factory=dict)  # of its calls, by the id of their brackets
    row_deciders: dict[tuple[ColumnRole, BaseColumn], None] = field(default_factory=dict)  # see `decide_rows`

    def use(self, role: ColumnRole, columns: Iterable[BaseColumn]) -> None:
        used = dict.fromkeys(columns)
        self.uses[role].update(used)
        self.uses["read"].update(used)

    def use_row_deciders(self) -> None:
        """A trigger or a function runs once for each row, so what decides the number of rows bears on its work."""
        for role, column in self.row_deciders if self.inferred.followed else ():
            self.use(role, (column,))

    def forget_roles(self) -> None:
        """What was resolved so far was only read: it chose and ordered no rows."""
        self.uses = {role: used if role == "read" else {} for role, used in self.uses.items()}
        self.joins, self.filters, self.join_conditions, self.row_deciders = {}, {}, {}, {}

    def tables_read(self) -> set[TableName]:
        return self.tables | self.behind | {column.table for column in self.uses["read"]}

    def only_starred(self) -> set[BaseColumn]:
        return self.starred.difference(self.named, *(self.uses[role] for role in ROLES if role != "read"))

    def gap(self, code: str, detail: str) -> None:
        self.gaps[code, detail] = None

    def spend(self, steps: int) -> None:
        """Stars and nested recursive CTEs can make the work grow far faster than the text."""
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise too_complex("the statement expands to more columns than the analysis follows")

    def follow(self, followed: Followed) -> None:
        self.inferred.followed[followed] = None

    def nested(self, via: str | None = None) -> Findings:
        """For work that this sets off. Hand it to `finish` when it is done."""
        return Findings(inferred=self.inferred, via=via or self.via)

    def finish(self, inner: Findings, *, feeds: bool = False) -> None:
        """With `feeds`, the tables that the inner work read may feed what this goes on to write."""
        inner.use_row_deciders()
        inferred, tables = self.inferred, inner.tables_read()
        inferred.feed(inner.effects.writes, tables)
        self.effects.add(inner.effects)
        self.effects.writes.update(inferred.add_write(write, inner.via, tables) for write in inner.writes)
        inferred.steps += inner.steps
        if tables or inner.views or inner.gaps:
            inferred.reading = inferred.reading or Findings()
            inferred.reading._add_reading(inner)
        if feeds:
            self.behind |= tables

    @contextmanager
    def following(self, followed: Followed, *, feeds: bool = True) -> Iterator[Findings]:
        self.follow(followed)
        inner = self.nested(followed.name)
        try:
            yield inner
        finally:
            self.finish(inner, feeds=feeds)

    def forget_inferred_writes(self) -> None:
        self.inferred.writes.clear()
        self.effects.writes.clear()

    def whole(self) -> Findings:
        """A statement's own findings, with all that was inferred for it."""
        if not (self.inferred.reading or self.inferred.writes):
            return self
        self.inferred.feed(self.effects.writes, self.tables_read())
        whole = Findings(writes=[*self.writes, *self.inferred.writes.values()], inferred=self.inferred)
        whole._add_reading(self)
        if self.inferred.reading:
            whole._add_reading(self.inferred.reading)
        return whole

    def _add_reading(self, part: Findings) -> None:
        self.tables |= part.tables
        self.scanned |= part.scanned
        self.past |= part.past
        self.views |= part.views
        self.joins |= part.joins
        self.filters |= part.filters
        self.join_conditions |= part.join_conditions
        self.starred |= part.starred
        self.named |= part.named
        self.gaps |= part.gaps
        for role in ROLES:
            self.uses[role] |= part.uses[role]


def _unite(columns: dict[str, Value], more: Mapping[str, Value]) -> None:
    for name, value in more.items():
        columns[name] = either((columns[name], value)) if name in columns else value


def _branches(write: FoundWrite) -> list[FoundBranch]:
    """Beside an upsert into the same table, a plain INSERT is one more way to insert."""
    return write.branches or ([FoundBranch("insert", write.columns)] if write.columns else [])


def _by_action(branches: list[FoundBranch]) -> list[FoundBranch]:
    united: dict[Literal["insert", "update"], dict[str, Value]] = {}
    for branch in branches:
        _unite(united.setdefault(branch.action, {}), branch.columns)
    return [FoundBranch(action, columns) for action, columns in united.items()]
