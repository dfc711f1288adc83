"""Judge lineage by experiment, on a real server and without reading any SQL."""
