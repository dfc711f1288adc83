"""The tables and columns that exist, and those of them that a view or a routine reads."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from lineage.model.names import split_dotted
from lineage.store.graph.keys import key_range
from lineage.store.graph.reader import Reader
from lineage.store.graph.tables import HOLDS

_DEFINED = """
SELECT node, name, {more} FROM graph_nodes n WHERE node BETWEEN ? AND ? AND tenant = '' AND dropped = 0 AND {visible}
"""
# A key does not make its table a used one, so the edges to a table's own definitions are left to the caller.
_READ = f"""
SELECT DISTINCT src FROM graph_edges
WHERE tenant = '' AND dst NOT BETWEEN ? AND ? AND partition_step = 0 AND {HOLDS} AND {{shown}}
"""


class Listed(NamedTuple):
    """A relation as the engine's catalog has it."""

    kind: str
    is_read: bool  # by a view or a routine
    columns: dict[str, bool]  # likewise


def datasets(reader: Reader) -> list[str]:
    visible = reader.visibility.nodes
    rows = reader.tx.rows(_DEFINED.format(more="kind", visible=visible.sql), *key_range("dataset"), *visible.parameters)
    return [name for _, name, _ in rows]


def inventory(reader: Reader) -> dict[str, Listed]:
    """By dataset."""
    tx, visible, shown = reader.tx, reader.visibility.nodes, reader.visibility.edges("dst")
    read = set(tx.column(_READ.format(shown=shown.sql), *key_range("definition"), *shown.parameters))
    columns: dict[int, dict[str, bool]] = defaultdict(dict)
    sql = _DEFINED.format(more="dataset", visible=f"position > 0 AND {visible.sql}")
    for key, name, dataset in tx.rows(sql, *key_range("column"), *visible.parameters):
        columns[dataset][split_dotted(name)[-1]] = key in read
    rows = tx.rows(_DEFINED.format(more="kind", visible=visible.sql), *key_range("dataset"), *visible.parameters)
    return {name: Listed(kind, key in read, columns[key]) for key, name, kind in rows if columns[key]}
