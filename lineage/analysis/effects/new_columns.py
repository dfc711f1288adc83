"""ALTER TABLE fills a new column of the rows that are already there, from its default or its expression."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from lineage.analysis.effects.changes import RowChange
from lineage.analysis.effects.defaults import with_defaults
from lineage.analysis.effects.evaluator import Evaluator, followed, own_row
from lineage.analysis.effects.generated import regenerated
from lineage.analysis.findings import Followed, FoundWrite
from lineage.analysis.values import Value
from lineage.model.catalog import TEMP_SCHEMA, Relation


def fill_new_columns(evaluator: Evaluator, before: Relation, after: Relation) -> list[FoundWrite]:
    """No trigger fires. It gives the writes to a temporary table, whose contents are for the caller to keep."""
    writes = []
    for definition, column, value in _new_values(evaluator, before, after):
        writes.append(FoundWrite(after.name, after, "update", {column: value}))
        with evaluator.following(definition) as inner:
            inner.findings.writes += [] if after.name.schema == TEMP_SCHEMA else writes[-1:]
    return writes if after.name.schema == TEMP_SCHEMA else []


def convert_column(evaluator: Evaluator, table: Relation, column: str, expression: str) -> list[FoundWrite]:
    """`ALTER note TYPE text USING email` is an UPDATE in all but name. A mere conversion of `note` moves no data.

    As `fill_new_columns` does, it gives the write to a temporary table.
    """
    rows = own_row(table.name, evaluator.old_row(table))
    inputs = evaluator.on_trial().value(table, expression, rows).inputs
    is_temporary = table.name.schema == TEMP_SCHEMA
    if not is_temporary and all(each.column == column for each in inputs):
        return []
    write = FoundWrite(table.name, table, "update", {column: evaluator.value(table, expression, rows)})
    if is_temporary:
        return [write]
    evaluator.findings.writes.append(write)
    return []


def _new_values(evaluator: Evaluator, before: Relation, after: Relation) -> Iterator[tuple[Followed, str, Value]]:
    added = RowChange("update", defaulted=after.columns.keys() - before.columns.keys())
    for column, value in with_defaults(evaluator, after, added).columns.items():
        yield followed("default", after.name, column), column, value
    logic, former = after.logic, before.logic.generated
    stored = {
        name: text for name, text in logic.generated.items() if former.get(name) != text and name not in logic.virtual
    }
    if stored:
        table = replace(after, logic=replace(logic, generated=stored))
        for each in regenerated(evaluator, table, after.name, evaluator.old_row(after), None):
            yield followed("generated_column", after.name, each.column), each.column, each.stored
