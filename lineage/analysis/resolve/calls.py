"""Calls of functions and procedures: the engine's own, and those that the catalog describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from lineage.analysis.builtins import SYSTEM_SCHEMAS
from lineage.analysis.constants import ANY, Constants, one_of
from lineage.analysis.errors import Opaque
from lineage.analysis.invocation import Passed
from lineage.analysis.repair.keywords import words
from lineage.analysis.repair.placeholders import Placeholder, WrittenCall, parts_of, placeholder_of, span_of
from lineage.analysis.resolve.extensions import is_pure
from lineage.analysis.resolve.overloads import Given, Match, best, matched
from lineage.analysis.resolve.results import lambda_parameters, result_type
from lineage.analysis.resolve.scope import FromItem, Scope
from lineage.analysis.resolve.strings import StringResolver, is_crosstab, query_position
from lineage.analysis.tokens import STRING, Node
from lineage.analysis.values import (
    UNKNOWN,
    Field,
    Value,
    carrying,
    computed,
    either,
    inputs_of,
    parts_read,
    types_of,
    used_only,
)
from lineage.model.analysis import SettingChange
from lineage.model.names import dotted
from lineage.model.routines import BUILT_IN, Routine
from lineage.session.settings import DECIDE_LINEAGE

# Their result is one of the rows that they are given, or an array of them.
_PASS_ROWS = frozenset({"array_agg", "array_append", "array_cat", "array_prepend", "coalesce", "unnest"})
# Each field of their result is that of their first argument, unless the second one replaces it.
_FILL_ROWS = frozenset({"json_populate_record", "jsonb_populate_record"})
_COUNTS = frozenset({"approx_distinct", "count", "count_if", "regr_count"})
_AGGREGATE_THEIR_ORDER = frozenset({"mode", "percentile_cont", "percentile_disc"})
_GIVE_SETS = words(
    """generate_series generate_subscripts json_array_elements json_array_elements_text json_each json_each_text
    json_object_keys jsonb_array_elements jsonb_array_elements_text jsonb_each jsonb_each_text jsonb_object_keys
    jsonb_path_query regexp_matches regexp_split_to_table string_to_table unnest"""
)


class Output(NamedTuple):
    """What a procedure gives back for one of its arguments."""

    field: Field
    argument: list[Node] | None  # as the call wrote it


class CallResolver(StringResolver):
    @cached_property
    def result_names(self) -> dict[int, str | None]:
        """For each call of a user's function, by the id of its node: the name of its only OUT argument, if any."""
        return {}

    def call(self, node: exp.Expr, scope: Scope) -> Value:
        parts = parts_of(node)
        if (column := self._as_column(parts, node.expressions, scope)) is not None:
            return column
        if self.trino and len(parts) > 1 and self.names_column(parts[:-1], scope):  # `name.upper()`
            return self.method(parts[-1], self.column(parts[:-1], scope), node.expressions, scope)
        if not self.has_routines(parts):
            return self._builtin(node, self._arguments(parts[-1], node.expressions, scope), scope)
        with self.keeping_fields():
            arguments = self._arguments(parts[-1], node.expressions, scope)
        return self._user_call(node, arguments, scope)

    def method(self, name: str, receiver: Value, arguments: list[exp.Expr], scope: Scope) -> Value:
        """Trino's `value.name(...)`. Only its own types have methods."""
        return computed(name.upper(), [receiver, *self._arguments(name, arguments, scope)])

    @contextmanager
    def keeping_fields(self) -> Iterator[None]:
        before, self.keeps_fields = self.keeps_fields, True
        try:
            yield
        finally:
            self.keeps_fields = before

    def _routines(self, parts: Sequence[str]) -> list[Routine]:
        """Those on the search path. One hides a later one with the same types."""
        if self.trino:
            return self.environment.inline_routines.get(parts[0], []) if len(parts) == 1 else []
        found: dict[tuple[str, ...], Routine] = {}
        for name in self.environment.routine_candidates(parts):
            for routine in self.environment.logic.routines(name):
                found.setdefault(routine.signature.types, routine)
        return list(found.values())

    def has_routines(self, parts: Sequence[str]) -> bool:
        return any(each.extension != BUILT_IN for each in self._routines(parts))

    def is_builtin(self, parts: list[str]) -> bool:
        return parts[-1] in self.builtins.functions and (len(parts) == 1 or parts[-2] in (*SYSTEM_SCHEMAS, "builtin"))

    def _builtin(self, node: exp.Expr, arguments: list[Value], scope: Scope) -> Value:
        parts = parts_of(node)
        name = parts[-1]
        if not self.is_builtin(parts):
            if len(arguments) == 1 and name in dict(self.environment.fields_of(arguments[0].type) or ()):
                return self.field_of(arguments[0], name)
            self.findings.gap("user_function", f"{dotted(*parts)}() is not built in, and may read tables")
            return computed(name.upper(), [*arguments, UNKNOWN])
        data_type = result_type(self.environment.dialect, name, types_of(arguments))
        operands = self.implicitly_cast(arguments)
        if not self.trino:
            operands = [*operands, *self._beyond_arguments(node, arguments, scope)]
        if name in self.builtins.aggregates:
            given = self._aggregated(node, operands)
            counted = used_only(given, arranging=operands[len(given) :])
            result = Value(inputs_of(operands), "aggregation", name.upper(), data_type, used_only=counted)
            result = result._replace(parts=parts_read(operands))
        else:
            result = computed(name.upper(), operands, data_type)
        rows = arguments[:1] if name == "array_agg" or name in _FILL_ROWS else arguments
        return carrying(result, rows, arguments[len(rows) :]) if name in _PASS_ROWS or name in _FILL_ROWS else result

    def _aggregated(self, node: exp.Expr, operands: list[Value]) -> list[Value]:
        """Those whose values reach an aggregate's result. What follows its arguments is from ORDER BY or FILTER."""
        name, written = parts_of(node)[-1], self._written(node)
        if name in _COUNTS:
            return []
        has_plain_arguments = written and written.arguments and name not in _AGGREGATE_THEIR_ORDER
        return operands[: len(written.arguments)] if written and has_plain_arguments else operands

    def _beyond_arguments(self, node: exp.Expr, arguments: list[Value], scope: Scope) -> list[Value]:
        name = parts_of(node)[-1]
        if name in _GIVE_SETS:
            self.decide_rows(arguments, scope)
        elif (position := query_position(name, len(arguments))) is not None:
            return [self.queried(name, self._constants_at(node, position, scope))]
        elif name in ("set_config", "current_setting") and scope.variables:
            return [self._setting(node, arguments[1] if name == "set_config" and arguments[1:] else None, scope)]
        return []

    def _setting(self, node: exp.Expr, stored: Value | None, scope: Scope) -> Value:
        """One routine may hand data to another, or to a trigger, through `set_config` and `current_setting`."""
        names = self._constants_at(node, 0, scope)
        if stored is not None:
            is_local = self._constants_at(node, 2, scope) == (True,)
            changed = (name.lower() for name in names if isinstance(name, str) and name.lower() in DECIDE_LINEAGE)
            self.findings.inferred.settings.update(dict.fromkeys(SettingChange(name, is_local) for name in changed))
        return self.environment.bodies.setting(names, stored, self.findings)

    def _constants_at(self, node: exp.Expr, position: int, scope: Scope) -> Constants:
        written = self._written(node)
        listed = written.arguments[position:] if written else []
        return self.constants(listed[0].nodes, scope) if listed and listed[0].name in (None, "query") else ANY

    def _written(self, node: exp.Expr) -> WrittenCall | None:
        return self.notes.calls.get(span_of(node).first) if "start" in node.meta else None

    def _given(self, node: exp.Expr, arguments: list[Value], scope: Scope, routines: list[Routine]) -> list[Given]:
        written = self._written(node)
        if not (written and written.arguments):  # `count(*)`, or a call with words between its arguments
            return [Given(each) for each in arguments] if routines[0].kind != "aggregate" else []
        uses_constants = not all(map(is_pure, routines))
        return [
            Given(
                value,
                self.constants(each.nodes, scope) if uses_constants else ANY,
                each.name,
                each.is_variadic,
                is_string=[node.key for node in each.nodes] == [STRING],
            )
            for each, value in zip(written.arguments, arguments, strict=False)
        ]

    def _choose(self, routines: list[Routine], given: Sequence[Given], *, is_builtin: bool = False) -> list[Match]:
        """The engine ran the statement, so if the types seem to rule out every routine, it is they that are wrong."""
        matches = [match for each in routines if (match := matched(each, given))]
        if len(matches) == 1 and not is_builtin:
            return matches
        return best(matches, given, self.environment) or ([] if is_builtin else matches)

    def _user_call(self, node: exp.Expr, arguments: list[Value], scope: Scope) -> Value:
        parts = parts_of(node)
        named, is_builtin = self._routines(parts), self.is_builtin(parts) and not self.trino
        routines = [each for each in named if each.kind != "procedure"]
        given = self._given(node, arguments, scope, named)
        matches = self._choose(routines, given, is_builtin=is_builtin)
        if not matches and len(given) < len(arguments):  # WITHIN GROUP gives an aggregate further arguments.
            given += map(Given, arguments[len(given) :])
            matches = self._choose(routines, given, is_builtin=is_builtin)
        own = [match for match in matches if match.routine.extension != BUILT_IN]
        results = [self._result(match, given, arguments[len(given) :]) for match in own]
        # Where the catalog does not list the engine's overloads, one of them may be the one that is meant.
        is_unlisted = is_builtin and all(each.extension != BUILT_IN for each in named)
        if not own or len(own) < len(matches) or is_unlisted:
            results.append(Passed(self._builtin(node, arguments, scope)))
        else:
            self.result_names[id(node)] = _only_output(own[0].routine)
        if written := self._written(node):
            self.findings.results[id(written.brackets)] = one_of(
                each for result in results for each in result.constants
            )
        return self._united(parts, [each.value for each in results])

    def _result(self, match: Match, given: Sequence[Given], others: Sequence[Value]) -> Passed:
        return (
            Passed(self.crosstab(match.routine, given))
            if is_crosstab(match.routine)
            else self.invoke(match, given, others)
        )

    def _united(self, parts: list[str], results: list[Value]) -> Value:
        if len(results) == 1:
            return results[0]
        shapes = {tuple(each.name for each in self.environment.fields_of(result.type) or ()) for result in results}
        if len(shapes) > 1:
            self.findings.gap("unknown_columns", f"which of the functions {dotted(*parts)}() is meant is not known")
        united = either(results)
        return united if len(set(types_of(results))) == 1 or united.members else united._replace(type=None)

    def call_on_row(self, name: str, row: Callable[[], Value]) -> Value | None:
        routines = [each for each in self._routines([name]) if each.kind == "function" and each.extension != BUILT_IN]
        if not routines:
            return None
        with self.keeping_fields():
            given = [Given(row())]
        results = [self.invoke(match, given).value for match in self._choose(routines, given, is_builtin=True)]
        return self._united([name], results) if results else None

    def procedure(self, node: exp.Expr, scope: Scope) -> list[Output]:
        parts, written = parts_of(node), self._written(node)
        with self.keeping_fields():
            arguments = self.values(node.expressions, scope)
        routines = [each for each in self._routines(parts) if each.kind == "procedure"]
        given = self._given(node, arguments, scope, routines) if routines else []
        if not (matches := self._choose(routines, given)):
            raise Opaque("procedure", f"the catalog has no procedure {dotted(*parts)}() that takes these arguments")
        row = self._united(parts, [self.invoke(match, given).value for match in matches])
        places = [at for at, each in enumerate(matches[0].routine.arguments) if each.is_output]
        nodes = dict(
            zip(matches[0].places, [each.nodes for each in written.arguments] if written else [], strict=False)
        )
        return [
            Output(field, nodes.get(at)) for at, field in zip(places, self.expand(row) if places else [], strict=False)
        ]

    def _as_column(self, parts: list[str], arguments: list[exp.Expr], scope: Scope) -> Value | None:
        """PostgreSQL reads `a(t)` as `t.a`, unless there is such a function."""
        if len(arguments) != 1 or type(arguments[0]) is not exp.Column or self.is_builtin(parts):
            return None
        item = self.relation_named(parts_of(arguments[0]), scope)
        fields = item.named(parts[0]) if item and len(parts) == 1 else ()
        return self.read(fields[0].value) if fields and not self.has_routines(parts) else None

    def _arguments(self, function: str, nodes: list[exp.Expr], scope: Scope) -> list[Value]:
        found: list[Value] = []
        for node in nodes:
            is_lambda = placeholder_of(node) == Placeholder.LAMBDA
            found.append(self._lambda(function, node, scope, found) if is_lambda else self.value(node, scope))
        return found

    def _lambda(self, function: str, node: exp.Expr, scope: Scope, earlier: list[Value]) -> Value:
        *parameters, body = node.expressions
        types = lambda_parameters(self.environment.dialect, function, types_of(earlier), len(parameters))
        fields = [Field(parts_of(each)[0], Value(type=known)) for each, known in zip(parameters, types, strict=True)]
        return self.value(body, Scope([FromItem(None, fields)], scope))

    def out_columns(self, node: exp.Expr) -> list[str] | None:
        """Of a built-in function. They differ between versions, so the server's own word comes first."""
        parts = parts_of(node) if type(node) is exp.Anonymous and not placeholder_of(node) else None
        if not parts or not self.is_builtin(parts) or id(node) in self.result_names:
            return None
        known = self.builtins.out_columns.get(parts[-1])
        listed = {tuple(_output_names(each)) for each in self._routines(parts) if each.extension == BUILT_IN}
        return list(listed.pop()) or known if len(listed) == 1 else known


def _output_names(routine: Routine) -> list[str]:
    outputs = (each for each in routine.arguments if each.is_output)
    return [each.name or f"column{at}" for at, each in enumerate(outputs, 1)]


def _only_output(routine: Routine) -> str | None:
    outputs = [each for each in routine.arguments if each.is_output]
    return outputs[0].name if len(outputs) == 1 else None
