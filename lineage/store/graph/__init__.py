"""The SQL of the graph. `lineage.graph` says what the rows mean, and how they are walked and shown.

Writing: `writer` takes a batch inside the store's transaction. `batch_totals` adds up its statements, by their
`grouping` and `keyed` footprints, and `renames`, `moving` and `endings` apply its DDL. `definitions`,
`partition_links`, `routines` and `table_logic` store what the catalog says, and `gap_log` what is not known. `pruning`
is retention's part. `tables` merges rows, under the `keys` of their nodes, and `read_sets` makes one row of the edges
that lead to a question.

Reading: `reader` gives one viewer the nodes and edges that its `visibility` allows, and of many `partitions` those that
matter. `details`, `dependent_definitions` and `blind_spots` complete a reply, and `word_search` reads the `word_index`.
`name_search` finds nodes by a part of their name.
"""
