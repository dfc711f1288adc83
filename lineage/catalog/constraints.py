"""The constraints that can make a statement fail. They bear on no lineage, so only `check` reads them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from lineage.model.names import TableName

_COLUMNS = """
SELECT n.nspname::text, c.relname::text,
    coalesce(array_agg(a.attname::text) FILTER (WHERE a.attnotnull), '{}'),
    coalesce(array_agg(a.attname::text)
        FILTER (WHERE a.atthasdef OR a.attidentity <> '' OR t.typdefaultbin IS NOT NULL), '{}')
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND a.attnum > 0 AND NOT a.attisdropped GROUP BY 1, 2
"""
# An index on expressions depends on the columns in them.
_UNIQUE = """
SELECT n.nspname::text, c.relname::text, x.relname::text, i.indisprimary, ARRAY(
    SELECT a.attname::text FROM pg_catalog.pg_attribute a
    WHERE a.attrelid = c.oid AND (a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])
        OR i.indexprs IS NOT NULL AND a.attnum > 0 AND a.attnum IN (
            SELECT d.refobjsubid FROM pg_catalog.pg_depend d
            WHERE (d.classid, d.objid, d.refobjid) = (x.tableoid, x.oid, c.oid))))
FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid
JOIN pg_catalog.pg_class c ON c.oid = i.indrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE (i.indisunique OR i.indisexclusion) AND c.relpersistence <> 't'
"""
_SEQUENCES = """
SELECT n.nspname::text, c.relname::text, a.attname::text, s.relname::text
FROM pg_catalog.pg_class s
JOIN pg_catalog.pg_depend d ON (d.classid, d.objid, d.refclassid) = (s.tableoid, s.oid, s.tableoid)
JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
JOIN pg_catalog.pg_class c ON c.oid = a.attrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE s.relkind = 'S' AND d.deptype IN ('a', 'i')
"""


@dataclass(frozen=True, slots=True)
class Constraints:
    """Of one table."""

    not_null: frozenset[str] = frozenset()
    filled: frozenset[str] = frozenset()  # the columns that have a default, an identity or a formula
    unique: Mapping[str, frozenset[str]] = field(default_factory=dict)  # the columns of each such index, by its name
    primary: str | None = None  # the name of one of those
    sequences: Mapping[str, str] = field(default_factory=dict)  # by the column that takes one with it when it goes

    def with_column_renamed(self, column: str, to: str) -> Constraints:
        def renamed(columns: frozenset[str]) -> frozenset[str]:
            return frozenset(to if each == column else each for each in columns)

        unique = {name: renamed(columns) for name, columns in self.unique.items()}
        sequences = {to if owner == column else owner: name for owner, name in self.sequences.items()}
        return Constraints(renamed(self.not_null), renamed(self.filled), unique, self.primary, sequences)

    def without_column(self, column: str) -> Constraints:
        unique = {name: columns for name, columns in self.unique.items() if column not in columns}
        return replace(self, not_null=self.not_null - {column}, filled=self.filled - {column}, unique=unique)

    def with_index_renamed(self, index: str, to: str | None) -> Constraints:
        """Or, with None, dropped."""
        unique = {new: columns for name, columns in self.unique.items() if (new := to if name == index else name)}
        return replace(self, unique=unique, primary=to if self.primary == index else self.primary)


NO_CONSTRAINTS = Constraints()


async def read_constraints(connection: Any, database: str) -> dict[TableName, Constraints]:
    """From PostgreSQL, by an asyncpg connection. It takes no lock on a user's table."""
    found: dict[TableName, Constraints] = defaultdict(Constraints)
    for schema, table, not_null, filled in await connection.fetch(_COLUMNS):
        found[TableName(database, schema, table)] = Constraints(frozenset(not_null), frozenset(filled))
    for schema, table, index, is_primary, columns in await connection.fetch(_UNIQUE):
        known = found[name := TableName(database, schema, table)]
        unique = {**known.unique, index: frozenset(columns)}
        found[name] = replace(known, unique=unique, primary=index if is_primary else known.primary)
    for schema, table, column, sequence in await connection.fetch(_SEQUENCES):
        known = found[name := TableName(database, schema, table)]
        found[name] = replace(known, sequences={**known.sequences, column: sequence})
    return dict(found)
