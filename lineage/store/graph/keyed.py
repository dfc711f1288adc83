"""A shape's footprint in terms of the store's keys and rows, worked out once for all its runs."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from lineage.graph import footprint
from lineage.graph.footprint import EdgeRole, NodeFacts
from lineage.graph.rows import NodeRow
from lineage.model.caching import cache_within, size_of
from lineage.model.execution import Shape
from lineage.store.graph.keys import dataset_key, key_of
from lineage.store.graph.read_sets import key_of_set
from lineage.store.graph.tables import node_row
from lineage_client.graph.ids import type_of

Link = tuple[int, int, EdgeRole]  # to, from

_NO_VALUE = EdgeRole(carries=0)


class KeyedNode(NamedTuple):
    blank: NodeRow
    is_read: bool = False
    is_made: bool = False


class KeyedFootprint(NamedTuple):
    nodes: list[KeyedNode]
    links: list[Link]
    query: int | None
    query_links: list[Link]  # from what it reads, and to what it writes
    reads: list[tuple[int, EdgeRole]]
    read_set: int
    datasets: list[int]  # those that it reads
    written: list[int]  # datasets, columns and derivations
    loads: list[int]
    emptied: list[int]


@cache_within(12, lambda shape, _: 2 * size_of(shape))
def keyed_footprint(shape: Shape, shortcuts: bool) -> KeyedFootprint:
    touched = footprint.of_shape(shape, shortcuts=shortcuts)
    keys = {node: key_of(node) for node in touched.nodes}
    reads = [(keys[node], role) for node, role in touched.reads.items()]
    written = [keys[node] for node in touched.made if node != touched.query]
    query, query_links = touched.query and keys[touched.query], []
    if query:
        query_links += [(query, key, role) for key, role in reads]
        query_links += [(keys[node], query, role) for node, role in touched.writes.items()]
        query_links += [(query, keys[view], _NO_VALUE) for view in touched.written_views]
    return KeyedFootprint(
        nodes=[
            KeyedNode(_blank_row(node, facts), node in touched.used, node in touched.made)
            for node, facts in touched.nodes.items()
        ],
        links=[(keys[dst], keys[src], role) for (src, dst), role in touched.edges.items()],
        query=query or None,
        query_links=query_links,
        reads=reads,
        read_set=key_of_set(reads),
        datasets=[keys[node] for node in touched.used if type_of(node) == "dataset"],
        written=written,
        loads=[keys[node] for node in touched.loads],
        emptied=[dataset_key(dataset) for dataset in touched.emptied],
    )


@cache_within(3, lambda node, facts: 200 + 3 * len(node) + len(facts.detail))
def _blank_row(node: str, facts: NodeFacts) -> NodeRow:
    """New shapes mostly name the tables and columns of earlier ones."""
    return node_row(node, "", *facts)


@lru_cache(maxsize=256)
def label_node(node: str) -> KeyedNode:
    return KeyedNode(node_row(node, "", None))
