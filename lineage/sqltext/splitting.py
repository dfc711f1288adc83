"""Where statements end, and which comments belong to each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from lineage.model.names import Dialect
from lineage.sqltext.lexer import Token


class Piece(NamedTuple):
    """The text between two semicolons that end statements. It has no `code` if it is blank or all comment."""

    start: int
    end: int
    tokens: list[Token]
    code: list[Token]  # the tokens that are not comments

    @property
    def leading(self) -> list[Token]:
        return list(takewhile(_is_comment, self.tokens))

    @property
    def trailing(self) -> list[Token]:
        return list(takewhile(_is_comment, reversed(self.tokens)))[::-1] if self.code else []


def pieces(found: list[Token], length: int, dialect: Dialect) -> Iterator[Piece]:
    """Cut the tokens of a text of `length` characters."""
    still_open = _postgres_blocks if dialect == "postgres" else _trino_blocks
    start = first = brackets = blocks = 0
    code: list[Token] = []
    for index, token in enumerate(found):
        key = token.key
        # The only semicolons that are valid in brackets are those between the actions of CREATE RULE.
        if key == ";" and not blocks and not (brackets > 0 and _creates(code, ("rule",))):
            yield Piece(start, token.start, found[first:index], code)
            start, first, brackets, code = token.end, index + 1, 0, []
        elif token.kind != "comment":
            code.append(token)
            if key in ("(", ")"):
                brackets += 1 if key == "(" else -1
            elif token.kind == "word" and len(code) > 2 and not brackets:
                blocks = still_open(code, blocks)
    yield Piece(start, length, found[first:], code)


def creates_routine(code: Sequence[Token]) -> bool:
    return _creates(code, ("function", "procedure"))


def _creates(code: Sequence[Token], things: tuple[str, ...]) -> bool:
    keys = [token.key for token in code[:4]]
    if keys[1:3] == ["or", "replace"]:
        del keys[1:3]
    return len(keys) > 1 and keys[0] == "create" and keys[1] in things


def _postgres_blocks(code: list[Token], blocks: int) -> int:
    """Each statement in BEGIN ATOMIC ends in a semicolon, which tells the block's END from that of a CASE."""
    key, previous = code[-1].key, code[-2].key
    if key == "atomic" and previous == "begin" and creates_routine(code):
        return 1
    if key == "end" and (previous == ";" or (previous == "atomic" and code[-3].key == "begin")):
        return 0
    return blocks


def _trino_blocks(code: list[Token], blocks: int) -> int:
    """In a routine, END after a semicolon closes a block, unless the next word shows that it closed an IF or a loop."""
    key, previous = code[-1].key, code[-2].key
    if key == "begin" and previous != ".":
        return blocks + _has_routine(code)
    if key == "end" and previous in (";", "begin"):
        return max(blocks - 1, 0)
    if key in ("if", "case", "while", "loop") and previous == "end" and code[-3].key == ";":
        return blocks + _has_routine(code)
    return blocks


def _has_routine(code: list[Token]) -> bool:
    """CREATE FUNCTION, or WITH FUNCTION at the start of a query, which PREPARE or EXPLAIN may precede."""
    head = [token.key for token in code[:12]]
    return creates_routine(code) or ("with", "function") in pairwise(head)


def _is_comment(token: Token) -> bool:
    return token.kind == "comment"
