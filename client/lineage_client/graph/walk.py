"""Follows edges outwards from some nodes, a whole frontier at a time, until the graph or the limit ends."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from lineage_client.graph.graph import Direction, Graph, ends
from lineage_client.graph.ids import CONSUMERS, type_of
from lineage_client.values import Json

_EDGES_A_NODE = 5
_QUERIES = 100
_DIRECTIONS: tuple[Direction, ...] = ("up", "down")

# How the walk goes on from a node.
#   on:     to whatever the node feeds or is fed by
#   values: from a derivation that only takes a column's values: to its dataset, and no further
#   rows:   from a derivation in which a column decides the rows: to everything that it writes
Mode = Literal["on", "values", "rows", "stop"]

_NEXT: dict[Direction, dict[str, tuple[str, ...]]] = {
    "down": {
        "dataset": ("derivation", *CONSUMERS, "query"),
        "column": ("column", "derivation", *CONSUMERS, "query"),
        "derivation": ("dataset",),
        "source": ("dataset",),
        "entity": ("feature_view",),
        "question": ("agent",),
    },
    "up": {
        **dict.fromkeys(CONSUMERS, ("dataset",)),
        "dataset": ("derivation", "source"),
        "column": ("column", "derivation", "source"),
        "derivation": ("dataset",),
        "feature_view": ("dataset", "entity"),
        "agent": ("dataset", "question"),
    },
}
_TOUCH_COLUMNS: dict[Direction, tuple[str, ...]] = {"down": ("derivation", "source"), "up": ("derivation", *CONSUMERS)}


class Visit(NamedTuple):
    node: str
    direction: Direction
    mode: Mode = "on"
    indirect: bool = False


class Walk:
    def __init__(self, graph: Graph, *, depth: int | None, columns: bool, limit: int) -> None:
        self._graph = graph
        self._depth = depth
        self._columns = columns
        self._limit = limit
        self._visits: dict[Visit, int] = {}  # to its least depth
        self._nodes: dict[str, tuple[int, bool]] = {}  # to its least depth, and whether every way there is indirect
        self._edges: dict[tuple[str, str], Json] = {}
        self._truncated = False

    def run(self, roots: Sequence[str], directions: Sequence[Direction]) -> Walk:
        frontier = [visit for root in roots for visit in self._starts(root, directions) if self._reach(visit, 0)]
        while frontier:
            frontier = self._step(frontier, ("dataset", "derivation", "source", "entity", "column"))
        # Consumers lead nowhere and may be very many, so they get the room that is left.
        self._step(list(self._visits), CONSUMERS)
        self._join_up()
        return self

    def reply(self) -> Json:
        nodes = self._graph.nodes(self._nodes)
        return {
            "nodes": [nodes[node] | {"depth": at[0], "indirect": at[1]} for node, at in self._nodes.items()],
            "edges": list(self._edges.values()),
            "truncated": self._truncated,
        }

    def summary(self, root: str) -> dict[str, int]:
        return dict(Counter(type_of(node) for node in self._nodes if node != root))

    def queries(self) -> Json:
        """The read shapes that depend on what was reached."""
        visits = self._leading(self._visits)["query", "down"]
        edges = self._graph.edges(visits, "down", "query", limit := _QUERIES * _EDGES_A_NODE)
        direct = {e["to"] for e in edges if not e["indirect"] and not all(v.indirect for v in visits[e["from"]])}
        shapes = self._graph.nodes({edge["to"] for edge in edges})
        queries = [shape["last_run"] | {"indirect": node not in direct} for node, shape in shapes.items()]
        queries.sort(key=lambda query: (query["at"], query["query_id"]), reverse=True)
        return {"queries": queries[:_QUERIES], "queries_truncated": len(queries) > _QUERIES or len(edges) == limit}

    def _starts(self, root: str, directions: Sequence[Direction]) -> Iterator[Visit]:
        node = self._node(root)
        columns = self._graph.columns(node["name"]) if self._columns and node["type"] == "dataset" else []
        yield from (Visit(start, direction) for start in (root, *columns) for direction in directions)
        if node["type"] == "column" and "down" in directions:
            # Reads are recorded against base columns, so any reader of the view may be using this one.
            owner = self._node(f"dataset:{node['dataset']}")
            if owner["kind"] == "view":
                yield Visit(owner["id"], "down", indirect=True)

    def _step(self, frontier: Sequence[Visit], far_types: Iterable[str]) -> list[Visit]:
        reached: list[Visit] = []
        leading = self._leading(frontier)
        for far_type in far_types:
            for direction in _DIRECTIONS:
                visits = leading[far_type, direction]
                for edge in self._fetch(visits, direction, far_type):
                    near, far = ends(edge, direction)
                    for visit in visits[near]:
                        onward = self._onward(visit, edge, far, far_type)
                        if self._reach(onward, self._depth_beyond(visit)):
                            reached.append(onward)
                    if far in self._nodes:
                        self._edges[edge["from"], edge["to"]] = edge
        return reached

    def _fetch(self, nodes: Mapping[str, object], direction: Direction, far_type: str) -> list[Json]:
        if not nodes or (self._truncated and len(self._nodes) >= self._limit):
            return []
        most = self._limit * min(len(nodes), _EDGES_A_NODE) + 1
        edges = self._graph.edges(nodes, direction, far_type, most)
        self._truncated |= len(edges) == most
        return edges

    def _leading(self, frontier: Iterable[Visit]) -> Mapping[tuple[str, Direction], dict[str, list[Visit]]]:
        """The visits, by node, that go on to each type in each direction."""
        leading: dict[tuple[str, Direction], dict[str, list[Visit]]] = defaultdict(lambda: defaultdict(list))
        for visit in frontier:
            if self._depth is None or self._depth_beyond(visit) <= self._depth:
                for far_type in self._far_types(visit):
                    leading[far_type, visit.direction][visit.node].append(visit)
        return leading

    def _far_types(self, visit: Visit) -> tuple[str, ...]:
        if visit.mode == "stop":
            return ()
        node_type = type_of(visit.node)
        types = _NEXT[visit.direction].get(node_type, ())
        opened = self._columns and self._visits[visit] == 0 and node_type in _TOUCH_COLUMNS[visit.direction]
        return (*types, "column") if opened or visit.mode == "rows" else types

    def _depth_beyond(self, visit: Visit) -> int:
        depth = self._visits[visit]
        return depth if depth and type_of(visit.node) == "derivation" else depth + 1

    def _onward(self, visit: Visit, edge: Json, far: str, far_type: str) -> Visit:
        mode: Mode = "on"
        if far_type in CONSUMERS:
            mode = "stop"  # two agents may answer one question from different tables
        elif far_type == "derivation" and type_of(visit.node) == "column":
            mode = "stop" if visit.direction == "up" else "rows" if edge["shapes_rows"] else "values"
        elif far_type == "dataset" and visit.mode != "on":
            # An UPDATE changes some columns and leaves the rows; any other write can change a count of the table.
            mode = "on" if visit.mode == "rows" and self._node(visit.node)["operation"] != "update" else "stop"
        indirect = visit.indirect or edge["indirect"]
        if visit.mode == "rows" and mode == "on":
            if far_type == "dataset":
                self._reach(Visit(far, visit.direction, "stop", indirect), self._depth_beyond(visit))
            indirect = True
        return Visit(far, visit.direction, mode, indirect)

    def _reach(self, visit: Visit, depth: int) -> bool:
        """Note the visit. True if it is new, or nearer than before."""
        if visit.node not in self._nodes and len(self._nodes) >= self._limit:
            self._truncated = True
            return False
        if self._visits.get(visit, depth + 1) <= depth:
            return False
        self._visits[visit] = depth
        least, indirect = self._nodes.get(visit.node, (depth, True))
        self._nodes[visit.node] = min(least, depth), indirect and visit.indirect
        return True

    def _join_up(self) -> None:
        """Add the datasets of the columns that were reached, and the edges that tie the result together."""
        for node, column in self._graph.nodes(self._of_type("column")).items():
            depth, indirect = self._nodes[node]
            if depth:
                self._reach(Visit(f"dataset:{column['dataset']}", "up", "stop", indirect), depth)
        pairs = [("question", "agent")]
        if self._of_type("column"):
            pairs += [("dataset", "derivation"), ("derivation", "dataset"), ("source", "dataset")]
        for source, target in pairs:
            between = self._graph.edges_between(
                self._of_type(source), self._of_type(target), self._limit * _EDGES_A_NODE
            )
            self._edges.update(((edge["from"], edge["to"]), edge) for edge in between)

    def _of_type(self, node_type: str) -> list[str]:
        prefix = f"{node_type}:"
        return [node for node in self._nodes if node.startswith(prefix)]

    def _node(self, node: str) -> Json:
        return self._graph.nodes([node])[node]
