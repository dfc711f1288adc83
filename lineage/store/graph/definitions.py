"""Writes what the engine's catalog says of a relation: its columns, its comments and a view's lineage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from lineage.database import Transaction
from lineage.graph import footprint
from lineage.graph.ids import column_id
from lineage.graph.rows import CATALOG, EdgeRow, NodeRow, grade
from lineage.model import dbt
from lineage.model.execution import Definition
from lineage.model.lineage import Lineage
from lineage.store.graph import word_index
from lineage.store.graph.keys import key_of, type_at
from lineage.store.graph.tables import node_row, put_edges, put_nodes


def define(tx: Transaction, definitions: Iterable[Definition]) -> None:
    """Replace the catalog's rows for these relations, and mark the relations and columns that are gone."""
    latest = {
        definition.dataset: definition
        for definition in definitions
        if footprint.is_graphed(definition.dataset) and not dbt.is_temporary_name(definition.dataset)
    }
    if not latest:
        return
    dropped = [key_of(f"dataset:{dataset}") for dataset, definition in latest.items() if definition.dropped]
    latest = {dataset: definition for dataset, definition in latest.items() if not definition.dropped}
    nodes = [row for definition in latest.values() for row in _described(definition)]
    lost = {node for node in forget(tx, latest) if type_at(node) == "column"} - {row.node for row in nodes}
    tx.run("UPDATE graph_nodes SET dropped = 1 WHERE dataset IN ? AND dropped = 0", dropped)
    tx.run("UPDATE graph_nodes SET dropped = 1 WHERE node IN ?", list(lost))
    edges: list[EdgeRow] = []
    for dataset, definition in latest.items():
        if definition.lineage is not None:
            _add_view(dataset, definition.lineage, nodes, edges)
    put_nodes(tx, nodes)
    put_edges(tx, edges)
    word_index.put_words(tx, word_index.of_nodes(nodes))


def forget(tx: Transaction, datasets: Iterable[str]) -> list[int]:
    """Delete the catalog's rows for these datasets, and return their nodes."""
    keys = [key_of(f"dataset:{dataset}") for dataset in datasets]
    nodes = tx.column("DELETE FROM graph_nodes WHERE dataset IN ? AND tenant = ? RETURNING node", keys, CATALOG)
    tx.run("DELETE FROM graph_edges WHERE dst IN ? AND tenant = ?", nodes, CATALOG)
    tx.run("DELETE FROM graph_words WHERE dataset IN ? AND tenant = ?", keys, CATALOG)
    return nodes


def _described(definition: Definition) -> Iterator[NodeRow]:
    dataset = definition.dataset
    yield node_row(f"dataset:{dataset}", CATALOG, dataset, definition.kind, definition.comment or "")
    for position, (column, data_type) in enumerate(definition.columns.items(), 1):
        comment = definition.column_comments.get(column) or ""
        yield node_row(column_id(dataset, column), CATALOG, dataset, data_type, comment)._replace(position=position)


def _add_view(dataset: str, lineage: Lineage, nodes: list[NodeRow], edges: list[EdgeRow]) -> None:
    touched = footprint.of_view(dataset, lineage)
    verdict = grade(lineage, "unchecked")
    for node, facts in touched.nodes.items():
        nodes.append(node_row(node, CATALOG, *facts)._replace(verdict=verdict if facts.dataset == dataset else 0))
    edges += (EdgeRow(key_of(dst), key_of(src), CATALOG, 0, 1, *role) for (src, dst), role in touched.edges.items())
