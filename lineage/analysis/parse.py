"""Tokens to sqlglot's tree, within budgets that its parser does not have by itself."""

from __future__ import annotations

import threading
from functools import lru_cache
from typing import NamedTuple

from sqlglot import Dialect as Grammar
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from lineage.analysis.errors import MAX_DEPTH, Opaque, too_complex, too_deep
from lineage.analysis.repair.placeholders import RepairNotes
from lineage.analysis.repair.writes import WriteRepair
from lineage.analysis.tokens import Node, NodeCursor, SqlText
from lineage.model.names import Dialect

MAX_PARSED_TOKENS = 500_000

# The respelled tokens mean the same on both engines, and PostgreSQL's operators bind as Trino's do.
_GRAMMAR = Grammar.get_or_raise("postgres")
_NESTING = {TokenType.L_PAREN: 1, TokenType.CASE: 1, TokenType.R_PAREN: -1, TokenType.END: -1}


class _Parsers(threading.local):
    """Making one takes as long as parsing a short expression, of which a routine has hundreds."""

    def __init__(self) -> None:
        self.own = _GRAMMAR.parser()


_parsers = _Parsers()


class Parsed(NamedTuple):
    tree: exp.Expr
    notes: RepairNotes


def parse(cursor: NodeCursor) -> Parsed:
    """Parse the query or write that takes up the rest of the cursor."""
    if not cursor.source.is_reused or cursor.done:
        return _parse(cursor)
    cache, place = cursor.source.parsed, (cursor.node.index, cursor.nodes[-1].last, len(cursor.nodes))
    parsed: Parsed = cache.get(place) or cache.setdefault(place, _parse(cursor))
    return parsed


def parse_expression(nodes: list[Node], source: SqlText) -> Parsed:
    """The query that selects an expression."""
    if not nodes:
        raise Opaque("syntax_error", "an expression is missing")
    return parse(NodeCursor([nodes[0].word("SELECT"), *nodes], source))


def _parse(cursor: NodeCursor) -> Parsed:
    output = WriteRepair(cursor.source)
    output.statement(cursor)
    _check_size(output.tokens)
    parser = _parsers.own
    parser.max_nodes = 20 * len(output.tokens) + 1000
    try:
        [tree] = parser.parse(output.tokens, "")
    except SqlglotError:
        tree = None
    finally:
        parser.reset()
    if tree is None:
        raise Opaque("syntax_error", "the statement could not be parsed")
    return Parsed(tree, output.notes)


@lru_cache(maxsize=256)
def parse_view(sql: str, dialect: Dialect) -> Parsed:
    """The resolver never changes a tree, so statements can share one."""
    return parse(SqlText(sql, dialect).cursor())


def _check_size(tokens: list[Token]) -> None:
    """The compiled parser recurses on the C stack, where too deep a statement would kill the process."""
    if len(tokens) < MAX_DEPTH:
        return
    if len(tokens) > MAX_PARSED_TOKENS:
        raise too_complex("the statement is too long, even without the items that repeat in its lists")
    depth = 0
    for token in tokens:
        depth += _NESTING.get(token.token_type, 0)
        if depth > 2 * MAX_DEPTH:
            raise too_deep()
