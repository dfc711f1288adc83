"""A message's text to its statements, the slow and exact way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lineage.model.names import Dialect
from lineage.sqltext.catalog_queries import reads_only_catalog
from lineage.sqltext.commands import CommandReader
from lineage.sqltext.cursor import TokenCursor
from lineage.sqltext.do_blocks import body_token, neutral_body
from lineage.sqltext.lexer import Token, comment_body, tokens
from lineage.sqltext.literals import string_value
from lineage.sqltext.normalizer import Normalizer
from lineage.sqltext.parameters import plain_values
from lineage.sqltext.patterns import BLANKS
from lineage.sqltext.splitting import Piece, pieces
from lineage.sqltext.values import Command, Declare, Execute, NormalForm, Prepare, Statement, is_session


class Part(NamedTuple):
    """A statement, with its text given as positions in its message."""

    spans: list[tuple[int, int]]  # more than one only as in `SELECT 1; -- note`, where the semicolon is left out
    comments: list[Token]
    form: NormalForm
    command: Command | None
    values: list[Token]  # the strings that its command gives to settings, and that change nothing else about it


class Message:
    """A text, read in full."""

    def __init__(self, text: str, dialect: Dialect, backslash: bool) -> None:
        self.text = text
        self._dialect = dialect
        self._backslash = backslash
        self.parts: list[Part] = []
        self.outer_comments: list[Token] = []
        all_pieces = list(pieces(tokens(text, dialect, backslash, elide=True, fold=True), len(text), dialect))
        filled = [index for index, piece in enumerate(all_pieces) if piece.code]
        # The literals and comments that could hold any other text without changing a statement's form or command.
        self.replaceable = [comment for piece in all_pieces if not piece.code for comment in piece.tokens]
        if not filled:
            return
        before = [comment for piece in all_pieces[: filled[0] + 1] for comment in piece.leading]
        after = all_pieces[filled[-1]].trailing + [
            comment for piece in all_pieces[filled[-1] + 1 :] for comment in piece.leading
        ]
        if len(filled) == 1:
            self.parts = [
                self._part(all_pieces[filled[0]], [piece for piece in all_pieces if piece.tokens], before + after)
            ]
        else:
            self.parts = [
                self._part(piece, [piece], piece.leading + piece.trailing) for piece in all_pieces if piece.code
            ]
            self.outer_comments = before + after

    def statements(self) -> tuple[Statement, ...]:
        outer = _bodies(self.outer_comments)
        return tuple(
            Statement(joined(self.text, part.spans), _bodies(part.comments), outer, part.form, part.command)
            for part in self.parts
        )

    def _part(self, piece: Piece, shown: list[Piece], comments: list[Token]) -> Part:
        cursor = TokenCursor(piece.code, self._dialect, self._backslash)
        command = CommandReader(cursor, self.text, piece.end, self._split).read()
        normalizer = Normalizer(piece.code, self._dialect)
        form = normalizer.form(
            session_or_catalog=is_session(command) or reads_only_catalog(piece.code, self._dialect),
            do_body=self._do_body(piece.code),
        )
        kept = piece.code if piece.code[0].key == "do" else normalizer.structural_literals
        self.replaceable += _replaceable(piece.tokens, command, set(kept))
        values = plain_values(piece.code, command)
        return Part([(each.start, each.end) for each in shown], comments, form, command, values)

    def _do_body(self, code: list[Token]) -> str | None:
        body = body_token(code, self._backslash) if self._dialect == "postgres" else None
        return neutral_body(string_value(body, self._backslash), self._backslash) if body else None

    def _split(self, text: str) -> Sequence[Statement]:
        return Message(text, self._dialect, self._backslash).statements()


def joined(text: str, spans: Sequence[tuple[int, int]]) -> str:
    return "".join([text[start:end] for start, end in spans]).strip(BLANKS)


def _bodies(comments: list[Token]) -> tuple[str, ...]:
    return tuple(comment_body(comment.text) for comment in comments)


def _replaceable(found: list[Token], command: Command | None, kept: set[Token]) -> list[Token]:
    if isinstance(command, (Prepare, Declare)) or (isinstance(command, Execute) and command.prefix):
        return []  # These commands keep a part of the text as it is.
    if command is None or isinstance(command, Execute):
        return [
            token for token in found if token.kind in ("string", "number", "elided", "comment") and token not in kept
        ]
    return [token for token in found if token.kind == "comment"]
