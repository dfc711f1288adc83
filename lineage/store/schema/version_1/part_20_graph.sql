-- The graph's aggregates. `lineage/graph/rows.py` explains the columns.

CREATE TABLE graph_nodes (
    node BIGINT NOT NULL, tenant TEXT NOT NULL, name TEXT NOT NULL, folded TEXT NOT NULL, dataset BIGINT,
    kind TEXT NOT NULL, detail TEXT NOT NULL, verdict BIGINT NOT NULL, seen BIGINT NOT NULL, last_run TEXT NOT NULL,
    reads BIGINT NOT NULL, writes BIGINT NOT NULL, created BIGINT NOT NULL, dropped BIGINT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (node, tenant)
) WITHOUT ROWID;
CREATE INDEX graph_nodes_dataset ON graph_nodes (dataset, node) WHERE dataset IS NOT NULL;
-- The top bits of a key are its node's type: 8 is a question, and 10 a query.
CREATE INDEX graph_nodes_passing ON graph_nodes (seen) WHERE node >> 59 IN (8, 10);

CREATE TABLE graph_edges (
    dst BIGINT NOT NULL, src BIGINT NOT NULL, tenant TEXT NOT NULL, day BIGINT NOT NULL, made BIGINT NOT NULL,
    carries BIGINT NOT NULL, shapes_rows BIGINT NOT NULL, transformation TEXT NOT NULL,
    runs BIGINT NOT NULL, row_count BIGINT NOT NULL, failures BIGINT NOT NULL, last_run TEXT NOT NULL,
    earlier TEXT NOT NULL,
    PRIMARY KEY (dst, src, tenant)
) WITHOUT ROWID;
CREATE INDEX graph_edges_src ON graph_edges (src, dst);

CREATE TABLE graph_renames (name TEXT PRIMARY KEY, former TEXT NOT NULL, at BIGINT NOT NULL) WITHOUT ROWID;
CREATE INDEX graph_renames_former ON graph_renames (former);

CREATE TABLE graph_words (
    word TEXT NOT NULL, dataset BIGINT NOT NULL, tenant TEXT NOT NULL, field BIGINT NOT NULL, node BIGINT NOT NULL,
    PRIMARY KEY (word, dataset, tenant, field)
) WITHOUT ROWID;
CREATE INDEX graph_words_dataset ON graph_words (dataset);

CREATE TABLE graph_vocabulary (word TEXT PRIMARY KEY) WITHOUT ROWID;
