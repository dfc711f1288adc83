"""What one viewer can ask of the graph, whether it lies in the store or in memory. Nodes and edges are public JSON."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import Literal, Protocol

from lineage_client.values import Json

Direction = Literal["up", "down"]


class Graph(Protocol):
    def nodes(self, ids: Collection[str]) -> dict[str, Json]:
        """Those of the nodes that exist."""

    def edges(self, ids: Collection[str], direction: Direction, far_type: str, limit: int) -> list[Json]:
        """At most `limit` edges between these nodes and nodes of one type."""

    def edges_between(self, sources: Collection[str], targets: Collection[str], limit: int) -> list[Json]:
        """At most `limit` edges from any of `sources`, which are of one type, to any of `targets`."""

    def feeders(self, ids: Collection[str], far_type: str) -> dict[str, set[Hashable]]:
        """For each node, a token for each node of one type that feeds it. Cheaper than `edges`, for counting."""

    def columns(self, dataset: str) -> list[str]:
        """The ids of a dataset's columns, in the table's order."""

    def matching(self, node_type: str, text: str, limit: int) -> list[str]:
        """Ids with `text`, case-folded, in their name, description or tags; the shortest first. A name ends in \\n."""


def ends(edge: Json, direction: Direction) -> tuple[str, str]:
    """The near end and the far end."""
    return (edge["from"], edge["to"]) if direction == "down" else (edge["to"], edge["from"])


def searchable(node: Json) -> str:
    return "\n".join([node["name"], node["description"] or "", *node["tags"]]).casefold()


def shortest(ids: Collection[str], limit: int) -> list[str]:
    return sorted(ids, key=lambda node: (len(node), node))[:limit]
