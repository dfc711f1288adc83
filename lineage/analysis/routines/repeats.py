"""A loop runs its body again to see what changes. SQL whose variables are as they were is not resolved again."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from lineage.analysis.findings import Effects
from lineage.analysis.routines.embedded import Activation, EmbeddedSql, Rows
from lineage.analysis.routines.syntax import Query, Sql
from lineage.analysis.routines.variables import Held, Tables

_T = TypeVar("_T")


class _Done(NamedTuple):
    circumstances: object
    result: Any
    control: Tables
    effects: Effects


class RepeatedSql(EmbeddedSql):
    def __init__(self, activation: Activation) -> None:
        super().__init__(activation)
        self.loops = 0  # around this point
        self._done: dict[Sql, _Done] = {}

    def evaluate(self, sql: Sql, *, reading: bool = True) -> Held:
        return self._once(sql, partial(super().evaluate, sql, reading=reading))

    def decide(self, condition: Sql) -> bool | None:
        return self._once(condition, partial(super().decide, condition))

    def rows(self, query: Query) -> Rows:
        work = partial(super().rows, query)
        return self._once(query, work) if isinstance(query, Sql) else work()

    def _once(self, sql: Sql, work: Callable[[], _T]) -> _T:
        if not self.loops:
            return work()
        findings, circumstances = self.activation.findings, self._circumstances(sql)
        done = self._done.get(sql)
        if done is None or done.circumstances != circumstances:
            outer, findings.effects = findings.effects, Effects()
            try:
                done = self._done[sql] = _Done(circumstances, work(), self.state.control, findings.effects)
            finally:
                outer.add(findings.effects)
                findings.effects = outer
        else:
            self.spend(1 + len(sql.names))
            findings.effects.add(done.effects)
            self.state.control = done.control
        result: _T = done.result
        return result

    def _circumstances(self, sql: Sql) -> object:
        slots = (level.slots[name] for level in self.namespace.outwards() for name in sql.names if name in level.slots)
        return [self.state.variables[slot] for slot in slots], self.state.control, self.activation.created.version
