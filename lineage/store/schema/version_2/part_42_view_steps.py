"""Gives the columns of views their readers. Version 1 drew a reader's edges from the base columns alone.

A reader of a view is taken to use each of the view's columns whose base columns it read. That is a deduction, so the
edges are `inferred`, and where several columns would explain the same reads they are indirect as well. With
`revenue - cost AS margin` beside `revenue`, a reader of the two base columns surely used `margin`, and maybe `revenue`.
"""

from __future__ import annotations

from collections import defaultdict

from lineage.database import Row, Transaction

# The top bits of a key are its node's type: 0 is a dataset, 1 a derivation and 9 a column.
_VIEWS = "SELECT node FROM graph_nodes WHERE node >> 59 = 0 AND tenant = '' AND kind = 'view'"
_EVIDENCE = ("tenant", "day", "runs", "row_count", "failures", "last_run", "earlier", "since", "past")
_READERS = f"SELECT dst, {', '.join(_EVIDENCE)} FROM graph_edges WHERE src = ? AND tenant <> '' AND made = 1"
_COLUMN_INPUTS = """
SELECT dst, src, tenant, carries, shapes_rows FROM graph_edges WHERE dst IN ? AND src >> 59 = 9 AND made = 1
"""
_COLUMNS = ("dst", "src", "carries", "shapes_rows", "made", "transformation", "stated", *_EVIDENCE)
_PAGE = 2000

_Inputs = dict[int, tuple[int, int]]  # by column: whether it carries a value, and whether it shapes rows


def apply(tx: Transaction) -> None:
    for view in tx.column(_VIEWS):
        columns = tx.column("SELECT node FROM graph_nodes WHERE dataset = ? AND node >> 59 = 9 AND tenant = ''", view)
        defined = _inputs(tx, columns)
        bases = {column: set(defined[column, ""]) for column in columns}
        readers = tx.rows(_READERS, view)
        for start in range(0, len(readers), _PAGE):
            tx.load(
                "graph_edges", _COLUMNS, _edges(tx, bases, readers[start : start + _PAGE]), "ON CONFLICT DO NOTHING"
            )


def _edges(tx: Transaction, bases: dict[int, set[int]], readers: list[Row]) -> list[Row]:
    read, edges = _inputs(tx, [reader for reader, *_ in readers]), []
    for reader, *evidence in readers:
        tenant = evidence[0]
        inputs = read[reader, tenant]
        for column, is_sure in _explaining(bases, inputs).items():
            carries = int(is_sure and all(inputs[base][0] for base in bases[column]))
            shapes_rows = int(not carries or any(inputs[base][1] for base in bases[column]))
            edges.append((reader, column, carries, shapes_rows, 1, "", 0, *evidence))
        if reader >> 59 == 1:
            written = tx.column("SELECT dst FROM graph_edges WHERE src = ? AND dst >> 59 = 9", reader)
            flows = _inputs(tx, written)
            for target in written:
                sure = [column for column, is_sure in _explaining(bases, flows[target, tenant]).items() if is_sure]
                edges += [(target, column, 1, 0, 1, "", 0, *evidence) for column in sure]
    return edges


def _explaining(bases: dict[int, set[int]], read: _Inputs) -> dict[int, bool]:
    """The view's columns that may have been used, each with whether it alone accounts for one of the reads."""
    possible = {column: needs for column, needs in bases.items() if needs <= read.keys()}
    return {
        column: bool(needs.difference(*(other for key, other in possible.items() if key != column)))
        for column, needs in possible.items()
    }


def _inputs(tx: Transaction, nodes: list[int]) -> dict[tuple[int, str], _Inputs]:
    """By node and tenant."""
    found: dict[tuple[int, str], _Inputs] = defaultdict(dict)
    for node, column, tenant, carries, shapes_rows in tx.rows(_COLUMN_INPUTS, nodes):
        found[node, tenant][column] = carries, shapes_rows
    return found
