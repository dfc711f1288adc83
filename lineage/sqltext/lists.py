"""Finds the long runs in IN, ARRAY and VALUES lists that add nothing to lineage, so that the lexer can step over them.

This is only a short cut: what it leaves, `shapes` compares token by token.
"""

from __future__ import annotations

import re
from functools import cache

from lineage.model.names import Dialect
from lineage.sqltext.patterns import BLANKS, GAP, many, simple_string

KEYWORDS = ("in", "array", "values")

_BULK = 32_000  # characters; each pattern that is compiled from a row must be paid for by this much text
_LONGEST_ROW = 4_000
_NUMBER = r"[-+]?[0-9]++(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]++)?"
_STARTS_VALUE = rf"(?<=[(,\[{BLANKS}])"


class Lists:
    """The lists of one text."""

    def __init__(self, text: str, dialect: Dialect, backslash: bool) -> None:
        self._text = text
        self._dialect = dialect
        self._backslash = backslash
        self._patterns_left = len(text) // _BULK

    def run(self, keyword: str, position: int) -> tuple[int, int] | None:
        """The span of the elements that are like the first, in the list whose keyword ends at `position`."""
        match = _constants(self._dialect, self._backslash, keyword).match(self._text, position)
        if not (match and match[1]) and keyword == "values" and self._patterns_left:
            match = self._repeated_rows(position)
        return match.span(1) if match and match[1] else None

    def _repeated_rows(self, position: int) -> re.Match[str] | None:
        """Rows that differ from the first only in their values, such as `(1, now()), (2, now())`."""
        row = _row(self._dialect, self._backslash).match(self._text, position, position + _LONGEST_ROW)
        if not row or "select" in row[1].lower():  # in a subquery, a number may be an ordinal
            return None
        self._patterns_left -= 1
        value = _value(self._dialect, self._backslash) + r"(?![\w.$'])"
        like_it = value.join(map(re.escape, re.split(_STARTS_VALUE + value, row[1])))
        return re.compile(f"({many(f'{GAP},{GAP}{like_it}')})").match(self._text, row.end())


def _value(dialect: Dialect, backslash: bool) -> str:
    parameter = r"\$[0-9]++" if dialect == "postgres" else r"\?"
    return rf"(?:{_NUMBER}|{simple_string(dialect, backslash)}|{parameter}|(?ai:null|true|false|default))"


@cache
def _constants(dialect: Dialect, backslash: bool, keyword: str) -> re.Pattern[str]:
    """Constants, or rows of them. Group 1 is all but the first."""
    typed = r"(?ai:date|timestamp|time|decimal|double|real|uuid|json) ++'[^'\\]*+'|[xX]'[0-9a-fA-F]*+'"
    constant = rf"(?:{_value(dialect, backslash)}|{typed})(?:::[A-Za-z_][A-Za-z0-9_]*+(?:\[\])?)?{GAP}"
    element = rf"(?:\({GAP}{constant}{many(f',{GAP}{constant}')}\)|{constant}(?=[,)\];]|\Z))"
    opener = {"in": r"\(", "array": r"\[", "values": ""}[keyword]
    return re.compile(rf"{GAP}{opener}{GAP}{element}({many(f'{GAP},{GAP}{element}')})")


@cache
def _row(dialect: Dialect, backslash: bool) -> re.Pattern[str]:
    """A row with at most three levels of brackets, and no comment, quoted name or unusual string."""
    string = rf"{_STARTS_VALUE}{simple_string(dialect, backslash)}(?!{GAP}')"
    flat = rf"""{string}|[^()'";$/-]|\$(?=[0-9])|-(?!-)|/(?!\*)"""
    row = rf"\({many(flat)}\)"
    for _ in range(2):
        row = rf"\({many(f'{flat}|{row}')}\)"
    return re.compile(rf"{GAP}({row})")
