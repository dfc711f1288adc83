-- Schema version 1. Times are microseconds since the epoch. docs/store.md describes the tables.

CREATE TABLE gateways (
    id INTEGER PRIMARY KEY,
    journal TEXT NOT NULL UNIQUE,
    position BIGINT NOT NULL DEFAULT 0,   -- the journal is written up to here,
    settled BIGINT NOT NULL DEFAULT 0,    -- in which this many statements have settled
    spans BIGINT NOT NULL DEFAULT 0,
    ready_position BIGINT NOT NULL DEFAULT 0,   -- the same two, as far as versions have been assigned
    ready_settled BIGINT NOT NULL DEFAULT 0,
    watermark BIGINT NOT NULL DEFAULT 0,
    seen BIGINT NOT NULL DEFAULT 0,
    batch BIGINT NOT NULL DEFAULT 0       -- a digest of the last batch, by which a retry is known
);

CREATE TABLE recorder_state (
    id INTEGER PRIMARY KEY,
    gateway BIGINT NOT NULL,
    name BYTEA NOT NULL,
    value BYTEA NOT NULL
);

CREATE TABLE counters (
    gateway BIGINT NOT NULL,
    name TEXT NOT NULL,
    value BIGINT NOT NULL,
    PRIMARY KEY (gateway, name)
) WITHOUT ROWID;

CREATE TABLE losses (
    gateway BIGINT NOT NULL,
    at BIGINT NOT NULL,
    statements BIGINT NOT NULL,
    reason TEXT NOT NULL
);
CREATE INDEX losses_by_time ON losses (at);

-- A statement that succeeded on PostgreSQL enters none of this table's secondary indexes.
CREATE TABLE executions (
    id INTEGER PRIMARY KEY,   -- the gateway's id, shifted, and the statement's number
    span BIGINT NOT NULL,
    sql TEXT NOT NULL,        -- empty when it is the shape's own text
    started BIGINT NOT NULL,
    snapshot BIGINT NOT NULL,
    settled BIGINT NOT NULL,  -- 0 until then
    unit BIGINT NOT NULL,
    duration BIGINT,
    row_count BIGINT,
    status TEXT NOT NULL,
    outcome TEXT NOT NULL,
    checked TEXT NOT NULL,
    error_code TEXT NOT NULL,
    engine_id TEXT NOT NULL
);
CREATE INDEX executions_by_engine_id ON executions (engine_id) WHERE engine_id <> '';
CREATE INDEX executions_by_status ON executions (status, started) WHERE status <> 'ok';
CREATE INDEX executions_unsettled ON executions (id) WHERE settled = 0;

-- The executions of one batch that share a context, a shape and a bucket of time. They are indexed as one.
CREATE TABLE spans (
    id INTEGER PRIMARY KEY,
    bucket BIGINT NOT NULL,
    first_id BIGINT NOT NULL,
    last_id BIGINT NOT NULL,
    context BIGINT NOT NULL,
    shape BIGINT NOT NULL,
    tenant BIGINT NOT NULL,
    kind TEXT NOT NULL
);
CREATE INDEX spans_by_time ON spans (bucket);
CREATE INDEX spans_by_context ON spans (context, bucket);
CREATE INDEX spans_by_shape ON spans (shape, bucket);
CREATE INDEX spans_by_tenant ON spans (tenant, bucket);

CREATE TABLE contexts (
    id INTEGER PRIMARY KEY,
    question TEXT NOT NULL,   -- case-folded
    terms BYTEA NOT NULL,
    body BYTEA NOT NULL
);

CREATE TABLE shapes (
    id INTEGER PRIMARY KEY,
    terms BYTEA NOT NULL,
    body BYTEA NOT NULL
);

-- The terms by which a context or a shape is found.
CREATE TABLE facets (
    term BIGINT NOT NULL,
    owner BIGINT NOT NULL,
    PRIMARY KEY (term, owner)
) WITHOUT ROWID;

CREATE TABLE stamps (
    stamp BIGINT NOT NULL PRIMARY KEY,
    execution BIGINT NOT NULL,
    tenant BIGINT NOT NULL,
    at BIGINT NOT NULL,
    state TEXT NOT NULL,      -- 'new', 'kept' past ordinary retention, or 'purged'
    text BYTEA NOT NULL
);
CREATE INDEX stamps_by_execution ON stamps (execution);
CREATE INDEX stamps_kept ON stamps (at) WHERE state = 'kept';

-- Executions in the order in which they settled. Exports and retention both follow it.
CREATE TABLE settlements (
    id INTEGER PRIMARY KEY,   -- the gateway's id, shifted, and its count of settled statements after the last of these
    at BIGINT NOT NULL,
    snapshot BIGINT NOT NULL, -- the earliest among them
    executions BYTEA NOT NULL
);
CREATE INDEX settlements_by_time ON settlements (at);
CREATE INDEX settlements_by_snapshot ON settlements (snapshot);

CREATE TABLE export_cursors (
    name TEXT NOT NULL,
    gateway BIGINT NOT NULL,
    settled BIGINT NOT NULL DEFAULT 0,
    holder BIGINT NOT NULL DEFAULT 0,
    leased_until BIGINT NOT NULL DEFAULT 0,
    sent BIGINT NOT NULL DEFAULT 0,
    lost BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    PRIMARY KEY (name, gateway)
);

CREATE TABLE tombstones (
    id INTEGER PRIMARY KEY,
    name BIGINT NOT NULL,     -- a label, an engine's id, or a block of minted ids
    tenant BIGINT NOT NULL,
    at BIGINT NOT NULL,
    members BYTEA NOT NULL    -- the block's removed ids, compressed
);
CREATE INDEX tombstones_by_name ON tombstones (name);

-- Commits that wait for slower gateways. A row without a body marks the end of a batch.
CREATE TABLE commits (
    at BIGINT NOT NULL,
    gateway BIGINT NOT NULL,
    settled BIGINT NOT NULL,
    position BIGINT NOT NULL,
    recorded BIGINT NOT NULL, -- the batch's statements, which are pending until then
    body BYTEA
);
CREATE INDEX commits_by_time ON commits (at, gateway, settled);

-- One dataset's versions, as one tenant or `*` sees them.
CREATE TABLE timelines (
    id INTEGER PRIMARY KEY,
    name BIGINT NOT NULL,
    dataset TEXT NOT NULL,
    audience TEXT NOT NULL,
    base BIGINT NOT NULL,     -- versions up to here are those of the shared tenant's timeline
    head BIGINT NOT NULL,
    swept BIGINT NOT NULL,    -- versions up to here remain only while something refers to them
    due BIGINT                -- the time of the first version that retention has not looked at
);
CREATE INDEX timelines_by_name ON timelines (name);
CREATE INDEX timelines_due ON timelines (due) WHERE due IS NOT NULL;

CREATE TABLE versions (
    timeline BIGINT NOT NULL,
    version BIGINT NOT NULL,
    at BIGINT NOT NULL,       -- never falls along a timeline
    committed BIGINT NOT NULL,
    unit BIGINT NOT NULL,
    writer BIGINT NOT NULL,
    query_id TEXT NOT NULL,
    content TEXT NOT NULL,    -- 'raw', 'derived' or 'empty'
    replaces BIGINT NOT NULL,
    lineage BYTEA NOT NULL,
    refs BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (timeline, version)
) WITHOUT ROWID;
CREATE INDEX versions_by_time ON versions (timeline, at, version);
CREATE INDEX versions_late ON versions (timeline, committed, unit) WHERE committed < at;
CREATE INDEX versions_replacing ON versions (timeline, replaces, version) WHERE replaces = 1;

CREATE TABLE renames (
    timeline BIGINT NOT NULL,
    version BIGINT NOT NULL,
    at BIGINT NOT NULL,
    to_dataset TEXT NOT NULL,
    to_version BIGINT NOT NULL
);
CREATE INDEX renames_by_timeline ON renames (timeline, version);
