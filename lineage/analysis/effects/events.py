"""Event triggers, which DDL fires."""

from __future__ import annotations

from collections.abc import Sequence

from lineage.analysis.effects.evaluator import Evaluator
from lineage.analysis.effects.triggers import trigger_function
from lineage.analysis.findings import Followed
from lineage.analysis.invocation import TriggerCall
from lineage.analysis.repair.keywords import words
from lineage.model.database_logic import EventTrigger
from lineage.model.names import dotted

_VERBS = words("ALTER COMMENT CREATE DROP GRANT IMPORT REFRESH REVOKE SECURITY")
# The words that may stand between CREATE and the kind of object, and that are no part of the command's tag.
_MODIFIERS = words("CONSTRAINT GLOBAL LOCAL OR PROCEDURAL RECURSIVE REPLACE TEMP TEMPORARY TRUSTED UNIQUE UNLOGGED")
# Objects that all databases share, and event triggers themselves.
_FIRE_NOTHING = words("DATABASE EVENT GROUP ROLE SYSTEM TABLESPACE")
_ONLY_AFTER = {"sql_drop": ("DROP", "ALTER"), "table_rewrite": ("ALTER",), "login": ()}


def fire_event_triggers(evaluator: Evaluator, keys: Sequence[str]) -> None:
    """`keys` are the first words of a statement, in upper case."""
    environment = evaluator.environment
    command = [key for key in keys if key not in _MODIFIERS]
    if environment.dialect != "postgres" or not (command[0] in _VERBS or command[:2] == ["SELECT", "INTO"]):
        return
    if command[0] in ("CREATE", "ALTER", "DROP") and not _FIRE_NOTHING.isdisjoint(command[1:2]):
        return
    database = environment.logic.database(environment.database) if environment.database else None
    for trigger in database.event_triggers if database else ():
        if _may_fire(trigger, command) and evaluator.fires(trigger.firing):
            _run(evaluator, trigger)


def _may_fire(trigger: EventTrigger, command: list[str]) -> bool:
    """Two words tell most tags apart. A trigger for CREATE TABLE AS is taken to fire for any CREATE TABLE."""
    tags = [tag.split()[:2] for tag in trigger.tags]
    is_tagged = not tags or any(command[: len(tag)] == tag for tag in tags)
    return is_tagged and command[0] in _ONLY_AFTER.get(trigger.event, command)


def _run(evaluator: Evaluator, trigger: EventTrigger) -> None:
    with evaluator.running(Followed("trigger", dotted(trigger.name)), feeds=False) as inner:
        if function := trigger_function(inner, trigger.function):
            call = TriggerCall(dotted(trigger.name), None, None, "AFTER", "STATEMENT")
            inner.environment.bodies.trigger(function, call, inner.environment, inner.findings)
        else:
            detail = f"{dotted(*trigger.function[1:])}(), which {dotted(trigger.name)} runs, is not in the catalog"
            inner.findings.gap("user_function", detail)
