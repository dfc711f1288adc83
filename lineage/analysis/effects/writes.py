"""Takes a change through the logic of its relation, in the order in which PostgreSQL does."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.effects.changes import Applied, Row, RowChange
from lineage.analysis.effects.defaults import with_defaults
from lineage.analysis.effects.evaluator import Evaluator
from lineage.analysis.effects.keys import KeyActions
from lineage.analysis.effects.partitions import storage_of
from lineage.analysis.effects.policies import check_rows, filter_rows
from lineage.analysis.effects.rows import apply_to_rows
from lineage.analysis.effects.rules import apply_rules
from lineage.analysis.effects.triggers import TriggerEvent, TriggerRunner
from lineage.analysis.effects.views import base_of
from lineage.model.catalog import Relation
from lineage.model.names import dotted


def apply_change(evaluator: Evaluator, relation: Relation, change: RowChange) -> Applied:
    """The writes that this sets off go to the findings. The change itself is for the caller to record."""
    return _Cascade().apply(evaluator, relation, change)


class _Cascade:
    def __init__(self) -> None:
        self._keys = KeyActions(self.apply)

    def apply(self, evaluator: Evaluator, relation: Relation, change: RowChange) -> Applied:
        evaluator.findings.spend(len(relation.columns))
        change = with_defaults(evaluator, relation, change)
        if replaced := apply_rules(evaluator, relation, change):
            return replaced
        if relation.kind != "view":
            return self._to_table(evaluator, relation, change)
        evaluator.findings.inferred.written_views.setdefault(relation.name, set()).update(change.columns)
        return _instead_of(evaluator, relation, change) or self._through_view(evaluator, relation, change)

    def _through_view(self, evaluator: Evaluator, view: Relation, change: RowChange) -> Applied:
        base, name = base_of(evaluator, view), dotted(*view.name[1:])
        if base is None or name in evaluator.environment.applying:
            evaluator.findings.gap("write_through_view", f"a trigger or rule decides what {name} writes")
            return Applied(view, change.columns, change.columns)
        evaluator.findings.views.add(view.name)
        for column in change.columns:
            if column not in base.columns:
                evaluator.findings.gap(
                    "write_through_view", f"a trigger or rule decides where {dotted(column)} is written"
                )
        columns = {base.columns[column]: value for column, value in change.columns.items() if column in base.columns}
        defaulted = {base.columns[column] for column in change.defaulted if column in base.columns}
        environment = evaluator.environment.beneath(view)
        beneath = evaluator.within(replace(environment, applying=environment.applying | {name}))
        applied = self.apply(beneath, base.relation, replace(change, columns=columns, defaulted=defaulted, only=False))

        def as_in_view(row: Row) -> Row:
            return {column: row[stored] for column, stored in base.columns.items() if stored in row}

        return replace(applied, new=as_in_view(applied.new), returned=applied.returned and as_in_view(applied.returned))

    def _to_table(self, evaluator: Evaluator, table: Relation, change: RowChange) -> Applied:
        event = _event(evaluator, table, change)
        if event.old is not None and change.obeys_policies:
            filter_rows(evaluator, table, {change.event, *(["select"] if change.reads_rows else [])}, event.old)
        statement_triggers = TriggerRunner(evaluator, table, table.logic.triggers)
        statement_triggers.for_statement("before", event)
        storage = storage_of(evaluator, table, change)
        applied = apply_to_rows(evaluator, table, storage, event, change)
        if applied.stored_in and event.old is not None:
            changed = {name: value for name, value in applied.new.items() if name in applied.columns}
            self._keys.run(evaluator, storage.keys, event.old, None if event.new is None else changed)
        if applied.stored_in and event.new is not None and change.obeys_policies:
            check_rows(evaluator, table, change.event, applied.new)
        statement_triggers.for_statement("after", replace(event, new=applied.new or event.new))
        # A trigger that sends each row to a child, and returns NULL, still puts it among those that the parent shows.
        shows_children = bool(table.logic.children) and table.logic.partition_key is None
        return replace(applied, stored_in=table) if change.event == "insert" and shows_children else applied


def _event(evaluator: Evaluator, relation: Relation, change: RowChange) -> TriggerEvent:
    old = None if change.event == "insert" else evaluator.old_row(relation)
    if change.event == "delete":
        return TriggerEvent("delete", old, None)
    before = evaluator.blank_row(relation) if old is None else old
    new = {name: change.columns.get(name, value)._replace(type=value.type) for name, value in before.items()}
    return TriggerEvent(change.event, old, new, frozenset(change.columns))


def _instead_of(evaluator: Evaluator, view: Relation, change: RowChange) -> Applied | None:
    """None where no INSTEAD OF trigger takes the rows. The view's statement triggers then do not fire either."""
    triggers = TriggerRunner(evaluator, view, view.logic.triggers)
    if not triggers.has("instead_of", change.event):
        return None
    evaluator.findings.views.add(view.name)
    event = _event(evaluator, view, change)
    triggers.for_statement("before", event)
    kept = triggers.for_row("instead_of", event)
    triggers.for_statement("after", event)
    returned = (kept.new or kept.old) if kept else None
    return Applied(None, change.columns, returned or {}, returned or evaluator.blank_row(view))
