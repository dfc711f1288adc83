"""What a database's catalog says of a table, and of the stamps that are installed."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from lineage.model.errors import LineageError

Connection = Any  # asyncpg's

SCHEMA = "lineage_stamps"
STAMP_COLUMN = "lineage_stamp"
VERSION = 1
VERSION_MARK = f"lineage-gateway row stamps, version {VERSION}"

_MARK = re.compile(r"lineage-gateway row stamps, version (\d+)")
_INSTALLATION = f"""
SELECT pg_get_userbyid(nspowner)::text, obj_description(oid, 'pg_namespace'), pg_has_role(nspowner, 'MEMBER')
FROM pg_namespace WHERE nspname = '{SCHEMA}'
"""
_TABLE = """
SELECT n.nspname::text, c.relname::text, c.relkind::text,
    (SELECT (indkey::smallint[])[:indnkeyatts - 1] FROM pg_index WHERE indrelid = c.oid AND indisprimary)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1
"""
# A domain is followed to its base type. Only built-in types are named: reading any other might run a user's code.
_COLUMNS = """
WITH RECURSIVE typed AS (
    SELECT attnum, attname, attgenerated, atttypid, atttypmod FROM pg_attribute
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, attname, attgenerated, typbasetype, typtypmod FROM typed JOIN pg_type t ON t.oid = atttypid
    WHERE typtype = 'd'
)
SELECT attnum, attname::text, CASE WHEN built_in THEN format_type(atttypid, -1) END,
    CASE WHEN built_in THEN format_type(atttypid, atttypmod) END, attgenerated = 'v'
FROM typed JOIN pg_type t ON t.oid = atttypid, LATERAL (SELECT typnamespace = 'pg_catalog'::regnamespace) b (built_in)
WHERE typtype <> 'd' ORDER BY attnum
"""
_STAMPING = f"""
SELECT id, relation::oid, keeps_values, has_column, since FROM {SCHEMA}.tables
WHERE EXISTS (SELECT FROM pg_class WHERE oid = relation) ORDER BY since
"""


class StampError(LineageError):
    """Stamps cannot be installed or read as things are. The message says what to change."""

    status = 503


class Installation(NamedTuple):
    owner: str
    may_act_as_owner: bool


class Column(NamedTuple):
    number: int
    name: str
    type: str | None  # None unless it is built in
    exact_type: str | None  # with its length or scale
    virtual: bool  # computed when it is read, so never written


class Stamping(NamedTuple):
    """A row of the list of stamped tables."""

    id: int
    oid: int
    keeps_values: bool
    has_column: bool
    since: datetime


@dataclass(frozen=True, slots=True)
class Table:
    oid: int
    schema: str
    name: str
    kind: str  # pg_class.relkind
    columns: dict[int, Column]  # by number
    key: tuple[Column, ...]

    @property
    def sql(self) -> str:
        return f"{quoted(self.schema)}.{quoted(self.name)}"

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


async def read_installation(connection: Connection) -> Installation | None:
    """None in a database without stamps. Any login may ask."""
    if (row := await connection.fetchrow(_INSTALLATION)) is None:
        return None
    owner, comment, member = row
    if (mark := _MARK.fullmatch(comment or "")) is None:
        raise StampError(f"the schema {SCHEMA}, owned by {owner}, was not made by lineage-gateway; rename it")
    if int(mark[1]) != VERSION:
        raise StampError(f"the stamps in this database are of version {mark[1]}; this lineage-gateway knows {VERSION}")
    return Installation(owner, member)


async def read_table(connection: Connection, oid: int) -> Table:
    schema, name, kind, key = await connection.fetchrow(_TABLE, oid)
    columns = {row[0]: Column(*row) for row in await connection.fetch(_COLUMNS, oid)}
    return Table(oid, schema, name, kind, columns, tuple(columns[number] for number in key or ()))


async def read_stampings(connection: Connection) -> dict[int, Stamping]:
    """By the table's oid. A table that has been dropped is left out."""
    return {row[1]: Stamping(*row) for row in await connection.fetch(_STAMPING)}
