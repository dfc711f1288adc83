"""A copy of one viewer's graph in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable
from functools import cached_property

from lineage_client.graph import names
from lineage_client.graph.graph import Direction, ends, searchable, shortest
from lineage_client.graph.ids import type_of
from lineage_client.graph.trace import MOST_NODES, trace
from lineage_client.values import Json


class Snapshot:
    """Built once from the whole graph, so its answers agree with each other whatever traffic comes later."""

    def __init__(self, whole: Json) -> None:
        self.truncated: bool = whole["truncated"]
        self.pending: int = whole.get("pending", 0)  # the statements that were not yet recorded
        self._graph = _Memory(whole["nodes"], [edge for edge in whole["edges"] if not edge.get("historical")])
        self._whole = whole

    @cached_property
    def _with_past(self) -> _Memory:
        return _Memory(self._whole["nodes"], self._whole["edges"])

    def resolve(self, node: str) -> Json:
        """The node with this id, or the one whose name ends so. Raises NotFound."""
        found = names.resolve(self._graph, node)
        return self._graph.nodes([found])[found]

    def provenance(
        self, node: str, *, depth: int | None = None, columns: bool | None = None, historical: bool = False
    ) -> Json:
        """The node's ancestors, as a graph."""
        graph = self._with_past if historical else self._graph
        return trace(graph, node, ["up"], depth=depth, columns=columns, limit=MOST_NODES) | {"pending": self.pending}

    def impact(
        self, node: str, *, depth: int | None = None, columns: bool | None = None, historical: bool = False
    ) -> Json:
        """The node's descendants, as a graph."""
        graph = self._with_past if historical else self._graph
        return trace(graph, node, ["down"], depth=depth, columns=columns, limit=MOST_NODES) | {"pending": self.pending}

    def catalog(self, q: str = "", *, type: str | None = None, limit: int = 50) -> Json:
        """The nodes that have `q` in their name, description or tags."""
        return names.search(self._graph, q, type, limit) | {"pending": self.pending}


class _Memory:
    def __init__(self, nodes: list[Json], edges: list[Json]) -> None:
        self._nodes: dict[str, Json] = {node["id"]: node for node in nodes}
        self._edges: dict[tuple[str, Direction, str], list[Json]] = defaultdict(list)
        self._columns: dict[str, list[str]] = defaultdict(list)
        for edge in edges:
            self._edges[edge["from"], "down", type_of(edge["to"])].append(edge)
            self._edges[edge["to"], "up", type_of(edge["from"])].append(edge)
        for node in nodes:
            if node["type"] == "column":
                self._columns[node["dataset"]].append(node["id"])

    def nodes(self, ids: Collection[str]) -> dict[str, Json]:
        return {node: self._nodes[node] for node in ids if node in self._nodes}

    def edges(self, ids: Collection[str], direction: Direction, far_type: str, limit: int) -> list[Json]:
        return [edge for node in ids for edge in self._edges.get((node, direction, far_type), ())][:limit]

    def edges_between(self, sources: Collection[str], targets: Collection[str], limit: int) -> list[Json]:
        wanted = set(targets)
        types = sorted(set(map(type_of, wanted)))
        edges = (edge for node in sources for each in types for edge in self._edges.get((node, "down", each), ()))
        return [edge for edge in edges if edge["to"] in wanted][:limit]

    def feeders(self, ids: Collection[str], far_type: str) -> dict[str, set[Hashable]]:
        return {node: {ends(edge, "up")[1] for edge in self._edges.get((node, "up", far_type), ())} for node in ids}

    def columns(self, dataset: str) -> list[str]:
        return self._columns.get(dataset, [])

    def matching(self, node_type: str, text: str, limit: int) -> list[str]:
        of_type = (node for node in self._nodes.values() if node["type"] == node_type)
        return shortest([node["id"] for node in of_type if text in searchable(node)], limit)
