-- What `forget` needs. A person is a hash of a tenant and a user id.

-- The statements that a person sent up to this time are erased as they arrive, however late that is.
CREATE TABLE erasures (at INTEGER PRIMARY KEY, person BIGINT NOT NULL);

-- A question stays in the graph for longer than its records. Once they are gone, this says who asked it.
CREATE TABLE question_askers (
    node BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    person BIGINT NOT NULL,
    PRIMARY KEY (node, tenant, person)
) WITHOUT ROWID;
