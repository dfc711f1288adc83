"""Finds the nodes of one type whose name or description holds a text."""

from __future__ import annotations

from lineage.database import Transaction
from lineage.store.graph.keys import TYPE_NUMBERS
from lineage.store.graph.visibility import Filter, Visibility
from lineage.store.texts import index

_MOST_SORTED = 300
# `tenant` is renamed because a viewer's condition names the node's without a prefix.
_MATCHES = """(SELECT id, node, tenant AS asker, text, size, folded FROM texts) t CROSS JOIN graph_nodes n
WHERE n.node = t.node AND t.asker IN ('', n.tenant) AND (n.folded = '' OR {position}(n.folded, ?) > 0)"""


def shortest_names(tx: Transaction, visibility: Visibility, node_type: str, text: str, limit: int) -> list[str]:
    """The index finds a rare text. A common one, such as a letter, is soon found among the shortest names."""
    ids = index.find(tx, node_type, text, visibility.tenants, _MOST_SORTED)
    if ids == []:
        return []
    matches = Filter(_MATCHES.format(position=index.POSITION[tx.engine]), text) & visibility.nodes
    if ids is None:
        matches &= Filter(f"t.id >> {index.TYPE_SHIFT} = ? AND {index.holding(tx)}", TYPE_NUMBERS[node_type], text)
        matches &= Filter("t.size <= ?", _size_that_holds(tx, matches, limit))
    else:
        matches &= Filter("t.id IN ?", ids)
    sql = f"SELECT DISTINCT t.size, coalesce(nullif(n.name, ''), t.text) FROM {matches.sql} ORDER BY 1, 2 LIMIT ?"
    return [name for _, name in tx.rows(sql, *matches.parameters, limit)]


def _size_that_holds(tx: Transaction, matches: Filter, count: int) -> int:
    """A length of name up to which so many nodes match, or all.

    A node has a row for each tenant. With DISTINCT, or sorted by name, the engines would go through every match.
    """
    sql, most = f"SELECT t.size, t.node FROM {matches.sql} ORDER BY t.size LIMIT ?", 2 * count
    while len(rows := tx.rows(sql, *matches.parameters, most)) == most and len(set(rows)) < count:
        most *= 4
    return max((size for size, _ in rows), default=0)
