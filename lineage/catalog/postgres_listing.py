"""Tell which of PostgreSQL's relations have changed, without reading their definitions.

Each row of a catalog names the transaction that wrote it. A relation's stamp is the sum of those numbers over the rows
that describe it, so it changes when a row is added, changed or removed. That needs no grant, and works on a standby.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from lineage.catalog.postgres_routines import FIRST_USER_OID
from lineage.catalog.sharing import shared_name
from lineage.model.names import TableName

# Each row that describes a relation, with the transaction that wrote it.
_OWN_ROWS = """
    SELECT tgrelid, xmin FROM pg_trigger
    UNION ALL SELECT conrelid, xmin FROM pg_constraint WHERE contype = 'f'
    UNION ALL SELECT polrelid, xmin FROM pg_policy
    UNION ALL SELECT indrelid, xmin FROM pg_index WHERE indisunique
    UNION ALL SELECT adrelid, xmin FROM pg_attrdef
    UNION ALL SELECT inhrelid, xmin FROM pg_inherits
    UNION ALL SELECT inhparent, xmin FROM pg_inherits
    UNION ALL SELECT attrelid, xmin FROM pg_attribute WHERE attnum > 0
    UNION ALL SELECT ev_class, xmin FROM pg_rewrite
    UNION ALL SELECT objoid, xmin FROM pg_description WHERE classoid = 'pg_class'::regclass
"""
_ROWS = f"""({_OWN_ROWS} UNION ALL SELECT confrelid, xmin FROM pg_constraint WHERE contype = 'f')
    AS rows (relation, changed)"""
_IS_LISTED = "c.relkind IN ('r', 'p', 'f', 'v', 'm', 'c', 'S') AND c.relpersistence <> 't'"

# One value that changes with any stamp. Most commits hold no DDL, and this shows it in less time than the stamps take.
_FINGERPRINT = f"""
SELECT concat(count(*), ' ', sum(changed::text::bigint)) FROM (
    SELECT xmin FROM pg_class UNION ALL SELECT xmin FROM pg_namespace UNION ALL SELECT changed FROM {_ROWS}
) AS rows (changed)
"""

# One pass over each catalog costs far less than several index probes for each of 20,000 tables.
_ALL_STAMPS = f"""
SELECT c.oid, n.nspname::text, c.relname::text, concat_ws(' ', c.xmin, rows.stamp)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN (SELECT relation, sum(changed::text::bigint) AS stamp FROM {_ROWS} GROUP BY relation) AS rows
    ON rows.relation = c.oid
WHERE {_IS_LISTED} ORDER BY c.oid
"""

# The same stamps by index probes. No index leads from a table to the keys that refer to it, but pg_depend does.
# Each OFFSET keeps the planner from turning a probe into a scan, as it might while the catalog has no statistics.
# The subqueries hide the number of names from it, so that it keeps one plan.
_SOME_STAMPS = f"""
SELECT c.oid, concat_ws(' ', c.xmin, (
    SELECT sum(changed::text::bigint) FROM (
        SELECT changed FROM ({_OWN_ROWS}) AS rows (relation, changed) WHERE relation = c.oid
        UNION ALL SELECT (SELECT xmin FROM pg_constraint WHERE oid = objid AND contype = 'f' AND confrelid = c.oid)
        FROM (SELECT DISTINCT objid FROM pg_depend WHERE refclassid = c.tableoid AND refobjid = c.oid
              AND classid = 'pg_constraint'::regclass) AS constraints
    ) AS rows))
FROM unnest((SELECT $1::text[]), (SELECT $2::text[])) AS wanted (schema, name),
    LATERAL (SELECT oid FROM pg_namespace WHERE nspname = wanted.schema::name OFFSET 0) AS n,
    LATERAL (SELECT tableoid, xmin, oid FROM pg_class c
             WHERE relname = wanted.name::name AND relnamespace = n.oid AND {_IS_LISTED} OFFSET 0) AS c
"""


class Stamp(NamedTuple):
    name: TableName
    rows: str


class Listing(NamedTuple):
    """Every relation and composite type that other sessions can see."""

    fingerprint: str = ""
    stamps: Mapping[int, Stamp] = {}  # by oid, the oldest first
    oids: Mapping[TableName, int] = {}


async def read_listing(connection: Any, database: str, earlier: Listing) -> Listing:
    """`earlier` itself if nothing has changed."""
    fingerprint = await connection.fetchval(_FINGERPRINT)
    if fingerprint == earlier.fingerprint:
        return earlier
    stamps = {}
    for oid, schema, name, rows in await connection.fetch(_ALL_STAMPS):
        stamp, former = Stamp(shared_name(TableName(database, schema, name)), rows), earlier.stamps.get(oid)
        stamps[oid] = former if former and (former == stamp or oid < FIRST_USER_OID) else stamp
    return Listing(fingerprint, stamps, {stamp.name: oid for oid, stamp in stamps.items()})


async def are_as_listed(connection: Any, names: Collection[TableName], listing: Listing) -> bool:
    """Whether each name still stands for the same unchanged relation, or still for none.

    It takes the same time however many other relations there are.
    """
    expected = {oid: listing.stamps[oid] for name in names if (oid := listing.oids.get(name))}
    rows = await connection.fetch(_SOME_STAMPS, [name.schema for name in names], [name.name for name in names])
    return len(rows) == len(expected) and all(
        oid in expected and (oid < FIRST_USER_OID or stamp == expected[oid].rows) for oid, stamp in rows
    )
