"""Writes a relation's policies, rules, keys, generated columns and defaults, so that an impact has them from the start.

Each is a `definition` node, which no reply shows as a node. It has edges from what it reads and to what it writes.
Where it carries values, the columns have edges that pass it by, as with a trigger, and those are what a walk follows.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lineage.database import Transaction
from lineage.graph import footprint, gaps
from lineage.graph.rows import CATALOG
from lineage.model import dbt
from lineage.model.execution import Definition, TableDefinition
from lineage.store.graph import gap_log, read_sets, routines
from lineage.store.graph.keys import dataset_key, key_of, key_range, type_at
from lineage.store.graph.tables import HOLDS, defined_edges, defined_nodes, put_edges, put_missing_nodes

_STORED = "SELECT node, dataset FROM graph_nodes WHERE dataset IN ? AND node + 0 BETWEEN ? AND ?"
_USERS = f"""SELECT dst FROM graph_edges WHERE src = ? AND tenant <> '' AND partition_step = 0 AND {HOLDS}
    UNION SELECT src FROM graph_edges WHERE dst = ? AND tenant <> '' AND partition_step = 0 AND {HOLDS}"""


def define(tx: Transaction, definitions: Iterable[Definition], at: int) -> None:
    latest = {
        each.dataset: each.logic
        for each in definitions
        if footprint.is_graphed(each.dataset) and not dbt.is_temporary_name(each.dataset)
    }
    stored: dict[int, list[int]] = {}
    for node, owner in tx.rows(_STORED, [*map(dataset_key, latest)], *key_range("definition")) if latest else ():
        stored.setdefault(owner, []).append(node)
    for dataset, logic in latest.items():
        if logic or dataset_key(dataset) in stored:
            _replace(tx, dataset, stored.get(dataset_key(dataset), []), logic, at)


def drop(tx: Transaction, dataset: str, at: int) -> None:
    define(tx, [Definition(dataset, "table", {}, dropped=True)], at)


def _replace(tx: Transaction, dataset: str, stored: list[int], logic: Sequence[TableDefinition], at: int) -> None:
    former = [edge for node in stored for edge in routines.end_definition(tx, node, at)]
    gap_log.clear_definitions(tx, stored)
    tx.run("DELETE FROM graph_nodes WHERE node IN ?", stored)
    for end in ("src", "dst"):  # Their past is shown nowhere.
        tx.run(f"DELETE FROM graph_edges WHERE {end} IN ? AND tenant = ?", stored, CATALOG)
    edges = []
    for each in logic:
        node = f"definition:{dataset}#{each.kind}:{each.name}"
        touched = footprint.of_table_definition(node, dataset, each)
        put_missing_nodes(tx, defined_nodes(touched))
        edges += defined_edges(touched, at)
        if each.lineage and (found := gaps.shortfall([each.lineage])):
            gap_log.put_definition(tx, key_of(node), dataset, found, [dataset_key(dataset)], [key_of(node)])
    put_edges(tx, edges)
    # A statement's edges do not say which of a table's definitions gave them, so all of those count as one.
    if lost := routines.Lost.between(former, edges, lambda key: type_at(key) == "definition"):
        read_sets.dissolve(tx, [dataset_key(dataset)])
        routines.end_inferred(tx, tx.column(_USERS, dataset_key(dataset), dataset_key(dataset)), lost, at)
