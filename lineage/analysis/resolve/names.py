"""The names of outputs: the engine's own, which outer queries can use, and a readable one."""

from __future__ import annotations

from typing import Literal, NamedTuple

from sqlglot import exp

from lineage.analysis.repair.placeholders import Placeholder, parts_of, placeholder_of, span_of
from lineage.analysis.resolve.expressions import ExpressionResolver, unwrap
from lineage.analysis.values import Value

POSTGRES_UNNAMED = "?column?"
# The operators that are calls in disguise, by their last word.
_OPERATOR_NAMES = {"ZONE": "timezone", "LOCAL": "timezone", "OVERLAPS": "overlaps", "NORMALIZED": "is_normalized"}


class _Name(NamedTuple):
    text: str
    # A fallback gives way to an outer cast: `1::int::text` is named text, but `a::text` is named a.
    source: Literal["column", "function", "fallback"]


def engine_name(resolver: ExpressionResolver, node: exp.Expr) -> str | None:
    """Trino names only columns and fields. PostgreSQL follows FigureColname in parse_target.c."""
    if resolver.trino:
        return _last_of_chain(node)
    name = _figure(resolver, node)
    return name.text if name else POSTGRES_UNNAMED


def _last_of_chain(node: exp.Expr) -> str | None:
    node = unwrap(node)
    if placeholder_of(node) == Placeholder.FIELD:
        return _last_of_chain(node.expressions[0]) and parts_of(node.expressions[1])[0]
    return parts_of(node)[-1] if type(node) is exp.Column else None


def readable_name(resolver: ExpressionResolver, node: exp.Expr, value: Value) -> str | None:
    """`region` for a column, even under a cast; `sum_revenue` for a function; `price_cost` for an operator."""
    name = _figure(resolver, node)
    if name and name.source == "column":
        return name.text
    columns = list(dict.fromkeys(each.column for each in value.inputs))
    if name and (name.source == "function" or name.text == "case" or not columns):
        return "_".join([name.text, *columns[:1]])
    return "_".join([*columns[:2], "expr"]) if columns else None


def _figure(resolver: ExpressionResolver, node: exp.Expr) -> _Name | None:
    node = unwrap(node)
    kind = type(node)
    if kind is exp.Column:
        return _Name([part for part in parts_of(node) if part][-1], "column")
    if kind is exp.Window:
        return _figure(resolver, node.this)
    if kind is exp.Anonymous:
        placeholder = placeholder_of(node)
        return (
            _figure_placeholder(resolver, placeholder, node) if placeholder else _Name(parts_of(node)[-1], "function")
        )
    if kind is exp.Case:
        return _unless_weak(resolver, node.args.get("default"), "case")
    if kind in (exp.DPipe, exp.Pow) and (name := _OPERATOR_NAMES.get(resolver.operator_name(node).split()[-1])):
        return _Name(name, "function")
    if (fields := resolver.subqueries.get(id(node))) and (name := fields[0].name):
        return _Name(name, "function" if fields[0].label or name == POSTGRES_UNNAMED else "column")
    return None


def _figure_placeholder(resolver: ExpressionResolver, placeholder: str, node: exp.Expr) -> _Name | None:
    if placeholder == Placeholder.CAST:
        data_type = resolver.notes.casts[span_of(node).first]
        while data_type.name == "array" and data_type.element:
            data_type = data_type.element
        return _unless_weak(resolver, node.expressions[0], data_type.name)
    if placeholder == Placeholder.FIELD and (name := parts_of(node.expressions[1])[0]):
        return _Name(name, "column")
    if placeholder in (Placeholder.COLLATE, Placeholder.FIELD, Placeholder.SUBSCRIPT, Placeholder.SLICE):
        return _figure(resolver, node.expressions[0])
    return _Name(
        parts_of(node.expressions[0])[0] if placeholder == Placeholder.MEASURE else placeholder[1:], "function"
    )


def _unless_weak(resolver: ExpressionResolver, node: exp.Expr | None, fallback: str) -> _Name:
    name = _figure(resolver, node) if node is not None else None
    return name if name and name.source != "fallback" else _Name(fallback, "fallback")
