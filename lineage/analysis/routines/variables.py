"""The names that a body can see, and what each variable may hold at one point in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.analysis.constants import ANY, Constants, one_of
from lineage.analysis.resolve.scope import Reference
from lineage.analysis.routines.syntax import BoundCursor
from lineage.analysis.types import Type, is_common
from lineage.analysis.values import Value, either
from lineage.model.names import TableName

Tables = frozenset[TableName]
NO_TABLES: Tables = frozenset()


class Held(NamedTuple):
    """What a variable holds, or an expression gives."""

    value: Value
    constants: Constants = ANY
    tables: Tables = NO_TABLES  # those that bear on it in any way: a write that uses it has them upstream

    def united(self, other: Held) -> Held:
        if self is other or self == other:
            return self
        value = self.value if self.value == other.value else either((self.value, other.value))
        if value.type != self.value.type == other.value.type:
            value = value._replace(type=self.value.type)
        return Held(value, one_of((*self.constants, *other.constants)), self.tables | other.tables)

    def widened(self, other: Held) -> Held:
        """As `united`, where the constants could grow for ever, as those of `q := q || ','` do in a loop."""
        united = self.united(other)
        return united if united.constants == self.constants else united._replace(constants=ANY)


@dataclass(slots=True, eq=False)
class Slot:
    """A variable, whatever names it goes by."""

    type: Type | None
    cursor: BoundCursor | None = None
    not_null: bool = False

    @property
    def may_have_fields(self) -> bool:
        return self.type is None or self.type.name == "record" or not is_common(self.type)


@dataclass(slots=True, eq=False)
class Namespace:
    """The variables of one block or loop. The outermost has the arguments, under the routine's name."""

    label: str | None
    parent: Namespace | None = None
    slots: dict[str, Slot] = field(default_factory=dict)

    def outwards(self) -> Iterator[Namespace]:
        level: Namespace | None = self
        while level is not None:
            yield level
            level = level.parent

    def find(self, parts: Sequence[str]) -> tuple[Slot, Sequence[str]] | None:
        """The variable that a name starts with, and the fields after it."""
        for level in self.outwards():
            if (slot := level.slots.get(parts[0])) and (len(parts) == 1 or slot.may_have_fields):
                return slot, parts[1:]
            if len(parts) > 1 and parts[0] == level.label and (slot := level.slots.get(parts[1])):
                return slot, parts[2:]
        return None


@dataclass(slots=True)
class State:
    variables: dict[Slot, Held] = field(default_factory=dict)
    control: Tables = NO_TABLES  # the tables that decide whether this point is reached

    def copy(self) -> State:
        return State(dict(self.variables), self.control)

    def unite(self, other: State, *, widening: bool = False) -> None:
        for slot, held in other.variables.items():
            if (mine := self.variables.get(slot)) is not held:
                self.variables[slot] = held if mine is None else mine.widened(held) if widening else mine.united(held)
        self.control |= other.control


def united(states: Iterable[State | None]) -> State | None:
    """Where paths meet. None stands for a point that is never reached."""
    found = None
    for state in filter(None, states):
        if found is None:
            found = state.copy()
        else:
            found.unite(state)
    return found


class VisibleVariables(NamedTuple):
    """A body's variables, as the SQL at one point in it sees them."""

    namespace: Namespace
    state: State
    come_first: bool = False

    def find(self, parts: Sequence[str]) -> Reference | None:
        if (found := self.namespace.find(parts)) is None:
            return None
        slot, fields = found
        return Reference(*self.state.variables[slot], fields)
