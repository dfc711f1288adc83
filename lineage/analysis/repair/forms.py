"""The respelled tokens: what `repair` writes, and how `resolve` recognises it in sqlglot's tree."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from lineage.analysis.tokens import SqlText
from lineage.analysis.types import Type

# A name, however qualified, is one token. Each part follows a NUL, which no name holds and no keyword matches.
_PART = "\0"
STAR = ""  # as the last part of a name


class Placeholder(StrEnum):
    """Syntax that is respelled as a call."""

    ARRAY = "#array"  # (element, ...) or (subquery)
    CAST = "#cast"  # (value); the type is in Notes.casts
    COLLATE = "#collate"  # (value)
    CONDITION = "#condition"  # (value), positioned on its text
    DEFINED = "#defined"  # (function, column name or ORDINALITY(name), ...)
    EXISTS = "#exists"  # (subquery)
    FIELD = "#field"  # (value, name)
    FUNCTIONS = "#functions"  # in FROM: (function, ...[, ORDINALITY()])
    GROUPING_SET = "#grouping_set"  # (key, ...)
    JOINED = "#joined"  # as the only output of a SELECT, which stands for the joins in its FROM
    LAMBDA = "#lambda"  # (parameter, ..., body)
    LATERAL = "#lateral"  # in FROM: (subquery)
    MATCH = "#match"  # in FROM: (joined, partition, order, PATTERN[, all rows])
    MEASURE = "#measure"  # before OVER: (name)
    OPERATOR = "#operator"  # (), between two `||` or `^`; positioned on the operator that they stand for
    ORDINALITY = "#ordinality"
    PATTERN = "#pattern"  # in MATCH, or among a window's keys: (measures, definitions, variables)
    ROW = "#row"  # (value, ...)
    SAMPLED = "#sampled"  # in FROM: (joined, argument, ...)
    SPREAD = "#spread"  # in VALUES: (value), which gives a column a field if it is of a row type
    SUBSCRIPT = "#subscript"  # (value, index)
    SLICE = "#slice"  # (value, bound, ...)
    TABLE_FUNCTION = "#table_function"  # in FROM: (name, argument, ...)
    VALUES = "#values"  # as the only output of a SELECT: (ROW or SPREAD, ...)


@dataclass(slots=True)
class RepairNotes:
    """What the tree has no place for, by the position of the token that it belongs to."""

    source: SqlText
    casts: dict[int, Type] = field(default_factory=dict)
    added_columns: dict[int, list[tuple[str, list[str]]]] = field(default_factory=dict)  # by SEARCH and CYCLE
    functions: set[str] = field(default_factory=set)  # defined by Trino's WITH FUNCTION


def keyword(text: str) -> Token:
    """A token that sqlglot reads as this word, or pair of words."""
    return Token(TokenType.__members__.get(text.replace(" ", "_"), TokenType.VAR), text)


def name_token(parts: Iterable[str], first: int = 0, last: int = 0) -> Token:
    return Token(TokenType.IDENTIFIER, _PART + _PART.join(parts), 1, 1, first, last)


def function_token(parts: Iterable[str]) -> Token:
    return Token(TokenType.VAR, _PART + _PART.join(parts))


def form_token(form: Placeholder, first: int = 0, last: int = 0) -> Token:
    return Token(TokenType.VAR, form.value, 1, 1, first, last)


def parts_of(node: exp.Expr) -> list[str]:
    """The name in an identifier, column, table, alias or call."""
    text = node.this
    while not isinstance(text, str):
        text = text.this
    return text.split(_PART)[1:]


def form_of(node: exp.Expr | None) -> str | None:
    """The form that a node is a call of, if any."""
    return node.this if type(node) is exp.Anonymous and node.this[0] != _PART else None


def span_of(node: exp.Expr) -> tuple[int, int]:
    return node.meta["start"], node.meta["end"]
