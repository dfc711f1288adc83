"""The queries that do nothing but list their rows. A body loops over one to run the same SQL on several tables."""

from __future__ import annotations

import re
from typing import NamedTuple

from lineage.analysis.routines.syntax import Sql
from lineage.analysis.tokens import Node, NodeCursor, SqlText

# Over the keys of a query's nodes, in which any other name is `n`.
_UNNEST = re.compile(r"SELECT (\* FROM )?UNNEST \(( AS)?( n( \()?)?")
_VALUES = re.compile(r"VALUES \(( , \()*")
_AROUND = re.compile(r"SELECT \* FROM \(( AS)?( n( \()?)?")
_KEYWORDS = frozenset(
    {"SELECT", "FROM", "UNNEST", "VALUES", "AS", "LIMIT", "OFFSET", "WHERE", "UNION", "EXCEPT", "INTERSECT"}
)


class Listing(NamedTuple):
    rows: list[list[Sql]]  # none for any other query
    is_array: bool = False  # The only expression is an array, which has a row for each element.


def listing_of(query: Sql) -> Listing:
    outline = " ".join("n" if node.name and node.key not in _KEYWORDS else node.key for node in query.nodes)
    brackets = [node for node in query.nodes if node.key == "("]
    if not brackets or not all(node.items for node in brackets):
        return Listing([])
    if _AROUND.fullmatch(outline):
        return listing_of(Sql(brackets[0].items, query.source))
    if _UNNEST.fullmatch(outline) and len(arguments := _items(brackets[0], query.source)) == 1:
        return Listing([arguments], is_array=True)
    return Listing([_items(row, query.source) for row in brackets] if _VALUES.fullmatch(outline) else [])


def _items(brackets: Node, source: SqlText) -> list[Sql]:
    return [Sql(each.nodes, source) for each in NodeCursor(brackets.items, source).split() if each.nodes]
