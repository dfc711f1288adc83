"""The respelled tokens: what `repair` writes, and how `resolve` recognises it in sqlglot's tree."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from lineage.analysis.tokens import Node, SqlText
from lineage.analysis.types import Type
from lineage.model.routines import Routine

# A name, however qualified, is one token. Each part follows a NUL, which no name holds and no keyword matches.
_PART = "\0"
STAR = ""  # as the last part of a name


class Placeholder(StrEnum):
    """Syntax that is respelled as a call. Each comment gives some SQL, and then the call that stands for it.

    To find a construct's two halves, search for its name, such as `Placeholder.CAST`: `repair` names it where it is
    written, and `resolve` where it is read. A test holds every member to that.
    """

    # In expressions.
    ARRAY = "#array"  # ARRAY[a, b] and ARRAY(query): (a, b) and (query)
    CAST = "#cast"  # a::int: (a), with the type in RepairNotes.casts
    COLLATE = "#collate"  # a COLLATE "C": (a)
    EXISTS = "#exists"  # EXISTS (query): (query)
    FIELD = "#field"  # (address).city: (address, city)
    LAMBDA = "#lambda"  # (x, y) -> x + y: (x, y, x + y)
    MEASURE = "#measure"  # lowest OVER w: (lowest) OVER w
    METHOD = "#method"  # f(a).upper(b): (f(a), upper, b)
    OPERATOR = "#operator"  # a @> b: a || #operator() || b, with the span of the `@>`
    ROW = "#row"  # ROW(a, b), and any list that has to be one argument: (a, b)
    SLICE = "#slice"  # a[i:j]: (a, i, j)
    SUBSCRIPT = "#subscript"  # a[i]: (a, i)

    # In clauses.
    CONDITION = "#condition"  # WHERE a > b: WHERE #condition(a > b), with the span of the condition
    CORRESPONDING = "#corresponding"  # UNION CORRESPONDING BY (a) query: UNION SELECT #corresponding(query, a)
    GROUPING_SET = "#grouping_set"  # GROUP BY a, b and ROLLUP (a, b): (a, b)
    PATTERN = "#pattern"  # MEASURES ... PATTERN ... DEFINE ...: (ROW of measures, ROW of conditions, ROW of variables)
    SPREAD = "#spread"  # Trino's VALUES r, where r may be a row that gives several columns: (r)
    VALUES = "#values"  # VALUES (a, b), r: SELECT #values(ROW(a, b), SPREAD(r))

    # In FROM.
    DEFAULT = "#default"  # (), for the keyword in VALUES or after SET
    DEFINED = "#defined"  # f() AS (a int, n FOR ORDINALITY): (f(), a, ORDINALITY(n))
    FUNCTIONS = "#functions"  # f() and ROWS FROM (f(), g()): (f()) and (f(), g())
    JOINED = "#joined"  # (t JOIN u ON c): (SELECT #joined() FROM t JOIN u ON c)
    LATERAL = "#lateral"  # LATERAL (query): (query)
    MATCH = "#match"  # t MATCH_RECOGNIZE (...): (t, ROW of partition keys, ROW of sort keys, PATTERN[, ALL ROWS])
    NEAREST = "#nearest"  # NEAREST (FROM t WHERE c MATCH m): (t, c, m)
    ORDINALITY = "#ordinality"  # WITH ORDINALITY: (), as the last argument of FUNCTIONS
    PAST = "#past"  # t FOR VERSION AS OF 7, and FOR TIMESTAMP AS OF: (t)
    PIVOT = "#pivot"  # t PIVOT (sum(a) FOR k IN (v) GROUP BY g): (t, ROW(sum(a)), ROW(k), ROW(v), GROUPING_SET(g))
    SAMPLED = "#sampled"  # t TABLESAMPLE SYSTEM (p): (t, ROW(p))
    TABLE_FUNCTION = "#table_function"  # TABLE(f(a)): (f, a)


class AddedColumn(NamedTuple):
    """A column that SEARCH or CYCLE adds to a CTE, as `path` in `CYCLE id SET seen USING path`."""

    name: str
    keys: list[str]  # the columns that it is computed from


class Span(NamedTuple):
    """A run of the original tokens, by the positions of its ends."""

    first: int
    last: int


class WrittenArgument(NamedTuple):
    nodes: list[Node]
    name: str | None = None  # of `name => value`
    is_variadic: bool = False  # `VARIADIC array`


class WrittenCall(NamedTuple):
    brackets: Node
    arguments: list[WrittenArgument]  # In the tree, an aggregate's keys and condition follow them.


@dataclass(slots=True)
class RepairNotes:
    """What the tree has no place for, by the position of the token that it belongs to."""

    source: SqlText
    casts: dict[int, Type] = field(default_factory=dict)
    added_columns: dict[int, list[AddedColumn]] = field(default_factory=dict)  # by the position of the CTE's name
    calls: dict[int, WrittenCall] = field(default_factory=dict)  # by the position of the opening bracket
    inner_prefixes: set[str] = field(default_factory=set)  # prefix operators that the tree leaves out
    functions: list[Routine] = field(default_factory=list)  # defined by Trino's WITH FUNCTION
    only_targets: set[tuple[str, ...]] = field(default_factory=set)  # written tables that are named with ONLY
    branch: str | None = None  # of the written table, from Trino's `t@branch`


def keyword(text: str) -> Token:
    """A token that sqlglot reads as this word, or pair of words."""
    return Token(TokenType.__members__.get(text.replace(" ", "_"), TokenType.VAR), text)


def name_token(parts: Iterable[str], first: int = 0, last: int = 0) -> Token:
    return Token(TokenType.IDENTIFIER, _PART + _PART.join(parts), 1, 1, first, last)


def function_token(parts: Iterable[str], position: int = 0) -> Token:
    return Token(TokenType.VAR, _PART + _PART.join(parts), 1, 1, position, position)


def placeholder_token(placeholder: Placeholder, first: int = 0, last: int = 0) -> Token:
    return Token(TokenType.VAR, placeholder.value, 1, 1, first, last)


def parts_of(node: exp.Expr) -> list[str]:
    """The name in an identifier, column, table, alias or call."""
    text = node.this
    while not isinstance(text, str):
        text = text.this
    return text.split(_PART)[1:]


def placeholder_of(node: exp.Expr | None) -> str | None:
    """The placeholder that a node is a call of, if any."""
    return node.this if type(node) is exp.Anonymous and node.this[0] != _PART else None


def span_of(node: exp.Expr) -> Span:
    return Span(node.meta["start"], node.meta["end"])
