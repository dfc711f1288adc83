"""Finds the nodes of one type whose name or description holds a text."""

from __future__ import annotations

from lineage.database import Transaction
from lineage.store.graph.keys import TYPE_NUMBERS
from lineage.store.graph.visibility import Filter, Visibility
from lineage.store.texts import index

_MOST_SORTED = 1000
_NAMES = """
SELECT DISTINCT t.size, coalesce(nullif(n.name, ''), t.text)
FROM (SELECT id, node, tenant AS asker, text, size, folded FROM texts) t CROSS JOIN graph_nodes n
WHERE n.node = t.node AND t.asker IN ('', n.tenant) AND (n.folded = '' OR {position}(n.folded, ?) > 0) AND {where}
ORDER BY 1, 2 LIMIT ?
"""


def shortest_names(tx: Transaction, visibility: Visibility, node_type: str, text: str, limit: int) -> list[str]:
    """The index finds a rare text. A common one, such as a letter, is soon found among the shortest names."""
    ids = index.find(tx, node_type, text, visibility.tenants, _MOST_SORTED)
    if ids is None:
        where = Filter(f"t.id >> {index.TYPE_SHIFT} = ? AND {index.holding(tx)}", TYPE_NUMBERS[node_type], text)
    else:
        where = Filter("t.id IN ?", ids)
    where &= visibility.nodes
    sql = _NAMES.format(position=index.POSITION[tx.engine], where=where.sql)
    return [name for _, name in tx.rows(sql, text, *where.parameters, limit)] if ids != [] else []
