"""The questions that are asked about one node. The store and a snapshot answer them alike."""

from __future__ import annotations

from collections.abc import Sequence

from lineage_client.graph.graph import Direction, Graph
from lineage_client.graph.ids import type_of
from lineage_client.graph.names import resolve
from lineage_client.graph.walk import Walk
from lineage_client.values import Json

DEFAULT_NODES = 1000
MOST_NODES = 100_000


def trace(
    graph: Graph, node: str, directions: Sequence[Direction], *, depth: int | None, columns: bool | None, limit: int
) -> Json:
    """The graph around a node. With `columns` unset, every walk but a dataset's goes down to columns."""
    return walk_from(graph, node, directions, depth=depth, columns=columns, limit=limit)[1]


def walk_from(
    graph: Graph, node: str, directions: Sequence[Direction], *, depth: int | None, columns: bool | None, limit: int
) -> tuple[Walk, Json]:
    """As `trace`, with the walk itself."""
    root = resolve(graph, node)
    if columns is None:
        columns = type_of(root) != "dataset"
    walk = Walk(graph, depth=depth, columns=columns, limit=limit).run([root], directions)
    return walk, {"node": root, "summary": walk.summary(root), **walk.reply()}
