"""The list of respelled tokens, as it is being written."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache

from sqlglot.tokenizer_core import Token, TokenType

from lineage.analysis.errors import too_complex
from lineage.analysis.repair.placeholders import Placeholder, RepairNotes, keyword, name_token, placeholder_token
from lineage.analysis.tokens import NodeCursor, SqlText

OPEN = Token(TokenType.L_PAREN, "(")
CLOSE = Token(TokenType.R_PAREN, ")")
COMMA = Token(TokenType.COMMA, ",")
AS = Token(TokenType.ALIAS, "AS")
EQUALS = Token(TokenType.EQ, "=")
NULL = keyword("NULL")

_MOST_MOVED = 100_000_000
_keyword = cache(keyword)


class RepairOutput:
    def __init__(self, source: SqlText) -> None:
        self.tokens: list[Token] = []
        self.notes = RepairNotes(source)
        self.trino = source.dialect == "trino"
        self.emit = self.tokens.append
        self._moved = 0

    def words(self, *words: str) -> None:
        self.tokens.extend(map(_keyword, words))

    def open(self, placeholder: Placeholder | None = None, position: int = 0) -> None:
        if placeholder:
            self.emit(placeholder_token(placeholder, position, position))
        self.emit(OPEN)

    def close(self) -> None:
        """End a list, whose last item may have been followed by a comma."""
        if self.tokens[-1] is COMMA:
            self.tokens.pop()
        self.emit(CLOSE)

    def wrap(self, start: int, placeholder: Placeholder, first: int = 0, last: int = 0) -> None:
        """Make all that was written since `start` the first argument of a placeholder, which is left open."""
        self._moved += len(self.tokens) - start
        if self._moved > _MOST_MOVED:
            raise too_complex("the statement has too long a chain of casts, subscripts or fields")
        self.tokens[start:start] = (placeholder_token(placeholder, first, last), OPEN)
        self.emit(COMMA)

    def names(self, names: Iterable[str]) -> None:
        for name in names:
            self.emit(name_token((name,)))
            self.emit(COMMA)

    def each(self, cursor: NodeCursor, item: Callable[[NodeCursor], object]) -> None:
        """Write a list of one item or more."""
        item(cursor)
        while cursor.key == ",":
            cursor.next()
            self.emit(COMMA)
            item(cursor)

    def listed(self, placeholder: Placeholder | None, inner: NodeCursor, item: Callable[[NodeCursor], object]) -> None:
        """Write all that is between a pair of brackets as the arguments of a placeholder."""
        self.open(placeholder)
        if not inner.done:
            self.each(inner, item)
        inner.finish()
        self.close()
