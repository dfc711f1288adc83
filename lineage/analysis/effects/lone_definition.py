"""One policy, rule, generated column or default by itself, for the graph, which knows it before any statement does."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.effects.changes import Row, row_from
from lineage.analysis.effects.evaluator import Evaluator, followed, own_row
from lineage.analysis.effects.lone_trigger import count_written_inputs
from lineage.analysis.effects.rules import run_rule
from lineage.analysis.findings import FoundWrite
from lineage.analysis.invocation import LoneDefinition


def apply_alone(evaluator: Evaluator, subject: LoneDefinition) -> None:
    """It sees the table's own columns as its row, and applies whatever the role, and even while it is switched off."""
    relation = subject.relation
    row = row_from(evaluator.resolver().table_fields(relation.name, relation))
    if subject.kind == "policy":
        _apply_policy(evaluator, subject, row)
    elif subject.kind == "rule":
        for rule in (each for each in relation.logic.rules if each.name == subject.name):
            old, new = None if rule.event == "insert" else row, None if rule.event == "delete" else row
            run_rule(evaluator, relation, rule, old, new)
    else:
        _fill_column(evaluator, subject, row)
    count_written_inputs(evaluator)


def _apply_policy(evaluator: Evaluator, subject: LoneDefinition, row: Row) -> None:
    relation, definition = subject.relation, followed("policy", subject.relation.name, subject.name)
    policies = (each for each in relation.logic.policies if each.name == subject.name)
    conditions = [text for policy in policies for text in (policy.using, policy.check) if text is not None]
    with evaluator.following(definition) as outer:
        inner = outer.within(replace(outer.environment, applying=outer.environment.applying | {definition.name}))
        for condition in conditions:
            inner.filter(relation, condition, own_row(relation.name, row))


def _fill_column(evaluator: Evaluator, subject: LoneDefinition, row: Row) -> None:
    relation, kind, column = subject
    expressions = relation.logic.defaults if kind == "default" else relation.logic.generated
    if column in expressions:
        with evaluator.following(followed(kind, relation.name, column)) as inner:
            value = inner.value(relation, expressions[column], own_row(relation.name, row))
            inner.findings.writes.append(FoundWrite(relation.name, relation, "update", {column: value}))
