"""Rewrite rules. Their actions see the statement's rows as OLD and NEW."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.effects.changes import Applied, Row, RowChange
from lineage.analysis.effects.evaluator import Evaluator, followed, named_rows
from lineage.analysis.values import UNKNOWN, Field
from lineage.model.catalog import Relation
from lineage.model.table_logic import Rule


def apply_rules(evaluator: Evaluator, relation: Relation, change: RowChange) -> Applied | None:
    """None where the statement goes on to make its own change too."""
    rules = [rule for rule in relation.logic.rules if rule.event == change.event and change.obeys_rules]
    rules = [rule for rule in rules if evaluator.fires(rule.firing)]
    if not rules:
        return None
    old = None if change.event == "insert" else evaluator.old_row(relation)
    new = None if change.event == "delete" else {**(old or evaluator.blank_row(relation)), **change.columns}
    results = [run_rule(evaluator, relation, rule, old, new) for rule in rules]
    replacing = [result for rule, result in zip(rules, results, strict=True) if rule.instead and rule.condition is None]
    if not replacing:
        return None
    # The statement's RETURNING sees the rule's, whose outputs stand for the relation's columns in their order.
    outputs = [each.value for each in max(replacing, key=len)]
    names = list(new or old or ())
    returned = dict(zip(names, outputs if len(outputs) == len(names) else [UNKNOWN] * len(names), strict=True))
    return Applied(None, change.columns, new or {}, returned)


def run_rule(evaluator: Evaluator, relation: Relation, rule: Rule, old: Row | None, new: Row | None) -> list[Field]:
    """Gives what its action returns."""
    definition, environment = followed("rule", relation.name, rule.name), evaluator.environment
    # Only an INSTEAD rule with a condition has a say in which rows the statement itself writes.
    with evaluator.following(definition, feeds=rule.instead) as inner:
        if definition.name in environment.applying:
            inner.unreadable("it rewrites its own action, which PostgreSQL refuses")
            return []
        applying = environment.applying | {definition.name}
        inner = inner.within(replace(environment.reading_as_owner_of(relation), applying=applying))
        rows = {"old": old, "new": new}
        if rule.condition is not None:
            items = named_rows(rows)
            for item in items:  # In a rule on INSERT, which has no OLD, `WHERE a > 0` means `NEW.a`.
                item.qualified_only = len(items) > 1
            inner.filter(relation, rule.condition, items)
        actions = [action for action in rule.actions if not action.lower().startswith("notify")]
        return max((inner.statement(relation, action, named_rows(rows)) for action in actions), key=len, default=[])
