"""The actions of foreign keys."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from lineage.analysis.effects.changes import Applied, Row, RowChange
from lineage.analysis.effects.evaluator import Evaluator, followed
from lineage.analysis.effects.partitions import related_table
from lineage.analysis.findings import FoundWrite
from lineage.analysis.values import CONSTANT, inputs_of
from lineage.model.catalog import Relation
from lineage.model.table_logic import ForeignKey, KeyAction


class KeyActions:
    """For one change that a statement makes, and all that cascades from it."""

    def __init__(self, apply: Callable[[Evaluator, Relation, RowChange], Applied]) -> None:
        self._apply = apply
        self._done: set[object] = set()  # Keys may form a cycle, and many paths may lead to one table.

    def run(self, evaluator: Evaluator, keys: Iterable[ForeignKey], old: Row, changed: Row | None) -> None:
        """`changed` holds the new values of an UPDATE, and is None for a DELETE."""
        for key in keys:
            action = key.on_delete if changed is None else key.on_update
            concerned = changed is None or not changed.keys().isdisjoint(key.referenced_columns)
            if action in ("no_action", "restrict") or not (concerned or not key.referenced_columns):
                continue
            change = _change_by(key, action, changed)
            identity = (key, change.event, frozenset(inputs_of(change.columns.values())))
            if identity not in self._done and evaluator.fires("origin"):
                self._done.add(identity)
                self._act(evaluator, key, change, old)

    def _act(self, evaluator: Evaluator, key: ForeignKey, change: RowChange, old: Row) -> None:
        with evaluator.following(followed("foreign_key", key.table, key.name), feeds=False) as inner:
            if (table := related_table(inner, key.table)) is None:
                return
            if len(key.columns) != len(key.referenced_columns):
                inner.unreadable("the columns that it refers to are not known")
            referring = inner.old_row(table)
            compared = [old[name] for name in key.referenced_columns if name in old]
            compared += [referring[name] for name in key.columns if name in referring]
            inner.findings.use("join", inputs_of(compared))
            applied = self._apply(inner.as_owner_of(table), table, change)
            if applied.stored_in:
                only = bool(table.logic.children) and table.logic.partition_key is None
                write = FoundWrite(table.name, table, change.event, dict(applied.columns), only=only)
                inner.findings.writes.append(write)


def _change_by(key: ForeignKey, action: KeyAction, changed: Row | None) -> RowChange:
    update = RowChange("update", only=True, obeys_policies=False)
    if action == "cascade" and changed is None:
        return replace(update, event="delete")
    if action == "cascade" and changed is not None:
        pairs = zip(key.columns, key.referenced_columns, strict=False)
        return replace(update, columns={column: changed[other] for column, other in pairs if other in changed})
    cleared = key.cleared_columns if changed is None and key.cleared_columns else key.columns
    defaulted = set(cleared if action == "set_default" else ())
    return replace(update, columns=dict.fromkeys(cleared, CONSTANT), defaulted=defaulted)
