"""Splits names, descriptions and questions into the words by which `find` looks for datasets."""

from __future__ import annotations

import re
from enum import IntEnum

_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_TAG = re.compile(r"(?<!\S)#([^\W\d][\w-]*)")
_LONGEST_WORD = 64
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about all an and any are as at be been by can could did do does each for from give had has have how i in
        is it its many me much my of on or our per public s should show t that the their there these this those to us
        was we were what when where which who why will with would you your""",
    )
)


class Field(IntEnum):
    """Where a word stands, from the weakest sign to the strongest."""

    QUESTIONS = 1
    DESCRIPTION = 2
    COLUMNS = 3
    TAGS = 4
    NAME = 5


def words_of(text: str) -> list[str]:
    """The distinct words that can tell datasets apart. `netRevenue` and `net_revenue` are two each."""
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", text).casefold())
    return [word for word in dict.fromkeys(words) if word not in _STOP_WORDS and len(word) <= _LONGEST_WORD]


def tags_of(comment: str) -> list[str]:
    return _TAG.findall(comment)
