"""Reads the side tables of one database, with the gateway's own login. Nothing here knows of tenants."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import asyncpg

from lineage.catalog.postgres import connect
from lineage.model.errors import NotFound, bad_parameter
from lineage.model.execution import Json
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from lineage.stamps.history import Change, ColumnThen, Operation, Write, in_order
from lineage.stamps.literals import key_texts, split_row, to_json
from lineage.stamps.tables import (
    SCHEMA,
    STAMP_COLUMN,
    Column,
    Connection,
    StampError,
    Stamping,
    Table,
    quoted,
    read_installation,
    read_stampings,
    read_table,
)

_OPERATIONS: dict[str, Operation] = {"i": "insert", "u": "update", "d": "delete", "t": "truncate", "m": "move"}
_MOST_MOVES = 1000

# A key is printed under the same settings as in the triggers.
_BEGIN = """
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL lock_timeout = '2s'; SET LOCAL statement_timeout = '30s';
SET LOCAL jit = off; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, MDY'; SET LOCAL IntervalStyle = postgres;
SET LOCAL extra_float_digits = 1; SET LOCAL bytea_output = hex
"""
_FIND = """
SELECT c.oid, pg_partition_root(c.oid)::oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname::text = $1 AND c.relname::text = $2
"""
_WRITE = "w.stamp::text, w.xid::text, began, at, depth, announced, target, root, columns, key_columns"
_JOINED = f"{SCHEMA}.changes c JOIN {SCHEMA}.writes w USING (stamp)"
_OF_KEY = f"""
SELECT {_WRITE}, operation::text, old_key, changed, old_values, new_values FROM {_JOINED}
WHERE key_hash = hashtextextended($2::text COLLATE "C", $1) AND key = $2 AND table_id = $1
"""
_TRUNCATIONS = f"SELECT {_WRITE} FROM {SCHEMA}.writes w WHERE table_id = $1 AND emptied"
_OF_STAMPS = f"""
SELECT {_WRITE}, table_id, n, operation::text, key, changed
FROM (SELECT * FROM {SCHEMA}.writes WHERE stamp = ANY($1::uuid[]) AND stamp >= $2 AND table_id = ANY($5)
      ORDER BY stamp) w,
LATERAL (SELECT * FROM {SCHEMA}.changes WHERE stamp = w.stamp AND n > CASE stamp WHEN $2 THEN $3::bigint ELSE 0 END
         ORDER BY n LIMIT $4) c
ORDER BY w.stamp, n LIMIT $4
"""


class RowPosition(NamedTuple):
    """Where a changed row stands among those of its statement. A page of them resumes after one."""

    stamp: str = "00000000-0000-0000-0000-000000000000"
    n: int = 0


class ChangedRow(NamedTuple):
    position: RowPosition
    table: Table
    key: Json
    columns: list[str]
    operation: Operation


@dataclass(frozen=True, slots=True)
class StampedTable:
    table: Table
    stamping: Stamping

    @property
    def fields(self) -> list[Column]:
        hidden = STAMP_COLUMN if self.stamping.has_column else None
        return [column for column in self.table.columns.values() if column.name != hidden and not column.virtual]


@dataclass(frozen=True, slots=True)
class Row:
    stamped: StampedTable
    key: Json
    changes: list[Change]  # oldest first


@asynccontextmanager
async def reading(upstream: Upstream, database: str) -> AsyncIterator[Reader]:
    try:
        connection = await connect(upstream, database, "lineage-gateway provenance")
        try:
            await connection.execute(_BEGIN)
            yield Reader(connection, await read_stampings(connection) if await read_installation(connection) else {})
        finally:
            connection.terminate()
    except asyncpg.InvalidCatalogNameError:
        raise NotFound(f"Upstream {upstream.name} has no such database.") from None
    except asyncpg.InsufficientPrivilegeError as error:
        login = unquote(urlsplit(upstream.url).username or "ROLE")
        raise StampError(
            f"The gateway's login lacks a grant in database {database}: {error.args[0]}. "
            f"`lineage-gateway stamp TABLE --reader {login} --apply` gives those on tables and schemas."
        ) from None
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        cause = error.args[0] if isinstance(error, asyncpg.PostgresError) else "it cannot be reached"
        raise StampError(f"Cannot read the stamps on upstream {upstream.name}: {cause}.") from None


class Reader:
    """One snapshot of a database."""

    def __init__(self, connection: Connection, stampings: dict[int, Stamping]) -> None:
        self._connection = connection
        self._stampings = stampings

    async def tables(self) -> list[StampedTable]:
        return [StampedTable(await read_table(self._connection, oid), each) for oid, each in self._stampings.items()]

    async def find(self, name: TableName) -> StampedTable:
        """A partition stands for its table."""
        oids = await self._connection.fetchrow(_FIND, name.schema, name.name)
        if oids is None:
            raise NotFound("There is no such table. Name it as upstream.database.schema.table.")
        stamping = next((self._stampings[oid] for oid in oids if oid in self._stampings), None)
        table = await read_table(self._connection, stamping.oid if stamping else oids[0])
        if table.kind not in "rp":
            raise NotFound(f"{table} is a view or the like. Only a table has stamps.")
        if not table.key:
            raise NotFound(f"{table} has no primary key, which stamps need.")
        if stamping is None:
            raise NotFound(f"{table} is not stamped. `lineage-gateway stamp` turns that on.")
        return StampedTable(table, stamping)

    async def row(self, stamped: StampedTable, key: Json) -> Row:
        """The history of the row that has this key, or had it last, under each key that the row has had."""
        literal = await self._literal(stamped.table, key)
        truncations = [_write(row, stamped.table) for row in await self._fetch(_TRUNCATIONS, stamped)]
        changes: list[Change] = []
        earlier = await self._changes(stamped, literal, truncations)
        for _ in range(_MOST_MOVES):
            arrivals = [index for index, change in enumerate(earlier) if change.old_key is not None]
            changes[:0] = earlier[arrivals[-1] if arrivals else 0 :]
            if not arrivals:
                break
            arrival = changes[0]
            earlier = await self._changes(stamped, str(arrival.old_key), truncations)
            earlier = earlier[: next((i for i, each in enumerate(earlier) if each.write == arrival.write), 0)]
        return Row(stamped, _key(literal, stamped.table.key), changes)

    async def exists(self, row: Row) -> bool:
        """Whether the table has the row now."""
        table = row.stamped.table
        tests = " AND ".join(
            f"{quoted(column.name)} = ${index}::text::{column.type}"
            if column.type
            else f"format('%s', {quoted(column.name)}) = ${index}"
            for index, column in enumerate(table.key, 1)
        )
        texts = [str(row.key[column.name]) for column in table.key]
        return bool(await self._connection.fetchval(f"SELECT EXISTS (SELECT FROM {table.sql} WHERE {tests})", *texts))

    async def changed_rows(self, stamps: Sequence[str], after: RowPosition, limit: int) -> list[ChangedRow]:
        oids = {stamping.id: oid for oid, stamping in self._stampings.items()}
        rows = await self._connection.fetch(_OF_STAMPS, stamps, *after, limit, list(oids))
        tables = {each: await read_table(self._connection, oids[each]) for each in {row["table_id"] for row in rows}}
        return [_changed_row(row, tables[row["table_id"]]) for row in rows]

    async def _literal(self, table: Table, key: Json) -> str:
        """The key as the triggers print it. A cast to `varchar(3)` or `numeric(4, 1)` would cut it to fit."""
        texts = key_texts(key, table.key)
        exact = [f"${index}::text::{column.exact_type or 'text'}" for index, column in enumerate(table.key, 1)]
        plain = [f"${index}::text::{column.type or 'text'}" for index, column in enumerate(table.key, 1)]
        sql = f"SELECT ROW({', '.join(exact)})::text, ROW({', '.join(exact)}) = ROW({', '.join(plain)})"
        try:
            literal, fits = await self._connection.fetchrow(sql, *texts)
        except (asyncpg.DataError, asyncpg.SyntaxOrAccessError) as error:
            raise bad_parameter("key", error.args[0]) from None
        if not fits:
            types = ", ".join(column.exact_type or "text" for column in table.key)
            raise bad_parameter("key", f"does not fit the primary key's types ({types})")
        return str(literal)

    async def _changes(self, stamped: StampedTable, literal: str, truncations: Sequence[Write]) -> list[Change]:
        table = stamped.table
        rows = await self._fetch(_OF_KEY, stamped, literal)
        return in_order((_change(row, table) for row in rows if _key_then(row, table) == table.key), truncations)

    async def _fetch(self, sql: str, stamped: StampedTable, *parameters: str) -> list[Any]:
        return list(await self._connection.fetch(sql, stamped.stamping.id, *parameters))


def _column_now(row: Any, table: Table, number: int) -> Column | None:
    """The column that had this number at the time of a write, if it is still there.

    A column keeps its number when it is renamed, so we go by the number. But a dump and restore numbers the columns
    afresh. That shows as a new oid of the table, and then we go by the name.
    """
    if (name := row["columns"][number - 1]) is None:
        return None
    if row["root"] == table.oid:
        return table.columns.get(number)
    return next((column for column in table.columns.values() if column.name == name), None)


def _key_then(row: Any, table: Table) -> tuple[Column, ...]:
    return tuple(
        _column_now(row, table, number) or Column(0, row["columns"][number - 1], None, None, False)
        for number in row["key_columns"]
    )


def _write(row: Any, table: Table) -> Write:
    then = enumerate(row["columns"], 1)
    columns = {
        now.number: ColumnThen(number, name) for number, name in then if (now := _column_now(row, table, number))
    }
    stamp, xid, began, at, depth, announced, (schema, name), *_ = row
    return Write(stamp, int(xid), began, at, depth, announced, (schema, name), columns)


def _change(row: Any, table: Table) -> Change:
    old, new = (row[side] and split_row(row[side]) for side in ("old_values", "new_values"))
    return Change(_write(row, table), _OPERATIONS[row["operation"]], row["old_key"], row["changed"], old, new)


def _key(literal: str, columns: Sequence[Column]) -> Json:
    return {column.name: to_json(text, column) for column, text in zip(columns, split_row(literal), strict=True)}


def _changed_row(row: Any, table: Table) -> ChangedRow:
    now = (_column_now(row, table, number) for number in row["changed"] or range(1, len(row["columns"]) + 1))
    columns = [column.name for column in now if column and not column.virtual]
    key = _key(row["key"], _key_then(row, table))
    return ChangedRow(RowPosition(row["stamp"], row["n"]), table, key, columns, _OPERATIONS[row["operation"]])
