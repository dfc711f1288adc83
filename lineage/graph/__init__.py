"""The lineage graph: aggregates of the traffic, kept in the store and apart from the executions.

Writing: `footprint` says what a statement shape touches, `tally` adds up a batch, and `index` writes it inside the
store's transaction, with `definitions` and `renames`. Reading: `reader` shows one viewer its rows, `walk` follows
edges, `search` and `find` look things up, and `service` is what the routes, tools and commands call.
"""
