-- "Span" is OpenTelemetry's word, so the store's own spans become execution groups. The indexes keep their names.

ALTER TABLE spans RENAME TO execution_groups;
ALTER TABLE executions RENAME COLUMN span TO group_id;
ALTER TABLE gateways RENAME COLUMN spans TO group_count;
ALTER TABLE facets RENAME TO search_terms;
