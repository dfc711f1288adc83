"""The text of dynamic SQL, from the constants that spell it."""

from __future__ import annotations

from typing import NamedTuple

from lineage.analysis.constants import Constant, Template, pieces_of
from lineage.analysis.errors import Opaque
from lineage.analysis.routines.bodies import statements_in
from lineage.analysis.routines.syntax import Sql
from lineage.analysis.tokens import SqlText
from lineage.analysis.values import Value

_FIRST_HOLE = 100_000  # beyond the parameters that a statement can have


class Spelled(NamedTuple):
    statements: list[Sql]
    holes: dict[str, Value]  # each a parameter that stands where data gives a literal


def spelled(text: Constant) -> Spelled | None:
    """None if data could make the text mean something else, or if it is no SQL."""
    if not isinstance(text, str | Template):
        return None
    sql, places = "", set()
    holes: dict[str, Value] = {}
    for piece in pieces_of(text):
        if isinstance(piece, Value):
            places.add((len(sql), name := f"${_FIRST_HOLE + len(holes)}"))
            holes[name], piece = piece, name
        sql += piece
    try:
        source = SqlText(sql, "postgres", has_literals=True, has_variables=True, is_literal=True)
        statements = statements_in(source.cursor())
    except Opaque:
        return None
    return Spelled(statements, holes) if places <= _free_parameters(source) else None


def _free_parameters(source: SqlText) -> set[tuple[int, str]]:
    """Those that are only values. In `sales_$1` it is part of a name, and in `ORDER BY $1` it may pick a column."""
    found, is_ordering = set(), False
    for at, token in enumerate(source.tokens):
        before = source.tokens[at - 1].key if at else ""
        if token.key in ("by", ")", "limit", "offset", "having", ";"):
            is_ordering = token.key == "by"
        elif token.kind == "parameter" and not (is_ordering and before in ("by", ",")):
            found.add((token.start, token.text))
    return found
