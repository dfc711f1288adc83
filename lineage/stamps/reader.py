"""Reads the side tables of one database, with the gateway's own login. Nothing here knows of tenants."""

from __future__ import annotations

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import asyncpg

from lineage.catalog.postgres_login import connect
from lineage.model.errors import NotFound
from lineage.model.execution import Json
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from lineage.stamps.history import Change, ColumnThen, Operation, Write, in_order
from lineage.stamps.keys import KeyLookup
from lineage.stamps.literals import split_row, to_json
from lineage.stamps.rewrites import latest_rewrites
from lineage.stamps.tables import (
    SCHEMA,
    STAMP_COLUMN,
    Column,
    Connection,
    StampError,
    Stamping,
    Table,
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
SELECT {_WRITE}, n, operation::text, old_key, changed, old_values, new_values FROM {_JOINED}
WHERE key_hash = hashtextextended($2::text COLLATE "C", $1) AND key = $2 AND table_id = $1
"""
_MOVED_TO = f"SELECT key FROM {SCHEMA}.changes WHERE stamp = $1::uuid AND n = -$2::bigint"
_TRUNCATIONS = f"SELECT {_WRITE} FROM {SCHEMA}.writes w WHERE table_id = $1 AND emptied"
_KEY_HOLDS = "strpos(lower(substr(key, 2, length(key) - 2)), lower({}::text)) > 0"  # without the literal's brackets
_OF_STAMPS = f"""
SELECT {_WRITE}, table_id, n, operation::text, key, changed
FROM (SELECT * FROM {SCHEMA}.writes WHERE stamp = ANY($1::uuid[]) AND stamp >= $2 AND table_id = ANY($5)
      ORDER BY stamp) w,
LATERAL (SELECT * FROM {SCHEMA}.changes WHERE stamp = w.stamp AND n > CASE stamp WHEN $2 THEN $3::bigint ELSE 0 END
         AND {_KEY_HOLDS.format("$6")} ORDER BY n LIMIT $4::bigint + $7::bigint) c
ORDER BY w.stamp, n LIMIT $4 OFFSET $7
"""
_COUNTS = f"""
SELECT table_id, count(*) FROM {_JOINED}
WHERE stamp = ANY($1::uuid[]) AND n > 0 AND table_id = ANY($2) AND {_KEY_HOLDS.format("$3")} GROUP BY table_id
"""


class Unreachable(StampError):
    """The server gave no answer, so the error tells nothing of what it holds."""


class RowPosition(NamedTuple):
    """Where a changed row stands among those of its statement. A page of them resumes after one."""

    stamp: str = "00000000-0000-0000-0000-000000000000"
    n: int = 0


class RowSelection(NamedTuple):
    """Which of a statement's rows to list."""

    limit: int
    after: RowPosition = RowPosition()
    offset: int = 0
    text: str = ""  # that the key holds, in any letter case

    @property
    def text_in_literal(self) -> str:
        return self.text.replace("\\", "\\\\").replace('"', '""')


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
    earlier_rows: Sequence[Change] = ()  # the deletions of other rows that had this key before the row moved to it
    rewrites: Mapping[int, int] = field(default_factory=dict)  # as `latest_rewrites` gives them


def login_of(upstream: Upstream) -> str:
    return unquote(urlsplit(upstream.url).username or "ROLE")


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
        raise StampError(
            f"The gateway's login lacks a grant: {error.args[0]}. "
            f"`lineage-gateway stamp TABLE --reader {login_of(upstream)} --apply` gives those on tables and schemas."
        ) from None
    except asyncpg.PostgresError as error:
        raise StampError(f"Cannot read the stamps on upstream {upstream.name}: {error.args[0]}.") from None
    except (OSError, asyncpg.InterfaceError):
        raise Unreachable(f"Cannot read the stamps on upstream {upstream.name}: it cannot be reached.") from None


class Reader:
    """One snapshot of a database."""

    def __init__(self, connection: Connection, stampings: dict[int, Stamping]) -> None:
        self._connection = connection
        self._stampings = stampings
        self._oids = {stamping.id: oid for oid, stamping in stampings.items()}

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

    async def row(self, stamped: StampedTable, key: Json, changed_by: Collection[str] | None = None) -> Row:
        """The history of a row, under each key that it has had.

        It is the row that has this key, or had it last. A key can pass from one row to another, so `changed_by` may
        name stamps: it is then the row that had this key when one of them changed it.
        """
        history = _KeyHistory(self._connection, stamped)
        await history.read_truncations()
        literal = await self._stored_spelling(history, await KeyLookup.of(self._connection, stamped.table, key))
        changes = await history.under(literal)
        if changed_by is not None:
            marked = [
                i for i, each in enumerate(changes) if each.write.stamp in changed_by and each.operation != "move"
            ]
            if not marked:
                return Row(stamped, _key(literal, stamped.table.key), [])
            literal, changes = await history.to_end_of_row(literal, changes, marked[-1])
        earlier_rows = [each for each in changes[: _last_arrival(changes)] if each.operation in ("delete", "truncate")]
        changes, rewrites = (
            await history.from_start_of_row(changes),
            await latest_rewrites(self._connection, stamped.table),
        )
        return Row(stamped, _key(literal, stamped.table.key), changes, earlier_rows, rewrites)

    async def exists(self, stamped: StampedTable, key: Json) -> bool:
        """Whether the table has the row now."""
        return await (await KeyLookup.of(self._connection, stamped.table, key)).in_table() is not None

    async def _stored_spelling(self, history: _KeyHistory, key: KeyLookup) -> str:
        if key.has_one_spelling:
            return key.literal
        if await key.may_read_table() and (present := await key.in_table()):
            return present
        as_spelled = await history.under(key.literal)
        if as_spelled and as_spelled[-1].operation != "move":  # A move may be to another spelling of the same key.
            return key.literal
        return await key.in_history(history.table_id) or key.literal

    async def changed_rows(self, stamps: Sequence[str], wanted: RowSelection) -> list[ChangedRow]:
        rows = await self._connection.fetch(
            _OF_STAMPS, stamps, *wanted.after, wanted.limit, list(self._oids), wanted.text_in_literal, wanted.offset
        )
        tables = {each: await self._table(each) for each in {row["table_id"] for row in rows}}
        return [_changed_row(row, tables[row["table_id"]]) for row in rows]

    async def count_rows(self, stamps: Sequence[str], wanted: RowSelection) -> list[tuple[Table, int]]:
        """On all pages together."""
        counts = await self._connection.fetch(_COUNTS, stamps, list(self._oids), wanted.text_in_literal)
        return [(await self._table(table_id), count) for table_id, count in counts]

    async def _table(self, table_id: int) -> Table:
        return await read_table(self._connection, self._oids[table_id])


class _KeyHistory:
    """The changes of one table by key, and the moves by which a row went from one key to another."""

    def __init__(self, connection: Connection, stamped: StampedTable) -> None:
        self._connection = connection
        self._table = stamped.table
        self.table_id = stamped.stamping.id
        self._truncations: list[Write] = []

    async def read_truncations(self) -> None:
        rows = await self._connection.fetch(_TRUNCATIONS, self.table_id)
        self._truncations = [_write(row, self._table) for row in rows]

    async def under(self, literal: str) -> list[Change]:
        """Oldest first, of whichever rows have had this key."""
        table, rows = self._table, await self._connection.fetch(_OF_KEY, self.table_id, literal)
        return in_order((_change(row, table) for row in rows if _key_then(row, table) == table.key), self._truncations)

    async def from_start_of_row(self, under_last_key: list[Change]) -> list[Change]:
        """Follow a row back through its earlier keys."""
        changes: list[Change] = []
        earlier = under_last_key
        for _ in range(_MOST_MOVES):
            changes[:0] = earlier[_last_arrival(earlier) :]
            if not earlier or (arrival := changes[0]).old_key is None:
                break
            earlier = await self.under(arrival.old_key)
            earlier = earlier[: next((i for i, each in enumerate(earlier) if each.write == arrival.write), 0)]
        return changes

    async def to_end_of_row(self, literal: str, changes: list[Change], start: int) -> tuple[str, list[Change]]:
        """Follow the row of `changes[start]` on to its last key. Gives that key, and its changes until then."""
        for _ in range(_MOST_MOVES):
            end = next((i for i in range(start, len(changes)) if changes[i].ends_row), len(changes) - 1)
            changes, last = changes[: end + 1], changes[end]
            if last.operation != "move":
                break
            if (new_key := await self._connection.fetchval(_MOVED_TO, last.write.stamp, last.number)) is None:
                break
            literal, changes = new_key, await self.under(new_key)
            start = next(i for i, each in enumerate(changes) if each.write == last.write and each.old_key is not None)
        return literal, changes


def _last_arrival(changes: Sequence[Change]) -> int:
    """The index of the last change by which a row came from another key, or else 0."""
    return max((index for index, change in enumerate(changes) if change.old_key is not None), default=0)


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
    return Change(_write(row, table), _OPERATIONS[row["operation"]], row["old_key"], row["changed"], old, new, row["n"])


def _key(literal: str, columns: Sequence[Column]) -> Json:
    return {column.name: to_json(text, column) for column, text in zip(columns, split_row(literal), strict=True)}


def _changed_row(row: Any, table: Table) -> ChangedRow:
    now = (_column_now(row, table, number) for number in row["changed"] or range(1, len(row["columns"]) + 1))
    columns = [column.name for column in now if column and not column.virtual]
    key = _key(row["key"], _key_then(row, table))
    return ChangedRow(RowPosition(row["stamp"], row["n"]), table, key, columns, _OPERATIONS[row["operation"]])
