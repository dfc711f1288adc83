"""Names, as gaps, the logic of a table that may bear on a statement and that the analysis does not follow."""

from __future__ import annotations

from collections.abc import Iterator

from lineage.analysis.environment import Environment
from lineage.analysis.findings import Findings
from lineage.analysis.tokens import SqlText
from lineage.model.catalog import Relation
from lineage.model.names import dotted

_EVENTS = {"copy": ("insert",), "insert": ("insert", "update"), "merge": ("insert", "update", "delete")}


def note_reading(findings: Findings, table: Relation) -> None:
    logic = table.logic
    names = [f"policy {policy.name}" for policy in logic.policies if logic.row_security]
    _note(findings, table, names + [f"generated column {column}" for column in logic.virtual])


def note_writing(environment: Environment, findings: Findings, table: Relation, operation: str) -> None:
    note_reading(findings, table)
    _note(findings, table, list(_bearing(environment, table, _EVENTS.get(operation, (operation,)))))


def _bearing(environment: Environment, table: Relation, events: tuple[str, ...]) -> Iterator[str]:
    logic = table.logic
    yield from (f"trigger {each.name}" for each in environment.triggers_of(table) if set(each.events) & set(events))
    yield from (f"rule {rule.name}" for rule in logic.rules if rule.event in events)
    for key in (key for each in (table, *environment.partitioned_above(table)) for key in each.logic.referenced_by):
        actions = {"delete": key.on_delete, "update": key.on_update}
        if any(actions.get(event, "restrict") not in ("no_action", "restrict") for event in events):
            yield f"foreign key {key.name}"
    if "insert" in events or "update" in events:
        yield from (f"generated column {column}" for column in logic.generated)
        yield from (f"default of {name}" for name, text in logic.defaults.items() if _calls_routine(environment, text))
    children = [] if logic.children_are_plain else filter(None, map(environment.relation, logic.children))
    for child in children:
        yield from _bearing(environment, child, events)


def _calls_routine(environment: Environment, expression: str) -> bool:
    tokens = SqlText(expression, "postgres").tokens
    called = (name for name, bracket in zip(tokens, tokens[1:], strict=False) if bracket.key == "(")  # noqa: RUF007
    return any(name.kind in ("word", "quoted") and name.key not in environment.builtins.functions for name in called)


def _note(findings: Findings, table: Relation, names: list[str]) -> None:
    for name in names:
        findings.gap("unreadable_definition", f"the {name} of {dotted(*table.name[1:])} is not followed")
