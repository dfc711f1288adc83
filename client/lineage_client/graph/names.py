"""From what a person typed to nodes: by id, by the end of a name, or by any part of it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from itertools import islice, zip_longest

from lineage_client.errors import NotFound, bad_parameter
from lineage_client.graph.graph import Graph, ends
from lineage_client.graph.ids import CONSUMERS, PUBLIC_TYPES, name_of, type_of
from lineage_client.values import Json

_SUGGESTIONS = 5
_CANDIDATES = 100
_DERIVATIONS = 5000
_LONGEST_COMPARED = 200


def known_type(text: str) -> str:
    if text.lower() not in PUBLIC_TYPES:
        raise bad_parameter("type", f"must be one of {', '.join(PUBLIC_TYPES)}")
    return text.lower()


def resolve(graph: Graph, text: str) -> str:
    """The id of the one node that `text` names."""
    if not text.strip():
        raise bad_parameter("node", "required")
    typed = ":" in text and type_of(text) in PUBLIC_TYPES
    name, types = (name_of(text), (type_of(text),)) if typed else (text, PUBLIC_TYPES)
    if exact := graph.nodes([f"{node_type}:{name}" for node_type in types]):
        return min(exact, key=lambda node: PUBLIC_TYPES.index(type_of(node)))
    qualified = [node_type for node_type in ("dataset", "column", "routine") if node_type in types]
    for node_type in qualified:
        ending = "(" if node_type == "routine" and "(" not in name else "\n"  # Its argument types may be left out.
        fits = graph.matching(node_type, f".{name}{ending}".casefold(), _CANDIDATES)
        if len(fits) == 1:
            return fits[0]
        if fits:
            raise NotFound(f"Several nodes are named {text!r}; give one's id.", suggestions=fits[:_SUGGESTIONS])
    suggestions = near(graph, name, types if typed and types[0] not in ("dataset", "column") else ("dataset", "column"))
    raise NotFound(f"There is no node {text!r}.", suggestions=suggestions)


def search(graph: Graph, text: str, node_type: str | None, limit: int) -> Json:
    """Nodes with `text` in them. The types share the limit, so that many of one do not hide another."""
    folded = text.replace("\n", " ").casefold()
    found = [
        graph.matching(each, folded, limit + 1) for each in ([known_type(node_type)] if node_type else PUBLIC_TYPES)
    ]
    kept = set(islice((node for rank in zip_longest(*found) for node in rank if node), limit))
    ids = [node for of_type in found for node in of_type if node in kept]
    nodes, inputs = graph.nodes(ids), _inputs(graph, ids)
    results = [nodes[node] | {"inputs": len(inputs[node])} for node in ids]
    return {"results": results, "truncated": sum(map(len, found)) > limit}


def _inputs(graph: Graph, ids: Sequence[str]) -> dict[str, set[Hashable]]:
    inputs: dict[str, set[Hashable]] = {node: set() for node in ids}

    def of_type(*types: str) -> list[str]:
        return [node for node in ids if type_of(node) in types]

    for near, far_type in (
        (of_type("derivation", "routine", *CONSUMERS), "dataset"),
        (of_type("dataset", "column"), "source"),
        (of_type("column"), "column"),
    ):
        for node, feeders in graph.feeders(near, far_type).items():
            inputs[node] |= feeders
    made_by = [ends(edge, "up") for edge in graph.edges(of_type("dataset"), "up", "derivation", _DERIVATIONS)]
    read = graph.feeders([derivation for _, derivation in made_by], "dataset")
    for dataset, derivation in made_by:
        inputs[dataset] |= read.get(derivation, set())
    return inputs


def near(graph: Graph, name: str, types: Sequence[str]) -> list[str]:
    # One slip of the keys leaves the start or the end of the last part whole.
    name = name.casefold()[-_LONGEST_COMPARED:]
    stem, dot, last = name.rpartition(".")
    fragments = dict.fromkeys([stem + dot + last[:2], last[: max(len(last) // 2, 3)], last[-3:] + "\n"])
    found = {node for each in types for fragment in fragments for node in graph.matching(each, fragment, _CANDIDATES)}
    scored = sorted((-_likeness(name, node), node) for node in found)
    return [node for score, node in scored[:_SUGGESTIONS] if -score >= 0.6]


def _likeness(name: str, node: str) -> float:
    """Compares as many parts of the node's name as were typed."""
    parts = name_of(node).casefold().split(".")[-name.count(".") - 1 :]
    return SequenceMatcher(None, name, ".".join(parts)[-_LONGEST_COMPARED:]).ratio()
