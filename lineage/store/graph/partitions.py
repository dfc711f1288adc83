"""Chooses which partitions a reply shows, so that a table with a thousand of them stays one table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from lineage.database import Transaction
from lineage.graph.rows import PartitionStep
from lineage.store.graph.keys import key_range
from lineage.store.graph.tables import NOT_OF_DEFINITION
from lineage.store.graph.visibility import Filter, Visibility

FEW = 10  # so many children are always shown

_TO_CHILD = f"partition_step = {PartitionStep.TO_CHILD:d}"


@dataclass(frozen=True, slots=True)
class Partitions:
    tx: Transaction
    visibility: Visibility
    current: Filter  # the edges that count

    def children(self, parents: Collection[int] | None) -> dict[int, list[int]]:
        """The children of these datasets or columns, or of every dataset."""
        which = (
            Filter("src BETWEEN ? AND ?", *key_range("dataset")) if parents is None else Filter("src IN ?", [*parents])
        )
        where = which & Filter(_TO_CHILD) & self.current & self.visibility.edges("dst")
        children = defaultdict(list)
        for parent, child in self.tx.rows(f"SELECT src, dst FROM graph_edges WHERE {where.sql}", *where.parameters):
            children[parent].append(child)
        return children

    def idle(self, parents: Collection[int], near: str) -> list[int]:
        """Of the parents that have many children, those children from which a walk would get nowhere.

        `near` is the end of an edge from which the walk follows it.
        """
        crowd = {child for children in self.children(parents).values() if len(children) > FEW for child in children}
        return list(crowd - self._leading_on(crowd, near, set(parents))) if crowd else []

    def left_out(self, *, keep_used: bool) -> set[int]:
        """The partitions that the whole graph leaves to their table's own node.

        Of a table with many, only those with lineage of their own are shown: the latest few, or all to `keep_used`.
        """
        children, hidden = self.children(None), set()
        partitions = self._last_seen({child for each in children.values() for child in each})
        for table in children.keys() - partitions.keys():
            if len(family := self._below(table, children, partitions)) > FEW:
                used = self._with_lineage(family, "src", "dst") | self._with_lineage(family, "dst", "src")
                latest = sorted(used, key=lambda key: (-partitions[key], key))
                shown = set(latest if keep_used else latest[:FEW])
                hidden |= {key for key in family - shown if shown.isdisjoint(self._below(key, children, partitions))}
        return hidden

    def _last_seen(self, datasets: set[int]) -> dict[int, int]:
        """Of those that are partitions. A table that only inherits is a table in its own right."""
        own = self.visibility.own
        sql = f"""SELECT node, max(seen) FROM graph_nodes WHERE node IN ? AND {own.sql}
                  GROUP BY node HAVING max(is_partition) = 1"""
        return self.tx.mapping(sql, datasets, *own.parameters) if datasets else {}

    @staticmethod
    def _below(table: int, children: dict[int, list[int]], partitions: Collection[int]) -> set[int]:
        found, waiting = set(), [table]
        while waiting:
            new = [child for child in children.get(waiting.pop(), ()) if child in partitions and child not in found]
            found.update(new)
            waiting += new
        return found

    def _with_lineage(self, datasets: set[int], near: str, far: str) -> set[int]:
        """An edge to or from a bare statement does not count, since the whole graph shows none."""
        return self._with_edges(datasets, near, Filter(f"{far} + 0 NOT BETWEEN ? AND ?", *key_range("query")))

    def _with_edges(self, nodes: Collection[int], near: str, among: Filter) -> set[int]:
        """Those that have an edge of their own, and not only the ties to their parents and children."""
        where = Filter(f"{near} IN ? AND partition_step = 0", list(nodes)) & among & self.current & self.visibility.own
        where &= Filter(NOT_OF_DEFINITION)
        return set(self.tx.column(f"SELECT {near} FROM graph_edges WHERE {where.sql}", *where.parameters))

    def _leading_on(self, nodes: set[int], near: str, above: set[int]) -> set[int]:
        busy = self._with_edges(nodes, near, Filter("made = 1"))
        children = self.children(nodes - busy)
        # The past may hold a cycle: a table can become the partition of its former partition.
        below = {child for each in children.values() for child in each} - above - nodes
        busy_below = self._leading_on(below, near, above | nodes) if below else set()
        return busy | {node for node, each in children.items() if not busy_below.isdisjoint(each)}
