"""The routines that a Trino query defines: `WITH FUNCTION twice(x bigint) RETURNS bigint RETURN x * 2`."""

from __future__ import annotations

from collections.abc import Iterator

from lineage.analysis.repair.keywords import words
from lineage.analysis.tokens import NodeCursor
from lineage.analysis.types import read_type, spell
from lineage.model.names import TableName
from lineage.model.routines import Argument, Routine

INLINE_SCHEMA = ""  # They are in no schema.

_BODY_STARTS = words("AS BEGIN CASE IF LOOP REPEAT RETURN WHILE")


def inline_routines(cursor: NodeCursor) -> Iterator[Routine]:
    while cursor.take("FUNCTION"):
        start = cursor.at
        while not cursor.done and not (cursor.key == "," and cursor.peek() == "FUNCTION" and cursor.peek(3) == "("):
            cursor.next()
        yield _routine(NodeCursor(cursor.nodes[start : cursor.at], cursor.source))
        cursor.take(",")


def _routine(cursor: NodeCursor) -> Routine:
    name = cursor.name()
    arguments = tuple(map(_argument, cursor.group().split()))
    cursor.expect("RETURNS")
    result = spell(read_type(cursor), "trino")
    is_strict = "RETURNS" in [node.key for node in cursor.until(_BODY_STARTS)]  # RETURNS NULL ON NULL INPUT
    is_sql = cursor.key != "AS"  # Python's comes as a string.
    return Routine(
        TableName("", INLINE_SCHEMA, name),
        arguments=arguments,
        result=result,
        language="sql" if is_sql else "internal",
        volatility="immutable",
        body=cursor.source.text(cursor.until(())) if is_sql else None,
        strict=is_strict,
    )


def _argument(cursor: NodeCursor) -> Argument:
    """That of a Python function needs no name."""
    data_type = read_type(cursor)
    if cursor.done:
        return Argument(None, spell(data_type, "trino"))
    cursor.seek(0)
    return Argument(cursor.name(), spell(read_type(cursor), "trino"))
