"""Reads SQL for a comparison, so that letter case, blanks, comments and the aliases of tables make no difference."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lineage import sqltext
from lineage.model.names import Dialect
from lineage.sqltext import Token

_LONG_TEXT = 100_000  # Above this, the long lists of a bulk load are read as one token each.
_LITERALS = ("string", "number", "elided")
_NAMES = ("word", "quoted")
# These stand between a literal and the name that says what it is for, as in `region NOT IN ('EU')`.
_CONNECTIVES = frozenset(
    {"and", "any", "array", "between", "date", "ilike", "in", "interval", "like", "not", "timestamp"}
)
_LONGEST_LEAD = 8
_AROUND_MASK = re.compile(r"\?|->>?|-|[^?-]+")


def code_of(sql: str, dialect: Dialect) -> list[Token]:
    found = sqltext.tokens(sql, dialect, elide=len(sql) > _LONG_TEXT)
    code = [part for token in found if token.kind != "comment" and token.key != ";" for part in _parts(token)]
    dropped: set[int] = set()
    for index, (token, following) in enumerate(pairwise(code)):
        if token.kind in _NAMES and following.key == ".":  # The lineage says which table a name belongs to.
            dropped.update((index, index + 1))
    return [token for index, token in enumerate(code) if index not in dropped]


def _parts(token: Token) -> list[Token]:
    """In the masked `id>?`, PostgreSQL's rules take `>?` for one operator."""
    if token.kind != "symbol" or "?" not in token.text:
        return [token]
    matches = _AROUND_MASK.finditer(token.text)
    return [Token("symbol", each[0], each[0], token.start + each.start(), token.start + each.end()) for each in matches]


def code_that_ran(sql: str, dialect: Dialect) -> list[Token]:
    """`EXECUTE IMMEDIATE 'SELECT ...' USING 7` holds its statement in a string."""
    code = code_of(sql, dialect)
    if [token.key for token in code[:2]] == ["execute", "immediate"] and code[2:] and code[2].kind == "string":
        return code_of(sqltext.string_value(code[2]), dialect) + code[3:]
    return code


def spelling(code: Sequence[Token]) -> tuple[str, ...]:
    """Equal for texts that mean the same in a plain way. A parameter passes for a masked literal."""
    return tuple(_spelt(token) for token in _without_brackets(code))


def _spelt(token: Token) -> str:
    if token.kind == "parameter":
        return "?"
    return token.text[1:-1] if token.kind == "quoted" else {"!=": "<>"}.get(token.key, token.key or token.text)


def text_of(code: Sequence[Token]) -> str:
    """With a blank wherever the original had something between two tokens."""
    joined = [" " * (token.start != before.end and before.key != "(") + token.text for before, token in pairwise(code)]
    return "".join([code[0].text, *joined]) if code else ""


def conditions(code: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """The parts of `a = 1 AND b BETWEEN 2 AND 3`, whose order does not matter."""
    code = _without_brackets(code)
    outer = [index for index, depth in enumerate(_depths(code)) if not depth]
    cuts, in_between = [], False
    for index in outer:
        if code[index].key == "and" and not in_between:
            cuts.append(index)
        elif code[index].key in ("and", "between"):
            in_between = not in_between
    if not cuts or any(code[index].key == "or" for index in outer):
        yield code
        return
    for start, end in pairwise([-1, *cuts, len(code)]):
        yield from conditions(code[start + 1 : end])


def literals(code: Sequence[Token]) -> dict[str, list[str]]:
    """The literals by what leads up to them: `{"year =": ["2025"], "limit": ["10"]}`."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    lead, sign = "", ""
    for index, token in enumerate(code):
        if token.kind in _LITERALS:
            found[lead].append(sign + token.text)
        elif token.kind in _NAMES and token.key not in _CONNECTIVES:
            lead = _spelt(token)
        elif not (_is_sign(code, index) or token.key in ("(", ")", "[", "]", ",", "and")):
            lead = " ".join([*lead.split()[:_LONGEST_LEAD], _spelt(token)])
        sign = "-" if _is_sign(code, index) else ""
    return {lead: sorted(values) if lead.endswith(" in") else values for lead, values in found.items()}


def _is_sign(code: Sequence[Token], index: int) -> bool:
    """The minus of `x > -1`, and not that of `x - 1`."""
    if code[index].key != "-" or not index:
        return False
    before = code[index - 1]
    return (before.kind == "symbol" and before.key not in (")", "]")) or before.key in _CONNECTIVES


def _depths(code: Sequence[Token]) -> Iterator[int]:
    """How deep each token lies in brackets and CASE expressions. These count as inside themselves."""
    depth = 0
    for token in code:
        depth += token.key in ("(", "[", "case")
        yield depth
        depth -= token.key in (")", "]", "end")


def _without_brackets(code: Sequence[Token]) -> Sequence[Token]:
    """The engine spells a view's `a + b` as `(a + b)`."""
    while len(code) > 2 and code[0].key == "(" and code[-1].key == ")":
        depth = 0
        for token in code[1:-1]:
            depth += (token.key == "(") - (token.key == ")")
            if depth < 0:  # as in `(a) + (b)`
                return code
        code = code[1:-1]
    return code
