"""What a script is read into."""

from __future__ import annotations

from typing import NamedTuple

from lineage.model.errors import BadParameter

SHELL_ESCAPE = "\\!"


class Place(NamedTuple):
    file: str  # empty for a text that came from no file
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else f"line {self.line}"


class ScriptStatement(NamedTuple):
    sql: str  # from its first word to before its semicolon, with variables filled in
    place: Place
    comments: tuple[str, ...] = ()  # those before it, as they were written
    database: str | None = None  # that the last `\connect` named

    @property
    def is_shell_escape(self) -> bool:
        """It stands where the script would run a program. The program's text is not kept."""
        return self.sql == SHELL_ESCAPE


class ScriptError(BadParameter):
    def __init__(self, place: Place, reason: str) -> None:
        super().__init__(f"{place}: {reason}", parameter="sql", line=place.line, reason=reason)
        self.place = place
        self.reason = reason
