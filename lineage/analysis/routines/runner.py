"""One call of a body: the environment that it runs in, recursion, and what happens when it cannot be followed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from lineage.analysis.constants import ANY, NOT_KNOWN, NULL, Constant, Constants, one_of
from lineage.analysis.environment import Environment
from lineage.analysis.errors import Opaque, too_complex
from lineage.analysis.findings import Findings, Followed
from lineage.analysis.invocation import Passed, TriggerCall, TriggerResult
from lineage.analysis.routines.arguments import bind_arguments, bind_trigger, held, trigger_rows
from lineage.analysis.routines.bodies import body_of
from lineage.analysis.routines.created import CreatedRelations
from lineage.analysis.routines.embedded import Activation, OverBudget, check_budget
from lineage.analysis.routines.interpreter import Interpreter
from lineage.analysis.routines.summaries import Summaries, Summary
from lineage.analysis.routines.syntax import Body
from lineage.analysis.routines.variables import Held
from lineage.analysis.signatures import CallTypes
from lineage.analysis.values import CONSTANT, UNKNOWN, Field, Value, computed, either, inputs_of, known_prefix
from lineage.model.names import TableName, dotted
from lineage.model.routines import Routine

MAX_CALL_DEPTH = 40
_CHARACTERS_A_STEP = 5
_BLOCK = TableName("", "", "")  # The body of a DO has no name.
_DECIDE_NAMES = ("search_path", "role", "session_authorization")

Binder = Callable[[Interpreter, Sequence[Held]], None]


class _Call(NamedTuple):
    routine: Routine
    bind: Binder
    via: str | None
    occasion: Hashable = None  # what tells it from other calls of the routine, apart from its arguments
    has_literals: bool = True


class Runner:
    """Follows bodies for one statement."""

    def __init__(self, search_path: tuple[str, ...]) -> None:
        self.created = CreatedRelations()
        self._search_path = search_path
        self._stack: list[Interpreter] = []
        self._summaries = Summaries(lambda: self.created.version)
        self._settings: dict[Constant, Value] = {}

    def call(
        self, routine: Routine, arguments: Sequence[Passed], environment: Environment, findings: Findings
    ) -> Passed:
        values, name = [each.value for each in arguments], routine.name.name.upper()
        call = _Call(
            routine,
            lambda interpreter, given: bind_arguments(interpreter, routine, given),
            _name(routine),
            has_literals=environment.dialect == "postgres",
        )
        data_type = CallTypes(routine, values, environment.dialect).result
        if (summary := self._follow(call, list(map(held, arguments)), environment, findings)) is None:
            return Passed(computed(name, [*values, UNKNOWN], data_type))
        value, constants, tables = summary.result
        findings.behind |= tables
        if routine.strict:  # A null in any argument makes the result null, even one that the body does not use.
            nullable = inputs_of(each for each in values if each.members is None)
            findings.use("filter", (column for column in nullable if column not in value.inputs))
            constants = one_of((*constants, None))
        if value.kind == "constant" and tables:
            value = value._replace(kind="derived", transformation=name)
        return Passed(
            value._replace(type=value.type or data_type, origin=None), ANY if routine.returns_set else constants
        )

    def trigger(
        self, routine: Routine, call: TriggerCall, environment: Environment, findings: Findings
    ) -> TriggerResult:
        occasion = (*call[:6], tuple(call.transitions))
        run = _Call(
            routine, lambda interpreter, rows: bind_trigger(interpreter, routine, call, rows), call.name, occasion
        )
        given = list(call.new or call.old or ())
        if (summary := self._follow(run, trigger_rows(call), environment, findings)) is None:
            return TriggerResult(given, may_skip=True)
        findings.follow(Followed("trigger", call.name))
        value, constants, tables = summary.result
        if call.timing != "AFTER" and call.level == "ROW":
            findings.behind |= tables
        if constants == NULL:
            return TriggerResult(None, may_skip=True)
        if value.members is None and not value.inputs:  # It only raises errors, or is a recursive call's first guess.
            return TriggerResult(given, summary.may_be_null)
        whole = [Field(each.name, computed("FIELD", [value], each.value.type)) for each in given]
        return TriggerResult(list(value.members or whole), summary.may_be_null, summary.set_in_new_row)

    def block(
        self, language: str, body: str | None, has_literals: bool, environment: Environment, findings: Findings
    ) -> None:
        routine = Routine(_BLOCK, "procedure", language=language, body=body)
        call = _Call(routine, lambda interpreter, _: bind_arguments(interpreter, routine, []), None, body, has_literals)
        self._follow(call, [], environment, findings)

    def query(self, texts: Constants, caller: str, environment: Environment, findings: Findings) -> list[Field] | None:
        frame = findings.nested()
        interpreter = Interpreter(Activation(f"{caller}()", "user_function", environment, frame, self.created))
        try:
            rows = interpreter.spelled_rows(Held(CONSTANT, texts), [])
            findings.behind |= rows.tables
            return rows.fields if len(known_prefix(rows.fields)) == len(rows.fields) else None
        except OverBudget:
            interpreter.gap("there is more to follow than the analysis allows")
            return None
        finally:
            findings.finish(frame)

    def setting(self, names: Constants, stored: Value | None, findings: Findings) -> Value:
        names = tuple(name.lower() if isinstance(name, str) else NOT_KNOWN for name in names)
        if stored is not None and any(name in _DECIDE_NAMES for name in names):
            findings.gap("user_function", "set_config() changes the search path or the role, which is not followed")
        for name in names if stored and stored.inputs else ():
            before = self._settings.get(name, CONSTANT)
            self._settings[name] = after = either((before, stored or CONSTANT))
            self.created.version += after.inputs != before.inputs
        keys = self._settings if NOT_KNOWN in names else (*names, NOT_KNOWN)
        return either([self._settings.get(key, CONSTANT) for key in keys])

    def _follow(
        self, call: _Call, arguments: list[Held], environment: Environment, findings: Findings
    ) -> Summary | None:
        """None if the body cannot be followed. What it was seen to do until then stands."""
        routine, frame = call.routine, findings.nested(call.via)
        name = "the DO block" if routine.name == _BLOCK else str(routine.signature).removeprefix('"".')
        code = "procedure" if routine.kind == "procedure" else "user_function"
        activation = Activation(name, code, self._inside(routine, environment), frame, self.created)
        activation.is_certain = not self._stack or self._stack[-1].is_certain
        activation.owns_settings = not self._stack or routine.search_path is not None
        if routine.name.schema:
            frame.inferred.routines.setdefault(routine.signature, set())
        try:
            summary = self._summary(call, arguments, activation)
            frame.effects.add(summary.effects)
            return summary
        except (Opaque, OverBudget) as error:
            cause = error.detail if isinstance(error, Opaque) else "there is more to follow than the analysis allows"
            frame.gap(code, f"{name} could not be followed: {cause}")
            return None
        finally:
            if routine.name.schema:
                frame.inferred.routines[routine.signature].update(
                    key.table for key in frame.effects.writes if key.via == call.via
                )
            findings.finish(frame)

    def _inside(self, routine: Routine, caller: Environment) -> Environment:
        """A body's names are looked up as it runs, so the search path of a view that calls it plays no part."""
        role = routine.role or (routine.owner if routine.security_definer else None) or caller.role
        path = routine.search_path
        if path is None:
            path = self._stack[-1].activation.environment.search_path if self._stack else self._search_path
        elif "$user" in path:
            user = role or caller.logic.setting("role")
            path = tuple(filter(None, (user if schema == "$user" else schema for schema in path)))
        return replace(
            caller, search_path=path, role=role, bindings={}, sees_temporary=True, reads_as=None, applying=frozenset()
        )

    def _summary(self, call: _Call, arguments: list[Held], activation: Activation) -> Summary:
        environment, body = activation.environment, self._body(call, activation)
        key = (call.routine.signature, call.occasion, environment.search_path, environment.role, activation.is_certain)
        return self._summaries.of(
            key, arguments, activation.findings.inferred, partial(self._interpret, call, body, activation)
        )

    def _body(self, call: _Call, activation: Activation) -> Body:
        if len(self._stack) >= MAX_CALL_DEPTH:
            raise too_complex(f"its callers are more than {MAX_CALL_DEPTH} deep")
        if call.routine.name in self.created.redefined:
            raise Opaque("unsupported_syntax", "the statement itself replaces it")
        check_budget(activation.findings)
        body = body_of(call.routine, activation.environment.dialect, has_literals=call.has_literals)
        if call.routine.name != _BLOCK:
            activation.findings.follow(
                Followed("procedure" if call.routine.kind == "procedure" else "function", _name(call.routine))
            )
        return body

    def _interpret(self, call: _Call, body: Body, activation: Activation, arguments: list[Held]) -> Summary:
        is_certain = activation.is_certain and not self._summaries.in_cycle
        self._stack.append(interpreter := Interpreter(replace(activation, is_certain=is_certain)))
        try:
            interpreter.spend(1 + len(arguments) + len(call.routine.body or "") // _CHARACTERS_A_STEP)
            interpreter.set_found(frozenset())
            call.bind(interpreter, arguments)
            interpreter.body(body)
        finally:
            self._stack.pop()
        results = interpreter.results or [Held(CONSTANT)]  # It may always raise an error.
        may_be_null = any(None in each.constants or each.value.members is None for each in interpreter.results)
        return Summary(
            reduce(Held.united, results),
            may_be_null,
            activation.findings.effects,
            frozenset(interpreter.set_in_new_row),
        )


def _name(routine: Routine) -> str:
    return dotted(*filter(None, routine.name[1:]))
