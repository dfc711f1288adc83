"""Follows edges outwards from some nodes, a whole frontier at a time, until the graph or the limit ends."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Literal, NamedTuple

from lineage_client.graph.graph import Direction, Graph, ends
from lineage_client.graph.ids import CONSUMERS, type_of
from lineage_client.values import Json

_EDGES_A_NODE = 5
_DIRECTIONS: tuple[Direction, ...] = ("up", "down")

# How the walk goes on from a node. A step is a derivation or a routine.
#   on:     to whatever the node feeds or is fed by
#   parent: likewise, from a parent that was reached from its child, but not to the other children
#   values: from a step that only takes a column's values: to its dataset, and no further
#   rows:   from a step in which a column decides the rows: to everything that it writes
#   breaks: from a view or a step that could not do without a column: to all that names it, whichever columns that uses
Mode = Literal["on", "parent", "values", "rows", "breaks", "stop"]

_STEPS = ("derivation", "routine")
_NEXT: dict[Direction, dict[str, tuple[str, ...]]] = {
    "down": {
        "dataset": ("dataset", *_STEPS, *CONSUMERS, "query"),
        "column": ("column", *_STEPS, *CONSUMERS, "query"),
        "derivation": ("dataset",),
        "routine": ("dataset", *_STEPS, *CONSUMERS, "query"),
        "source": ("dataset",),
        "entity": ("feature_view",),
        "question": ("agent",),
    },
    "up": {
        **dict.fromkeys(CONSUMERS, ("dataset", "routine")),
        "dataset": ("dataset", *_STEPS, "source"),
        "column": ("column", *_STEPS, "source"),
        "derivation": ("dataset", "routine"),
        "routine": ("dataset", "routine"),
        "feature_view": ("dataset", "routine", "entity"),
        "agent": ("dataset", "routine", "question"),
    },
}
_TOUCH_COLUMNS: dict[Direction, tuple[str, ...]] = {"down": (*_STEPS, "source"), "up": (*_STEPS, *CONSUMERS)}
_TO_PARENT: dict[Direction, str] = {"down": "to_parent", "up": "to_child"}  # the `partition` of such an edge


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
        self.lacks_data_nodes = False  # The limit left out more than consumers.
        self._fetched: dict[tuple[Direction, str], dict[str, list[Json]]] = defaultdict(dict)
        self._node = cache(lambda node: graph.nodes([node])[node])

    def run(self, roots: Sequence[str], directions: Sequence[Direction]) -> Walk:
        frontier = [visit for root in roots for visit in self._starts(root, directions) if self._reach(visit, 0)]
        while frontier:
            frontier = self._step(frontier, ("dataset", *_STEPS, "source", "entity", "column"))
        self.lacks_data_nodes = self._truncated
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

    def used_by_statements(self) -> dict[str, bool]:
        """The nodes whose readers depend on what the walk started from, each with whether they do so only indirectly.

        A statement that gets a column's values through a routine has an edge from that column too.
        """
        return {
            node: all(visit.indirect or (visit.mode != "on" and type_of(node) == "routine") for visit in visits)
            for node, visits in self._leading(self._visits, ["query"])["query", "down"].items()
        }

    def same_data(self) -> list[str]:
        """The nodes that the walk started from, with their partitions and parents."""
        found = [node for node, (depth, _) in self._nodes.items() if depth == 0]
        ties = defaultdict(list)
        for (source, target), edge in self._edges.items():
            if "partition" in edge:
                ties[source].append(target)
        for node in found:
            found += ties.pop(node, ())
        return list(dict.fromkeys(found))

    def _starts(self, root: str, directions: Sequence[Direction]) -> Iterator[Visit]:
        node = self._node(root)
        columns = self._graph.columns(node["name"]) if self._columns and node["type"] == "dataset" else []
        yield from (Visit(start, direction) for start in (root, *columns) for direction in directions)

    def _step(self, frontier: Sequence[Visit], far_types: Collection[str]) -> list[Visit]:
        """Cross the edges from the frontier to nodes of these types, and give the visits that are new."""
        reached: list[Visit] = []
        leading = self._leading(frontier, far_types)
        for far_type in far_types:
            for direction in _DIRECTIONS:
                visits = leading[far_type, direction]
                for near, edges in self._fetch(visits, direction, far_type).items():
                    for visit in visits[near]:
                        reached += self._follow(visit, edges, far_type)
        return reached

    def _follow(self, visit: Visit, edges: list[Json], far_type: str) -> Iterator[Visit]:
        depth, near_type, direction = self._depth_beyond(visit), type_of(visit.node), visit.direction
        far_end = "to" if direction == "down" else "from"
        for edge in edges:
            far, indirect = edge[far_end], visit.indirect or edge["indirect"]
            for mode, is_remote in self._ways(visit, near_type, edge, far, far_type):
                if self._reach(onward := Visit(far, direction, mode, indirect or is_remote), depth):
                    yield onward
                if far in self._nodes:
                    self._edges[edge["from"], edge["to"]] = edge

    def _fetch(self, nodes: Collection[str], direction: Direction, far_type: str) -> dict[str, list[Json]]:
        """The edges of each node. A node may be visited in several ways, but its edges are asked for only once."""
        if not nodes or (self._truncated and len(self._nodes) >= self._limit):
            return {}
        known = self._fetched[direction, far_type]
        if missing := [node for node in nodes if node not in known]:
            known.update((node, []) for node in missing)
            most = self._limit * min(len(missing), _EDGES_A_NODE) + 1
            edges = self._graph.edges(missing, direction, far_type, most)
            self._truncated |= len(edges) == most
            for edge in edges:
                known[ends(edge, direction)[0]].append(edge)
        return {node: known[node] for node in nodes if known[node]}

    def _leading(
        self, frontier: Iterable[Visit], far_types: Collection[str]
    ) -> Mapping[tuple[str, Direction], dict[str, list[Visit]]]:
        """The visits, by node, that go on to each type in each direction."""
        leading: dict[tuple[str, Direction], dict[str, list[Visit]]] = defaultdict(lambda: defaultdict(list))
        for visit in frontier:
            if visit.mode != "stop" and (self._depth is None or self._depth_beyond(visit) <= self._depth):
                for far_type in self._far_types(visit):
                    if far_type in far_types:
                        leading[far_type, visit.direction][visit.node].append(visit)
        return leading

    def _far_types(self, visit: Visit) -> tuple[str, ...]:
        node_type = type_of(visit.node)
        types = _NEXT[visit.direction].get(node_type, ())
        opened = self._columns and self._visits[visit] == 0 and node_type in _TOUCH_COLUMNS[visit.direction]
        return (*types, "column") if opened or visit.mode == "rows" else types

    def _depth_beyond(self, visit: Visit) -> int:
        depth = self._visits[visit]
        return depth if depth and type_of(visit.node) == "derivation" else depth + 1

    def _ways(self, visit: Visit, near_type: str, edge: Json, far: str, far_type: str) -> list[tuple[Mode, bool]]:
        """The modes in which the walk goes on beyond an edge, each with whether it makes the rest indirect."""
        if "partition" in edge:
            if edge["partition"] == _TO_PARENT[visit.direction]:
                return [("parent", False)]
            return [] if visit.mode == "parent" else [("on", False)]
        if near_type == "routine" and visit.mode != "on" and far_type not in ("dataset", "column"):
            # Statements that have run the routine have edges of their own from the columns whose values they got.
            return [("stop" if far_type in CONSUMERS else "breaks", True)]
        if far_type in CONSUMERS:
            return [("stop", False)]  # two agents may answer one question from different tables
        if far_type in _STEPS:
            return [(self._into_step(visit, near_type, edge, far), False)]
        if near_type in _STEPS and visit.mode != "on":
            return self._out_of_step(visit, far_type)
        if near_type == far_type == "column" and visit.direction == "up" and edge["indirect"]:
            return []  # The provenance of a column follows values only.
        return [("on", False)]

    def _into_step(self, visit: Visit, near_type: str, edge: Json, step: str) -> Mode:
        if step.startswith("routine:") and near_type != "routine" and self._node(step)["kind"] == "trigger":
            return "stop"  # It may serve many tables, so each trigger has edges of its own that pass it by.
        if near_type == "column":
            return "stop" if visit.direction == "up" else "rows" if edge["shapes_rows"] else "values"
        return "breaks" if visit.mode == "breaks" else "on"

    def _out_of_step(self, visit: Visit, far_type: str) -> list[tuple[Mode, bool]]:
        if far_type == "column":
            return [("on", True)]
        operation = self._node(visit.node).get("operation")
        # Not each table that a routine writes gets the column's values. Those that do are reached by their columns.
        ways: list[tuple[Mode, bool]] = [("stop", operation is None)]
        if visit.mode == "rows" and operation != "update":
            # An UPDATE changes some columns and leaves the rows; any other write can change a count of the table.
            ways.append(("on", True))
        elif operation == "view":
            ways.append(("breaks", True))  # DROP COLUMN ... CASCADE takes the whole view.
        return ways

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
        self._add_called_routines()
        pairs = [("question", "agent"), ("dataset", "routine"), ("routine", "dataset")]
        if self._of_type("column"):
            pairs += [("dataset", "derivation"), ("derivation", "dataset"), ("source", "dataset")]
        by_type = defaultdict(list)
        for node in self._nodes:
            by_type[type_of(node)].append(node)
        for source, target in pairs:
            between = self._graph.edges_between(by_type[source], by_type[target], self._limit * _EDGES_A_NODE)
            self._edges.update(((edge["from"], edge["to"]), edge) for edge in between)

    def _add_called_routines(self) -> None:
        """A column's provenance ends at each derivation, but names the routines that it called."""
        stopped = [visit for visit in self._visits if visit.direction == "up" and visit.mode == "stop"]
        steps = {visit.node: visit for visit in stopped if type_of(visit.node) == "derivation"}
        for edge in chain.from_iterable(self._fetch(steps, "up", "routine").values()):
            step = steps[edge["to"]]
            self._reach(Visit(edge["from"], "up", "stop", step.indirect), self._visits[step])
            if edge["from"] in self._nodes:
                self._edges[edge["from"], edge["to"]] = edge

    def _of_type(self, node_type: str) -> list[str]:
        prefix = f"{node_type}:"
        return [node for node in self._nodes if node.startswith(prefix)]
