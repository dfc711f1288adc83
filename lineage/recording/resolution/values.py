"""What goes into the resolution of a statement, and what comes out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from lineage.capture import Description
from lineage.catalog.entries import CatalogKey, Entry
from lineage.model.analysis import SettingChange
from lineage.model.catalog import Change
from lineage.model.execution import ResultCheck, Shape
from lineage.sqltext import NormalForm


class Namespace(NamedTuple):
    """Where a session's names are looked up."""

    database: str | None  # on Trino, the catalog
    search_path: tuple[str, ...]  # as set, with "$user" unexpanded; on Trino, the schema
    role: str  # the role in effect or, where that is not known, the login
    is_role_known: bool = True
    replication_role: str | None = None  # session_replication_role, which decides the triggers that fire


class StatementRun(NamedTuple):
    """One run of a statement."""

    form: NormalForm
    namespace: Namespace
    at: int  # Its names resolve as of this time.
    sent: int
    description: Description | None  # of its result, by the engine
    # A driver asks for the description of a prepared statement once. Since tables may have changed after that, a
    # description that is remembered from an earlier run can confirm an analysis but not refute one.
    is_remembered: bool
    sql: str = ""  # with its literals, where they are known


class UpcomingStatement(NamedTuple):
    """One that is further on in the journal. Its session may yet change its namespace."""

    form: NormalForm
    namespace: Namespace


# Given an upstream's name: the next few of its statements, each of which is given only once.
StatementsAhead = Callable[[str], Iterable[UpcomingStatement]]


class Needs(NamedTuple):
    """What the engine must be asked before a statement can be resolved."""

    names: Collection[CatalogKey]
    unread: bool = False  # Nothing is known of them. Otherwise what is known may be out of date.
    urgent: bool = False  # The statement does not fit what is known.


class Resolution(NamedTuple):
    shape: Shape
    check: ResultCheck
    changes: tuple[Change, ...] = ()
    written: Mapping[CatalogKey, Entry | None] = MappingProxyType({})  # the effect of `changes`
    changed_settings: tuple[SettingChange, ...] = ()
    off_path: bool = False  # The engine took a table from another schema than the search path leads to.
    uses_literals: bool = False  # It holds only for this very text, since a literal picked a table or a query.
    reusable_until: int = 0  # It also holds for a repeat before this time, if the history and overlay stay as they are.

    def without_rows(self) -> Resolution:
        """For a statement that gave no rows.

        `CREATE TEMP TABLE w AS SELECT * FROM a LIMIT 0` borrows the columns of `a`, and none of its data.
        """
        target = self.shape.lineage.target
        if not target or target.operation != "create_table_as":
            return self
        return self._replace(written={name: _emptied(entry) for name, entry in self.written.items()})


def _emptied(entry: Entry | None) -> Entry | None:
    if entry is None or entry.relation is None or entry.relation.contents is None:
        return entry
    return replace(entry, relation=replace(entry.relation, contents=replace(entry.relation.contents, is_empty=True)))
