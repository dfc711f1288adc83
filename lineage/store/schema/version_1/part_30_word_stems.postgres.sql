-- Finds the words of `graph_vocabulary` that have the same stem.

CREATE INDEX graph_stems ON graph_vocabulary (to_tsvector('english', word));
