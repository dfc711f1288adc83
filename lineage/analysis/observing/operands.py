"""A resolver that also notes where values meet whose types do not go together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from sqlglot import exp
from typing_extensions import override

from lineage.analysis.effects.changes import RowChange
from lineage.analysis.environment import Environment
from lineage.analysis.findings import Findings
from lineage.analysis.observing.names import NameObserver
from lineage.analysis.observing.type_rules import BOOLEAN, TypeRules, string_in
from lineage.analysis.repair.placeholders import Placeholder, RepairNotes, parts_of, placeholder_of, span_of
from lineage.analysis.resolve.expressions import unwrap
from lineage.analysis.resolve.joins import _Condition, _Operand
from lineage.analysis.resolve.operators import OPERATORS, _children
from lineage.analysis.resolve.overloads import Given, Match, best
from lineage.analysis.resolve.scope import Scope
from lineage.analysis.resolve.targets import WriteTarget
from lineage.analysis.resolve.writes import StatementResolver
from lineage.analysis.types import Type, parse_type
from lineage.analysis.values import CONSTANT, Field, TextSpan, Value
from lineage.model.catalog import Relation
from lineage.model.names import dotted
from lineage.model.routines import Routine
from lineage.sqltext import parse_search_path

_TAKE_ONE_TYPE = frozenset({"coalesce", "greatest", "least", "nullif"})
_TAKE_A_SEQUENCE = frozenset({"currval", "nextval", "setval"})


def resolver_for(environment: Environment, notes: RepairNotes, findings: Findings) -> StatementResolver:
    """Those that it makes for views and subqueries are of its own class."""
    return (StatementResolver if environment.observations is None else OperandObserver)(environment, notes, findings)


class OperandObserver(NameObserver):
    @cached_property
    def _rules(self) -> TypeRules:
        return TypeRules(self.environment)

    @cached_property
    def _values_by_node(self) -> dict[int, Value]:
        return {}

    def _refuse(self, problem: str | None) -> None:
        if problem:
            self.fault("type", problem)

    def _value_at(self, node: exp.Expr) -> Value:
        return self._values_by_node.get(id(unwrap(node)), CONSTANT)

    @override
    def value(self, node: exp.Expr, scope: Scope) -> Value:
        """A string keeps its place in the text, since what it holds decides which types it can be read as."""
        value, node = super().value(node, scope), unwrap(node)
        if type(node) is exp.Literal and node.is_string and "start" in node.meta:
            value = value._replace(text=TextSpan(self.notes.source, *span_of(node)))
        self._values_by_node[id(node)] = value
        return value

    @override
    def operation(self, root: exp.Expr, scope: Scope) -> Value:
        """The analysis takes a chain of operators as one, so go over its links again, the innermost first."""
        result, links = super().operation(root, scope), [root]
        for link in links:
            links += (each for each in map(unwrap, _children(link)) if type(each) in OPERATORS)
        for link in reversed(links):
            self._values_by_node[id(link)] = self._linked(link)
        return result

    def _linked(self, link: exp.Expr) -> Value:
        children = [each for each in _children(link) if placeholder_of(each) != Placeholder.OPERATOR]
        operands = list(map(self._value_at, children))
        if placeholder_of(link.args.get("expression")) == Placeholder.OPERATOR:  # It only holds the left operand.
            return operands[0]
        name = self.operator_name(link).removeprefix("NOT ")
        if not self._overloads(link):
            self._refuse(self._rules.operation(name, operands))
        return Value(kind="derived", type=self._rules.result(name, operands))

    @override
    def _equality(self, a: _Operand, b: _Operand, join_type: str) -> bool:
        self._refuse(self._rules.operation("=", [a.value, b.value]))
        return super()._equality(a, b, join_type)

    @override
    def _merged_column(self, name: str, sides: tuple[Scope, Scope], join_type: str) -> Value:
        self._refuse(self._rules.operation("=", [field.value for side in sides for _, field in side.matches(name)]))
        return super()._merged_column(name, sides, join_type)

    @override
    def _condition(self, node: exp.Expr, scope: Scope, join_type: str | None) -> _Condition:
        condition, terms = super()._condition(node, scope, join_type), [unwrap(node.expressions[0])]
        for term in terms:
            if type(term) in (exp.And, exp.Or):
                terms += map(unwrap, _children(term))
            elif type(term) is exp.Column:
                self._refuse(self._rules.operation("AND", [self._value_at(term), Value(type=BOOLEAN)]))
        return condition

    @override
    def _case(self, node: exp.Expr, scope: Scope) -> Value:
        result, branches = super()._case(node, scope), node.args["ifs"]
        tests = [self._value_at(each) for each in (node.this, *(branch.this for branch in branches)) if each]
        self._refuse(self._rules.operation("=" if node.this else "AND", tests))
        results = (*(branch.args["true"] for branch in branches), node.args.get("default"))
        self._refuse(self._rules.union("CASE", [self._value_at(each) for each in results if each]))
        return result

    @override
    def _combined(self, branches: list[list[Field]]) -> list[Field]:
        if len(set(map(len, branches))) == 1:
            for column in zip(*branches, strict=True):
                self._refuse(self._rules.union("a set operation", [each.value for each in column]))
        return super()._combined(branches)

    @override
    def _cast(self, value: Value, data_type: Type) -> Value:
        self.seen.types.add((data_type.element or data_type).name)
        self._refuse(self._rules.cast(value, data_type))
        return super()._cast(value, data_type)

    @override
    def assign(self, target: WriteTarget, change: RowChange, column: str, value: Value) -> None:
        if known := target.item.named(column):
            self._refuse(self._rules.assignment(value, known[0].value.type, dotted(target.write.table.name, column)))
        super().assign(target, change, column, value)

    @override
    def defining_query(self, view: Relation, *, in_view: bool = True) -> list[Field]:
        fields = super().defining_query(view, in_view=in_view)
        for each, (name, declared) in zip(fields, view.columns.items() if self.trino else (), strict=False):
            self._refuse(
                self._rules.assignment(each.value, parse_type(declared, "trino"), dotted(view.name.name, name))
            )
        return fields

    @override
    def _builtin(self, node: exp.Expr, arguments: list[Value], scope: Scope) -> Value:
        parts = parts_of(node)
        if not self.is_builtin(parts):
            self.fault("routine", f"no function {dotted(*parts)}() takes these arguments")
        elif parts[-1] in _TAKE_ONE_TYPE:
            self._refuse(self._rules.union(f"{parts[-1]}()", arguments))
        elif parts[-1] in _TAKE_A_SEQUENCE and arguments and (name := string_in(arguments[0])):
            self._note_sequence(parse_search_path(name.replace(".", ",")))
        else:
            self._refuse(self._rules.call(parts[-1], arguments))
        return super()._builtin(node, arguments, scope)

    def _note_sequence(self, parts: tuple[str, ...]) -> None:
        if 0 < len(parts) < 4 and self.environment.find(parts) is None:
            self.fault("relation", "a sequence that it names does not exist")

    @override
    def _choose(self, routines: list[Routine], given: Sequence[Given], *, is_builtin: bool = False) -> list[Match]:
        matches = super()._choose(routines, given, is_builtin=is_builtin)
        if matches and not is_builtin:
            name = matches[0].routine.name.name
            wanted = [tuple(match.routine.arguments[at].type for at in match.places) for match in matches]
            if not best(matches, given, self.environment):
                self.fault("routine", f"no function {dotted(name)}() takes these arguments")
            elif len({tuple(parse_type(each, "postgres") for each in types) for types in wanted}) < len(matches):
                self.fault("routine", f"{dotted(name)}() could be more than one function")
        return matches
