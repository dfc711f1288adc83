"""The FROM clause, and the conditions that filter and join its rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, product
from typing import NamedTuple

from sqlglot import exp

from lineage.analysis.findings import JoinPair
from lineage.analysis.repair.placeholders import Placeholder, parts_of, placeholder_of, span_of
from lineage.analysis.resolve.expressions import unwrap
from lineage.analysis.resolve.functions import FunctionResolver
from lineage.analysis.resolve.scope import FromItem, Scope
from lineage.analysis.types import common_type, only_left_needs_cast
from lineage.analysis.values import Field, TextSpan, Value, computed, inputs_of
from lineage.model.catalog import BaseColumn


@dataclass(slots=True)
class _Condition:
    """In `t.id = u.id AND u.year > 2020`, the two ids are paired and `year` is the rest."""

    text: TextSpan
    paired: list[BaseColumn] = field(default_factory=list)
    rest: list[BaseColumn] = field(default_factory=list)
    only_joins: bool = True  # Each of its terms pairs two relations. `count(*) > 9` has no columns, and still filters.
    nested: list[BaseColumn] = field(default_factory=list)  # the columns in the conditions of its subqueries


class _Operand(NamedTuple):
    value: Value
    relation: int | None  # the position in FROM of its relation, if it draws on exactly one


class JoinResolver(FunctionResolver):
    @abstractmethod
    def match_recognize(self, node: exp.Expr, outer: Scope) -> list[Field]: ...

    @abstractmethod
    def pivot(self, node: exp.Expr, outer: Scope) -> list[Field]: ...

    def from_clause(self, select: exp.Expr, outer: Scope, before: list[FromItem]) -> list[FromItem]:
        """`before` holds the items to the left, which functions and LATERAL subqueries can see."""
        clause = select.args.get("from_")
        return self._joined(clause.this, select.args.get("joins") or [], outer, before) if clause else []

    def _joined(self, first: exp.Expr, joins: list[exp.Expr], outer: Scope, before: list[FromItem]) -> list[FromItem]:
        finished: list[FromItem] = []  # a comma binds more loosely than JOIN
        current = self.relation(first, outer, before)
        for join in joins:
            self.findings.spend(len(finished) + len(current))
            right = self._joined(join.this, join.this.args.get("joins") or [], outer, before + finished + current)
            if any(map(join.args.get, ("on", "using", "method", "kind"))):
                current = self._join(join, current, right, outer)
            else:
                finished, current = finished + current, right
        return finished + current

    def relation(self, node: exp.Expr, outer: Scope, before: list[FromItem]) -> list[FromItem]:
        alias = node.args.get("alias")
        name = parts_of(alias)[0] or None if alias else None
        columns = [parts_of(column)[0] for column in alias.args.get("columns") or []] if alias else []
        if placeholder_of(node.this) == Placeholder.SAMPLED:
            sampled, *arguments = node.this.expressions
            self.values(arguments, outer)
            return self.relation(sampled, outer, before)
        if _is_joined(node) or placeholder_of(node.this) == Placeholder.NEAREST:
            items = (self.from_clause if _is_joined(node) else self._nearest)(node.this, outer, before)
            if not alias:
                return items
            item = FromItem(None, [each for item in items for each in item.visible()])
        elif type(node) is exp.Subquery:
            item = FromItem(None, self.query(node.this, outer))
        elif placeholder := placeholder_of(node.this):
            item = self._computed_relation(placeholder, node.this, Scope(before, outer), name, columns)
        else:
            item = self.named_relation(parts_of(node), outer)
        if alias:
            item.alias, item.table, item.fields = name or item.alias, None, self.renamed(item.fields, columns)
        return [item]

    def _nearest(self, node: exp.Expr, outer: Scope, before: list[FromItem]) -> list[FromItem]:
        """Its conditions choose a row for each of those to the left, as the WHERE of a lateral subquery does."""
        relation, *conditions = node.expressions
        items = self.relation(relation, outer, [])
        for condition in conditions:
            self.filter(condition, Scope(items, Scope(before, outer)))
        return items

    def _computed_relation(
        self, placeholder: str, node: exp.Expr, lateral: Scope, name: str | None, columns: list[str]
    ) -> FromItem:
        if placeholder == Placeholder.FUNCTIONS:
            return self.functions(node.expressions, lateral, name, columns)
        if placeholder == Placeholder.TABLE_FUNCTION:
            return FromItem(None, self.table_function(node.expressions, lateral))
        if placeholder == Placeholder.PAST:
            return self.past_relation(parts_of(node.expressions[0]), lateral)
        if placeholder == Placeholder.MATCH:
            return FromItem(None, self.match_recognize(node, lateral.parent or lateral))
        if placeholder == Placeholder.PIVOT:
            return FromItem(None, self.pivot(node, lateral.parent or lateral))
        assert placeholder == Placeholder.LATERAL
        return FromItem(None, self.query(node.expressions[0], lateral))

    def _join(self, join: exp.Expr, left: list[FromItem], right: list[FromItem], outer: Scope) -> list[FromItem]:
        join_type = (join.args.get("side") or "inner").lower()
        if condition := join.args.get("on"):
            self.join_condition(condition, Scope(left + right, outer), join_type)
        using = [parts_of(name) for name in join.args.get("using") or []]
        names = self._common_names(left, right) if join.args.get("method") else [n[0] for n in using if len(n) == 1]
        if not names:
            return left + right
        sides = Scope(left, None), Scope(right, None)
        merged = [Field(name, self._merged_column(name, sides, join_type)) for name in names]
        for item in left + right:
            item.merged = item.merged.union(names)
        alias = next((name[1] for name in using if len(name) == 2), None)
        return [FromItem(alias, merged), *left, *right]

    def _common_names(self, left: list[FromItem], right: list[FromItem]) -> list[str]:
        if any(item.lookups() for item in left + right):
            self.findings.gap("unknown_columns", "the columns of a NATURAL join are not all known")
        on_right = {each.name for item in right for each in item.visible()}
        return [each.name for item in left for each in item.visible() if each.name and each.name in on_right]

    def _merged_column(self, name: str, sides: tuple[Scope, Scope], join_type: str) -> Value:
        left, right = (self.column([name], side) for side in sides)
        self.findings.use("join", inputs_of((left, right)))
        self._pair(join_type, left, right)
        if join_type == "full":
            return computed("COALESCE", (left, right), common_type((left.type, right.type)))
        takes_right = join_type == "inner" and not self.trino and only_left_needs_cast(left.type, right.type)
        value = right if takes_right or join_type == "right" else left
        # Where an int meets a bigint the result is cast, and the engine no longer describes it as a table's column.
        common = common_type((left.type, right.type))
        return value if left.type and left.type == right.type else value._replace(origin=None, type=common)

    def join_condition(self, node: exp.Expr, scope: Scope, join_type: str) -> None:
        condition = self._condition(node, scope, join_type)
        self.findings.use("join", condition.paired + condition.rest)
        self._show_join(condition, node)

    def filter(self, node: exp.Expr | None, scope: Scope, *, may_join: bool = False) -> None:
        """A WHERE, a HAVING or the like. In a WHERE, an equality between two relations joins them."""
        if node is None:
            return
        if placeholder_of(node) != Placeholder.CONDITION:
            node = node.this  # sqlglot puts a WHERE or a HAVING in a node of its own
        condition = self._condition(node, scope, "inner" if may_join else None)
        self.findings.use("join", condition.paired)
        self.findings.use("filter", condition.rest)
        if condition.only_joins:
            self._show_join(condition, node)
        elif not _is_true(condition.text):
            self.findings.filters[condition.text] = (*condition.rest, *condition.nested)

    def _show_join(self, condition: _Condition, node: exp.Expr) -> None:
        """The pairs in `joins` say all of `t.a = u.a AND t.b = u.b`, but not of `t.a = u.a AND u.cost > 5`."""
        is_plain = condition.only_joins and all(map(_compares_columns, _terms(node.expressions[0], (exp.And,))))
        if not is_plain and not _is_true(condition.text):
            self.findings.join_conditions[condition.text] = (*condition.paired, *condition.rest, *condition.nested)

    def _condition(self, node: exp.Expr, scope: Scope, join_type: str | None) -> _Condition:
        condition = _Condition(TextSpan(self.notes.source, *span_of(node)))
        earlier = [(steps, len(steps)) for steps in (self.findings.filters, self.findings.join_conditions)]
        for term in _terms(node.expressions[0], (exp.And, exp.Or)):
            if join_type and len(scope.items) > 1 and type(term) in (exp.EQ, exp.NullSafeEQ):
                for a, b in _compared(term):
                    left, right = self._operand(a, scope), self._operand(b, scope)
                    is_join = self._equality(left, right, join_type)
                    (condition.paired if is_join else condition.rest).extend(inputs_of((left.value, right.value)))
                    if compared := self.user_operation("=", [left.value, right.value]):
                        condition.rest += compared.inputs
                    condition.only_joins &= is_join
            else:
                condition.rest += self.value(term, scope).inputs
                condition.only_joins = False
        # As a step of its own, the `a = b` of `NOT EXISTS (SELECT FROM u WHERE a = b)` would say the opposite.
        for steps, count in earlier:
            for text in list(islice(reversed(steps), len(steps) - count))[::-1]:
                if condition.text.holds(text):
                    condition.nested += steps.pop(text)
        return condition

    def _equality(self, a: _Operand, b: _Operand, join_type: str) -> bool:
        """Pair the operands, in the order of FROM, if they come from two relations, and tell whether they do."""
        if a.relation is None or b.relation is None or a.relation == b.relation:
            return False
        left, right = (a, b) if a.relation < b.relation else (b, a)
        self._pair(join_type, left.value, right.value)
        return True

    def _operand(self, node: exp.Expr, scope: Scope) -> _Operand:
        scope.touched.clear()
        subqueries = self.subquery_count
        value = self.value(node, scope)
        if len(scope.touched) != 1 or not value.inputs or subqueries != self.subquery_count:
            return _Operand(value, None)
        return _Operand(value, scope.items.index(scope.touched.pop()))

    def _pair(self, join_type: str, left: Value, right: Value) -> None:
        self.findings.spend(len(left.inputs) * len(right.inputs))
        for columns in product(left.inputs, right.inputs):
            self.findings.joins[JoinPair(join_type, *columns)] = None


def _is_joined(node: exp.Expr) -> bool:
    inner = node.this
    return (
        type(inner) is exp.Select
        and bool(inner.expressions)
        and placeholder_of(inner.expressions[0]) == Placeholder.JOINED
    )


def _is_true(text: TextSpan) -> bool:
    return text.first == text.last and text.masked().lower() == "true"


def _compares_columns(term: exp.Expr) -> bool:
    return type(term) is exp.EQ and all(type(unwrap(side)) is exp.Column for pair in _compared(term) for side in pair)


def _terms(condition: exp.Expr, connectives: tuple[type[exp.Expr], ...]) -> Iterator[exp.Expr]:
    pending = [condition]
    while pending:
        node = unwrap(pending.pop())
        if type(node) in connectives:
            pending += (node.expression, node.this)
        else:
            yield node


def _compared(equality: exp.Expr) -> list[tuple[exp.Expr, exp.Expr]]:
    """`(a, b) = (c, d)` compares a with c, and b with d."""
    left, right = unwrap(equality.this), unwrap(equality.expression)
    if placeholder_of(left) == placeholder_of(right) == Placeholder.ROW and len(left.expressions) == len(
        right.expressions
    ):
        return list(zip(left.expressions, right.expressions, strict=True))
    return [(left, right)]
