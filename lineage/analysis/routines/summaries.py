"""What calls give. One is followed once for the same arguments, and a cycle of them until it adds nothing.

Triggers on a few tables that update each other make a cycle with very many paths through it. So each call in a cycle
is followed once a round, with all the arguments that it has been given, and only the first of them goes round again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from lineage.analysis.findings import Effects, Inferred
from lineage.analysis.routines.variables import Held
from lineage.analysis.values import CONSTANT


class Summary(NamedTuple):
    result: Held
    may_be_null: bool
    effects: Effects
    set_in_new_row: frozenset[str] = frozenset()

    def united(self, other: Summary) -> Summary:
        effects = Effects()
        effects.add(self.effects)
        effects.add(other.effects)
        may_be_null = self.may_be_null or other.may_be_null
        return Summary(
            self.result.widened(other.result), may_be_null, effects, self.set_in_new_row | other.set_in_new_row
        )


@dataclass(slots=True)
class _Open:
    """A call that is still running, or whose summary rests on one that is."""

    arguments: list[Held]
    inferred: Inferred  # that its effects belong to; what is only tried out has another
    summary: Summary
    depth: int | None = None  # None once it has returned
    round: int = 0  # in which it last returned


class Summaries:
    def __init__(self, version: Callable[[], int]) -> None:
        self._version = version  # of all else that a body may change and then read
        self._finished: dict[Hashable, tuple[Inferred, Summary]] = {}
        self._open: dict[Hashable, _Open] = {}
        self._depth = 0
        self._head: int | None = None  # the depth of the first call of the cycle
        self._guesses = 0  # how often a summary so far has stood in for the summary
        self._round = 1
        self._has_grown = False

    @property
    def in_cycle(self) -> bool:
        return self._head is not None

    def of(
        self, key: Hashable, arguments: list[Held], inferred: Inferred, run: Callable[[list[Held]], Summary]
    ) -> Summary:
        exact = (key, tuple(arguments), self._version())
        if (finished := self._finished.get(exact)) and finished[0] is inferred:
            return finished[1]
        call = self._open.get(key)
        if call is None or (call.depth is None and call.inferred is not inferred):
            call = self._open[key] = _Open(arguments, inferred, Summary(Held(CONSTANT), False, Effects()))
        elif self._is_enough(call, arguments):
            return call.summary if call.inferred is inferred else call.summary._replace(effects=Effects())
        summary = self._run(key, call, run)
        if key not in self._open:
            self._finished[exact] = inferred, summary
        return summary

    def _is_enough(self, call: _Open, arguments: list[Held]) -> bool:
        """Add to the arguments of an open call, and tell whether its summary so far will do."""
        before, call.arguments = call.arguments, list(map(Held.widened, call.arguments, arguments))
        self._guesses += 1
        self._has_grown |= call.arguments != before
        if call.depth is not None:
            self._head = call.depth if self._head is None else min(self._head, call.depth)
        return call.depth is not None or call.round == self._round

    def _run(self, key: Hashable, call: _Open, run: Callable[[list[Held]], Summary]) -> Summary:
        self._depth += 1
        call.depth, guesses, is_new = self._depth, self._guesses, not call.round
        try:
            while True:
                version, summary = self._version(), run(call.arguments)
                if is_new and (guesses == self._guesses or self._head is None):
                    del self._open[key]
                    return summary
                before, call.summary = call.summary, call.summary.united(summary)
                self._has_grown |= call.summary != before or version != self._version()
                if self._head != self._depth or not self._has_grown:
                    return call.summary
                self._round += 1
                self._has_grown = False
        finally:
            self._leave(call)

    def _leave(self, call: _Open) -> None:
        call.depth, call.round = None, self._round
        if self._head in (None, self._depth):  # The cycle is settled, or an error has ended it.
            self._open = {key: each for key, each in self._open.items() if each.depth is not None}
            self._head, self._has_grown = None, False
        self._depth -= 1
