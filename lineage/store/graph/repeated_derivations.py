"""Finds the derivations that only repeat others.

An agent words the same write anew each time, with other aliases or another temporary table, and each wording is a
derivation. Those with the same edges tell the same lineage, so a store that is full keeps only the first and the last.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from lineage.database import Transaction
from lineage.graph.rows import CATALOG, NEVER
from lineage.store.graph.keys import key_range

_MANY = 20  # derivations of one dataset
_MOST_A_CALL = 2000
_CROWDED_DATASETS = """SELECT tenant, dataset FROM graph_nodes WHERE node BETWEEN ? AND ? AND tenant <> ?
    GROUP BY tenant, dataset HAVING count(*) > ?"""
_DERIVATIONS = """SELECT node, kind, verdict, dropped FROM graph_nodes
    WHERE dataset = ? AND node BETWEEN ? AND ? AND tenant = ? ORDER BY seen DESC, node LIMIT ?"""
_EDGES = f"""SELECT {{own}}, {{other}}, made, carries, shapes_rows, transformation, stated, since < {NEVER}
    FROM graph_edges WHERE {{own}} IN ? AND tenant = ?"""


def find(tx: Transaction) -> dict[str, list[int]]:
    """Their keys, by tenant."""
    found: dict[str, list[int]] = defaultdict(list)
    room = _MOST_A_CALL
    for tenant, dataset in tx.rows(_CROWDED_DATASETS, *key_range("derivation"), CATALOG, _MANY):
        if room > 0:
            found[tenant] += (repeats := _repeats(tx, tenant, dataset))
            room -= len(repeats)
    return found


def _repeats(tx: Transaction, tenant: str, dataset: int) -> list[int]:
    rows = tx.rows(_DERIVATIONS, dataset, *key_range("derivation"), tenant, _MOST_A_CALL)
    facts: dict[int, set[Hashable]] = {node: {tuple(rest)} for node, *rest in rows}
    for own, other in (("dst", "src"), ("src", "dst")):
        for node, *edge in tx.rows(_EDGES.format(own=own, other=other), list(facts), tenant):
            facts[node].add((own, *edge))
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for node, known in facts.items():
        alike[frozenset(known)].append(node)
    return [node for nodes in alike.values() for node in nodes[1:-1]]
