"""Writes what the engine's catalog says of a relation: columns and comments, a view's lineage, a child's parents."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from lineage.database import Transaction, clean
from lineage.graph import footprint, gaps
from lineage.graph.ids import column_id
from lineage.graph.rows import CATALOG, COMPLETE, EdgeRow, NodeRow
from lineage.model import dbt
from lineage.model.execution import Definition
from lineage.model.lineage import Lineage
from lineage.store.graph import endings, gap_log, partition_links, word_index
from lineage.store.graph.keys import dataset_key, key_of, key_range, type_at
from lineage.store.graph.tables import defined_edges, defined_nodes, keys_in, node_row, put_edges, put_nodes

_HAS_EDGES = """SELECT src FROM graph_edges WHERE src IN ? UNION SELECT dst FROM graph_edges WHERE dst IN ?"""
_POSITIONS = """SELECT node, dataset, max(position) FROM graph_nodes
WHERE dataset IN ? AND node + 0 BETWEEN ? AND ? GROUP BY node, dataset"""


def define(tx: Transaction, definitions: Iterable[Definition], at: int) -> None:
    """Replace the catalog's rows for these relations, and mark the relations and columns that are gone."""
    latest = {
        definition.dataset: definition
        for definition in definitions
        if footprint.is_graphed(definition.dataset) and not dbt.is_temporary_name(definition.dataset)
    }
    if existing := [definition for definition in latest.values() if not definition.dropped]:
        _replace(tx, existing, at)
        retire_undefined_columns(tx, [definition.dataset for definition in existing])
    if dropped := [dataset_key(dataset) for dataset, definition in latest.items() if definition.dropped]:
        tx.run("UPDATE graph_nodes SET dropped = 1 WHERE dataset IN ? AND dropped = 0", dropped)
        for dataset in dropped:
            endings.drop_dataset(tx, dataset, at)


def retire_undefined_columns(tx: Transaction, datasets: Collection[str]) -> None:
    """Mark the columns that statements have named in these datasets, and that their definitions lack.

    Such a column was one of an old snapshot, or of a working table that dbt has dropped. Its edges stay, like those of
    any staging table. Should a later definition have it after all, the catalog's row brings it back.
    """
    rows = tx.rows(_POSITIONS, list(map(dataset_key, datasets)), *key_range("column")) if datasets else []
    defined = {dataset for _, dataset, position in rows if position}
    if undefined := [node for node, dataset, position in rows if dataset in defined and not position]:
        tx.run("UPDATE graph_nodes SET dropped = 1 WHERE node IN ? AND dropped = 0", undefined)


def forget(tx: Transaction, datasets: Collection[int], at: int) -> list[NodeRow]:
    """Delete the catalog's nodes of these datasets, and give them. The edges of a view's definition end."""
    nodes = keys_in(tx, datasets, "dataset", "column", "derivation")
    endings.end_view(tx, nodes, at)
    gap_log.clear_definitions(tx, nodes)
    tx.run("DELETE FROM graph_words WHERE dataset IN ? AND tenant = ?", list(datasets), CATALOG)
    rows = tx.rows("DELETE FROM graph_nodes WHERE node IN ? AND tenant = ? RETURNING *", nodes, CATALOG)
    return [NodeRow._make(row) for row in rows]


def _replace(tx: Transaction, definitions: list[Definition], at: int) -> None:
    """An edge that the new definition has too ends and begins at one time, and so has held throughout."""
    former = forget(tx, [dataset_key(definition.dataset) for definition in definitions], at)
    nodes = [row for definition in definitions for row in _described(definition)]
    edges: list[EdgeRow] = []
    for definition in definitions:
        if definition.lineage is not None:
            _add_view(tx, definition.dataset, definition.lineage, nodes, edges, at)
        if definition.replaced_after:
            endings.replace_contents(tx, dataset_key(definition.dataset), definition.replaced_after)
    current = {row.node for row in nodes}
    put_nodes(tx, nodes)
    put_edges(tx, edges)
    _retire(tx, [row for row in former if row.node not in current], at)
    endings.end_writes_to_views(tx, [dataset_key(each.dataset) for each in definitions if each.kind == "view"], at)
    partition_links.link(tx, definitions, at)
    # `find` offers a partitioned table, and not each of its partitions.
    partitions = {dataset_key(definition.dataset) for definition in definitions if definition.is_partition}
    word_index.remove_names(tx, partitions)
    word_index.put_words(tx, word_index.of_nodes(row for row in nodes if row.dataset not in partitions))


def _retire(tx: Transaction, lost: list[NodeRow], at: int) -> None:
    """Mark what a definition no longer has. Its row stays only if a historical edge needs it."""
    if not (keys := [row.node for row in lost]):
        return
    linked = set(tx.column(_HAS_EDGES, keys, keys))
    put_nodes(tx, (row._replace(position=0) for row in lost if row.node in linked))
    tx.run("UPDATE graph_nodes SET dropped = 1 WHERE node IN ?", keys)
    columns = defaultdict(list)
    for row in lost:
        if row.dataset is not None and type_at(row.node) == "column" and not row.dropped:
            columns[row.dataset].append(row.node)
    for dataset, dropped in columns.items():
        endings.drop_columns(tx, dataset, dropped, at)


def _described(definition: Definition) -> Iterator[NodeRow]:
    dataset, lineage = definition.dataset, definition.lineage
    row = node_row(f"dataset:{dataset}", CATALOG, dataset, definition.kind, definition.comment or "")
    yield row._replace(is_partition=int(definition.is_partition))
    expressions = {output.output: output.expression for output in lineage.column_lineage} if lineage else {}
    for position, (column, data_type) in enumerate(definition.columns.items(), 1):
        comment = definition.column_comments.get(column) or ""
        row = node_row(column_id(dataset, column), CATALOG, dataset, data_type, comment)
        yield row._replace(position=position, expression=clean(expressions.get(column) or ""))


def _add_view(
    tx: Transaction, view: str, lineage: Lineage, nodes: list[NodeRow], edges: list[EdgeRow], at: int
) -> None:
    touched = footprint.of_view(view, lineage)
    rows = defined_nodes(touched)
    own = [row.node for row in rows if row.dataset == dataset_key(view)]
    nodes += (row._replace(verdict=COMPLETE) if row.node in own else row for row in rows)
    edges += defined_edges(touched, at)
    if found := gaps.shortfall([lineage]):
        named = [row.node for row in rows if type_at(row.node) == "dataset"]
        gap_log.put_definition(tx, key_of(f"derivation:{view}"), view, found, named, own)
