"""The paths through a body. Every branch that data could choose is taken, and a loop runs until it adds nothing.

Assignment replaces what a variable holds, and where paths meet, what they hold is united. The columns of a condition
are filters of the whole statement, as those of a WHERE are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from lineage.analysis.constants import ANY, MAX_ALTERNATIVES, Array, Constants
from lineage.analysis.findings import Effects
from lineage.analysis.routines import syntax
from lineage.analysis.routines.assignments import RECORD, Assignments
from lineage.analysis.routines.embedded import Activation, Rows
from lineage.analysis.routines.syntax import Statement
from lineage.analysis.routines.variables import Held, Namespace, Slot, State, united
from lineage.analysis.types import INTEGER, TEXT, Type
from lineage.analysis.values import CONSTANT, Field, Value, carrying, computed, row_of

# Whether these are raised depends on which rows a query finds, or on a condition, and on no value that is computed.
_NOT_FROM_VALUES = frozenset(
    {"assert_failure", "case_not_found", "deadlock_detected", "insufficient_privilege", "lock_not_available"}
    | {"no_data_found", "query_canceled", "raise_exception", "serialization_failure", "too_many_rows"}
    | {"duplicate_column", "duplicate_object", "duplicate_table", "undefined_object", "undefined_table"}
)
_VARIABLES_A_STEP = 20


@dataclass(slots=True)
class _Exits:
    """Where EXIT and CONTINUE lead in one loop or block."""

    label: str | None
    is_loop: bool
    left: list[State] = field(default_factory=list)
    continued: list[State] = field(default_factory=list)
    count: int = 0


class Interpreter(Assignments):
    def __init__(self, activation: Activation) -> None:
        super().__init__(activation)
        self.result_type: Type | None = None
        self.outputs: list[tuple[str | None, Slot]] = []
        self.gives_outputs_as_row = self.returns_set = False
        self.results: list[Held] = []  # all that it may return
        self._is_reached = True
        self._exits: list[_Exits] = []
        self._escapes = 0  # jumps, returns and errors, less the jumps that have arrived
        self._heads: dict[syntax.Loop, State] = {}

    def body(self, body: syntax.Body) -> None:
        self.prefers_variables = body.prefers_variables
        self._statements(body.statements)
        if self._is_reached and (self.outputs or not self.results):
            self._return(syntax.Return())

    def _statements(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if self._is_reached:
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
                self._loop(statement)
            case syntax.Block():
                self._block(statement)
            case syntax.Jump():
                self._jump(statement)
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

    def _here(self) -> State | None:
        return self.state if self._is_reached else None

    def _go_on_from(self, states: Sequence[State | None]) -> None:
        self.spend(len(states) * len(self.state.variables) // _VARIABLES_A_STEP)
        state = united(states)
        self._is_reached, self.state = state is not None, state or self.state.copy()

    def _escape(self) -> None:
        self._escapes += 1
        self._is_reached = False
        for state in self.interrupted:
            state.control |= self.state.control

    @contextmanager
    def _branching(self) -> Iterator[None]:
        """What chose among some paths decides nothing after they meet, unless one of them has left."""
        control, escapes, branches, departures = self.state.control, self._escapes, self.branches, self._departures()
        yield
        if self._escapes == escapes:
            self.state.control = control
        if self._departures() == departures:
            self.branches = branches

    def _departures(self) -> int:
        """Returns, and the jumps that have not yet arrived."""
        return len(self.results) + sum(each.count for each in self._exits)

    def _if(self, statement: syntax.If) -> None:
        with self._branching():
            ends = []
            for branch in statement.branches:
                if (truth := self.decide(branch.condition)) is False:
                    continue
                otherwise = None if truth else self.state.copy()
                self.branches += not truth
                self._statements(branch.body)
                ends.append(self._here())
                self._go_on_from([otherwise])
                if truth:
                    break
            self._statements(statement.otherwise)
            self._go_on_from([*ends, self._here()])

    @contextmanager
    def _exit_point(self, label: str | None, *, is_loop: bool) -> Iterator[_Exits]:
        self._exits.append(exits := _Exits(label, is_loop))
        with self.nested(label):
            yield exits
        self._exits.pop()
        self._escapes -= exits.count
        self._go_on_from([self._here(), *exits.left])

    def _jump(self, jump: syntax.Jump) -> None:
        matching = (
            each for each in reversed(self._exits) if (each.label == jump.label if jump.label else each.is_loop)
        )
        if exits := next(matching, None):
            (exits.continued if jump.continues else exits.left).append(self.state.copy())
            exits.count += 1
        else:
            self.gap("an EXIT or a CONTINUE has no loop")
        self._escape()

    def _loop(self, loop: syntax.Loop) -> None:
        with self._branching(), self._exit_point(loop.label, is_loop=True) as exits:
            self.branches += 1
            match loop.over:
                case syntax.Elements():
                    self._elements(loop, loop.over, exits)
                case syntax.Range():
                    self._range(loop, loop.over)
                    self._repeat(loop, exits, lambda: None)
                case syntax.Rows(targets, query):
                    self._each_row(loop, exits, targets, self.rows(query))
                case syntax.CursorRows(name, cursor):
                    rows = self.open(cursor)
                    self.define(loop, name, RECORD)
                    self._each_row(loop, exits, [syntax.Target([name])], rows)
                case None:
                    self._repeat(loop, exits, None)
            deciding = self.state.control
        if loop.over is not None:
            self.set_found(deciding)

    def _repeat(self, loop: syntax.Loop, exits: _Exits, advance: Callable[[], None] | None) -> None:
        """With `advance`, the loop may end before any pass. An inner loop starts from what it reached the last time."""
        head, passes = self._heads.setdefault(loop, self.state.copy()), 0
        head.unite(self.state)
        while True:
            before, version = head.copy(), self.activation.created.version
            self._go_on_from([head])
            if advance:
                advance()
                exits.left += (before, self.state.copy())
            self._pass(loop, exits)
            if self._is_reached:
                head.unite(self.state, widening=passes > 0)
            passes += 1
            if version == self.activation.created.version and not _has_grown(head, before, self.namespace):
                break
        self._is_reached = False

    def _pass(self, loop: syntax.Loop, exits: _Exits) -> None:
        self.spend(1)
        self._statements(loop.body)
        self._go_on_from([self._here(), *exits.continued])
        exits.continued.clear()

    def _each_row(self, loop: syntax.Loop, exits: _Exits, targets: list[syntax.Target], rows: Rows) -> None:
        self.state.control |= rows.tables
        self._repeat(loop, exits, lambda: self.assign_row(targets, rows._replace(constants=ANY)))

    def _range(self, loop: syntax.Loop, over: syntax.Range) -> None:
        bounds = [self.evaluate(each) for each in over.bounds]
        for bound in bounds:
            self.controlled_by(bound)
        value = computed("FOR", [each.value for each in bounds])
        self.define(loop, over.name, INTEGER, Held(value, _between([*bounds[0].constants, *bounds[1].constants])))

    def _elements(self, loop: syntax.Loop, over: syntax.Elements, exits: _Exits) -> None:
        array = self.evaluate(over.array)
        self.controlled_by(array)
        element = carrying(
            computed("SUBSCRIPT", [array.value], array.value.type and array.value.type.element), [array.value]
        )

        def advance(constants: Constants = ANY) -> None:
            if len(over.targets) == 1:
                self.assign(over.targets[0], Held(element, constants, array.tables))
            else:
                fields = self.fields(element) or [Field(None, element)] * len(over.targets)
                self.assign_row(over.targets, Rows(fields, array.tables))

        [known, *others] = array.constants
        if others or not isinstance(known, Array):
            self._repeat(loop, exits, advance)
            return
        for item in known.items:  # One pass for each, so that `src := t; dst := t || '_copy'` stay a pair.
            if self._is_reached:
                advance((item,))
                self._heads.clear()
                self._pass(loop, exits)

    def _block(self, block: syntax.Block) -> None:
        with self._branching(), self._exit_point(block.label, is_loop=False):
            for declaration in block.declarations:
                self.declare(declaration)
            if block.handlers:
                self._guarded(block)
            else:
                self._statements(block.body)

    def _guarded(self, block: syntax.Block) -> None:
        """An error may come at any point, and variables keep what they had then."""
        findings = self.activation.findings
        outer, findings.effects = findings.effects, Effects()
        self.interrupted.append(self.state.copy())
        self._statements(block.body)
        interrupted, ends = self.interrupted.pop(), [self._here()]
        effects, findings.effects = findings.effects, outer
        outer.add(effects)
        self.branches += 1
        for handler in block.handlers:
            self._go_on_from([interrupted])
            self._handle(handler, effects)
            ends.append(self._here())
        self._go_on_from(ends)

    def _handle(self, handler: syntax.Handler, effects: Effects) -> None:
        """A handler that only raises the error again changes no result, so what sets it off filters nothing."""
        risks = () if _NOT_FROM_VALUES.issuperset(handler.conditions) else tuple(effects.risks)
        self.state.control |= {column.table for column in risks}
        departures = self._departures()
        with self.nested(None):
            self.define(handler, "sqlstate", TEXT, Held(Value(kind="derived")))
            self.define(handler, "sqlerrm", TEXT, Held(Value(tuple(effects.quoted), "derived", "SQLERRM")))
            self._statements(handler.body)
        if self._is_reached or departures != self._departures():
            self.controlled_by(Held(Value(risks)))

    def _raise(self, statement: syntax.Raise) -> None:
        for argument in statement.arguments:
            value = self.evaluate(argument).value
            if statement.is_error:
                self.activation.findings.effects.quoted |= dict.fromkeys(value.inputs)
        if statement.is_error:
            self._escape()

    def _return(self, statement: syntax.Return) -> None:
        if statement.value is not None:
            self._give(self.evaluate(statement.value))
        elif self.outputs and (statement.goes_on or not self.returns_set):
            self._give(self._held_in_outputs())
        else:
            self._give(Held(CONSTANT))
        if not statement.goes_on:
            self._escape()

    def _held_in_outputs(self) -> Held:
        held = [self.state.variables[slot] for _, slot in self.outputs]
        if not self.gives_outputs_as_row:
            return held[0]
        row = row_of([Field(name, each.value) for (name, _), each in zip(self.outputs, held, strict=True)])
        return Held(row, ANY, held[0].tables.union(*(each.tables for each in held)))

    def _return_rows(self, rows: Rows) -> None:
        if len(rows.fields) == 1 and not rows.fields[0].lookup and self._is_whole_result(rows.fields[0].value):
            self._give(Held(rows.fields[0].value, rows.constants, rows.tables))
        else:
            self._give(Held(row_of(rows.fields), ANY, rows.tables))
        self.set_found(rows.tables)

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


def _has_grown(head: State, before: State, namespace: Namespace) -> bool:
    """A variable that is declared inside the loop starts afresh in each pass, so it does not count."""
    if head.control != before.control:
        return True
    return any(
        head.variables[slot] != before.variables[slot]
        for level in namespace.outwards()
        for slot in level.slots.values()
    )


def _between(bounds: Sequence[object]) -> Constants:
    numbers = [each for each in bounds if type(each) is int]
    if len(numbers) < len(bounds) or max(numbers) - min(numbers) >= MAX_ALTERNATIVES:
        return ANY
    return tuple(range(min(numbers), max(numbers) + 1))
