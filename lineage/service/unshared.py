"""Takes users' questions out of a reply, for `graph.share_questions = false`."""

from __future__ import annotations

import re
from typing import Any

from lineage import sqltext
from lineage.sqltext import Token

_QUESTION = "question:"
_NAMES_THE_LABEL = re.compile(r"user[-_]question", re.IGNORECASE)


def without_questions(reply: Any) -> Any:
    """A question stands in its label, in its node's id, and in the SQL that brought it."""
    if isinstance(reply, str) and reply.startswith(_QUESTION):
        return f"{_QUESTION}(hidden)"
    if isinstance(reply, str):  # A piece of SQL may stand anywhere, as among the literals of a diff.
        return _sql(reply) if _NAMES_THE_LABEL.search(reply) else reply
    if isinstance(reply, list):
        return [*map(without_questions, reply)]
    if not isinstance(reply, dict):
        return reply
    return {
        name: _sql(value) if name == "sql" and isinstance(value, str) else without_questions(value)
        for name, value in reply.items()
        if name != "user_question"
    }


def _sql(sql: str) -> str:
    """Comments go. If the label is still named, as in `SET lineage.user_question = '...'`, the strings go too.

    The text may have been cut, and may be of either engine. PostgreSQL's rules read more of it as comment or string.
    """
    code = [token for token in sqltext.tokens(sql, "postgres") if not _is_comment(token)]
    hides_strings = any(_NAMES_THE_LABEL.search(token.text) for token in code)
    pieces, end = [], 0
    for token in code:
        between = sql[end : token.start]
        is_hidden = hides_strings and token.kind in ("string", "unterminated")
        pieces += [between if between.isspace() or not between else " ", "?" if is_hidden else token.text]
        end = token.end
    return "".join(pieces).strip()


def _is_comment(token: Token) -> bool:
    return token.kind == "comment" or (token.kind == "unterminated" and token.text.startswith("/*"))
