"""Operators: the engine's own, whose inputs are their operands, and a user's, which call a function."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from lineage.analysis.repair.placeholders import Placeholder, placeholder_of, span_of
from lineage.analysis.resolve.calls import CallResolver
from lineage.analysis.resolve.overloads import Fit, fit
from lineage.analysis.resolve.results import operation_type
from lineage.analysis.resolve.scope import Scope
from lineage.analysis.types import SCALAR, is_common, parse_type
from lineage.analysis.values import Value, carrying, computed, either, types_of
from lineage.model.routines import Operator

# The nodes whose inputs are simply those of their children.
OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.And: "AND",
    exp.Between: "BETWEEN",
    exp.Div: "/",
    exp.DPipe: "||",
    exp.EQ: "=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.ILike: "ILIKE",
    exp.In: "IN",
    exp.Is: "IS",
    exp.Like: "LIKE",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.Mod: "%",
    exp.Mul: "*",
    exp.Neg: "-",
    exp.NEQ: "<>",
    exp.Not: "NOT",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
    exp.Or: "OR",
    exp.Paren: "()",
    exp.Pow: "^",
    exp.SimilarTo: "SIMILAR TO",
    exp.Sub: "-",
}
_ARITHMETIC = frozenset({exp.Add, exp.Div, exp.Mod, exp.Mul, exp.Neg, exp.Paren, exp.Sub})
# The operators that these words stand for.
_SYMBOLS = {
    **dict.fromkeys(("IN", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"), ("=",)),
    **dict.fromkeys(("AND", "OR", "NOT", "IS", "()"), ()),
    "BETWEEN": (">=", "<="),
    "LIKE": ("~~", "!~~"),
    "ILIKE": ("~~*", "!~~*"),
    "SIMILAR TO": ("~",),
}


class OperatorResolver(CallResolver):
    def operation(self, root: exp.Expr, scope: Scope) -> Value:
        """A loop and not a recursion, since a chain of operators is as deep as it is long."""
        if self._overloads(root):
            return self._overloaded(root, scope)
        operands = []
        pending = [root]
        is_arithmetic = True
        while pending:
            node = pending.pop()
            if type(node) in OPERATORS and not self._overloads(node):
                pending += reversed(_children(node))
                is_arithmetic = is_arithmetic and type(node) in _ARITHMETIC
            else:
                operands.append(self.value(node, scope))
        self._check_prefixes(operands)
        return self._builtin_operation(self.operator_name(root), operands, is_arithmetic=is_arithmetic)

    def _builtin_operation(self, name: str, operands: list[Value], *, is_arithmetic: bool = False) -> Value:
        data_type = operation_type(name, types_of(operands), only_arithmetic=is_arithmetic)
        result = computed(name, self.implicitly_cast(operands), data_type)
        return carrying(result, operands) if data_type and data_type.name == "array" else result

    def operator_name(self, node: exp.Expr) -> str:
        if (marker := _marker(node)) is not None:
            return self.notes.source.masked(*span_of(marker)).upper()
        return f"NOT {OPERATORS[type(node)]}" if node.args.get("negate") else OPERATORS[type(node)]

    def _overloads(self, node: exp.Expr) -> list[Operator]:
        """The users' operators that a node may stand for, less those that only compute."""
        if self.trino or placeholder_of(node.args.get("expression")) == Placeholder.OPERATOR:
            return []
        if (marker := _marker(node)) is None:
            name = OPERATORS[type(node)]
            return [each for symbol in _SYMBOLS.get(name, (name,)) for each in self._named((symbol,))]
        first, last = span_of(marker)
        words = [token.key or token.text.strip('"') for token in self.notes.source.tokens[first : last + 1]]
        if words[0] == "operator":  # OPERATOR(schema.symbol)
            return self._named(tuple(words[2:-1:2]))
        return [] if words[0].isalpha() else self._named((words[0],))

    def _named(self, parts: tuple[str, ...]) -> list[Operator]:
        known, key = self.findings.inferred.operators, (self.environment.search_path, parts)
        if key not in known:
            names = self.environment.routine_candidates(parts)
            found = [each for name in names for each in self.environment.logic.operators(name)]
            known[key] = [each for each in found if not self.reads_nothing(each.function)]
        return known[key]

    def _overloaded(self, node: exp.Expr, scope: Scope) -> Value:
        children = _children(node)
        if (marker := _marker(node)) is not None:  # `a || marker || b`, or for a prefix `marker || b`
            children = children[1:] if children[0] is marker else [node.this.this, *children[1:]]
        with self.keeping_fields():
            operands = self.values(children, scope)
        self._check_prefixes(operands)
        name, pair = self.operator_name(node), operands if len(operands) < 3 else [operands[0], either(operands[1:])]
        result = self._called(name, self._overloads(node), pair)
        return result or self._builtin_operation(name, operands, is_arithmetic=type(node) in _ARITHMETIC)

    def user_operation(self, symbol: str, operands: list[Value]) -> Value | None:
        """None unless a user's operator may be the one that is meant."""
        return self._called(symbol, self._named((symbol,)), operands)

    def _called(self, name: str, operators: list[Operator], operands: list[Value]) -> Value | None:
        fits = {each: self._fits(each, operands) for each in operators}
        if exact := [each for each, found in fits.items() if found and min(found) == Fit.EXACT]:
            results = [self.apply(each.function, operands) for each in exact]
            if any(each.type and not is_common(each.type) for each in operands):  # The engine has none of its own.
                return either(results) if results[1:] else results[0]
        else:
            results = [self.apply(each.function, operands) for each, found in fits.items() if found]
        data_type = results[0].type if len(results) == 1 and exact else None
        return computed(name, [*operands, *results], data_type) if results else None

    def _fits(self, operator: Operator, operands: Sequence[Value]) -> list[Fit]:
        """How each operand fits; empty if the operator cannot be meant."""
        types = [parse_type(each, "postgres") for each in (operator.left, operator.right) if each]
        if len(types) != len(operands):
            return []
        fits = [fit(each, wanted, self.environment) for each, wanted in zip(operands, types, strict=True)]
        # An operator on a user's own types is not what `1 + 2` or `'a' = name` means.
        is_plain = all(each.type and (is_common(each.type) or each.type == SCALAR) for each in operands)
        is_for_own_types = not any(each is None or is_common(each) or each.name.startswith("any") for each in types)
        return [] if Fit.NONE in fits or (is_plain and is_for_own_types) else fits

    def _check_prefixes(self, operands: list[Value]) -> None:
        for symbol in self.notes.inner_prefixes:
            if any(self._fits(each, [operand]) for each in self._named((symbol,)) for operand in operands):
                self.findings.gap(
                    "user_function", f"the prefix operator {symbol} may call a function that reads tables"
                )


def _marker(node: exp.Expr) -> exp.Expr | None:
    """The placeholder that names an operator which sqlglot does not have."""
    if type(node) not in (exp.DPipe, exp.Pow):
        return None
    marker: exp.Expr = node.this.expression if type(node.this) is type(node) else node.this
    return marker if placeholder_of(marker) == Placeholder.OPERATOR else None


def _children(node: exp.Expr) -> list[exp.Expr]:
    children = []
    for child in node.args.values():
        if isinstance(child, list):
            children += child
        elif child is not None and not isinstance(child, bool):
            children.append(child)
    return children
