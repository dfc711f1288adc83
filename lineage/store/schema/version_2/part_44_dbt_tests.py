"""Turns the `model` nodes of dbt's tests into `test` nodes."""

from __future__ import annotations

from lineage.database import Transaction
from lineage.model import dbt
from lineage.store.graph.keys import key_of, key_range


def apply(tx: Transaction) -> None:
    models = tx.rows("SELECT DISTINCT node, name FROM graph_nodes WHERE node BETWEEN ? AND ?", *key_range("model"))
    moves = [(key_of(f"test:{name}"), node) for node, name in models if dbt.is_test(name)]
    tx.many("UPDATE graph_nodes SET node = ? WHERE node = ?", moves)
    tx.many("UPDATE graph_edges SET dst = ? WHERE dst = ?", moves)
