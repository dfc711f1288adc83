"""Ends the edges of tables that were dropped or created again, as far as the times in the graph's rows tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from lineage.database import Transaction

_NEVER = 2**62
# The top bits of a key are its node's type: 0 is a dataset, 1 a derivation, 5 a model and 9 a column.
_DATASETS = "SELECT node, max(created), min(dropped), max(seen) FROM graph_nodes WHERE node >> 59 = 0 GROUP BY node"
_INPUTS = """
SELECT e.src, n.dataset, e.last_run FROM graph_nodes n CROSS JOIN graph_edges e
WHERE n.node >> 59 = 1 AND e.dst = n.node AND e.src >> 59 = 0 AND e.made = 1
"""
_DROPPED = "SELECT node, max(seen) FROM graph_nodes WHERE node >> 59 = ? GROUP BY node HAVING min(dropped) > 0"


def apply(tx: Transaction) -> None:
    datasets = tx.rows(_DATASETS)
    created = {dataset: at for dataset, at, _, _ in datasets}
    existing = {dataset for dataset, _, dropped, _ in datasets if not dropped}
    inputs = defaultdict(set)  # since each dataset was last created
    for source, dataset, last_run in tx.rows(_INPUTS):
        if not last_run or last_run >= f"{created.get(dataset, 0):017d}":
            inputs[dataset].add(source)
    in_use = existing | _upstream(inputs, existing)
    for dataset, at, _, seen in datasets:
        if dataset not in in_use:
            _end(tx, seen, "dst IN ?", _nodes(tx, dataset))
        elif at and not _is_built_from_itself(tx, inputs, dataset, at):
            _end(tx, at, "dst IN ? AND tenant <> '' AND last_run < ?", _nodes(tx, dataset), f"{at:017d}")
    for column, seen in tx.rows(_DROPPED, 9):
        if tx.value("SELECT dataset FROM graph_nodes WHERE node = ?", column) in existing:
            _end_column(tx, column, seen)


def _is_built_from_itself(tx: Transaction, inputs: dict[int, set[int]], dataset: int, created: int) -> bool:
    sql = "SELECT src FROM graph_edges WHERE dst IN ? AND src >> 59 = 0 AND last_run BETWEEN ? AND ?"
    sources = set(tx.column(sql, _nodes(tx, dataset), f"{created:017d}", f"{created + 1:017d}"))
    return dataset in sources | _upstream(inputs, sources)


def _end_column(tx: Transaction, column: int, at: int) -> None:
    """Unless its values live on in another column of its table."""
    own = "SELECT node FROM graph_nodes WHERE dataset = (SELECT max(dataset) FROM graph_nodes WHERE node = ?)"
    if not tx.row(f"SELECT 1 FROM graph_edges WHERE src = ? AND dst >> 59 = 9 AND dst IN ({own})", column, column):
        _end(tx, at, "dst = ?", column)


def _end(tx: Transaction, at: int, condition: str, *parameters: object) -> None:
    """A dbt model's edge from a source ends with the derivation's, if it has not read the source since."""
    update = f"UPDATE graph_edges SET since = {_NEVER}, past = '{at:017d}{0:017d}' WHERE since = 0 AND"
    ended = tx.rows(f"{update} {condition} RETURNING src, dst, last_run", *parameters)
    inputs = {(source, last_run) for source, target, last_run in ended if target >> 59 == 1}
    tx.many(f"{update} src = ? AND dst BETWEEN {5 << 59} AND {(6 << 59) - 1} AND last_run = ?", inputs)


def _nodes(tx: Transaction, dataset: int) -> list[int]:
    return tx.column("SELECT node FROM graph_nodes WHERE dataset = ?", dataset)


def _upstream(inputs: dict[int, set[int]], datasets: Collection[int]) -> set[int]:
    found, frontier = set[int](), set(datasets)
    while frontier := {source for dataset in frontier for source in inputs.get(dataset, ())} - found:
        found |= frontier
    return found
