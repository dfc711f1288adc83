"""Transaction, session and wrapper statements, which the parser rejects or misreads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from lineage.sqltext import values
from lineage.sqltext.cursor import TokenCursor
from lineage.sqltext.literals import name_value, spelling, string_value
from lineage.sqltext.parameters import isolation_level, read_reset, read_set, read_set_config
from lineage.sqltext.values import Command, Statement

_UNTRACKED = frozenset({"show", "describe", "desc", "listen", "unlisten", "notify", "lock", "load", "checkpoint"})
_QUERIES = frozenset({"select", "with", "values", "insert", "update", "delete", "merge", "("})
_WRAPPERS = frozenset({"prepare", "declare", "execute"})
_DISCARDED: dict[str, Literal["all", "temp", "plans", "sequences"]] = {
    "all": "all",
    "temp": "temp",
    "temporary": "temp",
    "plans": "plans",
    "sequences": "sequences",
}


class CommandReader:
    """Reads one statement, which ends at `end` in `text`. `split` reads the statement that a wrapper holds."""

    def __init__(self, cursor: TokenCursor, text: str, end: int, split: Callable[[str], Sequence[Statement]]) -> None:
        self._cursor = cursor
        self._text = text
        self._end = end
        self._split = split

    def read(self) -> Command | None:
        cursor = self._cursor
        match key := cursor.take().key:
            case _ if key in _QUERIES:
                return read_set_config(cursor) if cursor.dialect == "postgres" else None
            case "begin" | "start":
                return values.Begin(isolation_level(cursor))
            case "commit" | "end" | "rollback" | "abort":
                return self._end_transaction(commit=key in ("commit", "end"))
            case "savepoint":
                return values.Savepoint(self._last_name())
            case "release":
                return values.Release(self._last_name())
            case "set":
                return read_set(cursor)
            case "reset":
                return read_reset(cursor)
            case "discard" if cursor.peek().key in _DISCARDED:
                return values.Discard(_DISCARDED[cursor.peek().key])
            case "prepare":
                return self._prepare()
            case "execute":
                return self._execute()
            case "create" | "explain":
                return self._wrapped_execute()
            case "deallocate":
                return values.Deallocate(None if cursor.code[-1].key == "all" else self._statement_name(-1))
            case "declare":
                return self._declare()
            case "fetch" | "move":
                return values.Fetch(self._last_name(), move=key == "move")
            case "close":
                return values.Close(None if cursor.accept("all") else self._last_name())
            case "use" if cursor.dialect == "trino" and (parts := cursor.dotted_name()):
                return values.Use(parts[0] if len(parts) > 1 else None, parts[-1])
        return values.UntrackedCommand() if key in _UNTRACKED else None

    def _last_name(self) -> str:
        return name_value(self._cursor.code[-1], self._cursor.dialect)

    def _statement_name(self, index: int) -> str:
        """Trino folds every other name, but looks a prepared statement up as it is spelled."""
        token = self._cursor.code[index]
        return spelling(token) if self._cursor.dialect == "trino" else name_value(token, "postgres")

    def _end_transaction(self, *, commit: bool) -> Command:
        cursor = self._cursor
        if cursor.accept("prepared"):
            return values.UntrackedCommand()
        if not commit and cursor.seek("to"):
            return values.RollbackTo(self._last_name())
        chain = cursor.seek("and", "chain")
        return values.Commit(chain) if commit else values.Rollback(chain)

    def _prepare(self) -> Command | None:
        cursor = self._cursor
        if cursor.take().key == "transaction" and cursor.peek().kind == "string":
            return values.PrepareTransaction()
        inner = self._rest() if cursor.seek("as" if cursor.dialect == "postgres" else "from") else None
        return values.Prepare(self._statement_name(1), inner) if inner else None

    def _declare(self) -> Command | None:
        cursor = self._cursor
        name = cursor.name()
        if not cursor.seek("cursor"):
            return None
        hold = cursor.accept("with", "hold")
        inner = self._rest() if cursor.seek("for") else None
        return values.Declare(name, inner, hold) if inner else None

    def _rest(self) -> Statement | None:
        """No engine lets a wrapper hold another, so this recurses only once."""
        cursor = self._cursor
        if cursor.peek().key in _WRAPPERS:
            return None
        return self._single(self._text[cursor.code[cursor.index - 1].end : self._end])

    def _single(self, text: str) -> Statement | None:
        inner = self._split(text)
        return inner[0] if len(inner) == 1 else None

    def _execute(self) -> Command | None:
        cursor = self._cursor
        if cursor.dialect == "trino" and cursor.peek().key == "immediate" and cursor.peek(1).kind == "string":
            inner = self._single(string_value(cursor.peek(1)))
            return values.ExecuteImmediate(inner) if inner else None
        return values.Execute(self._statement_name(1)) if cursor.name() else None

    def _wrapped_execute(self) -> Command | None:
        """`EXPLAIN ... EXECUTE p` and `CREATE TABLE ... AS EXECUTE p`."""
        cursor, code = self._cursor, self._cursor.code
        depth = 0
        while not cursor.done and (depth or cursor.peek().key not in _QUERIES - {"(", "with"}):
            previous, token = code[cursor.index - 1].key, cursor.take()
            depth += (token.key == "(") - (token.key == ")")
            if token.key == "execute" and not depth and self._may_execute_after(previous):
                prefix = self._text[code[0].start : token.start]
                no_data = [token.key for token in code[-3:]] == ["with", "no", "data"]
                return values.Execute(self._statement_name(cursor.index), prefix, " WITH NO DATA" if no_data else "")
        return None

    def _may_execute_after(self, previous: str) -> bool:
        code = self._cursor.code
        if self._cursor.peek().kind not in ("word", "quoted"):
            return False
        if previous == "as":
            return self._cursor.dialect == "postgres"
        return code[0].key == "explain" and previous in ("explain", "analyze", "analyse", "verbose", ")")
