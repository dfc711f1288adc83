"""psycopg2, whose cursor is written in C."""

from __future__ import annotations

import ctypes
import gc
from collections.abc import Iterable, Mapping
from typing import Any

import psycopg2
from psycopg2.extensions import cursor as Cursor
from psycopg2.sql import SQL, Composable, Composed, Identifier, Literal, Placeholder

from lineage_client.drivers.patches import ANNOUNCEMENT, IsGateway, Method, Patches, once_per_connection, prefix_text

_execute, _copy_expert = Cursor.execute, Cursor.copy_expert


def install(patches: Patches) -> None:
    is_gateway = once_per_connection(lambda connection: bool(connection.get_parameter_status(ANNOUNCEMENT)))
    for method, keyword in {"execute": "query", "executemany": "query", "copy_expert": "sql"}.items():
        patches.label_argument(Cursor, method, keyword, is_gateway, _prefix, _set_on_c_type)
    _label_generated_sql(patches, "callproc", _callproc, is_gateway)
    if psycopg2.__version__.split(".")[:2] not in (["2", "7"], ["2", "8"]):  # Those do not quote a table's name.
        _label_generated_sql(patches, "copy_from", _copy_from, is_gateway)
        _label_generated_sql(patches, "copy_to", _copy_to, is_gateway)


def _set_on_c_type(owner: type, name: str, value: Any) -> None:
    """What `setattr` does for a class written in Python.

    A cursor factory would be the gentler way, but it misses connections that are already open, and every call such
    as `connection.cursor(cursor_factory=RealDictCursor)`.
    """
    [attributes] = gc.get_referents(vars(owner))
    forget_cached_lookups = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))
    replaced = attributes[name]  # The cache of lookups does not keep it alive.
    attributes[name] = value
    forget_cached_lookups(owner)
    del replaced


def _prefix(comment: str, sql: Any) -> Any:
    return Composed([SQL(comment), sql]) if isinstance(sql, Composable) else prefix_text(comment, sql)


def _label_generated_sql(patches: Patches, name: str, equivalent: Method, is_gateway: IsGateway) -> None:
    """These methods write their SQL in C, out of reach. `equivalent` gives a call that sends the same, labelled."""
    original = getattr(Cursor, name)

    def labelled(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        if comment := patches.comment_for(cursor, is_gateway):
            try:
                send = equivalent(cursor, comment, *args, **kwargs)
            except Exception:
                pass  # The arguments are wrong, and psycopg2 will say how.
            else:
                return send()
        return original(cursor, *args, **kwargs)

    patches.replace(Cursor, name, labelled, _set_on_c_type)


def _callproc(cursor: Any, comment: str, procname: str, parameters: Any = None, /) -> Method:
    named = isinstance(parameters, Mapping)
    values = list(parameters.values() if named else parameters or ())
    slots = [Identifier(name) + SQL(":=%s") for name in parameters] if named else [Placeholder()] * len(values)
    sql = SQL(f"{comment}SELECT * FROM " + procname + "(") + SQL(",").join(slots) + SQL(")")

    def send() -> Any:
        _execute(cursor, sql, values)
        return None if named else parameters

    return send


def _copy_from(
    cursor: Any,
    comment: str,
    file: Any,
    table: str,
    sep: str = "\t",
    null: str = "\\N",
    size: int = 8192,
    columns: Iterable[str] | None = None,
) -> Method:
    if not hasattr(file, "read"):
        raise TypeError("the file cannot be read")
    sql = _copy_statement(comment, table, columns, "FROM stdin", sep, null)
    return lambda: _copy_expert(cursor, sql, file, size)


def _copy_to(
    cursor: Any,
    comment: str,
    file: Any,
    table: str,
    sep: str = "\t",
    null: str = "\\N",
    columns: Iterable[str] | None = None,
) -> Method:
    if not hasattr(file, "write"):
        raise TypeError("the file cannot be written")
    sql = _copy_statement(comment, table, columns, "TO stdout", sep, null)
    return lambda: _copy_expert(cursor, sql, file)


def _copy_statement(
    comment: str, table: str, columns: Iterable[str] | None, direction: str, sep: str, null: str
) -> Any:
    names = [Identifier(column) for column in columns or ()]
    column_list = SQL("({})").format(SQL(",").join(names)) if names else SQL("")
    template = SQL(f"{comment}COPY {{}}{{}} {direction} WITH DELIMITER AS {{}} NULL AS {{}}")
    return template.format(Identifier(table), column_list, Literal(sep), Literal(null))
