"""The inputs and the transformation of an expression."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from sqlglot import exp

from lineage.analysis.builtins import SYSTEM_SCHEMAS
from lineage.analysis.repair.placeholders import STAR, Placeholder, parts_of, placeholder_of, span_of
from lineage.analysis.resolve.columns import ColumnResolver
from lineage.analysis.resolve.results import lambda_parameters, literal_type, operation_type, result_type
from lineage.analysis.resolve.scope import FromItem, Scope, Window
from lineage.analysis.types import SCALAR, Type, TypeMember, array_of, common_type
from lineage.analysis.values import CONSTANT, UNKNOWN, Field, Value, computed, inputs_of, row_type
from lineage.model.names import dotted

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


def unwrap(node: exp.Expr) -> exp.Expr:
    while type(node) is exp.Paren:
        node = node.this
    return node


class ExpressionResolver(ColumnResolver, ABC):
    @abstractmethod
    def query(self, node: exp.Expr, outer: Scope, *, in_exists: bool = False) -> list[Field]: ...

    def value(self, node: exp.Expr, scope: Scope) -> Value:
        self.findings.spend(1)
        node = unwrap(node)
        kind = type(node)
        if kind is exp.Column:
            return self._reference(parts_of(node), scope)
        if kind is exp.Literal:
            return Value(type=literal_type(node.this))
        if kind in OPERATORS:
            return self._operation(node, scope)
        if kind is exp.Anonymous:
            placeholder = placeholder_of(node)
            return self._placeholder(placeholder, node, scope) if placeholder else self.call(node, scope)
        if kind is exp.Null:
            return Value(type=SCALAR)
        if kind is exp.Case:
            return self._case(node, scope)
        if kind is exp.Window:
            return self._window_function(node, scope)
        if isinstance(node, exp.Query):
            return self._subquery(node, scope)
        return self.unknown("unsupported_syntax", f"an expression of the kind {node.key}")

    def values(self, nodes: Sequence[exp.Expr], scope: Scope) -> list[Value]:
        return [self.value(node, scope) for node in nodes]

    def _reference(self, parts: list[str], scope: Scope) -> Value:
        if parts[-1] != STAR:
            return self.column(parts, scope)
        if self.trino:  # `count(up.*)` in MATCH_RECOGNIZE counts rows
            return CONSTANT
        fields = self.star(parts[:-1], scope)
        return computed("ROW", [each.value for each in fields], row_type(fields))

    def _operation(self, root: exp.Expr, scope: Scope) -> Value:
        """A loop and not a recursion, since a chain of operators is as deep as it is long."""
        operands = []
        pending = [root]
        is_arithmetic = True
        while pending:
            node = pending.pop()
            if type(node) in OPERATORS:
                pending += reversed(_children(node))
                is_arithmetic = is_arithmetic and type(node) in _ARITHMETIC
            else:
                operands.append(self.value(node, scope))
        name = self.operator_name(root)
        return computed(name, operands, operation_type(name, _types(operands), only_arithmetic=is_arithmetic))

    def _case(self, node: exp.Expr, scope: Scope) -> Value:
        operands = [self.value(node.this, scope)] if node.this else []
        results = []
        for branch in node.args["ifs"]:
            operands += self.values((branch.this, branch.args["true"]), scope)
            results.append(operands[-1])
        if default := node.args.get("default"):
            operands.append(self.value(default, scope))
            results.append(operands[-1])
        return computed("CASE", operands, common_type(_types(results)))

    def operator_name(self, node: exp.Expr) -> str:
        if type(node) in (exp.DPipe, exp.Pow):
            marker = node.this.expression if type(node.this) is type(node) else node.this
            if placeholder_of(marker) == Placeholder.OPERATOR:
                return self.notes.source.masked(*span_of(marker)).upper()
        return f"NOT {OPERATORS[type(node)]}" if node.args.get("negate") else OPERATORS[type(node)]

    def _subquery(self, node: exp.Expr, scope: Scope) -> Value:
        fields = self.query(node, scope)
        self.subqueries[id(node)] = fields
        self.subquery_count += 1
        if len(fields) == 1:
            return fields[0].value._replace(origin=None)
        return computed("ROW", [each.value for each in fields], row_type(fields))

    def call(self, node: exp.Expr, scope: Scope) -> Value:
        parts = parts_of(node)
        name, is_builtin = parts[-1], self.is_builtin(parts)
        if (column := self._as_column(parts, node.expressions, scope)) is not None:
            return column
        arguments = self._arguments(name, node.expressions, scope)
        if not is_builtin:
            if len(arguments) == 1 and name in dict(self.environment.fields_of(arguments[0].type) or ()):
                return self.field_of(arguments[0], name)
            self.findings.gap("user_function", f"{dotted(*parts)}() is not built in, and may read tables")
            return computed(name.upper(), [*arguments, UNKNOWN])
        data_type = result_type(self.environment.dialect, name, _types(arguments))
        if name in self.builtins.aggregates:
            return Value(inputs_of(arguments), "aggregation", name.upper(), data_type)
        return computed(name.upper(), arguments, data_type)

    def is_builtin(self, parts: list[str]) -> bool:
        if len(parts) == 1:
            return parts[0] in self.builtins.functions or parts[0] in self.notes.functions
        return parts[-2] in (*SYSTEM_SCHEMAS, "builtin") and parts[-1] in self.builtins.functions

    def _as_column(self, parts: list[str], arguments: list[exp.Expr], scope: Scope) -> Value | None:
        """PostgreSQL reads `a(t)` as `t.a`."""
        if len(arguments) != 1 or type(arguments[0]) is not exp.Column or self.is_builtin(parts):
            return None
        item = self.relation_named(parts_of(arguments[0]), scope)
        fields = item.named(parts[0]) if item and len(parts) == 1 else ()
        return self.read(fields[0].value) if fields else None

    def _arguments(self, function: str, nodes: list[exp.Expr], scope: Scope) -> list[Value]:
        found: list[Value] = []
        for node in nodes:
            is_lambda = placeholder_of(node) == Placeholder.LAMBDA
            found.append(self._lambda(function, node, scope, found) if is_lambda else self.value(node, scope))
        return found

    def _lambda(self, function: str, node: exp.Expr, scope: Scope, earlier: list[Value]) -> Value:
        *parameters, body = node.expressions
        types = lambda_parameters(self.environment.dialect, function, _types(earlier), len(parameters))
        fields = [Field(parts_of(each)[0], Value(type=known)) for each, known in zip(parameters, types, strict=True)]
        return self.value(body, Scope([FromItem(None, fields)], scope))

    def _window_function(self, node: exp.Expr, scope: Scope) -> Value:
        function = node.this
        if placeholder_of(function) == Placeholder.MEASURE:
            return self._measure(parts_of(function.expressions[0])[0], self.window(node, scope))
        result = self.call(function, scope)
        inputs = inputs_of([result, *self.window(node, scope).keys])
        return Value(inputs, "window", parts_of(function)[-1].upper(), result.type)

    def _measure(self, name: str, window: Window) -> Value:
        measure = next((each.value for each in window.measures if each.name == name), None)
        if measure is None:
            return self.unknown("unknown_column", f"the window has no measure called {name}")
        return Value(inputs_of([measure, *window.keys]), "window", measure.transformation, measure.type)

    def window(self, node: exp.Expr, scope: Scope) -> Window:
        window = self._named_window(parts_of(base)[0], scope) if (base := node.args.get("alias")) else Window([], [])
        keys, measures = list(window.keys), window.measures
        for key in node.args["partition_by"]:
            if placeholder_of(key) == Placeholder.PATTERN:
                conditions, measures = self._window_pattern(key, scope)
                keys += conditions
            else:
                keys.append(self.value(key, scope))
        return Window(keys, measures)

    def _window_pattern(self, pattern: exp.Expr, scope: Scope) -> Window:
        """In `OVER (... PATTERN (up+) DEFINE up AS a > b)`, DEFINE drops no row. It shapes the frame, as a key does."""
        measures, definitions, variables = pattern.expressions
        scope = self.pattern_scope(variables, scope)
        return Window(
            [self.value(each.expressions[0], scope) for each in definitions.expressions],
            [Field(parts_of(each.args["alias"])[0], self.value(each.this, scope)) for each in measures.expressions],
        )

    def pattern_scope(self, variables: exp.Expr, scope: Scope) -> Scope:
        """With `PATTERN (up+)`, `up.price` is the input's column, and the `up` in `classifier(up)` is a constant."""
        labels = dict.fromkeys(parts_of(variable)[0] for variable in variables.expressions)
        items = [*scope.items, *(FromItem(label, scope.visible(), qualified_only=True) for label in labels)]
        return Scope(items, Scope([FromItem(None, [Field(label, CONSTANT) for label in labels])], scope.parent))

    def _named_window(self, name: str, scope: Scope) -> Window:
        named = next((level.windows[name] for level in scope.outwards() if name in level.windows), None)
        return named or Window([self.unknown("unknown_column", f"no window is called {name}")], [])

    def _placeholder(self, placeholder: str, node: exp.Expr, scope: Scope) -> Value:
        arguments = node.expressions
        match placeholder:
            case Placeholder.CAST:
                return computed("CAST", self.values(arguments, scope), self.notes.casts[span_of(node).first])
            case Placeholder.COLLATE:
                return self.value(arguments[0], scope)._replace(origin=None)
            case Placeholder.FIELD:
                return self._field(arguments[0], parts_of(arguments[1])[0], scope)
            case Placeholder.SUBSCRIPT | Placeholder.SLICE:
                return self._subscript(placeholder, arguments, scope)
            case Placeholder.ROW:
                fields = [each for argument in arguments for each in self.expanded(argument, scope)]
                names = [None if self.trino else f"f{at}" for at in range(1, len(fields) + 1)]
                members = tuple(map(TypeMember, names, [each.value.type for each in fields]))
                return computed("ROW", [each.value for each in fields], Type("row", members))
            case Placeholder.ARRAY:
                elements = self.values(arguments, scope)
                return computed("ARRAY", elements, array_of(common_type(_types(elements) or (SCALAR,))))
            case Placeholder.EXISTS:
                self.query(arguments[0], scope, in_exists=True)
                self.subquery_count += 1
                return Value(kind="derived", transformation="EXISTS")
            case Placeholder.OPERATOR:
                return CONSTANT
        return self.unknown("unsupported_syntax", f"{placeholder[1:]} is out of place")

    def _subscript(self, placeholder: str, arguments: list[exp.Expr], scope: Scope) -> Value:
        operands = self.values(arguments, scope)
        container = operands[0].type
        data_type = container if placeholder == Placeholder.SLICE else container and container.element
        return computed("SUBSCRIPT", operands, data_type)

    def _field(self, base: exp.Expr, name: str, scope: Scope) -> Value:
        item = self._relation_in(base, scope)
        if item and name != STAR and (column := self.column_of(item, name)) is not None:
            return self.read(column)
        value = self.value(base, scope)
        return value if name == STAR else self.field_of(value, name)

    def _relation_in(self, node: exp.Expr, scope: Scope) -> FromItem | None:
        node = unwrap(node)
        return self.relation_named(parts_of(node), scope) if type(node) is exp.Column else None

    def expanded(self, node: exp.Expr, scope: Scope) -> list[Field]:
        """The fields of a star, or else the one value of any other expression."""
        return self.starred(node, scope) or [Field(None, self.value(node, scope))]

    def starred(self, node: exp.Expr, scope: Scope, *, reading: bool = True) -> list[Field] | None:
        """What `*`, `t.*` or `(value).*` stands for; None for any other expression."""
        node = unwrap(node)
        if type(node) is exp.Column and (parts := parts_of(node))[-1] == STAR:
            return self.star(parts[:-1], scope, reading=reading)
        if placeholder_of(node) != Placeholder.FIELD or parts_of(node.expressions[1]) != [STAR]:
            return None
        base = unwrap(node.expressions[0])
        if self._relation_in(base, scope):
            return self.star([part for part in parts_of(base) if part != STAR], scope)
        value = self.value(base, scope)
        if names := self.out_columns(base):
            return [Field(name, value._replace(type=None)) for name in names]
        return self.expand(value)

    def out_columns(self, node: exp.Expr) -> list[str] | None:
        parts = parts_of(node) if type(node) is exp.Anonymous and not placeholder_of(node) else None
        return self.builtins.out_columns.get(parts[-1]) if parts and self.is_builtin(parts) else None


def _types(values: Sequence[Value]) -> tuple[Type | None, ...]:
    return tuple([each.type for each in values])


def _children(node: exp.Expr) -> list[exp.Expr]:
    children = []
    for child in node.args.values():
        if isinstance(child, list):
            children += child
        elif child is not None and not isinstance(child, bool):
            children.append(child)
    return children
