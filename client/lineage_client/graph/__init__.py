"""Walks and searches over a lineage graph, wherever it is kept.

The gateway runs them over its store, and `Client.snapshot()` over a copy in memory, so the two always agree.
"""
