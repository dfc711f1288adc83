"""One trigger by itself, for the graph, which shows it before any statement has fired it."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.effects.changes import row_from
from lineage.analysis.effects.evaluator import Evaluator, followed
from lineage.analysis.effects.triggers import TriggerEvent, TriggerRunner
from lineage.analysis.findings import FoundWrite
from lineage.analysis.invocation import LoneTrigger
from lineage.model.routines import Signature


def fire_alone(evaluator: Evaluator, subject: LoneTrigger) -> None:
    """Fire it for each of its events, with the table's own columns as OLD and NEW.

    So `INSERT INTO audit VALUES (NEW.email)` shows as a flow from the table's `email`, whoever may write that.
    """
    relation, trigger = subject
    row = row_from(evaluator.resolver().table_fields(relation.name, relation))
    runner = TriggerRunner(evaluator, relation, [replace(trigger, firing="always")])
    for event in trigger.events:
        old, new = row if event in ("update", "delete") else None, row if event in ("insert", "update") else None
        fired = TriggerEvent(event, old, new, frozenset(row))
        runner.for_statement(trigger.timing, fired)
        returned = runner.for_row(trigger.timing, fired)
        if returned and trigger.timing == "before":
            _note_assignments(evaluator, subject, returned)
    count_written_inputs(evaluator)


def count_written_inputs(evaluator: Evaluator) -> None:
    """No statement names the columns that flow through NEW and OLD, so nothing has counted them as read."""
    for write in evaluator.findings.inferred.writes.values():
        evaluator.findings.use("read", (column for value in write.columns.values() for column in value.inputs))


def _note_assignments(evaluator: Evaluator, subject: LoneTrigger, returned: TriggerEvent) -> None:
    """`NEW.total := NEW.price * NEW.quantity` writes the trigger's own table."""
    relation, trigger = subject
    if assigned := {name: value for name, value in (returned.new or {}).items() if name in returned.changed}:
        with evaluator.following(followed("trigger", relation.name, trigger.name), feeds=False) as inner:
            inner.findings.use("read", (column for value in assigned.values() for column in value.inputs))
            inner.findings.writes.append(FoundWrite(relation.name, relation, "update", assigned))
        evaluator.findings.inferred.routines.setdefault(Signature(trigger.function), set()).add(relation.name)
