"""What the relay needs of a message: each statement's command, and whether it is a session or catalog statement.

Most statements are plainly the user's own queries and writes, which a few patterns can tell without making a token.
Any text of which the patterns are not sure is read in full by `statements`, so the two always agree.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from lineage.model.names import Dialect
from lineage.sqltext.catalog_queries import CATALOG_HINTS
from lineage.sqltext.patterns import (
    BLANKS,
    ESCAPE_STRING,
    FLAT_COMMENT_BODY,
    LINE_COMMENT,
    STANDARD_STRING,
    continued,
    many,
)
from lineage.sqltext.templates import statements
from lineage.sqltext.values import Command


class Classification(NamedTuple):
    command: Command | None
    session_or_catalog: bool


_ORDINARY: Sequence[Classification] = (Classification(None, session_or_catalog=False),)
_COMMENT = rf"{LINE_COMMENT}|/\*{FLAT_COMMENT_BODY}\*/"
_OPENING = many(f"[{BLANKS}]++|{_COMMENT}")
_first_word = re.compile(rf"{_OPENING}(?ai:(select|with)|insert|update|delete|merge)[{BLANKS}]").match


def classify(text: str, dialect: Dialect, backslash: bool = False) -> Sequence[Classification]:
    """The `command` and `form.session_or_catalog` of each of `statements(text, ...)`."""
    text_end = len(text.rstrip(BLANKS + ";"))
    if text.find(";", 0, text_end) < 0:
        return _ORDINARY if _is_ordinary(text, dialect) else _in_full(text, dialect, backslash)
    found: list[Classification] = []
    start, piece = 0, _piece(dialect, backslash).match
    while start < text_end:
        match = piece(text, start)
        if match and _is_ordinary(match[1], dialect):
            found += _ORDINARY
        elif match and not _may_have_body(match[1].lower()):
            found += _in_full(match[1], dialect, backslash)
        else:
            return [*found, *_in_full(text[start:], dialect, backslash)]
        start = match.end()
    return found


def _in_full(text: str, dialect: Dialect, backslash: bool) -> list[Classification]:
    return [Classification(each.command, each.form.session_or_catalog) for each in statements(text, dialect, backslash)]


def _is_ordinary(text: str, dialect: Dialect) -> bool:
    first = _first_word(text)
    if not first:
        return False
    lowered = text.lower()
    if "set_config" in lowered if dialect == "postgres" else "function" in lowered:
        return False
    return not first[1] or not any(map(lowered.__contains__, CATALOG_HINTS))


def _may_have_body(lowered: str) -> bool:
    return "function" in lowered or "procedure" in lowered or "rule" in lowered


@cache
def _piece(dialect: Dialect, backslash: bool) -> re.Pattern[str]:
    """The text up to the next semicolon. It fails on dollar quotes, nested comments and unclear string prefixes."""
    strings = STANDARD_STRING
    if dialect == "postgres":
        escape = rf"(?<=[{BLANKS}(,=][eE]){continued(ESCAPE_STRING)}"
        plain = rf"(?<![bBxX&]){ESCAPE_STRING}" if backslash else STANDARD_STRING
        strings = rf"{escape}|(?<![eE]){plain}"
    piece = many(rf"""[^;'"$/-]++|{strings}|"[^"]*+"|\$(?=[0-9])|{_COMMENT}|-|/(?!\*)""")
    return re.compile(rf"({piece})(?:;|\Z)")
