"""The inputs and the transformation of an expression."""

from __future__ import annotations

from sqlglot import exp

from lineage.analysis.repair.placeholders import STAR, Placeholder, parts_of, placeholder_of, span_of
from lineage.analysis.resolve.operators import OPERATORS, OperatorResolver
from lineage.analysis.resolve.results import literal_type
from lineage.analysis.resolve.scope import FromItem, Scope, Window
from lineage.analysis.signatures import coerced
from lineage.analysis.types import SCALAR, STRINGS, Type, array_of, common_type
from lineage.analysis.values import (
    CONSTANT,
    Field,
    Value,
    carrying,
    computed,
    inputs_of,
    narrowed,
    parts_read,
    row_type,
    types_of,
    used_only,
)


def unwrap(node: exp.Expr) -> exp.Expr:
    while type(node) is exp.Paren:
        node = node.this
    return node


class ExpressionResolver(OperatorResolver):
    def value(self, node: exp.Expr, scope: Scope) -> Value:
        self.findings.spend(1)
        node = unwrap(node)
        kind = type(node)
        if kind is exp.Column:
            return self._reference(parts_of(node), scope)
        if kind is exp.Literal:
            return Value(type=literal_type(node.this))
        if kind in OPERATORS:
            return self.operation(node, scope)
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

    def _reference(self, parts: list[str], scope: Scope) -> Value:
        if parts[-1] != STAR:
            return self.column(parts, scope)
        if self.trino:  # `count(up.*)` in MATCH_RECOGNIZE counts rows
            return CONSTANT
        fields = self.star(parts[:-1], scope)
        return self.row(fields, row_type(fields))

    def _case(self, node: exp.Expr, scope: Scope) -> Value:
        operands = [self.value(node.this, scope)] if node.this else []
        results = []
        for branch in node.args["ifs"]:
            operands += self.values((branch.this, branch.args["true"]), scope)
            results.append(operands[-1])
        if default := node.args.get("default"):
            operands.append(self.value(default, scope))
            results.append(operands[-1])
        conditions = [each for each in operands if each.members is None]
        return carrying(computed("CASE", operands, common_type(types_of(results))), results, conditions)

    def _subquery(self, node: exp.Expr, scope: Scope) -> Value:
        fields = self.query(node, scope)
        self.subqueries[id(node)] = fields
        self.subquery_count += 1
        if len(fields) == 1:
            return fields[0].value._replace(origin=None)
        return self.row(fields, row_type(fields))

    def _window_function(self, node: exp.Expr, scope: Scope) -> Value:
        function = node.this
        if placeholder_of(function) == Placeholder.MEASURE:
            return self._measure(parts_of(function.expressions[0])[0], self.window(node, scope))
        result = self.call(function, scope)
        keys, name = self.window(node, scope).keys, parts_of(function)[-1].upper()
        value = Value(inputs_of([result, *keys]), "window", name, result.type, used_only=used_only([result], keys))
        return value._replace(parts=parts_read([result, *keys]))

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
                keys.append(self.compared(self.value(key, scope)))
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
                return self._cast(self.value(arguments[0], scope), self.notes.casts[span_of(node).first])
            case Placeholder.COLLATE:
                return self.value(arguments[0], scope)._replace(origin=None)
            case Placeholder.FIELD:
                return self._field(arguments[0], parts_of(arguments[1])[0], scope)
            case Placeholder.SUBSCRIPT | Placeholder.SLICE:
                return self._subscript(placeholder, arguments, scope)
            case Placeholder.ROW:
                fields = self._row_fields(arguments, scope)
                return self.row(fields, row_type(fields))
            case Placeholder.METHOD:
                return self.method(parts_of(arguments[1])[0], self.value(arguments[0], scope), arguments[2:], scope)
            case Placeholder.ARRAY:
                elements = self.values(arguments, scope)
                data_type = array_of(common_type(types_of(elements) or (SCALAR,)))
                return carrying(computed("ARRAY", elements, data_type), elements)
            case Placeholder.EXISTS:
                self.query(arguments[0], scope, in_exists=True)
                self.subquery_count += 1
                return Value(kind="derived", transformation="EXISTS")
            case Placeholder.DEFAULT:
                return Value(type=SCALAR)  # `effects` adds what the default itself is made of.
            case Placeholder.OPERATOR:
                return CONSTANT
        return self.unknown("unsupported_syntax", f"{placeholder[1:]} is out of place")

    def _row_fields(self, arguments: list[exp.Expr], scope: Scope) -> list[Field]:
        """PostgreSQL numbers them. On Trino only an alias names one."""
        if self.trino:
            return [
                Field(parts_of(each.args["alias"])[0] or None, self.value(each.this, scope))
                if type(each) is exp.Alias
                else Field(None, self.value(each, scope))
                for each in arguments
            ]
        fields = [each for argument in arguments for each in self.expanded(argument, scope)]
        return [each._replace(name=f"f{at}") for at, each in enumerate(fields, 1)]

    def _subscript(self, placeholder: str, arguments: list[exp.Expr], scope: Scope) -> Value:
        operands = self.values(arguments, scope)
        container = operands[0].type
        data_type = container if placeholder == Placeholder.SLICE else container and container.element
        result = carrying(computed("SUBSCRIPT", operands, data_type), operands[:1], operands[1:])
        is_element = self.trino and container is not None and container.name != "row"
        return narrowed(result, operands[0], others=operands[1:]) if is_element else result

    def _cast(self, value: Value, data_type: Type) -> Value:
        value = self.cast(value, data_type, "explicit")
        if value.type is None or value.type.name in STRINGS:  # 'invalid input syntax for type date: "..."'
            self.findings.effects.quoted |= dict.fromkeys(value.inputs)
        return coerced(carrying(computed("CAST", [value], data_type), [value]), data_type, self.environment)

    def _field(self, base: exp.Expr, name: str, scope: Scope) -> Value:
        item = self._relation_in(base, scope)
        if item and name != STAR and (column := self.column_of(item, name)) is not None:
            return self.read(column)
        value = self.value(base, scope)
        if name == STAR:
            return value
        is_field = any(each.name == name for each in value.members or self.environment.fields_of(value.type) or ())
        return (None if is_field else self.call_on_row(name, lambda: value)) or self.field_of(value, name)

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
