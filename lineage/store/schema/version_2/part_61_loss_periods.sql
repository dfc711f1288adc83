-- Unrecorded statements leave no time of their own. They were sent between `since` and `at`.

ALTER TABLE losses ADD COLUMN since BIGINT NOT NULL DEFAULT 0;
UPDATE losses SET since = at;
