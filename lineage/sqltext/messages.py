"""A message's text to its statements, the slow and exact way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lineage.model.names import Dialect
from lineage.sqltext.catalog_queries import reads_only_catalog
from lineage.sqltext.commands import CommandReader
from lineage.sqltext.cursor import TokenCursor
from lineage.sqltext.lexer import Token, comment_body, tokens
from lineage.sqltext.normalizer import Normalizer
from lineage.sqltext.patterns import BLANKS
from lineage.sqltext.splitting import Piece, pieces
from lineage.sqltext.values import Command, Declare, Execute, NormalForm, Prepare, Statement, is_session


class Part(NamedTuple):
    """A statement, as places in its message."""

    spans: list[tuple[int, int]]  # several only when comments lie beyond the semicolon of a lone statement
    comments: list[Token]
    form: NormalForm
    command: Command | None


class Message:
    """A text, read in full."""

    def __init__(self, text: str, dialect: Dialect, backslash: bool) -> None:
        self.text = text
        self._dialect = dialect
        self._backslash = backslash
        self.parts: list[Part] = []
        self.outer_comments: list[Token] = []
        cut = list(pieces(tokens(text, dialect, backslash, elide=True), len(text), dialect))
        filled = [index for index, piece in enumerate(cut) if piece.code]
        # The literals and comments on whose text no form or command depends.
        self.free = [comment for piece in cut if not piece.code for comment in piece.tokens]
        if not filled:
            return
        before = [comment for piece in cut[: filled[0] + 1] for comment in piece.leading]
        after = cut[filled[-1]].trailing + [comment for piece in cut[filled[-1] + 1 :] for comment in piece.leading]
        if len(filled) == 1:
            self.parts = [self._part(cut[filled[0]], [piece for piece in cut if piece.tokens], before + after)]
        else:
            self.parts = [self._part(piece, [piece], piece.leading + piece.trailing) for piece in cut if piece.code]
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
        form = normalizer.form(session_or_catalog=is_session(command) or reads_only_catalog(piece.code, self._dialect))
        self.free += _free(piece.tokens, command, set(normalizer.kept))
        return Part([(each.start, each.end) for each in shown], comments, form, command)

    def _split(self, text: str) -> Sequence[Statement]:
        return Message(text, self._dialect, self._backslash).statements()


def joined(text: str, spans: Sequence[tuple[int, int]]) -> str:
    return "".join([text[start:end] for start, end in spans]).strip(BLANKS)


def _bodies(comments: list[Token]) -> tuple[str, ...]:
    return tuple(comment_body(comment.text) for comment in comments)


def _free(found: list[Token], command: Command | None, kept: set[Token]) -> list[Token]:
    if isinstance(command, (Prepare, Declare)) or (isinstance(command, Execute) and command.prefix):
        return []  # these commands quote the text
    if command is None or isinstance(command, Execute):
        return [
            token for token in found if token.kind in ("string", "number", "elided", "comment") and token not in kept
        ]
    return [token for token in found if token.kind == "comment"]
