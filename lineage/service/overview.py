"""The whole graph, or as much of it as a limit allows."""

from __future__ import annotations

from collections import defaultdict

from lineage.model.execution import Json
from lineage.store.flows.tags import declared
from lineage.store.graph.keys import key_of
from lineage.store.graph.reader import Reader
from lineage_client.graph.ids import PUBLIC_TYPES, type_of
from lineage_client.graph.trace import MOST_NODES
from lineage_client.graph.walk import Walk

_EDGES_A_NODE = 20
_FIRST = ("dataset", "derivation", "routine", "source", "dashboard", "model", "feature_view", "agent")


def everything(reader: Reader, columns: bool, all_partitions: bool, limit: int) -> Json:
    """As long as there is room: tables and their consumers, tests and questions, the latest first; then columns."""
    hidden = reader.partitions(historical=False).left_out(keep_used=all_partitions)
    nodes = _by_id(reader, reader.latest(_FIRST, limit + 1, without=hidden))
    nodes |= reader.nodes([f"entity:{name}" for name in reader.settings.entities])
    for node_type in ("test", "question"):
        if len(nodes) <= limit:
            nodes |= _by_id(reader, reader.latest([node_type], limit + 1 - len(nodes)))
    if columns and len(nodes) <= limit:
        datasets = [key_of(node) for node in nodes if type_of(node) == "dataset"]
        nodes |= _by_id(reader, reader.linked_columns(datasets, limit + 1 - len(nodes)))
    kept = sorted(list(nodes)[:limit], key=lambda node: (PUBLIC_TYPES.index(type_of(node)), node))
    edges = _edges_among(reader, kept, most := limit * _EDGES_A_NODE)
    return {
        "nodes": [nodes[node] for node in kept],
        "edges": edges,
        "truncated": len(nodes) > limit or len(edges) >= most,
    }


def chains(reader: Reader, authority: str | None, tag: str | None, columns: bool, limit: int) -> Json:
    """The datasets that have this authority and tag, with their ancestors and descendants. A column's tag counts."""
    found = reader.nodes(_named_like(reader, authority) if tag is None else _tagged(reader, tag))
    roots = [node for node, dataset in sorted(found.items()) if authority in (None, dataset["authority"])]
    return Walk(reader, depth=None, columns=columns, limit=limit).run(roots[: limit + 1], ["up", "down"]).reply()


def _named_like(reader: Reader, authority: str | None) -> set[str]:
    patterns = getattr(reader.settings, authority) if authority in ("authoritative", "derived") else [""]
    texts = [pattern.removesuffix("*").casefold() for pattern in patterns]
    return {node for text in texts for node in reader.matching("dataset", text, MOST_NODES)}


def _tagged(reader: Reader, tag: str) -> set[str]:
    return {f"dataset:{each.column.dataset}" for each in declared(reader.tx, reader.settings) if each.has_tag(tag)}


def _by_id(reader: Reader, keys: list[int]) -> dict[str, Json]:
    return {node["id"]: node for node in reader.at(keys).values()}


def _edges_among(reader: Reader, nodes: list[str], limit: int) -> list[Json]:
    by_type: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        by_type[type_of(node)].append(node)
    edges: list[Json] = []
    for source_type in ("dataset", "derivation", "routine", "source", "entity", "question", "column"):
        edges += reader.edges_between(by_type[source_type], nodes, limit - len(edges))
    return edges
