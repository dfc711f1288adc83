"""A routine's text to its statements, by its language."""

from __future__ import annotations

from functools import lru_cache

from lineage.analysis.errors import Opaque, too_complex
from lineage.analysis.routines import trino
from lineage.analysis.routines.plpgsql import PlpgsqlParser
from lineage.analysis.routines.syntax import Body, Return, ReturnQuery, Run, Sql, Statement
from lineage.analysis.tokens import NodeCursor, SqlText
from lineage.model.names import Dialect
from lineage.model.routines import Routine

MAX_BODY_LENGTH = 250_000


def body_of(routine: Routine, dialect: Dialect, *, has_literals: bool) -> Body:
    if routine.language not in ("sql", "plpgsql"):
        raise Opaque("unsupported_syntax", f"it is written in {routine.language}")
    if routine.body is None:
        raise Opaque("unsupported_syntax", "the catalog does not hold its body")
    if len(routine.body) > MAX_BODY_LENGTH:
        raise too_complex(f"it is longer than {MAX_BODY_LENGTH:,} characters")
    gives_result = routine.result != "void" or any(argument.is_output for argument in routine.arguments)
    return _parsed(routine.body, routine.language, dialect, has_literals, routine.returns_set, gives_result)


@lru_cache(maxsize=128)
def _parsed(text: str, language: str, dialect: Dialect, has_literals: bool, is_set: bool, gives_result: bool) -> Body:
    cursor = SqlText(text, dialect, has_literals=has_literals, has_variables=True).cursor()
    if language == "plpgsql":
        return PlpgsqlParser(cursor, returns_set=is_set).body()
    if dialect == "postgres":
        return Body(_sql_function(cursor, gives_result=gives_result))
    body = Body([trino.statement(cursor)])
    cursor.finish()
    return body


def _sql_function(cursor: NodeCursor, *, gives_result: bool) -> list[Statement]:
    """A list of statements, of which the last gives the result; `RETURN expression`; or `BEGIN ATOMIC ... END`."""
    if cursor.take("BEGIN", "ATOMIC"):
        cursor = NodeCursor(cursor.until(())[:-1], cursor.source)
    queries = statements_in(cursor)
    statements: list[Statement] = []
    for query in queries:
        if query.nodes[0].key == "RETURN":
            statements.append(Return(Sql.until(NodeCursor(query.nodes[1:], query.source))))
        else:
            statements.append(ReturnQuery(query) if gives_result and query is queries[-1] else Run(query))
    return statements


def statements_in(cursor: NodeCursor) -> list[Sql]:
    found = []
    while not cursor.done:
        if not cursor.take(";"):
            found.append(Sql.until(cursor, ";"))
    return found
