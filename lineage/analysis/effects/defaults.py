"""The defaults of columns and of domains."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.effects.changes import RowChange
from lineage.analysis.effects.evaluator import Evaluator, followed
from lineage.analysis.environment import Environment
from lineage.analysis.types import is_common, parse_type
from lineage.analysis.values import Value, either
from lineage.model.catalog import Relation

_DEEPEST_DOMAIN = 32  # A catalog file may make a domain its own base.


def with_defaults(evaluator: Evaluator, relation: Relation, change: RowChange) -> RowChange:
    """The change, with each default that has any lineage. `now()` and `nextval(...)` have none, and are left out."""
    if evaluator.environment.dialect == "trino":
        return change
    omitted = change.event == "insert"
    wanted = [name for name in relation.columns if name in change.defaulted or (omitted and name not in change.columns)]
    columns, defaulted = dict(change.columns), set(change.defaulted)
    for name in wanted:
        if (expression := _default_of(evaluator.environment, relation, name)) is None:
            continue
        if (value := _followed_value(evaluator, relation, name, expression)) is not None:
            columns[name] = either((columns[name], value)) if name in columns else value
        elif relation.kind == "view":  # It hides the default of the table beneath.
            columns.setdefault(name, Value())
        defaulted.discard(name)
    return replace(change, columns=columns, defaulted=defaulted)


def _default_of(environment: Environment, relation: Relation, column: str) -> str | None:
    if column in relation.logic.defaults or column in relation.logic.generated:
        return relation.logic.defaults.get(column)
    type_text = relation.columns[column]
    for _ in range(_DEEPEST_DOMAIN):
        data_type = parse_type(type_text, "postgres")
        if data_type is None or data_type.members or is_common(data_type):
            return None
        names = environment.routine_candidates((*data_type.qualifier[-2:], data_type.name))
        domain = next(filter(None, map(environment.logic.domain, names)), None)
        if domain is None or domain.default is not None:
            return domain.default if domain else None
        type_text = domain.base
    return None


def _followed_value(evaluator: Evaluator, relation: Relation, column: str, expression: str) -> Value | None:
    default = followed("default", relation.name, column)
    trial = evaluator.on_trial(default)
    trial.value(relation, expression, [])
    found = trial.findings.whole()
    if not (
        found.inferred.followed or found.gaps
    ):  # A default can hold no subquery, so only a routine gives it any lineage.
        return None
    with evaluator.following(default) as inner:
        return inner.value(relation, expression, [])
