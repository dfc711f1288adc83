"""Writes rows to the graph's tables.

Writing a row that exists merges the two by sums and maxima. So neither the order of batches nor the gateway that wrote
them matters, and a rename can move rows by writing them again under their new keys.
"""

from __future__ import annotations

from collections.abc import Iterable
from operator import itemgetter

from lineage.database import Row, Transaction, clean
from lineage.graph.rows import EVIDENCE_DAYS, EdgeRow, NodeRow, fold
from lineage.store.graph.keys import dataset_key, key_of
from lineage_client.graph.ids import name_of

# An edge's current counts, as an entry of `earlier`.
LAST_DAY = (
    "'[' || "
    + " || ',' || ".join(f"graph_edges.{name}" for name in ("day", "runs", "row_count", "failures"))
    + " || '],'"
)
_EARLIER_LENGTH = EVIDENCE_DAYS * 30


def _merging(table: str, key: str, merges: dict[str, str]) -> str:
    changes = ", ".join(
        f"{name} = " + rule.format(f"{table}.{name}", f"excluded.{name}")
        for rule, names in merges.items()
        for name in names.split()
    )
    return f"ON CONFLICT ({key}) DO UPDATE SET {changes}"


_MERGE_NODE = _merging(
    "graph_nodes",
    "node, tenant",
    {
        "greatest({}, {})": "folded kind detail verdict seen last_run created position",
        "least({}, {})": "dropped",
        "{} + {}": "reads writes",
    },
)
_NEW_DAY = "excluded.day > graph_edges.day"
_MERGE_EDGE = _merging(
    "graph_edges",
    "dst, src, tenant",
    {
        "greatest({}, {})": "day made carries shapes_rows transformation last_run",
        f"CASE WHEN {_NEW_DAY} THEN 0 ELSE {{}} END + {{}}": "runs row_count failures",
        f"substr(CASE WHEN {_NEW_DAY} THEN {LAST_DAY} ELSE '' END || {{1}} || {{0}}, 1, {_EARLIER_LENGTH})": "earlier",
    },
)


def put_nodes(tx: Transaction, rows: Iterable[NodeRow]) -> None:
    tx.load("graph_nodes", NodeRow._fields, sorted(rows, key=itemgetter(0)), _MERGE_NODE)


def put_edges(tx: Transaction, rows: Iterable[Row]) -> None:
    """Each row has the fields of an EdgeRow."""
    tx.load("graph_edges", EdgeRow._fields, sorted(rows), _MERGE_EDGE)  # by key, and then by day


def node_row(node: str, tenant: str, dataset: str | None, kind: str = "", detail: str = "") -> NodeRow:
    name, kind, detail = clean(name_of(node)), clean(kind), clean(detail)
    owner = None if dataset is None else dataset_key(dataset)
    return NodeRow(key_of(node), tenant, name, fold(name, detail if dataset else ""), owner, kind, detail)
