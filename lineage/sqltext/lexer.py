"""SQL text to tokens, by each engine's own rules."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from lineage.model.names import Dialect
from lineage.sqltext import chains, lists
from lineage.sqltext.patterns import ESCAPE_STRING, LINE_COMMENT, SPACE, STANDARD_STRING, continued, many

MAX_TOKENS = 4_000_000  # in one message, once long lists are stepped over; reading takes about 250 bytes for each
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Token(NamedTuple):
    """`kind` is word, quoted, string, number, parameter, symbol, comment, unterminated or elided."""

    kind: str
    text: str
    key: str  # a word in lower case, or a symbol; empty for the other kinds
    start: int
    end: int


NOTHING = Token("", "", "", 0, 0)

_LETTER = r"[^\x00-@\[-^`{-\x7f]"  # A-Z, a-z, _ and all that is not ASCII; negated, it compiles far faster
_ALPHANUMERIC = r"[^\x00-/:-@\[-^`{-\x7f]"
_WORD = rf"{_LETTER}[^\x00-#%-/:-@\[-^`{{-\x7f]*+"
_QUOTED = '"' + many('[^"]++|""') + '"'
_DIGITS = "[0-9]++" + many("_[0-9]++")
_NUMBER = (
    r"0[xX][0-9a-fA-F_]++|0[oO][0-7_]++|0[bB][01_]++"
    rf"|(?:{_DIGITS}(?:\.(?!\.)(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?{_DIGITS})?"
)
_UESCAPE = rf"(?:{SPACE}(?ai:uescape){SPACE}'[^']')?"
_OPERATOR_CHARACTER = r"(?:[+*<>=~!@#%^&|`?]|-(?!-)|/(?!\*))"
# An operator may end in + or - only if it holds a character that standard SQL does not use: `a=-1` is `a = -1`.
_OPERATOR = (
    rf"{_OPERATOR_CHARACTER}{{0,62}}[~!@#%^&|`?]{_OPERATOR_CHARACTER}{{0,62}}|{_OPERATOR_CHARACTER}{{1,63}}(?<![-+])"
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


@cache
def _scanner(dialect: Dialect, backslash: bool) -> re.Pattern[str]:
    if dialect == "postgres":
        standard, escape = continued(STANDARD_STRING), continued(ESCAPE_STRING)
        plain = escape if backslash else standard
        strings = rf"[nN]?{plain}|[eE]{escape}|[bBxX]{standard}|[uU]&{standard}{_UESCAPE}"
        quoted, unterminated = rf"{_QUOTED}|[uU]&{_QUOTED}{_UESCAPE}", r"""[eE]?'|\""""
        dollar, parameter, operator = rf"\$(?:{_LETTER}{_ALPHANUMERIC}*+)?\$", r"\$[0-9]++", _OPERATOR
    else:
        strings = rf"[xX]?{STANDARD_STRING}|[uU]&{STANDARD_STRING}{_UESCAPE}"
        quoted, unterminated = _QUOTED, r"""['"]"""
        dollar, parameter, operator = r"\$\$", r"\?", r"<>|[<>!]=|\|\||->|=>"
    return re.compile(
        rf"{SPACE}(?:(?P<string>{strings})|(?P<quoted>{quoted})|(?P<unterminated>(?:{unterminated})[\s\S]*+)"
        rf"|(?P<word>{_WORD})|(?P<number>{_NUMBER})|(?P<parameter>{parameter})|(?P<comment>{LINE_COMMENT})"
        rf"|(?P<block>/\*)|(?P<dollar>{dollar})|(?P<symbol>[(),;]|::|:=|\.\.|{operator}|[\s\S]))"
    )


def tokens(
    text: str, dialect: Dialect, backslash: bool = False, *, elide: bool = False, fold: bool = False
) -> list[Token]:
    """The tokens of `text`, comments included. A string, name or comment that never ends is `unterminated`.

    `backslash` says that standard_conforming_strings is off. With `elide`, a run of elements that are like an earlier
    one of their IN, ARRAY or VALUES list becomes one `elided` token, so that a bulk load takes one step. With `fold`,
    so does a run of like arms in a long CASE or terms in a long OR, and an empty `elided` token marks that chain's end.
    """
    return list(_scan(text, dialect, backslash, elide, fold=fold))


def tokens_from(text: str, position: int, dialect: Dialect) -> Iterator[Token]:
    """One token at a time, for a reader of scripts, in which not everything is SQL."""
    return _scan(text, dialect, backslash=False, elide=False, position=position)


def has_too_many_tokens(text: str, dialect: Dialect, backslash: bool = False) -> bool:
    """Whether reading the text could exhaust memory. Finding that out takes next to none."""
    return len(text) > MAX_TOKENS and any(islice(_scan(text, dialect, backslash, elide=True), MAX_TOKENS, None))


def _scan(
    text: str, dialect: Dialect, backslash: bool, elide: bool, position: int = 0, fold: bool = False
) -> Iterator[Token]:
    scan = _scanner(dialect, backslash).match
    runs_after = lists.Lists(text, dialect, backslash).runs
    runs_from = chains.Chains(text, dialect, backslash).runs
    new = tuple.__new__  # twice as fast as calling Token
    runs: list[lists.Span] = []  # those still ahead, the next one last
    while match := scan(text, position):
        kind = match.lastgroup or ""
        start, position = match.span(kind)
        if runs and runs[-1].start <= start:
            kind, position = "elided", runs.pop().end
            start = min(start, position)
        elif kind == "block":
            kind, position = _block_comment(text, position, nested=dialect == "postgres")
        elif kind == "dollar":
            kind, position = _dollar_string(text, start, position)
        source = text[start:position]
        key = source if kind == "symbol" else ""
        if kind == "word":
            key = source.lower() if source.isascii() else source.translate(ASCII_LOWER)
            if elide and not runs and key in lists.KEYWORDS:
                runs = runs_after(key, position)[::-1]
            elif fold and not runs and key in chains.KEYWORDS:
                runs = runs_from(key, start)[::-1]
        yield new(Token, (kind, source, key, start, position))


def _block_comment(text: str, position: int, *, nested: bool) -> tuple[str, int]:
    if not nested:
        end = text.find("*/", position)
        return ("comment", end + 2) if end >= 0 else ("unterminated", len(text))
    depth = 1
    for mark in _COMMENT_MARK.finditer(text, position):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return "comment", mark.end()
    return "unterminated", len(text)


def _dollar_string(text: str, start: int, body: int) -> tuple[str, int]:
    end = text.find(text[start:body], body)
    return ("string", end + body - start) if end >= 0 else ("unterminated", len(text))


def comment_body(comment: str) -> str:
    """A comment without its delimiters and outer blanks."""
    return (comment[2:] if comment[0] == "-" else comment[2:-2]).strip()
