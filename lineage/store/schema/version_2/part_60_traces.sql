-- What labels need of an agent's spans, kept for a short while. `lineage/store/traces.py` explains the columns.

CREATE TABLE traces (
    id INTEGER PRIMARY KEY,
    tenant BIGINT NOT NULL,
    at BIGINT NOT NULL,
    size BIGINT NOT NULL,
    forgotten_before BIGINT NOT NULL,
    name BYTEA NOT NULL,
    waits INTEGER NOT NULL,
    spans BYTEA NOT NULL
);
CREATE INDEX traces_by_time ON traces (at);
CREATE INDEX traces_that_wait ON traces (at) WHERE waits = 1;
CREATE INDEX traces_by_tenant ON traces (tenant, at);

CREATE TABLE trace_sizes (tenant BIGINT NOT NULL PRIMARY KEY, size BIGINT NOT NULL) WITHOUT ROWID;
