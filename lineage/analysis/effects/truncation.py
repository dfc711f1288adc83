"""TRUNCATE fires statement triggers alone, but on every table that it empties."""

from __future__ import annotations

from collections.abc import Iterable

from lineage.analysis.effects.evaluator import Evaluator, followed
from lineage.analysis.effects.partitions import descendants, related_table
from lineage.analysis.effects.triggers import TriggerEvent, TriggerRunner
from lineage.analysis.findings import FoundWrite
from lineage.model.catalog import Relation
from lineage.model.names import TableName


def apply_truncation(evaluator: Evaluator, named: list[FoundWrite], *, cascade: bool) -> None:
    seen = {each.table for each in named}
    emptied = [
        table for each in named if each.relation for table in _with_children(evaluator, each.relation, each.only)
    ]
    if cascade and not _knows_keys(evaluator, named):
        evaluator.findings.gap("cascade", "CASCADE also empties the tables that have foreign keys to these")
    for table in emptied:
        triggers = TriggerRunner(evaluator, table, table.logic.triggers)
        triggers.for_statement("before", TriggerEvent("truncate", None, None))
        triggers.for_statement("after", TriggerEvent("truncate", None, None))
        for other in _referring(evaluator, table, seen) if cascade else ():
            emptied += _with_children(evaluator, other, only=other.logic.partition_key is None)


def _with_children(evaluator: Evaluator, table: Relation, only: bool) -> list[Relation]:
    return [table] if only or table.logic.children_are_plain else [table, *descendants(evaluator, table)]


def _referring(evaluator: Evaluator, table: Relation, seen: set[TableName]) -> Iterable[Relation]:
    """CASCADE empties each table that has a key to this one, whatever the key's own action."""
    referenced = (table, *evaluator.environment.partitioned_above(table))
    for key in (key for each in referenced for key in each.logic.referenced_by if key.table not in seen):
        seen.add(key.table)
        with evaluator.following(followed("foreign_key", key.table, key.name), feeds=False) as inner:
            other = related_table(inner, key.table)
            inner.findings.writes.append(FoundWrite(key.table, other, "truncate"))
        if other:
            yield other


def _knows_keys(evaluator: Evaluator, named: list[FoundWrite]) -> bool:
    """A catalog that a person wrote may list tables and say nothing of their keys. A server's has its version."""
    for each in named:
        database = evaluator.environment.logic.database(each.table.database)
        if not ((database and database.version) or (each.relation and each.relation.logic.referenced_by)):
            return False
    return True
