"""The lineage graph: which tables, columns, statements and consumers feed which. Nothing here uses the store.

`footprint` turns a statement or a view into nodes and edges, which `lineage.store.graph` keeps as `rows`. `present`
turns rows into JSON. The walks over that JSON are in `lineage_client.graph`, because a client's snapshot runs them too.
"""
