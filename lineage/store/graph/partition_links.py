"""Ties a partition, or a table that inherits, to its parent: the two datasets, and their columns of the same name.

Each tie is a pair of edges, because data goes both ways: what is written to a child is read from the parent, and what
is written to the parent lands in a child.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from lineage.database import Transaction
from lineage.graph.ids import column_id
from lineage.graph.rows import CATALOG, EdgeRow, PartitionStep
from lineage.model import dbt
from lineage.model.execution import Definition
from lineage.store.graph.endings import end_edges
from lineage.store.graph.keys import dataset_key, key_of, key_range
from lineage.store.graph.tables import HOLDS, keys_in, node_row, put_edges, put_nodes

_PARENTS = f"""
SELECT src, dst FROM graph_edges
WHERE src IN ? AND dst BETWEEN ? AND ? AND partition_step = {PartitionStep.TO_PARENT:d} AND {HOLDS}
"""


def link(tx: Transaction, definitions: Sequence[Definition], at: int) -> None:
    """Give these relations exactly the parents that their definitions name."""
    children = [dataset_key(definition.dataset) for definition in definitions]
    nodes = keys_in(tx, {child for child, _ in parents_of(tx, children)})
    end_edges(tx, at, f"src IN ? AND partition_step = {PartitionStep.TO_PARENT:d}", nodes)
    end_edges(tx, at, f"dst IN ? AND partition_step = {PartitionStep.TO_CHILD:d}", nodes)
    ties = [(definition, dbt.model_name(parent)) for definition in definitions for parent in definition.parents]
    if not ties:
        return
    put_nodes(tx, (node_row(f"dataset:{parent}", CATALOG, parent) for parent in {parent for _, parent in ties}))
    put_edges(tx, (edge for child, parent in ties for edge in _edges(child, parent, at)))
    sql = "SELECT node, tenant FROM graph_nodes WHERE node IN ? AND tenant <> ? AND dropped = 0"
    show_parents(tx, tx.rows(sql, [dataset_key(child.dataset) for child, _ in ties], CATALOG))


def show_parents(tx: Transaction, users: Iterable[tuple[int, str]]) -> None:
    """A tenant that has used a child has used its ancestors, or its chain would break at one that it cannot see."""
    frontier, seen = set(users), set()
    while frontier and (ties := parents_of(tx, {dataset for dataset, _ in frontier})):
        seen |= frontier
        tenants = {tenant for _, tenant in frontier}
        frontier = {(parent, each) for child, parent in ties for each in tenants if (child, each) in frontier} - seen
        names = tx.mapping("SELECT node, name FROM graph_nodes WHERE node IN ?", {parent for parent, _ in frontier})
        put_nodes(tx, (node_row(f"dataset:{names[parent]}", tenant, names[parent]) for parent, tenant in frontier))


def parents_of(tx: Transaction, datasets: Collection[int]) -> list[tuple[int, int]]:
    """Pairs of a child and a parent."""
    return tx.rows(_PARENTS, list(datasets), *key_range("dataset")) if datasets else []


def _edges(child: Definition, parent: str, at: int) -> Iterable[EdgeRow]:
    """A column that only the child has gets edges too. They lead to no node, and so are never shown."""
    pairs = [(dataset_key(child.dataset), dataset_key(parent))]
    pairs += [(key_of(column_id(child.dataset, name)), key_of(column_id(parent, name))) for name in child.columns]
    for lower, upper in pairs:
        yield EdgeRow(upper, lower, CATALOG, since=at, partition_step=int(PartitionStep.TO_PARENT))
        yield EdgeRow(lower, upper, CATALOG, since=at, partition_step=int(PartitionStep.TO_CHILD))
