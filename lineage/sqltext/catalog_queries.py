"""Whether a query reads only the engine's catalog, as far as its tokens show. When unsure, we say no."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lineage.model.names import Dialect
from lineage.sqltext.cursor import TokenCursor
from lineage.sqltext.lexer import Token

_WRITES = frozenset({"insert", "update", "delete", "merge", "into"})
_AFTER_FROM = frozenset({"where", "group", "having", "window", "order", "union", "intersect", "except"})
_SESSION_VALUES = frozenset({"current_catalog", "current_role", "current_schema", "current_user", "session_user"})
_CATALOG_FUNCTION = re.compile(
    r"version|current_(?:database|schemas?|setting)|format_type|to_reg\w+|\w+_description|has_\w+_privilege"
    r"|pg_(?:get_\w+|\w+_is_visible|backend_pid|is_in_recovery|client_encoding|encoding_to_char|advisory_unlock_all)"
)

# The text of a catalog query, in lower case, holds one of these.
CATALOG_HINTS = (
    *("pg_", "information_schema", "system", "u&", "version", "current_database", "current_setting", "format_type"),
    *("to_reg", "_description", "_privilege", *_SESSION_VALUES),
)


def reads_only_catalog(code: list[Token], dialect: Dialect) -> bool:
    keys = {token.key for token in code}
    if code[0].key not in ("select", "with", "table", "(") or keys & _WRITES:
        return False
    local = _common_tables(code) if "with" in keys else set()
    reads_catalog = False
    for name in _relations(TokenCursor(code, dialect)):
        if _in_catalog(name, dialect):
            reads_catalog = True
        elif len(name) != 1 or name[0] not in local:
            return False
    return reads_catalog or bool(keys & _SESSION_VALUES) or _calls_catalog_function(code)


def _in_catalog(name: list[str], dialect: Dialect) -> bool:
    if dialect == "trino":
        return name[-2:-1] == ["information_schema"] or name[-3:-2] == ["system"]
    return name[-2] in ("pg_catalog", "information_schema") if len(name) > 1 else name[0].startswith("pg_")


def _calls_catalog_function(code: list[Token]) -> bool:
    return any(
        token.key == "(" and _CATALOG_FUNCTION.fullmatch(code[index].key) for index, token in enumerate(code[1:])
    )


def _common_tables(code: list[Token]) -> set[str]:
    """The names before `AS (`, or before a list of columns and `AS (`."""
    names, opened = set(), 0
    for index, token in enumerate(code[:-1]):
        if token.key == "as" and code[index + 1].key in ("(", "materialized", "not"):
            names.add(code[opened - 1 if code[index - 1].key == ")" else index - 1].key)
        elif token.key == "(":
            opened = index
    return names


def _relations(cursor: TokenCursor) -> Iterator[list[str]]:
    """The dotted names that stand where a table may."""
    clauses = [""]  # for each level of brackets: "select", "from" or neither
    previous, expected = "", False
    while not cursor.done:
        key = cursor.peek().key
        if expected and key not in ("(", "select", "with", "values", "table", "lateral", "only"):
            name, previous, expected = cursor.dotted_name(), "", False
            if name and cursor.peek().key != "(":
                yield name
            continue
        cursor.take()
        if key in ("(", "["):
            clauses.append("from" if expected else "")
        elif key in (")", "]") and len(clauses) > 1:
            clauses.pop()
        elif previous == ".":
            pass
        elif key == "select" or key in _AFTER_FROM or (expected and key in ("with", "values")):
            clauses[-1], expected = "select" if key == "select" else "", False
        elif key in ("join", "table") or (key == "from" and clauses[-1] == "select" and previous != "distinct"):
            clauses[-1], expected = "from", True
        elif key == "," and clauses[-1] == "from":
            expected = True
        previous = key
