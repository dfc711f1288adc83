"""Where the paths through a body part and meet again."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from lineage.analysis.routines import syntax
from lineage.analysis.routines.assignments import Assignments
from lineage.analysis.routines.embedded import Activation
from lineage.analysis.routines.syntax import Statement
from lineage.analysis.routines.variables import Held, State, united

_VARIABLES_A_STEP = 20


@dataclass(slots=True)
class Exits:
    """Where EXIT and CONTINUE lead in one loop or block."""

    label: str | None
    is_loop: bool
    left: list[State] = field(default_factory=list)
    continued: list[State] = field(default_factory=list)
    count: int = 0


class Paths(Assignments, ABC):
    def __init__(self, activation: Activation) -> None:
        super().__init__(activation)
        self.results: list[Held] = []  # all that it may return
        self.is_reached = True
        self._exits: list[Exits] = []
        self._escapes = 0  # jumps, returns and errors, less the jumps that have arrived

    @abstractmethod
    def statements(self, statements: Sequence[Statement]) -> None: ...

    def here(self) -> State | None:
        return self.state if self.is_reached else None

    def go_on_from(self, states: Sequence[State | None]) -> None:
        self.spend(len(states) * len(self.state.variables) // _VARIABLES_A_STEP)
        state = united(states)
        self.is_reached, self.state = state is not None, state or self.state.copy()

    def escape(self) -> None:
        self._escapes += 1
        self.is_reached = False
        for state in self.interrupted:
            state.control |= self.state.control

    @contextmanager
    def branching(self) -> Iterator[None]:
        """What chose among some paths decides nothing after they meet, unless one of them has left."""
        control, escapes, branches, departures = self.state.control, self._escapes, self.branches, self.departures()
        yield
        if self._escapes == escapes:
            self.state.control = control
        if self.departures() == departures:
            self.branches = branches

    def departures(self) -> int:
        """Returns, and the jumps that have not yet arrived."""
        return len(self.results) + sum(each.count for each in self._exits)

    @contextmanager
    def exit_point(self, label: str | None, *, is_loop: bool) -> Iterator[Exits]:
        self._exits.append(exits := Exits(label, is_loop))
        with self.nested(label):
            yield exits
        self._exits.pop()
        self._escapes -= exits.count
        self.go_on_from([self.here(), *exits.left])

    def jump(self, jump: syntax.Jump) -> None:
        matching = (
            each for each in reversed(self._exits) if (each.label == jump.label if jump.label else each.is_loop)
        )
        if exits := next(matching, None):
            (exits.continued if jump.continues else exits.left).append(self.state.copy())
            exits.count += 1
        else:
            self.gap("an EXIT or a CONTINUE has no loop")
        self.escape()
