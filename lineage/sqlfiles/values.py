"""What a script is read into."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lineage.model.errors import BadParameter

SHELL_ESCAPE = "\\!"


class Place(NamedTuple):
    file: str  # empty for a text that came from no file
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else f"line {self.line}"


class Unknown(NamedTuple):
    """Something about a statement that only a run of its script would tell."""

    code: str  # that of a gap
    reason: str
    place: Place


class ScriptStatement(NamedTuple):
    sql: str  # from its first word to before its semicolon, with variables filled in
    place: Place
    comments: tuple[str, ...] = ()  # those before it, as they were written
    database: str | None = None  # that the last `\connect` named
    unknowns: tuple[Unknown, ...] = ()
    connection: int = 0  # how many `\connect` came before it
    outermost_file: str = ""  # its own, or the one whose `\i` led to that

    @property
    def is_shell_escape(self) -> bool:
        """It stands where the script would run a program. The program's text is not kept."""
        return self.sql == SHELL_ESCAPE


class ScriptError(BadParameter):
    def __init__(self, place: Place, reason: str) -> None:
        super().__init__(f"{place}: {reason}", parameter="sql", line=place.line, reason=reason)
        self.place = place
        self.reason = reason


def only_if_known(statements: Iterable[ScriptStatement]) -> Iterator[ScriptStatement]:
    """For a caller that would rather refuse a script than follow it in part. Raises ScriptError."""
    for statement in statements:
        for unknown in statement.unknowns:
            raise ScriptError(unknown.place, unknown.reason)
        yield statement
