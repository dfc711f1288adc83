"""The statements of one connection that have run, and wait to learn whether their work is kept."""

from __future__ import annotations

from typing import NamedTuple

from lineage.model.execution import Execution, TransactionOutcome
from lineage.recording.batch_builder import BatchBuilder
from lineage.recording.postgres.swaps import name_after_models
from lineage.recording.resolution import SessionCatalog
from lineage.session.settings import SessionSettings, SettingsSnapshot


class Savepoint(NamedTuple):
    name: str
    number: int  # of the statement that made it
    settings: SettingsSnapshot
    catalog_mark: int


class Cursor(NamedTuple):
    """A cursor or a suspended portal. The rows read from it count for the statement that opened it."""

    execution: Execution
    hold: bool


class Transaction:
    """The current transaction, explicit or not. One object serves all of a connection's transactions in turn."""

    __slots__ = (
        "_builder",
        "_catalog",
        "_settings",
        "committed_at",
        "cursors",
        "explicit",
        "failed",
        "pending",
        "savepoints",
        "snapshot",
        "unit",
    )

    def __init__(self, builder: BatchBuilder, settings: SessionSettings, catalog: SessionCatalog) -> None:
        self.pending: list[Execution] = []
        self.savepoints: list[Savepoint] = []
        self.cursors: dict[str, Cursor] = {}
        self.unit = 0  # the number of its first statement
        self.snapshot = 0  # under REPEATABLE READ, the time of its first query
        self.explicit = False
        self.failed = False
        self.committed_at = 0  # A statement that was pipelined behind a commit sees that commit's work.
        self._builder = builder
        self._settings = settings
        self._catalog = catalog

    @property
    def has_written(self) -> bool:
        return self._builder.set_aside.has_writes(self.unit) or any(each.shape.lineage.writes for each in self.pending)

    def trim(self) -> None:
        """A batch is being closed. If this transaction has grown long, let go of what the store will then hold."""
        self._builder.set_aside.trim(self.unit, self.pending, [cursor.execution for cursor in self.cursors.values()])

    def save(self, name: str, number: int) -> None:
        self.savepoints.append(Savepoint(name, number, self._settings.snapshot(), self._catalog.mark()))

    def release(self, name: str) -> None:
        del self.savepoints[self._find(name) or 0 :]

    def roll_back_to(self, name: str, at: int) -> None:
        """A savepoint that we never saw was made before recording resumed, so all that we did see is undone."""
        index = self._find(name)
        self.failed = False
        if index is None:
            self.end("rolled_back", at, chain=True)
            return
        del self.savepoints[index + 1 :]
        savepoint, undone = self.savepoints[index], []
        while self.pending and self.pending[-1].number > savepoint.number:
            undone.append(self.pending.pop())
        self._builder.settle_set_aside(self.unit, "rolled_back", at, after=savepoint.number)
        self._builder.settle(reversed(undone), "rolled_back", at)
        self._settings.restore(savepoint.settings)
        self._catalog.rollback_to(savepoint.catalog_mark)
        self.cursors = {name: cursor for name, cursor in self.cursors.items() if cursor.execution.settled is None}

    def end(self, outcome: TransactionOutcome, at: int, *, chain: bool = False) -> None:
        committed = outcome == "committed"
        if self.cursors:
            self._end_cursors(committed=committed)
        if self.unit in self._builder.set_aside.pieces:
            self._builder.settle_set_aside(self.unit, outcome, at)
        elif committed and len(self.pending) > 1:
            name_after_models(self.pending)
        self._builder.settle(self.pending, outcome, at)
        self.pending, self.savepoints = [], []
        self.unit = self.snapshot = 0
        self.explicit, self.failed = chain, False
        settings = self._settings
        if settings.current is not settings.committed:
            isolation = settings.current.get("transaction_isolation")
            settings.end_transaction(keep=committed)
            if chain and isolation:
                settings.set("transaction_isolation", isolation, local=True)
        if committed:
            self.committed_at = at
            self._catalog.commit(at)
        else:
            self._catalog.rollback()

    def commit_lone_read(self, execution: Execution, at: int) -> bool:
        """A short cut through `end` for most statements: a read that is its transaction's only statement.

        It has nothing to share, keep or undo. False, with nothing done, if the transaction holds more than that.
        """
        if self.unit != execution.number or self.failed or self._settings.current is not self._settings.committed:
            return False
        self.unit = 0
        self._builder.settle((execution,), "committed", at)
        return True

    def open_cursor(self, name: str, execution: Execution, at: int, *, hold: bool) -> None:
        self.close_cursors(name, at)
        self.cursors[name] = Cursor(execution, hold)

    def close_cursors(self, name: str | None, at: int) -> None:
        """Close one cursor, or all of them. One that outlived its transaction has been waiting for this to settle."""
        for each in [*self.cursors] if name is None else [name]:
            if (cursor := self.cursors.pop(each, None)) and cursor.execution.transaction == "committed":
                self._builder.settle([cursor.execution], "committed", at)

    def _end_cursors(self, *, committed: bool) -> None:
        """Only a cursor WITH HOLD outlives its transaction. Its record stays unsettled, since FETCH still adds rows."""
        self.cursors = {
            name: cursor
            for name, cursor in self.cursors.items()
            if cursor.hold and (committed or cursor.execution.transaction == "committed")
        }
        for execution, _ in self.cursors.values():
            execution.transaction = "committed"
            self._builder.touch(execution)
        self.pending = [execution for execution in self.pending if execution.transaction == "open"]

    def _find(self, name: str) -> int | None:
        indexes = reversed(range(len(self.savepoints)))
        return next((index for index in indexes if self.savepoints[index].name == name), None)
