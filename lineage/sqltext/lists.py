"""Finds the long runs in IN, ARRAY and VALUES lists that add nothing to lineage, so that the lexer can step over them.

In `VALUES (1, 'a'), (2, 'b'), (3, 'c')`, the rows after the first tell us nothing new. This is only a short cut for
bulk loads: `normalizer` drops any such row that is missed here, by comparing token by token.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from lineage.model.names import Dialect
from lineage.sqltext.patterns import BLANKS, SPACE, many, simple_string

_OPENERS = {"in": r"\(", "array": r"\[", "values": ""}
KEYWORDS = tuple(_OPENERS)

_BULK = 32_000  # characters. Compiling a pattern from a row is slow, so we do it once for this much text at most.
_LONGEST_ROW = 4_000
_NUMBER = r"[-+]?[0-9]++(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]++)?"
_STARTS_VALUE = rf"(?<=[(,\[{BLANKS}])"
_PLAIN_NAME = r'"[\w ]++"'
# After these words a literal can change the lineage, as in `ORDER BY 1` or `set_config('search_path', ...)`.
_values_matter = re.compile(r"(?i)\b(?:by|distinct|set_config)\b").search
_holds_query = re.compile(r"(?i)\b(?:select|values|table)\b").search


class Span(NamedTuple):
    start: int
    end: int


class Lists:
    """The lists of one text."""

    def __init__(self, text: str, dialect: Dialect, backslash: bool) -> None:
        self._text = text
        self._dialect = dialect
        self._backslash = backslash
        self._patterns_left = len(text) // _BULK

    def runs(self, keyword: str, position: int) -> list[Span]:
        """The spans of the elements that are like an earlier one, in the list whose keyword ends at `position`."""
        match = _constants(self._dialect, self._backslash, keyword).match(self._text, position)
        if not (match and match[1]) and keyword == "values" and self._patterns_left:
            match = self._repeated_rows(position)
        runs = [Span(*match.span(1))] if match and match[1] else []
        if len(self._text) >= _BULK:
            for start, end in self._repeats(keyword, runs[0].end if runs else position, first=not runs):
                runs.append(Span(runs.pop().start if runs and runs[-1].end == start else start, end))
        return runs

    def _repeats(self, keyword: str, position: int, *, first: bool) -> Iterator[Span]:
        """Elements of mixed structure take one step each, which is still far less than one for each token."""
        opening, following = _elements(self._dialect, self._backslash, keyword)
        without_values = _values(self._dialect, self._backslash).split
        seen: set[tuple[str, ...]] = set()
        match = (opening if first else following).match(self._text, position)
        while match:
            structure = tuple(without_values(match[1]))
            if structure in seen:
                yield Span(*match.span())
            else:
                code = " ".join(filter(None, structure))
                if keyword != "values" and (_holds_query(code) or _values_matter(code)):
                    return  # These may be the commas of a subquery.
                if not _values_matter(code):
                    seen.add(structure)
            match = following.match(self._text, match.end())

    def _repeated_rows(self, position: int) -> re.Match[str] | None:
        """Rows that differ from the first only in their values, such as `(1, now()), (2, now())`."""
        row = _row(self._dialect, self._backslash).match(self._text, position, position + _LONGEST_ROW)
        if not row or _values_matter(row[1]):
            return None
        self._patterns_left -= 1
        value = _value(self._dialect, self._backslash) + r"(?![\w.$'])"
        like_it = value.join(map(re.escape, re.split(_STARTS_VALUE + value, row[1])))
        return re.compile(f"({many(f'{SPACE},{SPACE}{like_it}')})").match(self._text, row.end())


def _value(dialect: Dialect, backslash: bool) -> str:
    """DEFAULT is none, since a column's default may read a table."""
    parameter = r"\$[0-9]++" if dialect == "postgres" else r"\?"
    return rf"(?:{_NUMBER}|{simple_string(dialect, backslash)}|{parameter}|(?ai:null|true|false))"


@cache
def _constants(dialect: Dialect, backslash: bool, keyword: str) -> re.Pattern[str]:
    """Constants, or rows of them. Group 1 is all but the first."""
    typed = r"(?ai:date|timestamp|time|decimal|double|real|uuid|json) ++'[^'\\]*+'|[xX]'[0-9a-fA-F]*+'"
    constant = rf"(?:{_value(dialect, backslash)}|{typed})(?:::[A-Za-z_][A-Za-z0-9_]*+(?:\[\])?)?{SPACE}"
    element = rf"(?:\({SPACE}{constant}{many(f',{SPACE}{constant}')}\)|{constant}(?=[,)\];]|\Z))"
    return re.compile(rf"{SPACE}{_OPENERS[keyword]}{SPACE}{element}({many(f'{SPACE},{SPACE}{element}')})")


@cache
def _row(dialect: Dialect, backslash: bool) -> re.Pattern[str]:
    return re.compile(rf"{SPACE}((?=\(){_brackets(_flat(dialect, backslash))})")


@cache
def _elements(dialect: Dialect, backslash: bool, keyword: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The first element of a list, and a later one with its comma."""
    flat = _flat(dialect, backslash, names=True)
    brackets = _brackets(flat)
    element = rf"((?=\(){brackets})" if keyword == "values" else rf"({many(f'{flat}|{brackets}')})(?=[,)\]])"
    return re.compile(rf"{SPACE}{_OPENERS[keyword]}{SPACE}{element}"), re.compile(rf"{SPACE},{SPACE}{element}")


@cache
def _values(dialect: Dialect, backslash: bool) -> re.Pattern[str]:
    """The values in an element. Group 1 steps over a quoted name, whose digits are no value."""
    number = r"(?<![\w$.])(?<![^\x00-\x7f])\$?[0-9]++(?:\.[0-9]++)?(?![\w$.])"
    return re.compile(rf"({_PLAIN_NAME})|{simple_string(dialect, backslash)}|{number}")


def _flat(dialect: Dialect, backslash: bool, *, names: bool = False) -> str:
    """Code with no comma, bracket, comment or unusual string."""
    string = rf"{_STARTS_VALUE}{simple_string(dialect, backslash)}(?!{SPACE}')"
    name = f"|(?<!&){_PLAIN_NAME}" if names else ""
    return rf"""{string}|[^][(),'";$/eE-]++|[eE]|\$(?=[0-9])|-(?!-)|/(?!\*){name}"""


def _brackets(flat: str) -> str:
    """At most three levels of them."""
    inside = f"{flat}|,"
    for _ in range(2):
        inside = rf"{flat}|,|[(\[]{many(inside)}[)\]]"
    return rf"[(\[]{many(inside)}[)\]]"
