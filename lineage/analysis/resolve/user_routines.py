"""One call of a routine that the catalog describes: its arguments in order, and then its body or its kind's rule."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import reduce

from sqlglot import exp

from lineage.analysis.constants import ANY, NOT_KNOWN, Array, Constants, field_of, one_of
from lineage.analysis.errors import Opaque
from lineage.analysis.findings import Followed
from lineage.analysis.folding import fold
from lineage.analysis.invocation import Passed
from lineage.analysis.parse import parse_expression
from lineage.analysis.repair.placeholders import span_of
from lineage.analysis.resolve.columns import ColumnResolver
from lineage.analysis.resolve.extensions import is_pure
from lineage.analysis.resolve.overloads import Fit, Given, Match, fit
from lineage.analysis.resolve.results import literal_type
from lineage.analysis.resolve.scope import Scope
from lineage.analysis.signatures import CallTypes, coerced
from lineage.analysis.tokens import NUMBER, STRING, Node, NodeCursor, SqlText
from lineage.analysis.types import SCALAR, Type, array_of, common_type, is_common, parse_type
from lineage.analysis.values import (
    CONSTANT,
    Field,
    Value,
    carrying,
    computed,
    either,
    inputs_of,
    row_of,
    types_of,
)
from lineage.model.catalog import ColumnRole
from lineage.model.names import dotted
from lineage.model.routines import Argument, Cast, CastContext, Routine, Signature

_CONTEXTS: tuple[CastContext, ...] = ("implicit", "assignment", "explicit")  # Each also allows those before it.


class UserRoutineResolver(ColumnResolver):
    @abstractmethod
    def query(self, node: exp.Expr, outer: Scope, *, in_exists: bool = False) -> list[Field]: ...

    @abstractmethod
    def value(self, node: exp.Expr, scope: Scope) -> Value: ...

    @abstractmethod
    def labelled(self, expression: exp.Expr, alias: exp.Expr, scope: Scope) -> Value: ...

    def values(self, nodes: Sequence[exp.Expr], scope: Scope) -> list[Value]:
        return [self.value(node, scope) for node in nodes]

    def expression(self, nodes: list[Node], source: SqlText, scope: Scope) -> Value:
        """The value of an expression that is still tokens. Most of those in a body only name a variable."""
        cursor = NodeCursor(nodes, source)
        parts = cursor.qualified_name() if cursor.node.name else []
        if parts and cursor.done and self.variable(parts, scope):
            return self.column(parts, scope)
        if len(nodes) == 1 and cursor.key in (STRING, NUMBER, "NULL", "TRUE", "FALSE"):
            return Value(type=literal_type(cursor.node.text if cursor.key == NUMBER else ""))
        tree, notes = parse_expression(nodes, source)
        resolver = type(self)(self.environment, notes, self.findings, in_view=self.in_view)
        item, *others = tree.expressions or [tree]
        if type(item) is exp.Alias and not others and span_of(item.args["alias"]).last == nodes[-1].last:
            return resolver.labelled(item.this, item.args["alias"], scope)
        fields = resolver.query(tree, scope)  # PL/pgSQL allows clauses, as in `total := sum(a) FROM t`.
        return fields[0].value if len(fields) == 1 else row_of(fields)

    def constants(self, nodes: list[Node], scope: Scope) -> Constants:
        return fold(nodes, self.notes.source, _Surroundings(self, scope))

    def decide_rows(self, values: Sequence[Value], scope: Scope, role: ColumnRole = "filter") -> None:
        """A routine may use no more of a query than how many rows it gives.

        In `FOR x IN SELECT unnest(a) LOOP n := n + 1`, `n` has no input, and yet `a` decides it. Outside a
        routine, such columns get their role only if the statement turns out to run some definition.
        """
        columns = inputs_of(map(self.compared, values) if role == "group" else values)
        if scope.variables:
            self.findings.use(role, columns)
        else:
            self.findings.row_deciders.update(dict.fromkeys((role, column) for column in columns))

    def compared(self, key: Value) -> Value:
        """A key to sort or group by, with all that a user's operator class reads to compare two of them."""
        if self.trino or key.type in (None, SCALAR) or (key.type and is_common(key.type) and not key.type.members):
            return key
        database = self.environment.logic.database(self.environment.database or "")
        comparisons = (
            [each for each in database.comparisons if not self.reads_nothing(each.function)] if database else []
        )
        results = [
            self.apply(comparison.function, [part, part])
            for comparison in comparisons
            for part in self._parts(key)
            if self._fit(part, comparison.type) == Fit.EXACT
        ]
        return key._replace(inputs=inputs_of([key, *results]))

    def _parts(self, value: Value) -> list[Value]:
        """Arrays and rows are compared by what they hold."""
        parts = [value]
        for part in parts:
            self.findings.spend(1)
            members = (part.type and part.type.members) or self.environment.fields_of(part.type) or ()
            parts += [part._replace(type=member.type, members=None) for member in members]
        return parts

    def invoke(self, match: Match, given: Sequence[Given], others: Sequence[Value] = ()) -> Passed:
        """`others` are an aggregate's keys and condition."""
        routine, arguments = match.routine, self._in_order(match, given)
        if routine.kind == "aggregate":
            return Passed(self._aggregate(routine, [each.value for each in arguments], others))
        return self._run(routine, arguments)

    def any_call(self, routine: Routine) -> list[Field]:
        """The columns of the result, when nothing is known of the arguments."""
        places = [at for at, each in enumerate(routine.arguments) if each.is_input]
        value = self.invoke(Match(routine, places, spreads=False), [Given(Value(kind="derived"))] * len(places)).value
        if value.members is not None or self.environment.fields_of(value.type) is not None:
            return self.expand(value)
        outputs = [each.name for each in routine.arguments if each.is_output]
        return [] if routine.result == "void" else [Field(next(iter(outputs), None) or routine.name.name, value)]

    def _in_order(self, match: Match, given: Sequence[Given]) -> list[Passed]:
        found = []
        for at, argument in enumerate(match.routine.arguments):
            own = [each for each, place in zip(given, match.places, strict=True) if place == at]
            if not argument.is_input:
                continue
            if not own:
                found.append(Passed(self._default(match.routine, argument)))
            elif argument.mode == "variadic" and match.spreads:
                found.append(_as_array(own))
            else:
                wanted = parse_type(argument.type, self.environment.dialect)
                found.append(Passed(self.cast(own[0].value, wanted, "implicit"), own[0].constants))
        return found

    def _default(self, routine: Routine, argument: Argument) -> Value:
        try:
            source = SqlText(argument.default or "", self.environment.dialect)
            return self.expression(source.cursor().nodes, source, Scope([], None))
        except Opaque:
            return self.unknown("user_function", f"a default of {routine.signature} could not be read")

    def _run(self, routine: Routine, arguments: Sequence[Passed]) -> Passed:
        if not is_pure(routine):
            return self.environment.bodies.call(routine, arguments, self.environment, self.findings)
        values = [each.value for each in arguments]
        if routine.returns_set:  # In `SELECT id, each(tags)`, the tags decide how often an id comes.
            self.findings.use("filter", inputs_of(values))
        data_type = CallTypes(routine, values, self.environment.dialect).result
        return Passed(computed(routine.name.name.upper(), values, data_type))

    def _aggregate(self, routine: Routine, arguments: list[Value], others: Sequence[Value]) -> Value:
        types, name = CallTypes(routine, arguments, self.environment.dialect), routine.name.name.upper()
        result = computed(name, arguments) if is_pure(routine) else self._folded_rows(routine, types, arguments)
        aggregated = Value(inputs_of([result, *others]), "aggregation", name, types.result)
        return coerced(carrying(aggregated, [result], others), types.result, self.environment)

    def _folded_rows(self, routine: Routine, types: CallTypes, arguments: list[Value]) -> Value:
        """Pass the state through the transition function until it gains nothing, and then through the final one."""
        if routine.transition is None:
            gap = self.unknown("user_function", f"the catalog does not say what {routine.signature} computes")
            return computed(None, [*arguments, gap])
        self.findings.follow(Followed("function", dotted(*routine.name[1:])))
        self.findings.inferred.routines.setdefault(routine.signature, set())
        state_type = types.of(routine.state_type or "")
        state, before = Value(type=state_type), None
        while state != before:
            before = state
            state = coerced(
                either((state, self.apply(routine.transition, [state, *arguments]))), state_type, self.environment
            )
            self.findings.spend(1)
        return self.apply(routine.final, [state, *arguments]) if routine.final else state

    def routine_of(self, signature: Signature) -> Routine | None:
        """None for one of the engine's own, and for one that is not known."""
        return next(
            (each for each in self.environment.logic.routines(signature.name) if each.signature == signature), None
        )

    def reads_nothing(self, signature: Signature) -> bool:
        routine = self.routine_of(signature)
        return is_pure(routine) if routine else signature.name.schema == "pg_catalog"

    def apply(self, signature: Signature, arguments: Sequence[Value]) -> Value:
        """Call the function behind an aggregate, an operator or a cast."""
        count = len(signature.types)
        if routine := self.routine_of(signature):
            if len(arguments) > count > 1:  # The direct arguments of an ordered-set aggregate come among the others.
                arguments = [arguments[0], *[either(arguments[1:])] * (count - 1)]
            return self._run(routine, [Passed(each) for each in (*arguments, *[CONSTANT] * count)[:count]]).value
        if signature.name.schema != "pg_catalog":
            arguments = [*arguments, self.unknown("user_function", f"the catalog has no function {signature}")]
        return computed(signature.name.name.upper(), arguments)

    def cast(self, value: Value, data_type: Type | None, context: CastContext) -> Value:
        """A value after the function of a user's cast to this type, if one may apply; else the value itself."""
        if data_type is None or value.type == data_type or (value.type == SCALAR and not value.inputs):
            return value
        if value.type and value.type.name == data_type.name == "array":
            element = value._replace(type=value.type.element)
            converted = self.cast(element, data_type.element, context)
            return value if converted is element else converted._replace(type=data_type)
        wanted, results = Value(type=data_type), []
        for cast in self._casts(context):
            if self._fit(wanted, cast.target) == Fit.EXACT and (fits := self._fit(value, cast.source)):
                if fits == Fit.EXACT:
                    return self.apply(cast.function, [value])
                if value.type in (None, SCALAR):
                    results.append(self.apply(cast.function, [value]))
        return either([value, *results]) if results else value

    def implicitly_cast(self, values: list[Value]) -> list[Value]:
        """What a built-in function or operator may be given, once a user's implicit casts have been applied."""
        if all(each.type is None or not each.type.qualifier for each in values):
            return values
        casts = self._casts("implicit")
        pairs = [(cast, each) for cast in casts for each in values if self._fit(each, cast.source) == Fit.EXACT]
        return [*values, *(self.apply(cast.function, [each]) for cast, each in pairs)]

    def _casts(self, context: CastContext) -> list[Cast]:
        database = None if self.trino else self.environment.logic.database(self.environment.database or "")
        allowed = _CONTEXTS[: _CONTEXTS.index(context) + 1]
        casts = database.casts if database else ()
        return [each for each in casts if each.context in allowed and not self.reads_nothing(each.function)]

    def _fit(self, value: Value, declared: str) -> Fit:
        return fit(value, parse_type(declared, self.environment.dialect), self.environment)


class _Surroundings:
    def __init__(self, resolver: UserRoutineResolver, scope: Scope) -> None:
        self._resolver = resolver
        self._scope = scope

    def constants_of(self, parts: list[str]) -> Constants:
        variable = self._resolver.variable(parts, self._scope)
        return one_of(reduce(field_of, variable.fields, each) for each in variable.constants) if variable else ANY

    def result_of(self, bracket: Node) -> Constants:
        return self._resolver.findings.results.get(id(bracket), ANY)

    def value_of(self, nodes: list[Node]) -> Value:
        return self._resolver.expression(nodes, self._resolver.notes.source, self._scope)

    def met_masked_literal(self) -> None:
        if not self._resolver.in_view:
            self._resolver.findings.inferred.met_masked_literal = True


def _as_array(elements: list[Given]) -> Passed:
    values = [each.value for each in elements]
    array = carrying(computed("ARRAY", values, array_of(common_type(types_of(values)))), values)
    is_known = all(len(each.constants) == 1 and each.constants[0] is not NOT_KNOWN for each in elements)
    return Passed(array, (Array(tuple(each.constants[0] for each in elements)),) if is_known else ANY)
