"""The paths through a body. Every branch that data could choose is taken, and a loop runs until it adds nothing.

Assignment replaces what a variable holds, and where paths meet, what they hold is united. The columns of a condition
are filters of the whole statement, as those of a WHERE are.
"""

from __future__ import annotations

from collections.abc import Sequence

from lineage.analysis.constants import ANY
from lineage.analysis.findings import Effects
from lineage.analysis.observing.type_rules import TypeRules
from lineage.analysis.routines import syntax
from lineage.analysis.routines.assignments import ERROR_DETAIL, RECORD
from lineage.analysis.routines.embedded import Activation, Rows
from lineage.analysis.routines.loops import Loops
from lineage.analysis.routines.syntax import Statement
from lineage.analysis.routines.variables import Held, Slot
from lineage.analysis.types import TEXT, Type
from lineage.analysis.values import CONSTANT, Field, Value, row_of

# Whether these are raised depends on which rows a query finds, or on a condition, and on no value that is computed.
_NOT_FROM_VALUES = frozenset(
    {"assert_failure", "case_not_found", "deadlock_detected", "insufficient_privilege", "lock_not_available"}
    | {"no_data_found", "query_canceled", "raise_exception", "serialization_failure", "too_many_rows"}
    | {"duplicate_column", "duplicate_object", "duplicate_table", "undefined_object", "undefined_table"}
)


class Interpreter(Loops):
    def __init__(self, activation: Activation) -> None:
        super().__init__(activation)
        self.result_type: Type | None = None
        self.outputs: list[tuple[str | None, Slot]] = []
        self.gives_outputs_as_row = self.returns_set = False

    def body(self, body: syntax.Body) -> None:
        self.prefers_variables = body.prefers_variables
        self.statements(body.statements)
        if self.is_reached and (self.outputs or not self.results):
            self._return(syntax.Return())

    def statements(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if self.is_reached:
                self._execute(statement)

    def _execute(self, statement: Statement) -> None:
        match statement:
            case syntax.Assign(target, value):
                self.assign(target, self.evaluate(value))
            case syntax.Run():
                self.run(statement)
            case syntax.If():
                self._if(statement)
            case syntax.Loop():
                self.loop(statement)
            case syntax.Block():
                self._block(statement)
            case syntax.Jump():
                self.jump(statement)
            case syntax.Return():
                self._return(statement)
            case syntax.ReturnQuery(query):
                self._return_rows(self.rows(query))
            case syntax.Raise():
                self._raise(statement)
            case syntax.Open():
                self.open(statement)
            case syntax.Fetch():
                self.fetch(statement)
            case syntax.Diagnostic():
                self.diagnose(statement)

    def _if(self, statement: syntax.If) -> None:
        with self.branching():
            ends = []
            for branch in statement.branches:
                if (truth := self.decide(branch.condition)) is False:
                    continue
                otherwise = None if truth else self.state.copy()
                self.branches += not truth
                self.statements(branch.body)
                ends.append(self.here())
                self.go_on_from([otherwise])
                if truth:
                    break
            self.statements(statement.otherwise)
            self.go_on_from([*ends, self.here()])

    def _block(self, block: syntax.Block) -> None:
        with self.branching(), self.exit_point(block.label, is_loop=False):
            for declaration in block.declarations:
                self.declare(declaration)
            if block.handlers:
                self._guarded(block)
            else:
                self.statements(block.body)

    def _guarded(self, block: syntax.Block) -> None:
        """An error may come at any point, and variables keep what they had then."""
        findings = self.activation.findings
        outer, findings.effects = findings.effects, Effects()
        self.interrupted.append(self.state.copy())
        self.statements(block.body)
        interrupted, ends = self.interrupted.pop(), [self.here()]
        effects, findings.effects = findings.effects, outer
        outer.add(effects)
        self.branches += 1
        for handler in block.handlers:
            self.go_on_from([interrupted])
            self._handle(handler, effects)
            ends.append(self.here())
        self.go_on_from(ends)

    def _handle(self, handler: syntax.Handler, effects: Effects) -> None:
        """A handler that only raises the error again changes no result, so what sets it off filters nothing."""
        risks = () if _NOT_FROM_VALUES.issuperset(handler.conditions) else tuple(effects.risks)
        self.state.control |= {column.table for column in risks}
        departures = self.departures()
        with self.nested(None):
            self.define(handler, "sqlstate", TEXT, Held(Value(kind="derived")))
            self.define(handler, "sqlerrm", TEXT, Held(Value(tuple(effects.quoted), "derived", "SQLERRM")))
            detail = Value(tuple(effects.quoted | effects.stored), "derived", "PG_EXCEPTION_DETAIL")
            self.define(handler, ERROR_DETAIL, TEXT, Held(detail))
            self.statements(handler.body)
        if self.is_reached or departures != self.departures():
            self.controlled_by(Held(Value(risks)))

    def _raise(self, statement: syntax.Raise) -> None:
        for argument in statement.arguments:
            value = self.evaluate(argument).value
            if statement.is_error:
                self.activation.findings.effects.quoted |= dict.fromkeys(value.inputs)
            else:
                self.activation.findings.inferred.notified.update(set(value.inputs).difference(value.used_only))
        if statement.is_error:
            self.escape()

    def _return(self, statement: syntax.Return) -> None:
        if statement.value is not None:
            # `RETURN NEW` hands a row back, and reads none of its columns.
            self._give(self.evaluate(statement.value, reading=self.new_row is None))
        elif self.outputs and (statement.goes_on or not self.returns_set):
            self._give(self._held_in_outputs())
        else:
            self._give(Held(CONSTANT))
        if not statement.goes_on:
            self.escape()

    def _held_in_outputs(self) -> Held:
        held = [self.state.variables[slot] for _, slot in self.outputs]
        if not self.gives_outputs_as_row:
            return held[0]
        row = row_of([Field(name, each.value) for (name, _), each in zip(self.outputs, held, strict=True)])
        return Held(row, ANY, held[0].tables.union(*(each.tables for each in held)))

    def _return_rows(self, rows: Rows) -> None:
        self._observe_returned(rows.fields)
        if len(rows.fields) == 1 and not rows.fields[0].lookup and self._is_whole_result(rows.fields[0].value):
            self._give(Held(rows.fields[0].value, rows.constants, rows.tables))
        else:
            self._give(Held(row_of(rows.fields), ANY, rows.tables))
        self.set_found(rows.tables)

    def _observe_returned(self, fields: list[Field]) -> None:
        environment = self.activation.environment
        if (seen := environment.observations) is None or self.result_type == RECORD or any(f.lookup for f in fields):
            return
        declared = [each.type for each in environment.fields_of(self.result_type) or ()] or [self.result_type]
        result = f"the result of {self.activation.name}"
        if len(fields) == len(declared):
            for field, wanted in zip(fields, declared, strict=True):
                if problem := TypeRules(environment).assignment(field.value, wanted, result):
                    seen.fault("type", problem)
        elif len(fields) != 1 or not (fields[0].value.members or environment.fields_of(fields[0].value.type)):
            seen.fault("line_up", f"{result} has {len(declared)} columns, and its query {len(fields)}")

    def _is_whole_result(self, column: Value) -> bool:
        """A query may give a row as its columns, `SELECT c.*`, or whole as its only column, `SELECT c`."""
        fields_of = self.activation.environment.fields_of
        declared = fields_of(self.result_type)
        if self.result_type != RECORD and (declared is None or len(declared) > 1):
            return True
        is_row = column.members is not None or fields_of(column.type) is not None
        return is_row and not (declared and fields_of(declared[0].type))

    def _give(self, held: Held) -> None:
        is_void = self.result_type is not None and self.result_type.name == "void"
        held = self.as_type(held, self.result_type)
        self.results.append(held if is_void else held._replace(tables=held.tables | self.state.control))
