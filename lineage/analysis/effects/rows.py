"""What happens to each row of a write, in whichever table holds it: row triggers and generated columns."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from lineage.analysis.effects.changes import Applied, Row, RowChange, any_of
from lineage.analysis.effects.evaluator import Evaluator
from lineage.analysis.effects.generated import regenerated
from lineage.analysis.effects.partitions import Holder, Storage
from lineage.analysis.effects.triggers import TriggerEvent, TriggerRunner, asks_for_table
from lineage.analysis.values import Value, inputs_of
from lineage.model.catalog import Relation
from lineage.model.names import dotted


def apply_to_rows(
    evaluator: Evaluator, table: Relation, storage: Storage, event: TriggerEvent, change: RowChange
) -> Applied:
    results = [_in_holder(evaluator, table, holder, event, change.columns) for holder in storage.holders]
    updated = any_of(each.new for each in results if not storage.partition_keys.isdisjoint(each.columns))
    moves = change.event == "update" and bool(updated)
    if moves:
        results += _moved(evaluator, table, storage.holders, replace(event, new=updated))
    if _depends_on_partition(evaluator, storage.holders, ("insert", "update", "delete") if moves else (change.event,)):
        _filter_by(evaluator, storage.partition_keys, event)
    stored = [each for each in results if each.stored_in]
    if not stored:
        return Applied(None, change.columns, event.new or {})
    return Applied(table, any_of(each.columns for each in stored), any_of(each.new for each in stored))


def _in_holder(evaluator: Evaluator, table: Relation, holder: Holder, event: TriggerEvent, stated: Row) -> Applied:
    """`stated` holds the columns that the statement itself sets."""
    event = _as_in(evaluator, holder.table, event)
    triggers = TriggerRunner(evaluator, holder.table, holder.triggers, knows_table=not holder.stands_for_many)
    kept = triggers.for_row("before", event)
    if kept is None:
        return Applied(None)
    if (row := kept.new) is None:
        triggers.for_row("after", kept)
        return Applied(table)
    new, columns = dict(row), {**stated, **{name: value for name, value in row.items() if name in kept.changed}}
    for generated in regenerated(evaluator, holder.table, table.name, row, None if event.old is None else set(columns)):
        columns[generated.column], new[generated.column] = generated.stored, generated.flowing
    triggers.for_row("after", replace(kept, new=new, changed=frozenset(columns)))
    _leave_out_own_columns(evaluator, table, holder.table, columns)
    return Applied(table, columns, {name: new[name] for name in table.columns if name in new})


def _as_in(evaluator: Evaluator, holder: Relation, event: TriggerEvent) -> TriggerEvent:
    """A partition may have its columns in another order, and a table that inherits may have more of them."""
    if list(holder.columns) == list(event.old or event.new or ()):
        return event
    own = evaluator.old_row(holder)
    old, new = (row and {name: row.get(name, value) for name, value in own.items()} for row in (event.old, event.new))
    return replace(event, old=old, new=new)


def _leave_out_own_columns(evaluator: Evaluator, parent: Relation, child: Relation, columns: dict[str, Value]) -> None:
    """The write is the parent's, so it has no place for a column that a child's trigger sets and only the child has."""
    for name in (name for name in child.columns if name in columns and name not in parent.columns):
        if columns.pop(name).inputs:
            detail = f"{dotted(*child.name[1:], name)} is written too, and its parent has no such column"
            evaluator.findings.gap("unknown_column", detail)


def _moved(evaluator: Evaluator, table: Relation, holders: list[Holder], update: TriggerEvent) -> list[Applied]:
    """For row triggers, an UPDATE that takes a row to another partition is also a DELETE there and an INSERT here."""
    deleted = [_in_holder(evaluator, table, each, TriggerEvent("delete", update.old, None), {}) for each in holders]
    if not any(each.stored_in for each in deleted):
        return []
    return [_in_holder(evaluator, table, each, TriggerEvent("insert", None, update.new), {}) for each in holders]


def _depends_on_partition(evaluator: Evaluator, holders: list[Holder], events: tuple[str, ...]) -> bool:
    """Whether triggers do one thing for the rows of one partition, and another for those of the next."""
    firing = {
        tuple(each for each in holder.triggers if each.firing != "disabled" and not set(each.events).isdisjoint(events))
        for holder in holders
    }
    are_several = len(holders) > 1 or holders[0].stands_for_many
    return len(firing) > 1 or (are_several and any(asks_for_table(evaluator, each) for each in firing.pop()))


def _filter_by(evaluator: Evaluator, columns: Container[str], event: TriggerEvent) -> None:
    values = (value for row in (event.old, event.new) for name, value in (row or {}).items() if name in columns)
    inner = evaluator.findings.nested()  # It is no filter of the statement's own.
    inner.use("filter", inputs_of(values))
    evaluator.findings.finish(inner, feeds=True)
