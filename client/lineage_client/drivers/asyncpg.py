"""asyncpg. A pool's connections call the same methods.

Its statement cache goes by text, so `fetch` and the like need only the comment. A statement that the program has
prepared itself, as SQLAlchemy does with all of them, outlives the answer under which that happened. So it is prepared
without labels, and under a context a labelled copy runs in its place.
"""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from asyncpg import Connection
from asyncpg.prepared_stmt import PreparedStatement
from asyncpg.protocol import Protocol

from lineage_client.drivers.patches import ANNOUNCEMENT, Patches, prefix_text

_RUNS = ("executemany", "fetch", "fetchmany", "fetchrow", "fetchval")


class _Copy(NamedTuple):
    comment: str
    statement: Any  # None where the original must run


# By the id of the original, which takes neither a new attribute nor a weak reference. Its finalizer removes the entry.
_copies: dict[int, _Copy] = {}


def install(patches: Patches) -> None:
    if not hasattr(Connection, "_stmt_cache_enabled"):
        raise RuntimeError("asyncpg 0.29 or later is needed")
    runs = [method for method in _RUNS if hasattr(Connection, method)]  # `fetchmany` came with 0.30.
    for method in ("execute", "cursor", *runs):
        patches.label_argument(Connection, method, "command" if method == "executemany" else "query", _is_gateway)
    for method in ("copy_in", "copy_out"):
        patches.label_argument(Protocol, method, "copy_stmt", _is_gateway)
    _label_prepare(patches)
    _label_prepared_cursor(patches)
    for method in runs:
        _label_prepared_run(patches, method)


def _is_gateway(connection: Any) -> bool:
    return not connection.is_closed() and hasattr(connection.get_settings(), ANNOUNCEMENT)


def _statement_leads_to_gateway(statement: Any) -> bool:
    """False too for a statement that can no longer run, so that asyncpg raises its own error."""
    connection = statement._connection
    usable = not statement._state.closed and statement._con_release_ctr == connection._pool_release_ctr
    return usable and _is_gateway(connection)


def _label_prepare(patches: Patches) -> None:
    prepare, finalize = Connection.prepare, PreparedStatement.__del__

    async def labelled_prepare(connection: Any, /, query: Any, **options: Any) -> Any:
        comment = patches.comment_for(connection, _is_gateway)
        if not (comment and isinstance(query, str) and query):
            return await prepare(connection, query, **options)
        # The copy goes first. SQL that names a missing column fails here, and that attempt belongs to the answer.
        name = options.get("name")
        named = connection._stmt_cache_enabled if name is None else bool(name)
        copy = await _prepare_copy(
            connection, comment, query, named, options.get("record_class"), options.get("timeout")
        )
        statement = await prepare(connection, query, **options)
        _keep_copy(statement, comment, copy)
        return statement

    def forget_copy(statement: Any) -> None:
        if _copies:  # It is None while the interpreter shuts down.
            _copies.pop(id(statement), None)
        finalize(statement)

    patches.after_undo.append(_copies.clear)
    patches.replace(Connection, "prepare", labelled_prepare)
    patches.replace(PreparedStatement, "__del__", forget_copy)


def _label_prepared_run(patches: Patches, method: str) -> None:
    run = getattr(PreparedStatement, method)

    async def labelled_run(statement: Any, /, *args: Any, **options: Any) -> Any:
        comment = patches.comment_for(statement, _statement_leads_to_gateway)
        if not comment:
            return await run(statement, *args, **options)
        copy = _copies.get(id(statement))
        if copy is None or copy.comment != comment:
            copy = await _renew_copy(statement, comment, options.get("timeout"))
        labelled = copy.statement or statement
        result = await run(labelled, *args, **options)
        statement._last_status = labelled._last_status
        return result

    patches.replace(PreparedStatement, method, labelled_run)


def _label_prepared_cursor(patches: Patches) -> None:
    cursor = PreparedStatement.cursor

    def labelled_cursor(statement: Any, /, *args: Any, **options: Any) -> Any:
        if not patches.comment_for(statement, _statement_leads_to_gateway):
            return cursor(statement, *args, **options)
        record_class = statement._state.record_class
        return statement._connection.cursor(statement.get_query(), *args, record_class=record_class, **options)

    patches.replace(PreparedStatement, "cursor", labelled_cursor)


async def _renew_copy(statement: Any, comment: str, timeout: float | None) -> _Copy:
    state = statement._state
    copy = await _prepare_copy(
        statement._connection, comment, state.query, bool(state.name), state.record_class, timeout
    )
    return _keep_copy(statement, comment, copy)


async def _prepare_copy(
    connection: Any, comment: str, query: str, named: bool, record_class: Any, timeout: float | None
) -> Any:
    """Behind PgBouncer a program uses unnamed statements or names that no other process has, and so does the copy."""
    name = f"lineage_{os.urandom(12).hex()}" if named else ""
    return await connection._prepare(prefix_text(comment, query), name=name, timeout=timeout, record_class=record_class)


def _keep_copy(statement: Any, comment: str, copy: Any) -> _Copy:
    for state in (statement._state, copy._state):
        if not state.name:  # A connection has one unnamed statement, so each must send its text again when it runs.
            state.mark_unprepared()
    # After an ALTER TABLE the copy may have other columns than the caller was told of. The original raises for that.
    alike = copy.get_attributes() == statement.get_attributes() and copy.get_parameters() == statement.get_parameters()
    kept = _copies[id(statement)] = _Copy(comment, copy if alike else None)
    return kept
