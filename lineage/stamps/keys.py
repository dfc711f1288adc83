"""Finds a row's key as the database compares it, and not as it is spelled.

The triggers keep a key as text, and for most types equal values have equal texts. But `1.5 = 1.50` as numeric, and
`'Bob' = 'bob'` as citext. For such a key we first ask the database which spelling is stored.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import asyncpg

from lineage.model.errors import bad_parameter
from lineage.model.execution import Json
from lineage.stamps.literals import key_texts, split_row
from lineage.stamps.tables import SCHEMA, Column, Connection, Table, quoted

_ONE_SPELLING = re.compile(
    r"smallint|integer|bigint|oid|boolean|uuid|bytea|text|date|character varying(\(\d+\))?|character\(\d+\)"
    r"|numeric\(.*\)|timestamp(\(\d\))? with(out)? time zone"
)
# For each column of the primary key: the type, the equality and the collation by which its index compares it. Only a
# superuser can make an operator class or a base type, so using these runs no ordinary user's code.
_INDEX_COLUMNS = """
SELECT format_type(t.oid, -1), format('OPERATOR(%I.%s)', n.nspname, o.oprname),
    CASE WHEN NOT l.collisdeterministic THEN l.oid::regcollation::text END,
    t.typtype = 'b' AND t.typelem = 0 AND (SELECT rolsuper FROM pg_roles WHERE oid = t.typowner)
        AND has_schema_privilege(t.typnamespace, 'USAGE') AND has_schema_privilege(n.oid, 'USAGE')
FROM pg_index i, unnest(indclass::oid[], indcollation::oid[]) WITH ORDINALITY k (class, collation_oid, position)
JOIN pg_opclass c ON c.oid = class JOIN pg_type t ON t.oid = opcintype
JOIN pg_amop a ON (amopfamily, amoplefttype, amoprighttype, amopstrategy) = (opcfamily, t.oid, t.oid, 3)
JOIN pg_operator o ON o.oid = amopopr JOIN pg_namespace n ON n.oid = o.oprnamespace
LEFT JOIN pg_collation l ON l.oid = collation_oid
WHERE indrelid = $1 AND indisprimary ORDER BY position
"""
_FIELD = r'("(?:[^"]|"")*"|[^,"]*)'  # of a row literal, in which a quote or a backslash is doubled


class _Comparison(NamedTuple):
    """How one column of a key is compared. Without a `type`, only the texts can be."""

    column: Column
    type: str | None
    operator: str
    collation: str | None  # only one under which different texts can be equal

    @property
    def has_one_spelling(self) -> bool:
        return not self.type or (not self.collation and bool(_ONE_SPELLING.fullmatch(self.column.exact_type or "")))

    def equals(self, value: str, parameter: int) -> str:
        if self.type is None:
            return f"format('%s', {value}) = ${parameter}"
        collate = f" COLLATE {self.collation}" if self.collation else ""
        return f"({value})::{self.type}{collate} {self.operator} ${parameter}::text::{self.type}"


class KeyLookup:
    """One key of one table. A key's literal is its text as the triggers print it, such as `(7,"a b")`."""

    def __init__(self, connection: Connection, table: Table, literal: str, comparisons: Sequence[_Comparison]) -> None:
        self._connection = connection
        self._table = table
        self._comparisons = comparisons
        self.literal = literal  # of the key as the caller spelled it
        self.has_one_spelling = all(each.has_one_spelling for each in comparisons)

    @classmethod
    async def of(cls, connection: Connection, table: Table, key: Json) -> KeyLookup:
        literal = await _literal(connection, table, key)
        comparisons = [
            _Comparison(column, column.type, "=", collation)
            if column.type or not is_trusted
            else _Comparison(column, index_type, operator, collation)
            for column, (index_type, operator, collation, is_trusted) in zip(
                table.key, await connection.fetch(_INDEX_COLUMNS, table.oid), strict=True
            )
        ]
        return cls(connection, table, literal, comparisons)

    async def may_read_table(self) -> bool:
        sql = (
            "SELECT bool_and(has_schema_privilege($2::text, 'USAGE') AND has_column_privilege($1::oid, n, 'SELECT'))"
            " FROM unnest($3::smallint[]) n"
        )
        table = self._table
        return bool(await self._connection.fetchval(sql, table.oid, table.schema, [each.number for each in table.key]))

    async def in_table(self) -> str | None:
        """The literal of the row that has this key now."""
        names = [quoted(column.name) for column in self._table.key]
        return await self._first(f"SELECT ROW({', '.join(names)})::text FROM {self._table.sql} WHERE", names)

    async def in_history(self, table_id: int) -> str | None:
        """The literal of the latest change under an equal key. No index helps here, so every key is read."""
        count = len(self._comparisons)
        keys = f"""
            WITH keys AS MATERIALIZED (
                SELECT key, max(at) AS at, regexp_match(key, '^[(]{",".join([_FIELD] * count)}[)]$') AS fields
                FROM {SCHEMA}.changes JOIN {SCHEMA}.writes USING (stamp)
                WHERE table_id = {table_id} AND cardinality(key_columns) = {count} GROUP BY key
            ) SELECT key FROM keys WHERE"""
        unquoted = r"""regexp_replace(regexp_replace(fields[{}], '^"|"$', '', 'g'), E'(["\\\\])\\1', E'\\1', 'g')"""
        values = [unquoted.format(index + 1) for index in range(count)]
        return await self._first(keys, values, "ORDER BY at DESC")

    async def _first(self, select: str, values: Sequence[str], order: str = "") -> str | None:
        pairs = enumerate(zip(self._comparisons, values, strict=True), 1)
        tests = " AND ".join(comparison.equals(value, parameter) for parameter, (comparison, value) in pairs)
        try:
            found: str | None = await self._connection.fetchval(
                f"{select} {tests} {order} LIMIT 1", *split_row(self.literal)
            )
        except asyncpg.DataError as error:
            # The message may quote another row's key, from before the column changed its type.
            reason = f"cannot be compared with this table's keys (SQLSTATE {error.sqlstate}); spell it as it is stored"
            raise bad_parameter("key", reason) from None
        return found


async def _literal(connection: Connection, table: Table, key: Json) -> str:
    """A cast to `varchar(3)` or `numeric(4, 1)` would cut a value to fit, and so name another row. That is refused."""
    texts = key_texts(key, table.key)
    exact = [f"${index}::text::{column.exact_type or 'text'}" for index, column in enumerate(table.key, 1)]
    plain = [f"${index}::text::{column.type or 'text'}" for index, column in enumerate(table.key, 1)]
    sql = f"SELECT ROW({', '.join(exact)})::text, ROW({', '.join(exact)}) = ROW({', '.join(plain)})"
    try:
        literal, fits = await connection.fetchrow(sql, *texts)
    except (asyncpg.DataError, asyncpg.SyntaxOrAccessError) as error:
        raise bad_parameter("key", error.args[0]) from None
    if not fits:
        types = ", ".join(column.exact_type or "text" for column in table.key)
        raise bad_parameter("key", f"does not fit the primary key's types ({types})")
    return str(literal)
