"""The SQL of the graph. `lineage.graph` says what the rows mean, and how they are walked and shown.

Writing: `writer` takes a batch inside the store's transaction. `batch_totals` adds up its statements, `renames` applies
its DDL, and `definitions` stores what the catalog says. `pruning` is retention's part. `tables` merges rows.

Reading: `reader` gives one viewer the nodes and edges that it may see, and `word_search` reads the `word_index`.
"""
