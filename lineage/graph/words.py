"""Splits names, descriptions and questions into the words by which `find` looks for datasets."""

from __future__ import annotations

import re
import unicodedata
from enum import IntEnum

_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"[A-Z](?<=[a-z].)(?=[a-z])")  # A pattern that begins with a class is searched far faster.
# Thai and Lao, Burmese, Khmer, kana, Chinese characters, and Korean, whose particles are written on to the word.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af\uac00-\ud7a3]+"
)
# `(#pii)` and `#pii,#gdpr` are tags, and the end of `https://wiki/page#email` is not.
_TAG = re.compile(r"(?<![^\s(\[,;])#([^\W\d][\w-]*)")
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
    if not text.isascii():
        text = _UNSPACED.sub(_pairs, unicodedata.normalize("NFKC", text))
    words = _WORD.findall(_CAMEL_HUMP.sub(lambda hump: f" {hump[0]}", text).casefold())
    return [word for word in dict.fromkeys(words) if word not in _STOP_WORDS and len(word) <= _LONGEST_WORD]


def _pairs(run: re.Match[str]) -> str:
    """Where a script leaves no space between words, each two neighbouring letters count as one word."""
    letters = "".join(filter(str.isalpha, run[0]))
    return f" {' '.join(letters[start : start + 2] for start in range(max(len(letters) - 1, 1)))} "


def tags_of(comment: str) -> list[str]:
    return _TAG.findall(comment)
