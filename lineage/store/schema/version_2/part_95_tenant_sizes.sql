-- Retention weighs each tenant's records. `lineage/store/settlements.py` explains the columns.

ALTER TABLE settlements ADD COLUMN tenant BIGINT NOT NULL DEFAULT 0;
ALTER TABLE settlements ADD COLUMN size BIGINT NOT NULL DEFAULT 0;
ALTER TABLE settlements ADD COLUMN holds_versions BIGINT NOT NULL DEFAULT 0;
-- An id takes 8 bytes here, and a record about 240.
UPDATE settlements SET size = 30 * length(executions);
CREATE INDEX settlements_by_tenant ON settlements (tenant, at);
CREATE INDEX settlements_without_hold ON settlements (snapshot) WHERE holds_versions = 0;

CREATE TABLE tenant_sizes (
    tenant BIGINT NOT NULL PRIMARY KEY,
    size BIGINT NOT NULL,           -- the sum over its settlements
    removed_until BIGINT NOT NULL   -- retention has removed no record that settled at this time or later
) WITHOUT ROWID;
INSERT INTO tenant_sizes SELECT tenant, sum(size), 0 FROM settlements GROUP BY tenant;
