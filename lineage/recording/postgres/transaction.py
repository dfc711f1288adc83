"""The statements of one connection that have run, and wait to learn whether their work is kept."""

from __future__ import annotations

from typing import NamedTuple

from lineage.model.execution import Execution, TransactionOutcome
from lineage.recording.ledger import Ledger
from lineage.recording.postgres.swaps import name_after_models
from lineage.recording.postgres.variables import Snapshot, Variables
from lineage.recording.resolver import SessionCatalog


class Savepoint(NamedTuple):
    name: str
    number: int  # of the statement that made it
    variables: Snapshot
    catalog: int


class Cursor(NamedTuple):
    """A cursor or a suspended portal. The rows read from it count for the statement that opened it."""

    execution: Execution
    hold: bool


class Transaction:
    """The current transaction, explicit or not. One object serves all of a connection's transactions in turn."""

    __slots__ = (
        "_catalog",
        "_ledger",
        "_variables",
        "committed_at",
        "cursors",
        "explicit",
        "failed",
        "pending",
        "savepoints",
        "snapshot",
        "unit",
    )

    def __init__(self, ledger: Ledger, variables: Variables, catalog: SessionCatalog) -> None:
        self.pending: list[Execution] = []
        self.savepoints: list[Savepoint] = []
        self.cursors: dict[str, Cursor] = {}
        self.unit = 0  # the number of its first statement
        self.snapshot = 0  # under REPEATABLE READ, the time of its first query
        self.explicit = False
        self.failed = False
        self.committed_at = 0  # A statement that was pipelined behind a commit sees that commit's work.
        self._ledger = ledger
        self._variables = variables
        self._catalog = catalog

    def save(self, name: str, number: int) -> None:
        self.savepoints.append(Savepoint(name, number, self._variables.snapshot(), self._catalog.mark()))

    def release(self, name: str) -> None:
        del self.savepoints[self._find(name) or 0 :]

    def roll_back_to(self, name: str, at: int) -> None:
        """A savepoint that we never saw is older than every statement that we did."""
        index = self._find(name)
        self.failed = False
        if index is None:
            self.end("rolled_back", at, chain=True)
            return
        del self.savepoints[index + 1 :]
        savepoint, undone = self.savepoints[index], []
        while self.pending and self.pending[-1].number > savepoint.number:
            undone.append(self.pending.pop())
        self._ledger.settle(reversed(undone), "rolled_back", at)
        self._variables.restore(savepoint.variables)
        self._catalog.rollback_to(savepoint.catalog)
        self.cursors = {name: cursor for name, cursor in self.cursors.items() if cursor.execution.settled is None}

    def end(self, outcome: TransactionOutcome, at: int, *, chain: bool = False) -> None:
        committed = outcome == "committed"
        if self.cursors:
            self._end_cursors(committed=committed)
        if committed and len(self.pending) > 1:
            name_after_models(self.pending)
        self._ledger.settle(self.pending, outcome, at)
        self.pending, self.savepoints = [], []
        self.unit = self.snapshot = 0
        self.explicit, self.failed = chain, False
        variables = self._variables
        if variables.current is not variables.committed:
            isolation = variables.current.get("transaction_isolation")
            variables.end_transaction(keep=committed)
            if chain and isolation:
                variables.set("transaction_isolation", isolation, local=True)
        if committed:
            self.committed_at = at
            self._catalog.commit(at)
        else:
            self._catalog.rollback()

    def open_cursor(self, name: str, execution: Execution, at: int, *, hold: bool) -> None:
        self.close_cursors(name, at)
        self.cursors[name] = Cursor(execution, hold)

    def close_cursors(self, name: str | None, at: int) -> None:
        """Close one cursor, or all of them. One that outlived its transaction has been waiting for this to settle."""
        for each in [*self.cursors] if name is None else [name]:
            if (cursor := self.cursors.pop(each, None)) and cursor.execution.transaction == "committed":
                self._ledger.settle([cursor.execution], "committed", at)

    def _end_cursors(self, *, committed: bool) -> None:
        self.cursors = {
            name: cursor
            for name, cursor in self.cursors.items()
            if cursor.hold and (committed or cursor.execution.transaction == "committed")
        }
        for execution, _ in self.cursors.values():
            execution.transaction = "committed"
            self._ledger.touch(execution)
        self.pending = [execution for execution in self.pending if execution.transaction == "open"]

    def _find(self, name: str) -> int | None:
        indexes = reversed(range(len(self.savepoints)))
        return next((index for index in indexes if self.savepoints[index].name == name), None)
