"""The fast way to a message's statements: reuse the reading of an earlier text that differed only in its literals.

One rough pattern cuts a text into a skeleton and holes. The holes are its strings, runs of digits and comments:

    SELECT a FROM t WHERE b = 'x' ORDER BY 1        the text
    SELECT a FROM t WHERE b = ___ ORDER BY _        its skeleton, with the holes `'x'` and `1`

Any other string could stand in the first hole, and the statement would have the same normal form, so that hole is
replaceable. The second is pinned: `ORDER BY 2` is another statement, so a later text must have the same value there.
The string in `SET lineage.user_question = 'x'` is replaceable too, and each text's own goes into its command.

The pattern knows nothing of quoted names or dollar quotes, so it finds holes where there are none, as in `"a 1"`. The
lexer therefore reads the first text of each skeleton in full, and a hole that is not one of its tokens is pinned.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec import Struct

from lineage.model.names import Dialect
from lineage.sqltext.context_comments import separate_context
from lineage.sqltext.lexer import Token, comment_body
from lineage.sqltext.messages import Message, joined
from lineage.sqltext.parameters import with_values
from lineage.sqltext.patterns import BLANKS, FLAT_COMMENT_BODY, many
from lineage.sqltext.values import Command, NormalForm, Statement
from lineage_client.contexts import COMMENT_START

_LONGEST_TEXT = 16_000
_BUDGET = 12_000_000  # characters of remembered texts; each also counts as `_OVERHEAD` more
_OVERHEAD = 2000  # about the bytes of a template's objects
_STRING_BODY = many(r"[^'\\]++|''")

# Group 1 is the hole, and group 2 its first character unless that is a digit. Starting with one character class lets
# the regex engine skip ahead. A string with a backslash is no hole, since its end depends on its prefix.
_cut = re.compile(
    r"([0-9'/-](?:(?<=[0-9])(?<![\w$][0-9])[0-9]*+|(?<=(['/-]))(?:"
    rf"(?<='){_STRING_BODY}'|(?<=-)-[^\n\r]*+|(?<=/)\*{FLAT_COMMENT_BODY}\*/)))"
).split


class _Place(NamedTuple):
    """A position that holds for every text of one skeleton, whatever the lengths of its holes."""

    offset: int  # in the skeleton
    holes_before: int


class _Part(Struct):
    spans: list[tuple[_Place, _Place]]
    comments: list[int]  # the numbers of their holes
    form: NormalForm
    command: Command | None
    values: list[int]  # the holes of the strings that the command gives to settings

    def command_with(self, holes: list[str]) -> Command | None:
        return with_values(self.command, [holes[hole][1:-1].replace("''", "'") for hole in self.values])


class _Template(Struct):
    parts: list[_Part]
    outer_comments: list[int]
    whole: slice | None  # where the statement is, in the usual message that has one and nothing beyond its semicolon

    def fill(self, text: str, holes: list[str]) -> Sequence[Statement]:
        shifts = [0, *accumulate(map(len, holes))]
        outer = _bodies(holes, self.outer_comments)
        return [
            Statement(
                joined(text, [(start + shifts[i], end + shifts[j]) for (start, i), (end, j) in part.spans]),
                _bodies(holes, part.comments),
                outer,
                part.form,
                part.command_with(holes) if part.values else part.command,
            )
            for part in self.parts
        ]


def _bodies(holes: list[str], comments: list[int]) -> tuple[str, ...]:
    return tuple([comment_body(holes[hole]) for hole in comments])


def _values(holes: list[str], pinned: list[int]) -> tuple[str, ...]:
    return tuple([holes[hole] for hole in pinned])


class _Skeleton(Struct):
    pinned: list[int]
    templates: dict[tuple[str, ...], _Template]  # by the values of the pinned holes


class _Cache:
    def __init__(self) -> None:
        self.skeletons: dict[tuple[Any, ...], _Skeleton] = {}
        self._size = 0

    def add(self, key: tuple[Any, ...], holes: list[str], pinned: list[int], template: _Template, size: int) -> None:
        self._size += size + _OVERHEAD * len(template.parts)
        if self._size > _BUDGET:
            self.skeletons.clear()
            self._size = 0
        skeleton = self.skeletons.get(key)
        if skeleton is None or skeleton.pinned != pinned:
            skeleton = self.skeletons[key] = _Skeleton(pinned, {})
        skeleton.templates[_values(holes, pinned)] = template


_cache = _Cache()


def statements(text: str, dialect: Dialect, backslash: bool = False) -> Sequence[Statement]:
    """Split a message as its engine does, leaving out empty pieces. `backslash`: standard_conforming_strings is off."""
    if COMMENT_START not in text:
        return _statements(text, dialect, backslash)
    context, sql = separate_context(text)
    found = _statements(sql, dialect, backslash)
    for statement in found:
        statement.context = context
    return found


def _statements(text: str, dialect: Dialect, backslash: bool) -> Sequence[Statement]:
    if len(text) > _LONGEST_TEXT:
        return Message(text, dialect, backslash).statements()
    cut = _cut(text)
    holes = cut[1::3]
    del cut[1::3]
    key = (dialect, backslash, *cut)
    skeleton = _cache.skeletons.get(key)
    if skeleton and (template := skeleton.templates.get(_values(holes, skeleton.pinned) if skeleton.pinned else ())):
        if template.whole is None:
            return template.fill(text, holes)
        part = template.parts[0]
        bodies = _bodies(holes, part.comments) if part.comments else ()
        command = part.command_with(holes) if part.values else part.command
        return (Statement(text[template.whole].strip(BLANKS), bodies, (), part.form, command),)
    message = Message(text, dialect, backslash)
    _remember(message, key, _Holes(text, cut[::2], holes))
    return message.statements()


def without_literals(text: str, dialect: Dialect) -> str:
    """SQL with the same lineage as `text`, and none of its values or comments."""
    return "; ".join(each.form.neutral for each in Message(text, dialect, backslash=False).statements())


class _Holes:
    """Where the holes of one text lie."""

    def __init__(self, text: str, between: list[str], values: list[str]) -> None:
        self._text = text
        self.values = values
        self._shifts = [0, *accumulate(map(len, values))]
        self._starts = [
            offset + shift for offset, shift in zip(accumulate(map(len, between)), self._shifts, strict=True)
        ]
        self._starts.pop()

    def place(self, offset: int) -> _Place | None:
        """None for an offset inside a hole."""
        before = bisect_left(self._starts, offset)
        if before and self._end(before - 1) > offset:
            return None
        return _Place(offset - self._shifts[before], before)

    def matching(self, token: Token) -> list[int]:
        """The holes in a token, if they are what the pattern took them for."""
        inside = list(range(bisect_left(self._starts, token.start), bisect_left(self._starts, token.end)))
        if not inside or self.place(token.start) is None or self._end(inside[-1]) > token.end:
            return []
        if token.kind == "number":
            joins_word = self._text[token.end : token.end + 1].isalpha()  # `7x1` is two tokens, but `0x1` is one
            return inside if token.text.replace(".", "").isdigit() and not joins_word else []
        if token.kind == "elided":
            return [] if "\\" in token.text or "x'" in token.text.lower() else inside
        return inside if self.values[inside[0]] == token.text.lstrip("eEnN") else []

    def _end(self, hole: int) -> int:
        return self._starts[hole] + len(self.values[hole])


def _remember(message: Message, key: tuple[Any, ...], holes: _Holes) -> None:
    if template := _template(message, holes):
        replaceable = {hole for token in message.replaceable for hole in holes.matching(token)}
        replaceable.update(hole for part in template.parts for hole in part.values)
        pinned = [hole for hole in range(len(holes.values)) if hole not in replaceable]
        _cache.add(key, holes.values, pinned, template, len(message.text))


def _template(message: Message, holes: _Holes) -> _Template | None:
    """None when a semicolon or a comment is not where the pattern thought."""
    parts = []
    for part in message.parts:
        places = [(holes.place(start), holes.place(end)) for start, end in part.spans]
        spans = [(start, end) for start, end in places if start and end]
        comments = [hole for token in part.comments for hole in holes.matching(token)]
        if len(spans) < len(places) or len(comments) < len(part.comments):
            return None
        values = [hole for token in part.values for hole in holes.matching(token)]
        values = values if len(values) == len(part.values) else []  # One that is no hole pins them all.
        parts.append(_Part(spans, comments, part.form, part.command, values))
    outer = [hole for token in message.outer_comments for hole in holes.matching(token)]
    return _Template(parts, outer, _whole(message)) if len(outer) == len(message.outer_comments) else None


def _whole(message: Message) -> slice | None:
    if len(message.parts) != 1 or len(message.parts[0].spans) != 1:
        return None
    start, end = message.parts[0].spans[0]
    return slice(start, end - len(message.text) or None)
