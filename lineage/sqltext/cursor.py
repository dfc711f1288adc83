"""A position in one statement's tokens, for the small grammars that need no parser."""

from __future__ import annotations

from lineage.model.names import Dialect
from lineage.sqltext.lexer import NOTHING, Token
from lineage.sqltext.literals import name_value


class TokenCursor:
    """Reading past the end gives `NOTHING`, so that a statement that is cut short needs no special case."""

    def __init__(self, code: list[Token], dialect: Dialect, backslash: bool = False) -> None:
        self.code = code
        self.dialect = dialect
        self.backslash = backslash
        self.index = 0

    @property
    def done(self) -> bool:
        return self.index >= len(self.code)

    def peek(self, ahead: int = 0) -> Token:
        index = self.index + ahead
        return self.code[index] if index < len(self.code) else NOTHING

    def take(self) -> Token:
        token = self.peek()
        self.index += 1
        return token

    def accept(self, *keys: str) -> bool:
        """Step over these words or symbols if they come next."""
        if any(self.peek(ahead).key != key for ahead, key in enumerate(keys)):
            return False
        self.index += len(keys)
        return True

    def seek(self, *keys: str) -> bool:
        """Step past the next place where these come. Without one, stay."""
        start = self.index
        while not self.done:
            if self.code[self.index].key == keys[0] and self.accept(*keys):
                return True
            self.index += 1
        self.index = start
        return False

    def name(self) -> str:
        """The next name, folded; empty if something else comes next."""
        return name_value(self.take(), self.dialect) if self.peek().kind in ("word", "quoted") else ""

    def dotted_name(self) -> list[str]:
        parts = []
        while part := self.name():
            parts.append(part)
            if not self.accept("."):
                break
        return parts
