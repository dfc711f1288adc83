"""Tells from a statement's words whether a migration can bear on it. Most statements then need not be parsed."""

from __future__ import annotations

import re
from collections.abc import Set
from dataclasses import dataclass, field

_WORD = re.compile(r"\w+|(?<!\()\*")  # The star of `count(*)` stands for no column.
# With these, a statement may use a column without naming it.
_UNNAMED = frozenset({"*", "copy", "insert", "natural", "table"})


def words_of(*texts: str) -> set[str]:
    return {"", *_WORD.findall(" ".join(texts).lower())}


def word_for(name: str) -> str:
    """One that every text which holds the name has among its words."""
    return max(sorted(words_of(name)), key=len)


@dataclass(slots=True)
class Concern:
    names: set[str] = field(default_factory=set)  # a word for each relation, routine and type that is concerned
    columns: dict[str, set[str]] = field(default_factory=dict)  # likewise for tables of which only some columns are
    lost: list[set[str]] = field(default_factory=list)  # the words of each relation or column that loses its name

    def __bool__(self) -> bool:
        return bool(self.names or self.columns)

    def covers(self, words: Set[str]) -> bool:
        if not self.names.isdisjoint(words):
            return True
        tables = [self.columns[word] for word in words if word in self.columns]
        return bool(tables) and not all(each.isdisjoint(words) for each in (_UNNAMED, *tables))

    def touches(self, words: Set[str]) -> bool:
        """Whether they name something that is concerned, whichever of its columns they use."""
        return not (self.names.isdisjoint(words) and self.columns.keys().isdisjoint(words))

    def mentions_lost(self, words: Set[str]) -> bool:
        return any(each <= words for each in self.lost)
