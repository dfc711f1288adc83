"""Column lineage of SQL: analysis, recording, storage and export."""
