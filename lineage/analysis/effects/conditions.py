"""Tells when a trigger's WHEN cannot hold, whatever the data."""

from __future__ import annotations

from collections.abc import Container

from sqlglot import exp

from lineage.analysis.repair.placeholders import Placeholder, parts_of, placeholder_of


def needs_other_change(condition: exp.Expr, changed: Container[str]) -> bool:
    """True of `OLD.email IS DISTINCT FROM NEW.email`, in an UPDATE that leaves `email` as it is."""
    kind = type(condition)
    if kind in (exp.Paren, exp.Alias):
        return needs_other_change(condition.this, changed)
    if kind in (exp.And, exp.Or):
        sides = [needs_other_change(side, changed) for side in (condition.this, condition.expression)]
        return any(sides) if kind is exp.And else all(sides)
    if kind not in (exp.NEQ, exp.NullSafeNEQ):
        return False
    left, right = _column_in(condition.this), _column_in(condition.expression)
    if len(left) != 2 or len(right) != 2 or {left[0], right[0]} != {"old", "new"}:
        return False
    return left[1] == right[1] and bool(left[1]) and left[1] not in changed


def _column_in(node: exp.Expr) -> list[str]:
    """PostgreSQL prints the comparison of two varchar columns with a cast to text on each."""
    while type(node) is exp.Paren or placeholder_of(node) == Placeholder.CAST:
        node = node.this if type(node) is exp.Paren else node.expressions[0]
    return parts_of(node) if type(node) is exp.Column else []
