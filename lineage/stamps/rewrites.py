"""Finds the columns whose values may have been rewritten without a trigger.

    ALTER TABLE prices ALTER amount TYPE bigint USING amount * 100

This changes every row and fires no trigger, so the last noted value of `amount` is no longer the present one. The
catalog does not say what a statement did, but each of its rows has the id of the transaction that last changed it. Such
a statement changes the column's row there, and gives the table and its indexes new files. A rename followed by VACUUM
FULL leaves the same traces, so the answer is only ever "may have been".
"""

from __future__ import annotations

from lineage.stamps.tables import Connection, Table

_XIDS = 2**32

# A relation's file has the relation's own number until it is first rewritten. The key's index is asked for the time,
# since the table's own row also changes with every GRANT.
_ALTERED_AND_REWRITTEN = """
SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, a.attnum, a.xmin::text::bigint, rewritten.xid
FROM pg_attribute a, (
    SELECT DISTINCT key.xmin::text::bigint AS xid
    FROM pg_class t JOIN pg_index i ON i.indrelid = t.oid AND i.indisprimary JOIN pg_class key ON key.oid = i.indexrelid
    WHERE t.oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))
        AND t.relfilenode NOT IN (0, t.oid)
) rewritten
WHERE a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped
"""


async def latest_rewrites(connection: Connection, table: Table) -> dict[int, int]:
    """By a column's number, the latest transaction that may have rewritten its values."""
    latest: dict[int, int] = {}
    for now, number, altered, rewritten in await connection.fetch(_ALTERED_AND_REWRITTEN, table.oid):
        xid = min(_with_epoch(altered, now), _with_epoch(rewritten, now))
        latest[number] = max(latest.get(number, 0), xid)
    return latest


def _with_epoch(xid: int, now: int) -> int:
    """The catalog has only the low 32 bits of a transaction's id, and the side tables have all 64."""
    return now - (now - xid) % _XIDS
