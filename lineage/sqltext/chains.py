"""Finds the arms of a long CASE, and the terms of a long OR, that add nothing to lineage.

    CASE WHEN id = 1 THEN 'a' WHEN id = 2 THEN 'b' WHEN id = 3 THEN NULL WHEN id = 4 THEN 'c' ... END

Django's `bulk_update` sends an arm for each row. The second and the fourth read what the first does, in the same roles.
So the lexer steps over them, and such statements share a shape whatever their length.

A link, which is an arm or a term, is left out only if an earlier one of its chain has the same text, apart from the
values of its literals and the numbers of its parameters. The kinds of its literals count, since `f(1)` and `f('a')` may
call different functions. Whatever the patterns do not know ends the chain, and is then read token by token.
"""

from __future__ import annotations

import re
from functools import cache

from lineage.model.names import Dialect
from lineage.sqltext.lists import Span
from lineage.sqltext.patterns import SPACE, many, simple_string

KEYWORDS = ("when", "or")
FOLD_MARK = "/* ... */"  # In a normal form, it follows what is left of a chain.

_LEAST_REPEATS = 16  # A chain that somebody wrote by hand is shown whole.
_DEEPEST = 4  # brackets in a link
_WORD_ENDS = r"(?![\w$'&]|[^\x00-\x7f])"
_WORD = rf"[^\W\d]\w*+{_WORD_ENDS}"
_NAME = r'"(?:[^\W\d]\w*+ ?)++"(?!")'  # Nothing in it looks like a literal.
_NUMBER = rf"\$?[0-9]++(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]++)?{_WORD_ENDS}"
_OPERATOR = r"[+*<>=~!@#%^&|?:]|-(?!-)|/(?!\*)"
# After these, a literal can change the lineage, as in `ORDER BY 1`, or names belong to another query.
_NEVER = "select|values|table|with|by|distinct|set_config"
# Outside brackets, these end the expression. So do the actions of a MERGE, whose branches also start with WHEN.
_CLAUSES = "case|when|then|else|end|from|where|having|join|on|using|set|returning|insert|update|delete|do"
_digits = re.compile(r"[0-9](?<!\w[0-9])[0-9]*+").sub


class Chains:
    """The chains of one text."""

    def __init__(self, text: str, dialect: Dialect, backslash: bool) -> None:
        self._text, self._dialect, self._backslash = text, dialect, backslash
        self._seen: set[int] = set()  # where the links start of the chains that are kept whole

    def runs(self, keyword: str, start: int) -> list[Span]:
        """The spans to step over in the chain whose keyword is at `start`, and then an empty one at its end."""
        links = [] if start in self._seen else self._links(keyword, start)
        structures = self._structures(links) if len(links) > _LEAST_REPEATS else []
        if len(structures) - len(set(structures)) < _LEAST_REPEATS:
            self._seen.update(link.start(1) for link in links)
            return []
        runs: list[Span] = []
        kept, first_repeat = set(), 0
        for index, structure in enumerate([*structures, None]):
            if structure not in kept:
                kept.add(structure)
                if first_repeat < index:
                    runs.append(Span(links[first_repeat].start(1), links[index - 1].end()))
                first_repeat = index + 1
        return [*runs, Span(links[-1].end(), links[-1].end())]

    def _links(self, keyword: str, start: int) -> list[re.Match[str]]:
        match, links = _link(self._dialect, self._backslash, keyword).match, []
        while link := match(self._text, start):
            links.append(link)
            start = link.end()
        return links

    def _structures(self, links: list[re.Match[str]]) -> list[str]:
        """Outside its strings, no link holds a semicolon."""
        text = ";".join([link[1] for link in links])
        return _digits("0", _strings(self._dialect, self._backslash).sub("''", text)).split(";")


@cache
def _strings(dialect: Dialect, backslash: bool) -> re.Pattern[str]:
    return re.compile(simple_string(dialect, backslash))


@cache
def _link(dialect: Dialect, backslash: bool, keyword: str) -> re.Pattern[str]:
    """Group 1 is the link. The next keyword has to follow it, so the last term of an OR is none."""
    string = rf"{simple_string(dialect, backslash)}(?!{SPACE}')"
    # After a dot, a keyword is a name: `t.end`.
    simple = rf"{_NAME}|{_NUMBER}|{string}|{_OPERATOR}|\.(?:{SPACE}(?!{_any(_NEVER)}){_WORD})?"
    inside = rf"{simple}|,|(?!{_any(_NEVER)}){_WORD}"
    brackets = "(?!)"
    for _ in range(_DEEPEST):
        brackets = rf"[(\[]{many(f'{SPACE}(?:{inside}|{brackets})')}{SPACE}[)\]]"
    stops = f"{_NEVER}|{_CLAUSES}|{keyword}"
    part = rf"{SPACE}(?:{brackets}|{simple}|(?!{_any(stops)}){_WORD})"
    if keyword == "or":
        return re.compile(rf"{SPACE}({_any('or')}(?!{SPACE}{_any('or')}){many(part)})(?={SPACE}{_any('or')})")
    arm = rf"{_any('when')}{many(part)}{SPACE}{_any('then')}{many(part)}"
    return re.compile(rf"{SPACE}({arm})(?={SPACE}{_any('when|else|end')})")


def _any(keywords: str) -> str:
    return rf"(?ai:{keywords}){_WORD_ENDS}"
