"""Turns a statement's tokens into its normal form, which statements share when they differ only in their values.

Most literals are values, and are replaced. A few are structure, and stay: the 1 in `ORDER BY 1` names an output, and
the 10 in `varchar(10)` is part of a type.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Literal
from weakref import WeakValueDictionary

from lineage.model.names import Dialect
from lineage.sqltext.chains import FOLD_MARK
from lineage.sqltext.lexer import NOTHING, Token
from lineage.sqltext.values import NormalForm

_MODIFIED_TYPES = frozenset(
    {"bit", "bpchar", "char", "character", "dec", "decimal", "float", "interval", "nchar", "numeric", "second"}
    | {"time", "timestamp", "timestamptz", "timetz", "varbit", "varchar", "varying", "vector", "halfvec"}
    | {"current_time", "current_timestamp", "localtime", "localtimestamp"}
)
_BEFORE_ORDINAL = frozenset({"by", ",", "(", "all", "distinct"})
_BEFORE_GROUPING = _BEFORE_ORDINAL | {"rollup", "cube", "sets"}
_WORD_OPERATORS = frozenset({"and", "or", "not", "is", "in", "like", "ilike", "between", "isnull", "notnull"})
_LONGEST_REPEAT = 4000  # tokens; comparing longer elements could make nested lists quadratic

_forms: WeakValueDictionary[str, NormalForm] = WeakValueDictionary()


@dataclass(slots=True)
class _Level:
    """The statement itself, or the inside of one pair of brackets."""

    clause: Literal["", "ordinals", "modifiers", "list", "rows"] = ""
    query: bool = False  # its ORDER BY sorts a query, not a window or an aggregate
    opened: int = 0  # the index of its bracket in the code
    comma: int = 0  # where the current element of a list starts in the output, with the comma before it
    seen: set[str] = field(default_factory=set)


class Normalizer:
    """One pass over a statement. Afterwards, `structural_literals` holds the literals that are part of its form."""

    def __init__(self, code: list[Token], dialect: Dialect) -> None:
        self.structural_literals: list[Token] = []
        self._code = [*code, NOTHING]  # also the token "before" the first, at index -1
        self._dialect = dialect
        self._levels = [_Level(query=True)]
        self._depth = 0
        self._neutral: list[str] = []
        self._masked: list[str] = []
        self._compared: list[str] = []  # without blanks, kinds of literal or numbers of parameters
        for index in range(len(code)):
            self._step(index)
        if self._levels[-1].clause == "rows":
            self._end_element(self._levels[-1])

    def neutral(self) -> str:
        return "".join(self._neutral).lstrip(" ")

    def form(self, *, session_or_catalog: bool, do_body: str | None = None) -> NormalForm:
        """The analysis needs the body of a DO block, so that is part of the neutral text. It is not displayed."""
        masked, neutral = "".join(self._masked).lstrip(" "), f"DO {do_body}" if do_body else self.neutral()
        identity = f"{self._dialect}\0{session_or_catalog}\0{masked}\0{neutral}".encode(errors="surrogatepass")
        fingerprint = hashlib.blake2b(identity, digest_size=16).hexdigest()
        form = NormalForm(fingerprint, masked, neutral, self._depth, session_or_catalog, do_body is not None)
        return _forms.setdefault(fingerprint, form)

    def _step(self, index: int) -> None:
        token, previous = self._code[index], self._code[index - 1]
        space = " " if token.start > previous.end or (previous.kind == "elided" and token.kind == "word") else ""
        if token.key:
            self._word_or_symbol(index, space)
        elif token.kind in ("string", "number") and not self._is_structure(index):
            # Without a blank, `SELECT.5` would become the word `SELECT1`.
            self._write(" " if previous.kind == "word" else space, _neutral(token), "?", "?")
        elif token.kind == "unterminated":
            self._write(space, "'?", "?", "?")
        elif token.kind != "elided":
            self._write(space, token.text, token.text, "?" if token.kind == "parameter" else token.text)
            if token.kind in ("string", "number"):
                self.structural_literals.append(token)
        elif not token.text:
            self._write(" ", FOLD_MARK, FOLD_MARK, "")

    def _write(self, space: str, neutral: str, masked: str, compared: str) -> None:
        self._neutral.append(space + neutral)
        self._masked.append(space + masked)
        self._compared.append(compared)

    def _word_or_symbol(self, index: int, space: str) -> None:
        token, level = self._code[index], self._levels[-1]
        key = token.key
        if level.clause in ("list", "rows") and key in (",", ")", "]"):
            self._end_element(level)
        elif level.clause == "rows" and token.kind == "word" and _ends_row(self._code[index - 1]):
            self._end_element(level)
            level.clause = ""
        self._write(space, token.text, token.text, token.text)
        if key in ("(", "["):
            self._levels.append(_Level(self._bracket_clause(index), opened=index, comma=len(self._compared) - 1))
            self._depth = max(self._depth, len(self._levels) - 1)
        elif key in (")", "]") and len(self._levels) > 1:
            self._levels.pop()
            # In `((SELECT a FROM t) ORDER BY 1)` the outer brackets hold a query too.
            self._levels[-1].query |= level.query and level.opened == self._levels[-1].opened + 1
        elif token.kind == "word" and self._code[index - 1].key not in (".", "as"):
            self._keyword(index, level)
        elif key in ("select", "values", "table") and self._code[index - 1].key == "as":
            level.query = True
            if key == "values" and self._code[index + 1].key == "(":
                self._keyword(index, level)

    def _keyword(self, index: int, level: _Level) -> None:
        key, previous = self._code[index].key, self._code[index - 1].key
        if key in ("select", "table", "union", "intersect", "except") or (key == "with" and previous == "("):
            level.clause, level.query = "", True
        elif key == "by" and (previous == "group" or (previous == "order" and level.query)):
            level.clause = "ordinals"
        elif key == "values" and self._code[index + 1].key in ("(", "row"):
            level.clause, level.query, level.comma, level.seen = "rows", True, len(self._compared) - 1, set()
        elif key == "values" and self._code[index + 1].kind in ("number", "string"):
            level.query = True
        elif key == "returning" and self._dialect == "postgres":
            level.clause = ""

    def _bracket_clause(self, index: int) -> Literal["", "ordinals", "modifiers", "list"]:
        previous = self._code[index - 1].key
        earlier = self._code[index - 2].key if index > 1 else ""
        if self._code[index].key == "[":
            return "list" if previous == "array" else ""
        if previous == "in":
            return "list"
        if previous in _MODIFIED_TYPES or earlier == "::":
            return "modifiers"
        grouping = self._levels[-1].clause == "ordinals" and previous in _BEFORE_GROUPING
        return "ordinals" if grouping or (earlier, previous) == ("distinct", "on") else ""

    def _end_element(self, level: _Level) -> None:
        """Drop an element of a list that differs from an earlier one only in its literals."""
        if len(self._compared) - level.comma <= _LONGEST_REPEAT:
            element = "\0".join(self._compared[level.comma + 1 :])
            if element in level.seen:
                del self._neutral[level.comma :], self._masked[level.comma :], self._compared[level.comma :]
            level.seen.add(element)
        level.comma = len(self._compared)

    def _is_structure(self, index: int) -> bool:
        token, previous, following = self._code[index], self._code[index - 1].key, self._code[index + 1]
        if previous in ("analyze", "analyse") and self._code[0].key == "explain":
            return True  # EXPLAIN (ANALYZE 0) does not run its statement
        if not token.text.replace("_", "").isdigit():
            return False
        clause = self._levels[-1].clause
        if clause == "modifiers":
            return previous in ("(", ",", "-") and following.key in (",", ")")
        alone = following.key in (",", ")", ";") or (
            following.kind in ("word", "") and following.key not in _WORD_OPERATORS
        )
        return clause == "ordinals" and previous in _BEFORE_ORDINAL and alone


def _ends_row(token: Token) -> bool:
    return token.key == ")" or token.kind == "elided"


def _neutral(token: Token) -> str:
    """A fixed literal of the same kind. A string may be read as a unit or a JSON key, and `'?'` names no real one."""
    text = token.text.lower() if token.kind == "number" else token.text[0].lower()
    if token.kind == "string":
        return {"b": "B'0'", "x": "X'00'"}.get(text, "'?'")
    if "e" in text and "x" not in text:
        return "1e0"
    return "1.0" if "." in text else "1"
