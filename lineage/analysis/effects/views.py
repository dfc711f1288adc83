"""The relation beneath a view that can be written without a trigger or a rule."""

from __future__ import annotations

from typing import NamedTuple

from sqlglot import exp

from lineage.analysis.effects.evaluator import Evaluator
from lineage.analysis.parse import parse_view
from lineage.analysis.repair.placeholders import parts_of, placeholder_of
from lineage.model.catalog import Relation

_UNWRITABLE_CLAUSES = ("joins", "group", "having", "with_", "limit", "distinct")


class ViewBase(NamedTuple):
    relation: Relation  # a table, or another view
    columns: dict[str, str]  # for each column of the view that is plainly one of the relation's, that column


def base_of(evaluator: Evaluator, view: Relation) -> ViewBase | None:
    """One step down, since a view in between may have triggers, rules or defaults of its own."""
    trial = evaluator.on_trial().within(evaluator.environment.with_views_opened())
    resolver = trial.resolver()
    fields = resolver.defining_query(view)
    if view.sql is None or any(each.lookup or each.value.kind in ("aggregation", "window") for each in fields):
        return None
    parts = _only_relation(parse_view(view.sql, trial.environment.dialect).tree)
    inside = trial.environment.inside(view)
    bound = inside.binding(parts) if parts else None
    base = inside.relation(bound[1].name) if bound else inside.find(parts) if parts else None
    if base is None:
        return None
    origins = zip(view.columns or [each.name for each in fields], (each.value.origin for each in fields), strict=False)
    columns = {name: origin.column for name, origin in origins if name and origin and origin.table == base.name}
    return ViewBase(base, columns)


def _only_relation(query: exp.Expr) -> list[str] | None:
    """The name in `SELECT ... FROM name WHERE ...`."""
    while type(query) in (exp.Subquery, exp.Paren):
        query = query.this
    clause = query.args.get("from_")
    if type(query) is not exp.Select or clause is None or any(map(query.args.get, _UNWRITABLE_CLAUSES)):
        return None
    is_named = type(clause.this) is exp.Table and placeholder_of(clause.this.this) is None
    return parts_of(clause.this) if is_named else None
