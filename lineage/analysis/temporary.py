"""A temporary table remembers where its rows came from, so that lineage passes through it.

CREATE TEMP TABLE staged AS SELECT amount * 2 AS doubled FROM sales;
INSERT INTO totals SELECT doubled FROM staged;  -- its input is sales.amount
"""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.environment import Environment
from lineage.analysis.findings import ROLES, Findings, FoundWrite
from lineage.analysis.values import Value, either
from lineage.model.catalog import TEMP_SCHEMA, Change, ColumnUse, Contents, Define, Origin, Relation


def filled(relation: Relation, write: FoundWrite, findings: Findings) -> Relation:
    """A temporary table after a write. Rows are never told apart, so each write adds to what is there."""
    if write.operation == "truncate":
        return replace(relation, contents=Contents())
    before = relation.contents
    if before is None:
        return relation
    if write.empties and len(findings.writes) == 1:
        return replace(relation, contents=Contents())
    if before.is_empty and write.operation not in ("update", "delete"):
        before = Contents()
    origins = dict(before.origins)
    for name, value in write.columns.items():
        merged = either((Value(*origins[name]), value)) if name in origins else value
        origins[name] = Origin(merged.inputs, merged.kind, merged.transformation)
    uses = [ColumnUse(role, column) for role in ROLES if role != "read" for column in findings.uses[role]]
    contents = Contents(
        origins,
        tuple(sorted({*before.tables, *findings.tables, *findings.behind})),
        tuple(dict.fromkeys([*before.uses, *uses])),
        tuple(dict.fromkeys([*before.gaps, *findings.gaps])),
        before.is_empty,
        before.direct,
        before.view_columns,
    )
    return replace(relation, contents=contents)


def changes_to_temporary_tables(findings: Findings, environment: Environment) -> list[Change]:
    changed: dict[str, Relation] = {}
    for write in findings.writes:
        if write.relation and write.table.schema == TEMP_SCHEMA:
            before = changed.get(write.table.name) or environment.created.get(write.table) or write.relation
            if (after := filled(before, write, findings)) != before:
                changed[write.table.name] = after
    return [Define(relation, is_new=False) for relation in changed.values()]


def with_roles(change: Change, whole: Findings) -> Change:
    """Any condition in a routine may have chosen the rows that it put into a temporary table, and any gap hide some."""
    if not (isinstance(change, Define) and (contents := change.relation.contents) and contents != Contents()):
        return change
    nothing = FoundWrite(change.relation.name, change.relation, "update")
    return replace(change, relation=filled(change.relation, nothing, whole))
