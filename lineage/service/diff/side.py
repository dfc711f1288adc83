"""One of the two things that are compared: a statement, or the statements of an answer."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from lineage.model.execution import Execution, Json, StatementContext
from lineage.model.lineage import Lineage
from lineage.service.diff import wording
from lineage.sqltext import Token
from lineage.store.versions.model import Parent


@dataclass(frozen=True)
class Run:
    """A statement, with the versions that it read."""

    query_id: str
    execution: Execution
    parents: list[Parent]

    @property
    def lineage(self) -> Lineage:
        return self.execution.shape.lineage

    @property
    def context(self) -> StatementContext:
        return self.execution.context

    @cached_property
    def code(self) -> list[Token]:
        """Its text as it was sent, or as much of that as was kept."""
        return wording.code_that_ran(self.execution.sql, self.context.dialect)

    @cached_property
    def masked_code(self) -> list[Token]:
        """Of `EXECUTE p(7)`, this is the prepared text."""
        return self.read(self.execution.shape.masked)

    @property
    def has_bound_values(self) -> bool:
        """Trino writes a parameter as `?`, so there a masked literal passes for one.

        The values of its `EXECUTE IMMEDIATE 'SELECT ?' USING 7` stay in the text, and are compared as literals.
        """
        return any(token.kind == "parameter" for token in self.read(self.execution.sql))

    def read(self, sql: str) -> list[Token]:
        return wording.code_of(sql, self.context.dialect)


@dataclass(frozen=True)
class Side:
    name: str  # `a` or `b`
    described: Json  # its `query_id` or its `answer_id`
    runs: list[Run]
    truncated: bool = False  # The answer has more statements than these.

    @property
    def versions(self) -> dict[str, list[int]]:
        found: defaultdict[str, set[int]] = defaultdict(set)
        for parent in (parent for run in self.runs for parent in run.parents):
            found[parent.dataset].add(parent.version)
        return {dataset: sorted(numbers) for dataset, numbers in found.items()}
