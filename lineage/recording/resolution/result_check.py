"""Check an analysis against the engine's own description of the result."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from lineage.capture import Description
from lineage.catalog.entries import CatalogKey
from lineage.model.analysis import ResultColumn
from lineage.model.catalog import BaseColumn
from lineage.model.execution import ResultCheck
from lineage.recording.resolution.as_of import CatalogAsOf


def check_result(
    expected: Sequence[ResultColumn] | None, description: Description | None, as_of: CatalogAsOf
) -> ResultCheck:
    """Compare the number of columns, their names and, on PostgreSQL, the table and column that each plainly is."""
    if expected is None or description is None:
        return "unchecked"
    if len(expected) != len(description):
        return "mismatch"
    fold = str.lower if as_of.catalog.upstream.dialect == "trino" else str
    for column, (name, oid, attnum) in zip(expected, description, strict=True):
        if column.name is not None and fold(column.name) != fold(name):
            return "mismatch"
        if column.origin and oid and not _may_be(column.origin, oid, attnum, as_of):
            return "mismatch"
    return "matches"


def is_off_path(description: Description, looked_up: Collection[CatalogKey], as_of: CatalogAsOf) -> bool:
    """Whether the result has a column of a table that the analysis looked for, but only in other schemas.

    With the path `public`, `SELECT x FROM a` may come back with the oid of `s.a`. Then a function has changed the path.
    """
    wanted = {(name.database, name.name) for name in looked_up}
    for oid in {oid for _, oid, _ in description}:
        names = {name for database, _ in wanted for name in as_of.catalog.history.names_of(database, oid)}
        if names.isdisjoint(looked_up) and any((name.database, name.name) in wanted for name in names):
            return True
    return False


def _may_be(origin: BaseColumn, oid: int, attnum: int, as_of: CatalogAsOf) -> bool:
    """Whether the column that the engine knows by `oid` and `attnum` can be `origin`."""
    entry = as_of.entry(origin.table)
    if entry is None or entry.relation is None:
        return True
    if entry.oid == oid:
        columns = dict(zip(entry.attnums, entry.relation.columns, strict=True))
        return attnum <= 0 or columns.get(attnum) == origin.column
    names = as_of.catalog.history.names_of(origin.table.database, oid)
    if entry.oid:
        # A prepared statement keeps the description of a table that has since been replaced under the same name.
        return origin.table in names
    # Replayed DDL gives no oid, so all that counts is an oid that belongs to something else.
    return not any((other := as_of.entry(name)) and other.oid == oid for name in names if name != origin.table)
