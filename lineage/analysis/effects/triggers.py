"""Which of a relation's triggers fire, and what they make of the row. `routines` follows their functions."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from lineage.analysis.effects.builtin_triggers import SETTERS, SETTING_NOTHING
from lineage.analysis.effects.changes import Row, any_of, fields_of, is_same, row_from
from lineage.analysis.effects.conditions import needs_other_change
from lineage.analysis.effects.evaluator import Evaluator, followed, named_rows
from lineage.analysis.effects.generated import uses_any
from lineage.analysis.findings import Followed
from lineage.analysis.invocation import TriggerCall
from lineage.analysis.values import inputs_of
from lineage.model.catalog import Relation
from lineage.model.names import TableName, dotted
from lineage.model.routines import Routine
from lineage.model.table_logic import Event, Timing, Trigger

_TABLE_VARIABLES = re.compile(r"\btg_(?:table_name|table_schema|relname|relid)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class TriggerEvent:
    event: Event
    old: Row | None
    new: Row | None
    assigned: frozenset[str] = frozenset()  # the columns after an UPDATE's SET, which are those that UPDATE OF tests
    changed: frozenset[str] = frozenset()  # those that triggers or generated columns may have set since

    def after(self, columns: Row, *, surely: bool) -> TriggerEvent:
        """The event once a trigger has set some columns of NEW."""
        if self.new is None:
            return self
        new = {name: columns.get(name, value) for name, value in self.new.items()}
        return replace(self, new=new if surely else any_of((self.new, new)), changed=self.changed.union(columns))


class TriggerRunner:
    def __init__(
        self, evaluator: Evaluator, relation: Relation, triggers: Iterable[Trigger], *, knows_table: bool = True
    ) -> None:
        self._evaluator = evaluator
        self._relation = relation
        self._triggers = tuple(triggers)
        self._knows_table = knows_table

    def has(self, timing: Timing, event: Event) -> bool:
        return any(trigger.timing == timing and event in trigger.events for trigger in self._triggers)

    def for_statement(self, timing: Timing, event: TriggerEvent) -> None:
        for trigger in self._triggers:
            if not trigger.for_each_row and self._fires(trigger, timing, event):
                self._run(trigger, event)

    def for_row(self, timing: Timing, event: TriggerEvent) -> TriggerEvent | None:
        """The event as the last of them leaves it; None if one of them always returns NULL, and so drops the row."""
        for trigger in self._triggers:
            if not (trigger.for_each_row and self._fires(trigger, timing, event)):
                continue
            columns = self._run(trigger, event)
            if timing == "after":  # What it returns is ignored.
                continue
            if columns is None and trigger.when is None:
                return None
            event = event.after(columns or {}, surely=trigger.when is None)
        return event

    def _fires(self, trigger: Trigger, timing: Timing, event: TriggerEvent) -> bool:
        if trigger.timing != timing or event.event not in trigger.events or not self._evaluator.fires(trigger.firing):
            return False
        return event.event != "update" or (self._sets_its_columns(trigger, event) and self._may_hold(trigger, event))

    def _sets_its_columns(self, trigger: Trigger, event: TriggerEvent) -> bool:
        """UPDATE OF a generated column fires when a column that it uses is set, or may be by a BEFORE trigger."""
        if not trigger.columns or not event.assigned.isdisjoint(trigger.columns):
            return True
        generated = (column for column in trigger.columns if column in self._relation.logic.generated)
        is_any_set = any(
            each.for_each_row and each.timing == "before" and "update" in each.events for each in self._triggers
        )
        return any(is_any_set or uses_any(self._evaluator, self._relation, name, event.assigned) for name in generated)

    def _may_hold(self, trigger: Trigger, event: TriggerEvent) -> bool:
        parsed = trigger.when and self._evaluator.on_trial().parsed("SELECT ", trigger.when)
        return not (parsed and needs_other_change(parsed.tree.expressions[0], event.assigned | event.changed))

    def _run(self, trigger: Trigger, event: TriggerEvent) -> Row | None:
        """The columns of NEW that it sets; None if it always returns NULL."""
        feeds = trigger.for_each_row and trigger.timing != "after"
        definition = followed("trigger", self._holder_of(trigger), trigger.name)
        evaluator = self._evaluator.for_after_triggers() if trigger.timing == "after" else self._evaluator
        with evaluator.running(definition, feeds=feeds) as inner:
            if trigger.when is not None:
                inner.filter(self._relation, trigger.when, named_rows({"old": event.old, "new": event.new}))
            columns = self._run_function(inner, definition, trigger, event)
            inner.findings.use("read", inputs_of(columns.values() if columns and feeds else ()))
        return columns

    def _run_function(
        self, inner: Evaluator, definition: Followed, trigger: Trigger, event: TriggerEvent
    ) -> Row | None:
        function, new = trigger_function(inner, trigger.function), event.new or {}
        if _comes_with_postgres(trigger.function, function):
            inner.findings.follow(definition)
            return _set_by_built_in(inner, trigger, new)
        if function is None:
            detail = f"{dotted(*trigger.function[1:])}(), which {definition.name} runs, is not in the catalog"
            inner.findings.gap("user_function", detail)
            return {}
        call = self._call(definition.name, trigger, event)
        result = inner.environment.bodies.trigger(function, call, inner.environment, inner.findings)
        if result.row is None:
            return None
        row = {name: value for name, value in row_from(result.row).items() if name in new}
        return {name: value for name, value in row.items() if name in result.assigned or not is_same(value, new[name])}

    def _holder_of(self, trigger: Trigger) -> TableName:
        """A trigger that partitions have from their parent goes by the parent's name."""
        above = self._evaluator.environment.partitioned_above(self._relation) if trigger.for_each_row else []
        holders = [table for table in above if any(each.name == trigger.name for each in table.logic.triggers)]
        return (holders or [self._relation])[-1].name

    def _call(self, name: str, trigger: Trigger, event: TriggerEvent) -> TriggerCall:
        old, new = (None if row is None else fields_of(row) for row in (event.old, event.new))
        tables = ((trigger.old_table, old), (trigger.new_table, new))
        transitions = {alias: rows for alias, rows in tables if alias and rows}
        return TriggerCall(
            name,
            self._relation.name if self._knows_table else None,
            event.event.upper(),
            trigger.timing.upper().replace("_", " "),
            "ROW" if trigger.for_each_row else "STATEMENT",
            trigger.arguments,
            new if trigger.for_each_row else None,
            old if trigger.for_each_row else None,
            transitions,
            trigger.name,
        )


def asks_for_table(evaluator: Evaluator, trigger: Trigger) -> bool:
    function = trigger_function(evaluator, trigger.function)
    return function is not None and _TABLE_VARIABLES.search(function.body or "") is not None


def trigger_function(evaluator: Evaluator, name: TableName) -> Routine | None:
    return next((each for each in evaluator.environment.logic.routines(name) if not each.signature.types), None)


def _comes_with_postgres(name: TableName, function: Routine | None) -> bool:
    """A user's own `moddatetime` has a body. A script does not know an extension's functions at all."""
    is_compiled = function is None or function.language in ("c", "internal")
    return is_compiled and (name.name in SETTERS or name.name in SETTING_NOTHING)


def _set_by_built_in(evaluator: Evaluator, trigger: Trigger, new: Row) -> Row:
    if trigger.function.name in SETTING_NOTHING:
        return {}
    if trigger.arguments is None:
        evaluator.unreadable("its arguments are not known")
    # An argument that names no column is only a literal, and may not be shown.
    columns = SETTERS[trigger.function.name](trigger.arguments or (), new)
    return {name: value for name, value in columns.items() if name in new}
