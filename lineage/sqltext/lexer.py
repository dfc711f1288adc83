"""SQL text to tokens, by the rules of PostgreSQL's scan.l and Trino's SqlBase.g4.

Every repetition is possessive or bounded, so that time is linear in the text whatever it holds.
"""

from __future__ import annotations

import re
import string
from functools import cache
from typing import NamedTuple

from lineage.model.names import Dialect

BLANKS = " \t\n\r\f\v"
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Token(NamedTuple):
    """`kind` is word, quoted, string, number, parameter, symbol, comment, unterminated or elided."""

    kind: str
    text: str
    key: str  # a word in lower case, or a symbol; empty for the other kinds
    start: int
    end: int


NOTHING = Token("", "", "", 0, 0)

_SPACE = r"[ \t\n\r\f\v]"
_LETTER = r"[^\x00-@\[-^`{-\x7f]"  # A-Z, a-z, _ and all that is not ASCII; negated, it compiles far faster
_ALPHANUMERIC = r"[^\x00-/:-@\[-^`{-\x7f]"
_WORD = rf"{_LETTER}[^\x00-#%-/:-@\[-^`{{-\x7f]*+"
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
_NUMBER = (
    r"0[xX](?:_?[0-9a-fA-F])++|0[oO](?:_?[0-7])++|0[bB](?:_?[01])++"
    rf"|(?:{_DIGITS}(?:\.(?!\.)(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?{_DIGITS})?"
)
_UESCAPE = rf"(?:{_SPACE}*+(?i:uescape){_SPACE}*+'[^']')?"
_OPERATOR_CHARACTER = r"(?:[+*<>=~!@#%^&|`?]|-(?!-)|/(?!\*))"
# An operator may end in + or - only if it holds a character that standard SQL does not use: `a=-1` is `a = -1`.
_OPERATOR = (
    rf"(?=[-+*/<>=]{{0,62}}[~!@#%^&|`?])(?:[-+*/<>=](?<!--)(?<!/\*)){{0,62}}[~!@#%^&|`?]{_OPERATOR_CHARACTER}{{0,62}}"
    rf"|{_OPERATOR_CHARACTER}{{1,63}}(?<![-+])"
)
_COMMENT_MARK = re.compile(r"/\*|\*/")

STANDARD_STRING = r"'[^']*+(?:''[^']*+)*+'"
ESCAPE_STRING = r"'[^'\\]*+(?:(?:''|\\[\s\S])[^'\\]*+)*+'"
# Two strings with only blanks and line comments between them, and at least one newline, are one string.
CONTINUATION = rf"(?:[ \t\f\v]|--[^\n\r]*+)*+[\n\r](?:{_SPACE}|--[^\n\r]*+)*+"
FLAT_COMMENT_BODY = r"[^*/]*+(?:(?:\*(?!/)|/(?!\*))[^*/]*+)*+"  # nothing nests in it, so both engines read it alike


def continued(part: str) -> str:
    return rf"{part}(?:{CONTINUATION}{part})*+"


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
        rf"{_SPACE}*+(?:(?P<string>{strings})|(?P<quoted>{quoted})|(?P<unterminated>(?:{unterminated})[\s\S]*+)"
        rf"|(?P<word>{_WORD})|(?P<number>{_NUMBER})|(?P<parameter>{parameter})|(?P<comment>--[^\n\r]*+)"
        rf"|(?P<block>/\*)|(?P<dollar>{dollar})|(?P<symbol>[(),;]|::|:=|\.\.|{operator}|[\s\S]))"
    )


def simple_string(dialect: Dialect, backslash: bool) -> str:
    """The pattern of the strings that an elided token may hold."""
    if dialect == "trino":
        return STANDARD_STRING
    return rf"(?:[eE]{ESCAPE_STRING}|{ESCAPE_STRING if backslash else STANDARD_STRING})"


@cache
def _constant_lists(dialect: Dialect, backslash: bool) -> dict[str, re.Pattern[str]]:
    """By keyword, the list of constants that may follow it. Group 1 is all but the first element."""
    gap = rf"{_SPACE}*+"
    typed = rf"(?:(?i:date|timestamp|time|decimal|double|real|uuid|json){_SPACE}++|[xX](?='[0-9a-fA-F]*+'))?"
    parameter = r"\$[0-9]++" if dialect == "postgres" else r"\?"
    cast = r"(?:::[A-Za-z_][A-Za-z0-9_]*+(?:\[\])?)?"
    number = r"[-+]?[0-9]++(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]++)?"
    value = rf"(?:{number}|{simple_string(dialect, backslash)}|{parameter}|(?i:null|true|false|default)"
    constant = rf"{value}|{typed}'[^'\\]*+'){cast}{gap}"
    element = rf"(?:\({gap}{constant}(?:,{gap}{constant})*+\)|{constant}(?=[,)\];]|\Z))"
    elements = rf"{gap}{element}((?:{gap},{gap}{element})++)"
    openers = {"in": rf"{gap}\(", "array": rf"{gap}\[", "values": ""}
    return {keyword: re.compile(opener + elements) for keyword, opener in openers.items()}


def tokens(text: str, dialect: Dialect, backslash: bool = False, *, elide: bool = False) -> list[Token]:
    """The tokens of `text`, comments included. A string, name or comment that never ends is `unterminated`.

    `backslash` says that standard_conforming_strings is off. With `elide`, all but the first of the constants that
    start an IN, ARRAY or VALUES list become one `elided` token, so that a bulk load takes one step.
    """
    scan = _scanner(dialect, backslash).match
    found: list[Token] = []
    position, elided_start, elided_end = 0, -1, -1
    while match := scan(text, position):
        kind = match.lastgroup or ""
        start, position = match.span(kind)
        if 0 <= elided_start <= start:
            kind, position, elided_start = "elided", elided_end, -1
        elif kind == "block":
            kind, position = _block_comment(text, position, nested=dialect == "postgres")
        elif kind == "dollar":
            kind, position = _dollar_string(text, start, position)
        source = text[start:position]
        key = source if kind == "symbol" else ""
        if kind == "word":
            key = source.lower() if source.isascii() else source.translate(ASCII_LOWER)
            listed = elide and key in ("in", "array", "values")
            if listed and (constants := _constant_lists(dialect, backslash)[key].match(text, position)):
                elided_start, elided_end = constants.span(1)
        found.append(Token(kind, source, key, start, position))
    return found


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
