"""The embedded engine: one file in WAL mode, which the gateway's processes share."""

from __future__ import annotations

import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from lineage.database.base import Database, Row, StoreError, StoreUnavailable, Transaction

_BUSY_SECONDS = 5.0
_ROWS_A_STATEMENT = 64
# A writer whose changed pages outgrow its cache writes them several times. Readers may be many.
_WRITER_CACHE_KB = 32_000
_READER_CACHE_KB = 16_000
_PASSING = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}
_PRAGMAS = (
    "synchronous = FULL",  # the recorder erases its journal after each commit
    "wal_autocheckpoint = 2000",
    "journal_size_limit = 16777216",
)


class SqliteDatabase(Database):
    engine = "sqlite"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        try:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # Closing any descriptor of the file would drop the locks that SQLite holds on it in this process.
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        except OSError as error:
            raise StoreError(f"cannot create the store {path}: {error.strerror}") from error

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN", _READER_CACHE_KB)

    def write(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN IMMEDIATE", _WRITER_CACHE_KB)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def compact(self, tables: Sequence[str]) -> None:
        """It rewrites the whole file. Even with `secure_delete`, a page keeps copies of rows that have moved."""
        with self._borrowed() as connection:
            connection.execute("VACUUM")
            # The recorder's own checkpoint, or a reader of the old pages, makes an attempt fail.
            deadline = time.monotonic() + 2 * _BUSY_SECONDS
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise StoreUnavailable(f"the store {self._path}: a reader keeps its log from being emptied")
                time.sleep(0.05)

    @contextmanager
    def _transaction(self, begin: str, cache_kb: int) -> Iterator[Transaction]:
        with self._borrowed() as connection, connection:
            connection.execute(f"PRAGMA cache_size = -{cache_kb}")
            connection.execute(begin)
            yield _SqliteTransaction(connection)

    @contextmanager
    def _borrowed(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._connection()
            try:
                yield connection
            finally:
                self._idle.append(connection)
        except sqlite3.Error as error:
            raise (StoreUnavailable if _is_passing(error) else StoreError)(
                f"the store {self._path}: {error}"
            ) from error

    def _connection(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            connection = sqlite3.connect(
                self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=256
            )
        _use_wal(connection)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection


class _SqliteTransaction(Transaction):
    engine = "sqlite"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def load(self, table: str, columns: Sequence[str], rows: Sequence[Row], conflict: str = "") -> None:
        # Starting a statement costs as much as inserting a thin row, so most rows go many to a statement.
        insert, values = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ", f"({','.join('?' * len(columns))})"
        step, conflict = _ROWS_A_STATEMENT, _translate(conflict)
        whole = len(rows) - len(rows) % step
        if whole:
            groups = (list(chain.from_iterable(rows[start : start + step])) for start in range(0, whole, step))
            self._connection.executemany(insert + ",".join([values] * step) + conflict, groups)
        self._connection.executemany(insert + values + conflict, rows[whole:])

    def script(self, sql: str) -> None:
        # `executescript` would commit the transaction first.
        statement = ""
        for line in sql.splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                self._connection.execute(statement)
                statement = ""
        self._connection.execute(statement)

    def lock(self) -> None:
        """A writer holds the whole file from its start."""

    def follow_indexes(self) -> None:
        """SQLite knows no other kind of join, and never reorders a CROSS JOIN."""

    def take_time(self) -> None:
        """SQLite sets no limit."""

    def has_table(self, name: str) -> bool:
        return self.row("SELECT 1 FROM sqlite_master WHERE name = ?", name) is not None

    def size(self) -> int:
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return int(pages * self.value("PRAGMA page_size"))

    def _may_pass(self, error: Exception) -> bool:
        return super()._may_pass(error) or _is_passing(error)

    def _fetch(self, sql: str, parameters: Sequence[Any]) -> list[Row]:
        bound = [orjson.dumps(value).decode() if type(value) is list else value for value in parameters]
        return self._connection.execute(_translate(sql), bound).fetchall()

    def _many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._connection.executemany(_translate(sql), rows)


def _use_wal(connection: sqlite3.Connection) -> None:
    """When two processes switch a new file at once, SQLite fails one of them without waiting."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _is_passing(error: Exception) -> bool:
    return (getattr(error, "sqlite_errorcode", 0) & 0xFF) in _PASSING


@lru_cache(maxsize=1024)
def _translate(sql: str) -> str:
    sql = re.sub(r"\bIN \?", "IN (SELECT value FROM json_each(?))", sql)
    return re.sub(r"\bgreatest\(", "max(", re.sub(r"\bleast\(", "min(", sql))
