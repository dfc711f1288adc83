"""Pieces of regular expressions for SQL's tokens, after PostgreSQL's scan.l and Trino's SqlBase.g4.

Every repetition is possessive or bounded, so that time and memory are linear in the text whatever it holds.
"""

from __future__ import annotations

from lineage.model.names import Dialect


def many(pattern: str) -> str:
    """Any number of `pattern`, never given back.

    Before Python 3.11.5, a possessive repeat whose last attempt failed halfway went on from the wrong place. An
    alternative that always fails puts the position back.
    """
    return rf"(?:{pattern}|(?!))*+"


BLANKS = " \t\n\r\f\v"
SPACE = rf"[{BLANKS}]*+"
LINE_COMMENT = r"--[^\n\r]*+"
FLAT_COMMENT_BODY = many(r"[^*/]++|\*(?!/)|/(?!\*)")  # nothing nests in it, so both engines read it alike
STANDARD_STRING = "'" + many(r"[^']++|''") + "'"
ESCAPE_STRING = "'" + many(r"[^'\\]++|''|\\[\s\S]") + "'"
# Two strings with only blanks and line comments between them, and at least one newline, are one string.
CONTINUATION = many(rf"[ \t\f\v]|{LINE_COMMENT}") + r"[\n\r]" + many(rf"[{BLANKS}]|{LINE_COMMENT}")


def continued(string: str) -> str:
    return string + many(CONTINUATION + string)


def simple_string(dialect: Dialect, backslash: bool) -> str:
    """A string in one piece, with no prefix but E."""
    if dialect == "trino":
        return STANDARD_STRING
    return rf"(?:[eE]{ESCAPE_STRING}|{ESCAPE_STRING if backslash else STANDARD_STRING})"
