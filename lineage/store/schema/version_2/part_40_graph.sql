-- Edges learn when they held, and nodes why their verdict is poor. `lineage/graph/rows.py` explains the columns.

ALTER TABLE graph_edges ADD COLUMN since BIGINT NOT NULL DEFAULT 0;
ALTER TABLE graph_edges ADD COLUMN past TEXT NOT NULL DEFAULT '';
ALTER TABLE graph_edges ADD COLUMN stated BIGINT NOT NULL DEFAULT 1;
ALTER TABLE graph_edges ADD COLUMN partition_step BIGINT NOT NULL DEFAULT 0;
CREATE INDEX graph_edges_to_children ON graph_edges (src, dst) WHERE partition_step = 2;
-- An edge that only failures have counted on has never held.
UPDATE graph_edges SET since = 4611686018427387904 WHERE made = 0;

ALTER TABLE graph_nodes ADD COLUMN expression TEXT NOT NULL DEFAULT '';
ALTER TABLE graph_nodes ADD COLUMN is_partition BIGINT NOT NULL DEFAULT 0;

-- The statements whose latest run had gaps, and the views and routines that have some.
CREATE TABLE graph_gaps (
    statement BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    scope BIGINT NOT NULL,
    verdict BIGINT NOT NULL,
    gaps BYTEA NOT NULL,
    datasets BYTEA NOT NULL,
    last_run TEXT NOT NULL,
    lasting BIGINT NOT NULL,
    PRIMARY KEY (statement, tenant)
);
CREATE INDEX graph_gaps_by_scope ON graph_gaps (scope, last_run);
CREATE INDEX graph_gaps_by_time ON graph_gaps (last_run) WHERE lasting = 0;

-- The nodes whose verdict those gaps decide.
CREATE TABLE graph_node_gaps (
    node BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    statement BIGINT NOT NULL,
    last_run TEXT NOT NULL,
    PRIMARY KEY (node, tenant, statement)
) WITHOUT ROWID;
CREATE INDEX graph_node_gaps_by_statement ON graph_node_gaps (statement);
