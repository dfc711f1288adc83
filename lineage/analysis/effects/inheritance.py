"""A table shows the rows of those that inherit from it, so a write to one of them may be a write to the others."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from lineage.analysis.environment import Environment
from lineage.analysis.findings import ROLES, Findings, FoundWrite
from lineage.model.catalog import BaseColumn, Relation
from lineage.model.names import TableName

# More children than this are a way to partition, as a hypertable's chunks are. The parent then stands for them all.
MOST_CHILDREN = 16
_REACH_CHILDREN = ("update", "delete", "merge", "truncate")
_FILL_COLUMNS = ("insert", "copy", "update", "merge")


def add_inherited_writes(environment: Environment, findings: Findings) -> None:
    """Call it once all of a statement's work has been followed."""
    writes = [*findings.writes, *findings.inferred.writes.values()]
    if not any(each.relation and (each.relation.logic.children or each.relation.logic.parents) for each in writes):
        return
    whole = findings.whole()
    written, read = {(write.table, write.operation) for write in whole.writes}, whole.tables_read()
    # A routine may fill a child and then read those rows through its parent. One plain statement cannot.
    may_read_back = findings.inferred.reading is not None
    for write in whole.writes:
        parents = [each for each in _parents(environment, write) if each.name in read] if may_read_back else []
        children = list(_to_children(environment, write))
        for child in children:
            _share_roles(whole, write.table, child.table, findings)
        for shared in (*children, *(_as_write_to(each, write, only=True) for each in parents)):
            if (shared.table, shared.operation) not in written:
                findings.inferred.add_write(shared, write.via, read)


def _share_roles(whole: Findings, parent: TableName, child: TableName, findings: Findings) -> None:
    """In `DELETE FROM parent WHERE id = 1`, it is a child's own `id` that chooses its rows."""
    inner = findings.nested()
    for role in ROLES:
        inner.use(role, [BaseColumn(child, each.column) for each in whole.uses[role] if each.table == parent])
    findings.finish(inner)


def _to_children(environment: Environment, write: FoundWrite) -> Iterator[FoundWrite]:
    table = write.relation
    if table is None or table.logic.partition_key is not None or write.only or write.operation not in _REACH_CHILDREN:
        return
    if write.branches:  # The rows that a MERGE inserts stay in the table that it names.
        updates = [branch for branch in write.branches if branch.action == "update"]
        columns = {name: write.columns[name] for branch in updates for name in branch.columns}
        write = replace(write, columns=columns, branches=updates)
    for child in _relatives(environment, table, lambda each: each.logic.children):
        yield _as_write_to(child, write, only=False)


def _parents(environment: Environment, write: FoundWrite) -> list[Relation]:
    table = write.relation
    if table is None or table.logic.is_partition or write.operation not in _FILL_COLUMNS:
        return []
    return _relatives(environment, table, lambda each: each.logic.parents)


def _relatives(
    environment: Environment, table: Relation, next_of: Callable[[Relation], tuple[TableName, ...]]
) -> list[Relation]:
    found = {table.name: table}
    pending = [table]
    for each in pending:
        names = [name for name in next_of(each) if name not in found]
        if len(found) - 1 + len(names) > MOST_CHILDREN:
            return []
        relatives = list(filter(None, map(environment.relation, names)))
        found |= {relative.name: relative for relative in relatives}
        pending += relatives
    return pending[1:]


def _as_write_to(table: Relation, write: FoundWrite, *, only: bool) -> FoundWrite:
    columns = {name: value for name, value in write.columns.items() if name in table.columns}
    branches = [
        branch._replace(columns={name: value for name, value in branch.columns.items() if name in columns})
        for branch in write.branches
    ]
    return replace(write, table=table.name, relation=table, columns=columns, branches=branches, only=only)
