"""The graph in the store, as one viewer may see it during one read transaction.

Every query here filters by tenant, and every node passes `Visibility` before it or an edge to it is returned.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from lineage.database import Row, Transaction
from lineage.graph import present
from lineage.graph.present import EdgeFacts, Presenter
from lineage.graph.rows import DAY, EVIDENCE_DAYS, NodeRow, Run
from lineage.graph.settings import GraphSettings
from lineage.model.execution import Json
from lineage.store.graph import name_search, read_sets
from lineage.store.graph.keys import TYPE_NUMBERS, key_of, key_range, type_at
from lineage.store.graph.partitions import Partitions
from lineage.store.graph.read_sets import Ends
from lineage.store.graph.tables import HOLDS, JOIN_TEXTS, LAST_DAY, NOT_OF_DEFINITION
from lineage.store.graph.visibility import ANY, Filter, Visibility
from lineage.store.texts.table import NODE_NAME
from lineage_client.graph.graph import Direction, ends, searchable, shortest
from lineage_client.graph.ids import CONSUMERS, name_of, type_of

_NODES = f"""
SELECT node, min(tenant), min({NODE_NAME}), '', min(dataset), max(kind), max(detail), max(verdict), max(seen),
       max(last_run), CAST(sum(reads) AS BIGINT), CAST(sum(writes) AS BIGINT), max(created), min(dropped),
       max(position), max(expression), max(is_partition)
FROM graph_nodes n WHERE node IN ? AND {{visible}} GROUP BY node
"""
_EDGES = """
SELECT src, dst, max(carries), max(shapes_rows), max(transformation), max(stated), max(partition_step), min(since),
       max(past), max(last_run), {join}({last_day} || earlier, '|')
FROM {edges}
GROUP BY {near}, {far} HAVING max(made) = 1 ORDER BY {near}, {far} LIMIT ?
"""
_LIVE = Filter(f"({HOLDS} OR made = 0)")  # One tenant's failures count on an edge that another has made.
_QUERY_RAN = """EXISTS (
    SELECT 1 FROM graph_nodes q WHERE q.node = graph_edges.{far} AND q.tenant = graph_edges.tenant AND q.seen >= ?)"""
_LINKED_COLUMNS = f"""
SELECT DISTINCT node, dataset FROM graph_nodes n
WHERE dataset IN ? AND node + 0 BETWEEN ? AND ? AND {{own}} AND (tenant <> ''
    OR EXISTS (SELECT 1 FROM graph_edges WHERE src = n.node AND tenant = '' AND {NOT_OF_DEFINITION})
    OR EXISTS (SELECT 1 FROM graph_edges WHERE dst = n.node AND tenant = '' AND {NOT_OF_DEFINITION}))
ORDER BY dataset, node LIMIT ?
"""
_ENDS = {"down": ("src", "dst"), "up": ("dst", "src")}  # the near end of an edge, and the far one
# Spelt so that the engine tests each row against a hash of the list, and does not look up every pair of ends.
_AMONG = {"sqlite": "{} + 0 IN ?", "postgres": "({} IN (SELECT unnest(?::bigint[]))) IS TRUE"}
_ENTITY_EDGES = 10_000


class StatementEdge(NamedTuple):
    """An edge between a node and a statement's `query` node. No reply shows it, so it has no evidence."""

    node: str
    statement: NodeRow
    carries: bool


class Reader:
    def __init__(
        self,
        tx: Transaction,
        visibility: Visibility,
        settings: GraphSettings,
        now: int,
        *,
        historical: bool = False,
        since: int | None = None,
    ) -> None:
        """With `historical` it gives the edges that have ended too. With `since`, only consumers active since then."""
        self.tx = tx
        self.visibility = visibility
        self.settings = settings
        self.presenter = Presenter(settings, now)
        self.evidence_since = (now // DAY - EVIDENCE_DAYS + 1) * DAY
        self._historical = historical
        self._since = since
        # The edges of one statement mostly have the same evidence, and one of a few roles.
        evidence = cache(partial(present.evidence, self.evidence_since // DAY))
        self._members = cache(lambda row: present.edge_members(EdgeFacts._make(row[:-2]), evidence(*row[-2:])))
        self._rows: dict[int, NodeRow | None] = {}
        self._nodes: dict[int, Json] = {}
        tx.follow_indexes()

    def rows(self, keys: Collection[int]) -> dict[int, NodeRow]:
        """Each visible node's rows, merged into one."""
        if missing := [key for key in keys if key not in self._rows]:
            self._rows.update(dict.fromkeys(missing))
            found = self.tx.rows(
                _NODES.format(visible=self.visibility.nodes.sql), missing, *self.visibility.nodes.parameters
            )
            self._rows.update((row[0], NodeRow._make(row)) for row in found)
        return {key: row for key in keys if (row := self._rows[key])}

    def at(self, keys: Collection[int]) -> dict[int, Json]:
        rows = self.rows([key for key in keys if key not in self._nodes])
        owners = self.rows({row.dataset for row in rows.values() if row.dataset is not None})
        for key, row in rows.items():
            if row.dataset is None or row.dataset in owners:
                owner = None if row.dataset is None else owners[row.dataset]
                self._nodes[key] = self.presenter.node(type_at(key), row, owner)
        return {key: self._nodes[key] for key in keys if key in self._nodes}

    def nodes(self, ids: Collection[str]) -> dict[str, Json]:
        stored = self.at([key_of(node) for node in ids if not node.startswith("entity:")])
        declared = self._entities(name_of(node) for node in ids if node.startswith("entity:"))
        return {node["id"]: node for node in (*stored.values(), *declared)}

    def edges(self, ids: Collection[str], direction: Direction, far_type: str, limit: int) -> list[Json]:
        edges = []
        if far_type in self._stored_types:
            edges = self._edges(ids, direction, far_type, self._followed(ids, direction, far_type), limit)
        if ids and (direction, far_type) in (("up", "entity"), ("down", "feature_view")):
            near = set(ids)
            edges += [edge for edge in self._entity_edges() if ends(edge, direction)[0] in near]
        return edges[:limit]

    def edges_between(self, sources: Collection[str], targets: Collection[str], limit: int) -> list[Json]:
        if not sources or not targets:
            return []
        source_type = type_of(next(iter(sources)))
        if source_type == "entity":
            return [edge for edge in self._entity_edges() if edge["from"] in sources and edge["to"] in targets][:limit]
        # Start from the end with fewer edges.
        among = _AMONG[self.tx.engine]
        if source_type == "question":
            return self._edges(sources, "down", "agent", Filter(among.format("dst"), [*map(key_of, targets)]), limit)
        return self._edges(targets, "up", source_type, Filter(among.format("src"), [*map(key_of, sources)]), limit)

    def statements(self, ids: Collection[str], direction: Direction, limit: int) -> list[StatementEdge]:
        near, far = _ENDS[direction]
        where = self._followed(ids, direction, "query") & self.visibility.own
        where &= Filter("made = 1" if self._historical else HOLDS)
        by_key = {key_of(node): node for node in ids}
        sql = f"""SELECT {near}, {far}, carries FROM graph_edges
                  WHERE {near} IN ? AND {far} BETWEEN ? AND ? AND {where.sql} LIMIT ?"""
        rows = self.tx.rows(sql, list(by_key), *key_range("query"), *where.parameters, limit)
        shapes = self.rows({query for _, query, _ in rows})
        return [
            StatementEdge(by_key[key], shapes[query], bool(carries)) for key, query, carries in rows if query in shapes
        ]

    def has_unlisted_write(self, node: str) -> bool:
        """Whether it was written lately by no statement that the graph has, as in a format 1 store or a full one."""
        row = self.rows([key_of(node)]).get(key_of(node))
        if row is None or type_of(node) not in ("dataset", "column"):
            return False
        sql = f"SELECT 1 FROM graph_edges WHERE dst = ? AND src BETWEEN ? AND ? AND {self.visibility.own.sql} LIMIT 1"
        is_recent = row.last_run >= Run.lower_bound(max(self.evidence_since, self._since or 0))
        return is_recent and not self.tx.row(sql, row.node, *key_range("query"), *self.visibility.own.parameters)

    def feeders(self, ids: Collection[str], far_type: str) -> dict[str, set[Hashable]]:
        by_key = {key_of(node): node for node in ids}
        feeders: dict[str, set[Hashable]] = defaultdict(set)
        questions = {key for key in by_key if type_at(key) == "question"}
        for keys in filter(None, (questions, by_key.keys() - questions)):  # Other nodes' edges need no merging.
            edges = self._stored_edges("up", Ends(list(keys), *key_range(far_type)))
            edges &= Filter(HOLDS) & self.visibility.edges("src")
            for dst, src in self.tx.rows(f"SELECT dst, src FROM {edges.sql}", *edges.parameters):
                feeders[by_key[dst]].add(src)
        return feeders

    def columns(self, dataset: str) -> list[str]:
        return [f"column:{row.name}" for row in self.nodes_of([key_of(f"dataset:{dataset}")], "column")]

    def nodes_of(self, datasets: Collection[int], node_type: str) -> list[NodeRow]:
        """The columns or derivations of datasets. Columns are in their table's order, those that it lacks last."""
        sql = "SELECT DISTINCT node FROM graph_nodes WHERE dataset IN ? AND node + 0 BETWEEN ? AND ?"
        rows = self.rows(self.tx.column(sql, list(datasets), *key_range(node_type))).values()
        return sorted(rows, key=lambda row: (not row.position, row.position, row.name))

    def linked_columns(self, datasets: Collection[int], limit: int) -> list[int]:
        """The columns of these datasets that a statement has used or a view names."""
        sql = _LINKED_COLUMNS.format(own=self.visibility.own.sql)
        return self.tx.column(sql, list(datasets), *key_range("column"), *self.visibility.own.parameters, limit)

    def matching(self, node_type: str, text: str, limit: int) -> list[str]:
        if node_type == "question" and not self.settings.share_questions:
            return []
        if node_type == "entity":
            return shortest([n["id"] for n in self._entities(self.settings.entities) if text in searchable(n)], limit)
        found = name_search.shortest_names(self.tx, self.visibility, node_type, text, limit)
        ids = {f"{node_type}:{name}" for name in found}
        if node_type == "dataset":
            declared = self.nodes([f"dataset:{name}" for name in self.settings.datasets])
            ids.update(node for node, dataset in declared.items() if text in searchable(dataset))
        return shortest(self.nodes(ids), limit)

    def latest(self, node_types: Iterable[str], limit: int, *, without: Collection[int] = ()) -> list[int]:
        """The keys of the nodes of these types that were seen last. Those of `without`, or in them, are left out."""
        where = self.visibility.nodes & Filter("coalesce(dataset, node) NOT IN ?", list(without))
        sql = f"""SELECT -max(seen), node FROM graph_nodes n WHERE node BETWEEN ? AND ? AND {where.sql}
                  GROUP BY node ORDER BY 1, 2 LIMIT ?"""
        found = [row for each in node_types for row in self.tx.rows(sql, *key_range(each), *where.parameters, limit)]
        return [key for _, key in sorted(found)[:limit]]

    def partitions(self, *, historical: bool) -> Partitions:
        return Partitions(self.tx, self.visibility, ANY if historical else Filter(HOLDS))

    @cached_property
    def _stored_types(self) -> set[str]:
        """Most graphs lack several types, and a walk would look for each of them from every node."""
        first_keys = " UNION ALL ".join(["SELECT min(node) FROM graph_nodes WHERE node >= ?"] * len(TYPE_NUMBERS))
        keys = self.tx.column(first_keys, *(key_range(node_type)[0] for node_type in TYPE_NUMBERS))
        return {type_at(key) for key in keys if key is not None}

    def _followed(self, ids: Collection[str], direction: Direction, far_type: str) -> Filter:
        """Which of the edges from these nodes to a type a walk follows."""
        near, far = _ENDS[direction]
        if far_type in ("dataset", "column"):
            alike = [key_of(node) for node in ids if node.startswith(far_type)]
            if alike and (idle := self.partitions(historical=self._historical).idle(alike, near)):
                return Filter(f"(partition_step = 0 OR {far} NOT IN ?)", idle)
        elif self._since is not None and far_type == "query":
            return Filter(_QUERY_RAN.format(far=far), self._since)
        elif self._since is not None and far_type in CONSUMERS:
            return Filter("last_run >= ?", Run.lower_bound(self._since))
        return ANY

    def _edges(
        self, ids: Collection[str], direction: Direction, far_type: str, among: Filter, limit: int
    ) -> list[Json]:
        if not ids:
            return []
        near, far = _ENDS[direction]
        where = among & (ANY if self._historical else _LIVE) & self.visibility.edges(far)
        whole = Ends([key_of(node) for node in ids], *key_range(far_type))
        to_questions = (direction, far_type) == ("down", "question")
        rows: list[Row] = []
        for piece in read_sets.in_pieces(self.tx, whole, self.visibility.own) if to_questions else [whole]:
            edges = self._stored_edges(direction, piece) & where
            sql = _EDGES.format(near=near, far=far, edges=edges.sql, join=JOIN_TEXTS[self.tx.engine], last_day=LAST_DAY)
            rows += self.tx.rows(sql, *edges.parameters, limit - len(rows))
            if len(rows) == limit:
                break
        return self._presented(rows)

    def _stored_edges(self, direction: Direction, wanted: Ends) -> Filter:
        """What follows FROM, up to and with a condition."""
        if "question" in map(type_at, [wanted.first] if direction == "down" else wanted.near):
            return read_sets.expanded(self.tx, direction, wanted, self.visibility.own)
        near, far = _ENDS[direction]
        return Filter(f"graph_edges WHERE {near} IN ? AND {far} BETWEEN ? AND ?", *wanted)

    def _presented(self, rows: Sequence[Row]) -> list[Json]:
        nodes = self.at({key for row in rows for key in row[:2]})
        return [
            present.edge(source, target, self._members(row[2:]))
            for row in rows
            if (source := nodes.get(row[0])) and (target := nodes.get(row[1]))
        ]

    def _entities(self, names: Iterable[str]) -> list[Json]:
        """An entity shows with those of its keys that the viewer can see, and not at all without one."""
        keys = {name: self.settings.entities[name].keys for name in names if name in self.settings.entities}
        seen = self.at([key_of(f"column:{key}") for declared in keys.values() for key in declared])
        shown = {name: [key for key in declared if key_of(f"column:{key}") in seen] for name, declared in keys.items()}
        return [self.presenter.entity(name, visible) for name, visible in shown.items() if visible]

    def _entity_edges(self) -> list[Json]:
        edges = {}
        for entity in self._entities(self.settings.entities):
            keys = [f"column:{key}" for key in entity["keys"]]
            for read in self._edges(keys, "down", "feature_view", ANY, _ENTITY_EDGES):
                edges[entity["id"], read["to"]] = read | {"from": entity["id"], "indirect": False, "shapes_rows": False}
        return list(edges.values())
