-- What lists and versions need in order to follow a table through partitions and renames.

-- A time during which one table was a partition or an inheritance child of another.
CREATE TABLE inheritance (
    child_key BIGINT NOT NULL,    -- a hash of the table's own name in any letter case, as a filter may give only that
    parent_key BIGINT NOT NULL,
    child TEXT NOT NULL,
    parent TEXT NOT NULL,
    is_partition BIGINT NOT NULL,
    since BIGINT NOT NULL,        -- 0 if it was so when the gateway first looked
    until BIGINT NOT NULL,        -- the highest BIGINT while it lasts
    bypassed BIGINT NOT NULL      -- the first write to the parent that made no version of the child, or 0
);
CREATE INDEX inheritance_by_child ON inheritance (child_key);
CREATE INDEX inheritance_by_parent ON inheritance (parent_key);

-- A rename of a table, or of a column if those two names are not empty. One that is repeated keeps one row.
CREATE TABLE former_names (
    id INTEGER PRIMARY KEY,       -- a hash of the four names
    old_key BIGINT NOT NULL,      -- a hash of the column's name, or else the table's own, in any letter case
    new_key BIGINT NOT NULL,
    old_dataset TEXT NOT NULL,
    new_dataset TEXT NOT NULL,
    old_column TEXT NOT NULL,
    new_column TEXT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL
);
CREATE INDEX former_names_by_old ON former_names (old_key);
CREATE INDEX former_names_by_new ON former_names (new_key);

-- The code itself is not in the index, since an engine may send one that is too long for that.
CREATE INDEX executions_with_error ON executions (started) WHERE error_code <> '';
