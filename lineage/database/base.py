"""What both engines offer.

Write what SQLite 3.35 and PostgreSQL 13 have in common, with these conventions:

- `?` is a parameter, and `IN ?` takes a list. No other `?` may stand in the text.
- `least` and `greatest` take two or more arguments, none of them NULL.
- Columns are BIGINT, DOUBLE PRECISION, TEXT (ordered by code point) or BYTEA. A flag is a BIGINT.
- `INTEGER PRIMARY KEY` has 64 bits, and PostgreSQL ignores `WITHOUT ROWID`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeVar

from lineage.database.values import clean
from lineage.model.errors import Unavailable

T = TypeVar("T")
Row = tuple[Any, ...]
Engine = Literal["sqlite", "postgres"]


class StoreError(Unavailable):
    """The store cannot do what was asked. The message is one line, and holds no password or user's text."""


class StoreWentBack(StoreError):
    """The store lacks a batch that it had taken, so it has been replaced by an older copy."""


class StoreUnavailable(StoreError):
    """The store is unreachable, locked or full, so a retry may succeed."""


class Transaction(ABC):
    """Every text parameter is cleaned on its way in, except by `load`."""

    engine: Engine

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        return self._fetch(sql, _cleaned(parameters))

    def row(self, sql: str, *parameters: Any) -> Row | None:
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def mapping(self, sql: str, *parameters: Any) -> dict[Any, Any]:
        """The second column by the first."""
        return {row[0]: row[1] for row in self.rows(sql, *parameters)}

    def run(self, sql: str, *parameters: Any) -> None:
        self.rows(sql, *parameters)

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run the statement once for each row of parameters."""
        if cleaned := [_cleaned(row) for row in rows]:
            self._many(sql, cleaned)

    def salvage(self, write: Callable[[Sequence[T]], None], items: Sequence[T]) -> list[T]:
        """Write the items, halving them where `write` raises. Gives those that fail alone, which leave no trace."""
        if not items:
            return []
        failed: list[T] = []
        self.run("SAVEPOINT attempt")
        try:
            write(items)
        except Exception as error:
            if self._may_pass(error):
                raise
            self.run("ROLLBACK TO attempt")
            half = len(items) // 2
            failed = self.salvage(write, items[:half]) + self.salvage(write, items[half:]) if half else list(items)
        self.run("RELEASE attempt")
        return failed

    def _may_pass(self, error: Exception) -> bool:
        return isinstance(error, StoreUnavailable | MemoryError)

    @abstractmethod
    def load(self, table: str, columns: Sequence[str], rows: Sequence[Row], conflict: str = "") -> None:
        """Insert rows in order, by the engine's fastest way, with an ON CONFLICT clause. Their text must be clean."""

    @abstractmethod
    def script(self, sql: str) -> None:
        """Run DDL. Each statement ends with a semicolon at the end of a line."""

    @abstractmethod
    def lock(self) -> None:
        """Be the only writer of rows that gateways share, until the transaction ends."""

    @abstractmethod
    def follow_indexes(self) -> None:
        """Have the rest of the transaction join by index lookups, in the order in which the text names the tables."""

    @abstractmethod
    def take_time(self) -> None:
        """Let the rest of the transaction take hours, as an upgrade may."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def size(self) -> int:
        """The bytes that live rows and their indexes take."""

    @abstractmethod
    def _fetch(self, sql: str, parameters: Sequence[Any]) -> list[Row]: ...

    @abstractmethod
    def _many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None: ...


class Database(ABC):
    """Safe to use from many threads: each transaction has a connection to itself."""

    engine: Engine

    @abstractmethod
    def read(self) -> AbstractContextManager[Transaction]:
        """A transaction that sees one state of the store throughout."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Transaction]:
        """A transaction that commits when its block ends, unless the block raises."""

    @abstractmethod
    def compact(self, tables: Sequence[str]) -> None:
        """Rewrite at least these tables, so that their files hold no trace of deleted rows. Writers wait meanwhile."""

    @abstractmethod
    def close(self) -> None: ...


def _cleaned(parameters: Iterable[Any]) -> list[Any]:
    return [
        clean(value) if type(value) is str else _cleaned(value) if type(value) in (list, tuple, set) else value
        for value in parameters
    ]
