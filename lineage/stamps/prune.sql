-- Old changes go once they explain no present value. A key that a row has moved to or from keeps all of its history.
WITH history AS (
    SELECT c.stamp, c.n, c.key, c.operation, c.changed, w.at, w.xid, w.root,
        w.at < now() - interval '{seconds} seconds' AS is_old,
        bool_or(c.operation = 'm' OR c.old_key IS NOT NULL) OVER (PARTITION BY c.key) AS has_moved
    FROM lineage_stamps.changes c JOIN lineage_stamps.writes w USING (stamp) WHERE w.table_id = {table_id}
), latest_of_row AS (
    SELECT DISTINCT ON (key) key, xid, at, operation FROM history WHERE operation <> 'u' ORDER BY key, at DESC
), latest_of_field AS (
    SELECT DISTINCT ON (key, root, number) key, xid, at FROM history, unnest(changed) number
    ORDER BY key, root, number, at DESC
), needed AS (
    -- A transaction's changes to a row stay together: with nested triggers, the last one noted may not be the last.
    SELECT key, xid FROM latest_of_row WHERE operation = 'i'
    UNION
    SELECT key, f.xid FROM latest_of_field f LEFT JOIN latest_of_row r USING (key) WHERE r.at IS NULL OR f.at > r.at
)
DELETE FROM lineage_stamps.changes c USING history h
WHERE (c.stamp, c.n) = (h.stamp, h.n) AND h.is_old AND NOT h.has_moved
    AND NOT EXISTS (SELECT FROM needed WHERE (needed.key, needed.xid) = (h.key, h.xid));

DELETE FROM lineage_stamps.writes w
WHERE table_id = {table_id} AND NOT emptied AND NOT EXISTS (SELECT FROM lineage_stamps.changes WHERE stamp = w.stamp);
