"""Looks at a table for the `stamp` command, and runs the script that comes of it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg

from lineage.catalog.postgres_login import connect, home_database
from lineage.model.upstream import Upstream
from lineage.stamps.script import Partition, Relative, Target, Trigger
from lineage.stamps.tables import (
    SCHEMA,
    Connection,
    StampError,
    read_installation,
    read_stampings,
    read_table,
)
from lineage.stamps.watcher import tell_gateways

_NOT_TABLES = {"v": "a view", "m": "a materialized view", "f": "a foreign table", "S": "a sequence"}
_PARTITIONS = """
SELECT format('%I.%I', n.nspname, c.relname), isleaf FROM pg_partition_tree($1::oid)
JOIN pg_class c ON c.oid = relid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE level > 0 ORDER BY level, 1
"""
_RELATIVE = """
SELECT (CASE WHEN inhrelid = $1 THEN coalesce(pg_partition_root($1), inhparent) ELSE inhrelid END)::regclass::text,
    c.relispartition
FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE inhrelid = $1 OR (inhparent = $1 AND NOT c.relispartition)
"""
# Those of detached partitions too. A trigger that a partition has inherited goes with its parent's.
_TRIGGERS = f"""
SELECT tgname::text, format('%I.%I', n.nspname, c.relname) FROM pg_trigger
JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_proc p ON p.oid = tgfoid
WHERE p.pronamespace = '{SCHEMA}'::regnamespace AND tgparentid = 0
    AND ($2 OR substring(encode(tgargs, 'escape') FROM '^[0-9]+') = $1) ORDER BY 2, 1
"""


@asynccontextmanager
async def administering(upstream: Upstream) -> AsyncIterator[Connection]:
    """A connection with the URL's login. Whatever the server refuses becomes a one-line StampError."""
    try:
        connection = await connect(upstream, home_database(upstream), "lineage-gateway stamp", query_seconds=None)
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise StampError(f"cannot log in at {upstream.host}:{upstream.port}: {str(error) or 'timed out'}") from None
    try:
        yield connection
    except asyncpg.LockNotAvailableError:
        raise StampError("another transaction holds a lock on the table; nothing was changed, so try again") from None
    except asyncpg.PostgresError as error:
        raise StampError(f"{error.args[0]}; nothing was changed") from None
    finally:
        connection.terminate()


async def find_target(connection: Connection, name: str) -> Target:
    """`name` is read as SQL reads it, on the login's search path."""
    async with connection.transaction(readonly=True):
        oid = await _resolve(connection, name)
        await connection.execute("SET LOCAL search_path = pg_catalog, pg_temp")
        table = await read_table(connection, oid)
        if table.kind not in "rp":
            raise StampError(f"{table} is {_NOT_TABLES.get(table.kind, 'not a table')}; only a table can be stamped")
        partitions = [Partition(*row) for row in await connection.fetch(_PARTITIONS, oid)]
        relative = next((Relative(*row) for row in await connection.fetch(_RELATIVE, oid)), None)
        if (owner := await _become_owner(connection)) is None:
            return Target(table, partitions, relative)
        others = await read_stampings(connection)
        stamping = others.pop(oid, None)
        triggers = await connection.fetch(_TRIGGERS, str(stamping.id), not others) if stamping else ()
        return Target(table, partitions, relative, owner, stamping, [Trigger(*row) for row in triggers], not others)


async def apply(connection: Connection, script: str) -> None:
    """Returns once the running gateways know of the change."""
    await connection.execute(script)
    await tell_gateways(connection)


async def _resolve(connection: Connection, name: str) -> int:
    try:
        oid: int | None = await connection.fetchval("SELECT pg_catalog.to_regclass($1::text)::oid", name)
    except (asyncpg.InvalidNameError, asyncpg.PostgresSyntaxError, asyncpg.DataError):
        raise StampError(f'{name!r} is not a table\'s name; write it as in SQL: sales, or mart."Daily Sales"') from None
    except asyncpg.FeatureNotSupportedError:
        raise StampError(f"{name} is not in the URL's PostgreSQL database; a Trino table cannot be stamped") from None
    if oid is None:
        raise StampError(f"table {name} does not exist; as in SQL, a name with capitals needs double quotes")
    return oid


async def _become_owner(connection: Connection) -> str | None:
    """Takes the role that owns the side tables, if there are any, for this transaction."""
    if (installation := await read_installation(connection)) is None:
        return None
    owner = installation.owner
    if not installation.may_act_as_owner:
        raise StampError(f"permission denied: the stamps of this database belong to {owner}; log in as a member of it")
    await connection.execute("SELECT set_config('role', $1, true)", owner)
    return owner
