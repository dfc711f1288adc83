"""What the analysis says about one statement. Nothing here needs the parser."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lineage.model.catalog import BaseColumn, Change
from lineage.model.lineage import Json, Lineage, StatementKind
from lineage.model.names import TableName


class ResultColumn(NamedTuple):
    """One column of the result, as the engine would describe it."""

    name: str | None  # the engine's own output name; None where it is not known
    origin: BaseColumn | None  # the column of a table or view that it plainly is


class SettingChange(NamedTuple):
    """A routine may set one of its caller's settings. Whether it did, and to what, is not known."""

    name: str
    local: bool  # until the end of the transaction


@dataclass(frozen=True, slots=True)
class Analysis:
    """The lineage of one statement, its effect on the catalog, and the result to expect from the engine."""

    lineage: Lineage
    changes: tuple[Change, ...] = ()
    result: tuple[ResultColumn, ...] | None = None  # None when there is no result, or its columns are not known
    wants_literals: bool = False  # A literal picks a table or a query, and the text had a stand-in for it.
    changed_settings: tuple[SettingChange, ...] = ()

    @property
    def kind(self) -> StatementKind:
        return self.lineage.kind

    def to_dict(self) -> Json:
        """The lineage as it appears in a record."""
        return self.lineage.to_dict()

    public = property(to_dict)


def view_query_sql(view: TableName) -> str:
    """A statement that has the lineage of a view's own query, under the names of the view's columns.

    The analysis takes it for any view, materialized or not. `Lineage.without_writes` leaves just the query.
    """
    return "REFRESH MATERIALIZED VIEW " + ".".join('"' + part.replace('"', '""') + '"' for part in view)
