"""psycopg 3. Connections, pools and pipelines all send through a cursor.

psycopg finds its prepared statements by their text, so one that was prepared under another answer is not used.
"""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import psycopg
from psycopg.sql import SQL, Composable, Composed

from lineage_client.drivers.patches import ANNOUNCEMENT, Patches, once_per_connection, prefix_text

_SQL_KEYWORDS = {"execute": "query", "executemany": "query", "stream": "query", "copy": "statement"}


class _Labelled(NamedTuple):
    comment: str
    sql: Any
    labelled: Any


_latest = _Labelled("", None, None)


def install(patches: Patches) -> None:
    is_gateway = once_per_connection(lambda connection: bool(connection.info.parameter_status(ANNOUNCEMENT)))
    for cursor in (psycopg.Cursor, psycopg.AsyncCursor):
        for method, keyword in _SQL_KEYWORDS.items():
            patches.label_argument(cursor, method, keyword, is_gateway, _prefix)
    for server_cursor in (psycopg.ServerCursor, psycopg.AsyncServerCursor):
        patches.label_argument(server_cursor, "execute", "query", is_gateway, _prefix)


def _prefix(comment: str, sql: Any) -> Any:
    """A cursor keeps its adapters while it is given the very same object, so a repeat gets the same one again."""
    global _latest
    latest = _latest
    if latest.sql is not sql or latest.comment != comment:
        latest = _latest = _Labelled(comment, sql, _with_comment(comment, sql))
    return latest.labelled


def _with_comment(comment: str, sql: Any) -> Any:
    if isinstance(sql, Composable):
        return Composed([SQL(comment), sql])
    if sys.version_info >= (3, 14):
        from string.templatelib import Template

        if isinstance(sql, Template):
            return Template(comment) + sql
    return prefix_text(comment, sql)
