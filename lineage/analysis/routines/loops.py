"""Loops. Each runs until a pass adds nothing to any variable or temporary table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from lineage.analysis.constants import ANY, MAX_ALTERNATIVES, Array, Constant, Constants
from lineage.analysis.routines import syntax
from lineage.analysis.routines.assignments import RECORD
from lineage.analysis.routines.embedded import Activation, Rows
from lineage.analysis.routines.listings import listing_of
from lineage.analysis.routines.paths import Exits, Paths
from lineage.analysis.routines.variables import Held, Namespace, State
from lineage.analysis.types import INTEGER
from lineage.analysis.values import Field, carrying, computed


class Loops(Paths):
    def __init__(self, activation: Activation) -> None:
        super().__init__(activation)
        self._heads: dict[syntax.Loop, State] = {}

    def loop(self, loop: syntax.Loop) -> None:
        with self.branching(), self.exit_point(loop.label, is_loop=True) as exits:
            self.branches += 1
            match loop.over:
                case syntax.Elements():
                    self._elements(loop, loop.over, exits)
                case syntax.Range():
                    self._range(loop, loop.over)
                    self._repeat(loop, exits, lambda: None)
                case syntax.Rows(targets, query):
                    rows = self.rows(query)
                    if listed := self._listed_rows(query):
                        self._unroll(loop, exits, [partial(self.assign_row, targets, rows, row) for row in listed])
                    else:
                        self._each_row(loop, exits, targets, rows)
                case syntax.CursorRows(name, cursor):
                    rows = self.open(cursor)
                    self.define(loop, name, RECORD)
                    self._each_row(loop, exits, [syntax.Target([name])], rows)
                case None:
                    self._repeat(loop, exits, None)
            deciding = self.state.control
        if loop.over is not None:
            self.set_found(deciding)

    def _repeat(self, loop: syntax.Loop, exits: Exits, advance: Callable[[], None] | None) -> None:
        """With `advance`, the loop may end before any pass. An inner loop starts from what it reached the last time."""
        head, passes = self._heads.setdefault(loop, self.state.copy()), 0
        head.unite(self.state)
        while True:
            before, version = head.copy(), self.activation.created.version
            self.go_on_from([head])
            if advance:
                advance()
                exits.left += (before, self.state.copy())
            self._pass(loop, exits)
            if self.is_reached:
                head.unite(self.state, widening=passes > 0)
            passes += 1
            if version == self.activation.created.version and not _has_grown(head, before, self.namespace):
                break
        self.is_reached = False

    def _pass(self, loop: syntax.Loop, exits: Exits) -> None:
        self.spend(1)
        self.loops += 1
        self.statements(loop.body)
        self.loops -= 1
        self.go_on_from([self.here(), *exits.continued])
        exits.continued.clear()

    def _each_row(self, loop: syntax.Loop, exits: Exits, targets: list[syntax.Target], rows: Rows) -> None:
        self.state.control |= rows.tables
        self._repeat(loop, exits, lambda: self.assign_row(targets, rows._replace(constants=ANY)))

    def _listed_rows(self, query: syntax.Query) -> list[list[Constant]]:
        """The rows of a query that only lists constants, as `SELECT unnest(ARRAY['a', 'b'])` does."""
        if not isinstance(query, syntax.Sql):
            return []
        listing, found = listing_of(query), []
        for row in listing.rows:
            alternatives = [self.evaluate(each).constants for each in row]
            if any(len(each) != 1 or each == ANY for each in alternatives):
                return []
            found.append([each[0] for each in alternatives])
        if not (found and listing.is_array):
            return found
        return [[item] for item in found[0][0].items] if isinstance(found[0][0], Array) else []

    def _range(self, loop: syntax.Loop, over: syntax.Range) -> None:
        bounds = [self.evaluate(each) for each in over.bounds]
        for bound in bounds:
            self.controlled_by(bound)
        value = computed("FOR", [each.value for each in bounds])
        self.define(loop, over.name, INTEGER, Held(value, _between([*bounds[0].constants, *bounds[1].constants])))

    def _elements(self, loop: syntax.Loop, over: syntax.Elements, exits: Exits) -> None:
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
        self._unroll(loop, exits, [partial(advance, (item,)) for item in known.items])

    def _unroll(self, loop: syntax.Loop, exits: Exits, advances: Sequence[Callable[[], None]]) -> None:
        """One pass for each item of a constant list, so that `source := t; copy := t || '_copy'` stay a pair."""
        for advance in advances:
            if self.is_reached:
                advance()
                self._heads.clear()
                self._pass(loop, exits)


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
