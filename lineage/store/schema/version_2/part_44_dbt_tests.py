"""Turns the `model` nodes of dbt's tests into `test` nodes."""

from __future__ import annotations

from lineage.database import Transaction
from lineage.store.schema.version_2.frozen import node_key

_MODEL_NODES = (5 << 59, (6 << 59) - 1)


def apply(tx: Transaction) -> None:
    models = tx.rows("SELECT DISTINCT node, name FROM graph_nodes WHERE node BETWEEN ? AND ?", *_MODEL_NODES)
    moves = [(node_key("test", name), node) for node, name in models if name.startswith(("test.", "unit_test."))]
    tx.many("UPDATE graph_nodes SET node = ? WHERE node = ?", moves)
    tx.many("UPDATE graph_edges SET dst = ? WHERE dst = ?", moves)
