"""A statement's text as what it adds to its shape's: its literals and comments.

    the shape    SELECT x FROM t WHERE a = ? AND b = ?
    the text     /*c*/ SELECT x FROM t WHERE a = 1 AND b = 'two'
    is kept as   /*c*/ |1|'two'

The shape's text is cut at each `?`, and those pieces are taken out of the statement's. Nothing here knows SQL, so
whatever is taken out can be put back. The question in a comment is taken out too, since the context has it.
"""

from __future__ import annotations

from itertools import chain
from urllib.parse import quote

from lineage.database import clean
from lineage.model.execution import StatementContext

# Control characters stand where something was taken out. A text that has one of them is stored whole.
_PIECE, _ENCODED_QUESTION, _QUESTION = "\x1f", "\x1e", "\x1d"


def literals_of(sql: str, pieces: list[str], context: StatementContext) -> str:
    """Empty if the text must be stored whole."""
    if _PIECE in sql or _ENCODED_QUESTION in sql or _QUESTION in sql:
        return ""
    kept = []
    for piece in filter(None, pieces):
        before, found, after = sql.partition(piece)
        if not found:  # as where the text has a line break, and its shape a blank
            break
        kept.append(before)
        sql = after
    literals = _PIECE.join((*kept, sql))
    if "user_question" in literals and (question := _own_question(context)):
        if question in literals:
            return literals.replace(question, _QUESTION)
        return literals.replace(_encoded(question), _ENCODED_QUESTION)
    return literals


def text_of(literals: str, masked: str, context: StatementContext) -> str:
    *kept, rest = literals.split(_PIECE)
    text = "".join(chain.from_iterable(zip(kept, filter(None, masked.split("?")), strict=False))) + rest
    if _QUESTION in literals:
        return text.replace(_QUESTION, _own_question(context))
    return text.replace(_ENCODED_QUESTION, _encoded(_own_question(context))) if _ENCODED_QUESTION in literals else text


def _own_question(context: StatementContext) -> str:
    """A question that came from a span may give way to another, and the text would change with it."""
    question = "" if "user_question" in context.labels_from_trace else context.labels.get("user_question", "")
    return "" if _PIECE in question or clean(question) != question else question


def _encoded(question: str) -> str:
    """As `lineage_client` writes it."""
    return quote(question, safe="", errors="replace")
