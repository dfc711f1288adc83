"""The statements that an impact lists apart from its nodes, labelled or not: one for each shape."""

from __future__ import annotations

from lineage_client.graph.graph import Graph
from lineage_client.graph.ids import type_of
from lineage_client.graph.walk import Visit, Walk
from lineage_client.values import Json

_LISTED = 100
_MOST_EDGES = 1000


def statements(graph: Graph, walk: Walk) -> Json:
    """`queries` are the reads of what was reached. `writes` read it too, or write the node that was asked about."""
    visits = walk.dependants()
    reading = graph.edges(visits, "down", "query", _MOST_EDGES)
    writing = graph.edges(walk.same_data(), "up", "query", _MOST_EDGES)
    direct = {edge["to"] for edge in reading if not edge["indirect"] and any(map(_is_direct, visits[edge["from"]]))}
    direct.update(edge["from"] for edge in writing)
    shapes = graph.nodes({*(edge["to"] for edge in reading), *(edge["from"] for edge in writing)})
    is_cut = _MOST_EDGES in (len(reading), len(writing))
    reply: Json = {}
    for name, is_write in (("queries", False), ("writes", True)):
        runs = [
            shape["last_run"] | {"indirect": node not in direct} | ({"test": True} if shape["kind"] == "test" else {})
            for node, shape in shapes.items()
            if shape["last_run"] and (shape["kind"] == "write") == is_write
        ]
        runs.sort(key=lambda run: ("test" not in run, run["at"], run["query_id"]), reverse=True)
        reply |= {name: runs[:_LISTED], f"{name}_truncated": is_cut or len(runs) > _LISTED}
    return reply


def _is_direct(visit: Visit) -> bool:
    """A statement that gets a column's values through a routine has an edge from that column too."""
    return not visit.indirect and (type_of(visit.node) != "routine" or visit.mode == "on")
