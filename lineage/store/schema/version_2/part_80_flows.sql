-- What tags, audits and alerts need. `lineage/store/flows/model.py` explains the kinds of flow.

CREATE TABLE column_flows (
    id INTEGER PRIMARY KEY,       -- a hash of all but the periods
    source_key BIGINT NOT NULL,
    target_key BIGINT NOT NULL,
    owner_key BIGINT NOT NULL,    -- 0 without an owner
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    target TEXT NOT NULL,
    pairs BYTEA NOT NULL,         -- JSON: a source column, a target column and the view columns between them
    owner TEXT NOT NULL,
    periods BYTEA NOT NULL        -- packed pairs of times
);
CREATE INDEX column_flows_by_source ON column_flows (source_key);
CREATE INDEX column_flows_by_target ON column_flows (target_key);
CREATE INDEX column_flows_by_owner ON column_flows (owner_key) WHERE owner_key <> 0;

-- The comments that may hold a tag.
CREATE INDEX graph_nodes_tagged ON graph_nodes (dataset) WHERE tenant = '' AND detail LIKE '%#%';

-- For each alert and gateway: what it has posted lately, and the repeats that it has yet to post.
CREATE TABLE alert_repeats (id INTEGER PRIMARY KEY, body BYTEA NOT NULL);
