"""PL/pgSQL's DECLARE section, and the names that its statements assign to."""

from __future__ import annotations

from lineage.analysis.routines.syntax import Alias, BoundCursor, Declaration, Sql, Target, TypeOf
from lineage.analysis.tokens import NodeCursor
from lineage.analysis.types import Type, read_type

ASSIGNMENTS = (":=", "=")


def declarations(cursor: NodeCursor) -> list[Declaration | Alias | BoundCursor]:
    found = []
    while cursor.key != "BEGIN":
        if not cursor.take("DECLARE"):  # It may be repeated.
            found.append(_declaration(cursor))
            cursor.expect(";")
    return found


def _declaration(cursor: NodeCursor) -> Declaration | Alias | BoundCursor:
    name = cursor.name()
    if cursor.take("ALIAS", "FOR"):
        return Alias(name, cursor.qualified_name())
    if cursor.take("CURSOR") or cursor.take("SCROLL", "CURSOR") or cursor.take("NO", "SCROLL", "CURSOR"):
        listed = cursor.group().split() if cursor.key == "(" else []
        parameters = [Declaration(each.name(), _declared_type(each)) for each in listed]
        if not cursor.take_any(("FOR", "IS")):
            raise cursor.unexpected()
        return BoundCursor(name, parameters, Sql.until(cursor, ";"))
    cursor.take("CONSTANT")
    data_type = _declared_type(cursor)
    if cursor.take("COLLATE"):
        cursor.qualified_name()
    not_null = cursor.take("NOT", "NULL")
    default = Sql.until(cursor, ";") if cursor.take_any((*ASSIGNMENTS, "DEFAULT")) else None
    return Declaration(name, data_type, default, not_null)


def _declared_type(cursor: NodeCursor) -> Type | TypeOf:
    start = cursor.at
    parts = cursor.qualified_name()
    if not cursor.take("%"):
        cursor.seek(start)
        return read_type(cursor)
    is_row, is_array = cursor.next().key == "ROWTYPE", False
    while cursor.take_any(("ARRAY", "[")):
        is_array = True
    return TypeOf(parts, is_row, is_array)


def at_assignment(cursor: NodeCursor) -> bool:
    """Few of PL/pgSQL's keywords are reserved, so `open := true` assigns to a variable."""
    ahead = 1
    while (key := cursor.peek(ahead)) in (".", "["):
        ahead += 2 if key == "." else 1
    return cursor.node.name is not None and key in ASSIGNMENTS


def target(cursor: NodeCursor) -> Target:
    found = Target(cursor.qualified_name())
    while cursor.key in ("[", "."):
        if cursor.take("."):
            cursor.name()
            found.ends_in_field = True
            continue
        bounds = cursor.group("[")
        while not bounds.done:
            if not bounds.take(":"):
                found.subscripts.append(Sql.until(bounds, ":"))
    return found


def targets(cursor: NodeCursor) -> list[Target]:
    return [Target(cursor.qualified_name()) for _ in cursor.commas()]
