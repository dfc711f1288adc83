"""`run_sql` on PostgreSQL."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import asyncpg

from gateway.errors import GatewayError, one_line
from gateway.run_sql.engine import CONNECT_SECONDS, Limits, NotAGateway, QueryFailed, Result, timed_out
from gateway.run_sql.postgres_values import read_odd_types_as_text, row_as_json, set_decoders
from lineage.model.libpq_urls import for_asyncpg
from lineage.model.names import Dialect
from lineage_client.drivers.patches import ANNOUNCEMENT

# A query can take on any role of which its login is a member, with `set_config('role', ...)`. Read-only does not stop
# these from reading the server's files, ending sessions, or writing through dblink.
_PRIVILEGED_ROLES = """
SELECT rolname, rolsuper FROM pg_catalog.pg_roles
WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER')
  AND (rolsuper OR rolreplication OR rolbypassrls OR rolcreaterole OR rolname IN
       ('pg_execute_server_program', 'pg_read_server_files', 'pg_write_server_files', 'pg_signal_backend'))
ORDER BY rolsuper DESC, rolname
"""
_CONNECTION_ERRORS = (asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)


class PostgresEngine:
    dialect: Dialect = "postgres"

    def __init__(self, url: str) -> None:
        self._url = url

    async def check(self) -> list[str]:
        async with self._connection() as connection:
            roles = await connection.fetch(_PRIVILEGED_ROLES)
        if not roles:
            return []
        power = "is a superuser" if roles[0]["rolsuper"] else f"has the rights of {', '.join(row[0] for row in roles)}"
        return [f"The login {power}, which a read-only transaction does not restrain. Use one that can only SELECT."]

    async def run(self, sql: str, limits: Limits) -> Result:
        async with self._connection() as connection:
            # The server's own timeout ends the query even if this process is killed.
            await connection.execute(
                f"BEGIN READ ONLY; SET LOCAL statement_timeout = {int(limits.seconds * 1000) + 500}"
            )
            try:
                async with asyncio.timeout(limits.seconds):
                    return await _read(connection, sql, limits.rows + 1)
            except TimeoutError:
                raise timed_out(limits) from None
            finally:
                with suppress(asyncpg.PostgresError, *_CONNECTION_ERRORS):  # Closing rolls back as well.
                    await connection.execute("ROLLBACK", timeout=CONNECT_SECONDS)

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Any]:
        connection = await self._connect()
        try:
            if not hasattr(connection.get_settings(), ANNOUNCEMENT):
                raise NotAGateway
            await set_decoders(connection)
            yield connection
        except asyncpg.PostgresError as error:
            raise QueryFailed(f"{error} (SQLSTATE {error.sqlstate})") from None
        except _CONNECTION_ERRORS as error:
            raise QueryFailed(one_line(error)) from None
        finally:
            connection.terminate()

    async def _connect(self) -> Any:
        try:
            return await asyncpg.connect(for_asyncpg(self._url), timeout=CONNECT_SECONDS, statement_cache_size=0)
        except ValueError:  # Its message may quote a part of the password.
            raise GatewayError("--sql: the URL is not valid; percent-encode any / ? # or @ in a password") from None
        except (asyncpg.PostgresError, *_CONNECTION_ERRORS) as error:
            raise GatewayError(f"--sql: cannot log in: {one_line(error) or 'no answer in time'}") from None


async def _read(connection: Any, sql: str, most_rows: int) -> Result:
    """A prepared statement cannot hold a second one, and a cursor leaves the rest of the rows on the server."""
    statement = await connection.prepare(sql, name="run_sql")
    if await read_odd_types_as_text(connection, statement):
        statement = await connection.prepare(sql, name="run_sql_as_text")
    try:
        rows = await (await statement.cursor()).fetch(most_rows)
    except (ValueError, OverflowError, NotImplementedError) as error:
        raise QueryFailed(f"A value cannot be read ({one_line(error)}). Cast it to text.") from None
    query_id = getattr(connection.get_settings(), "lineage.query_id", "")
    columns = statement.get_attributes()
    return Result(query_id, [column.name for column in columns], [row_as_json(row, columns) for row in rows])
