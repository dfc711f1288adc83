"""Makes the flows of a version 1 store from its graph, so that an audit finds the reads of copies made before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from lineage.database import Transaction
from lineage.store.schema.version_2.frozen import dotted, encode, ident, pack, split_dotted

_NEVER, _FOR_EVER = 2**62, 2**63 - 1
_TIME_DIGITS = 17
# The top bits of a key are its node's type: 0 is a dataset, and 9 a column.
_COLUMN_NAMES = "SELECT node, min(name) FROM graph_nodes WHERE node >> 59 = 9 GROUP BY node"
_VIEWS = "SELECT name FROM graph_nodes WHERE node >> 59 = 0 AND kind = 'view'"
_EDGES = """
SELECT src, dst, tenant, since, past, last_run FROM graph_edges
WHERE src >> 59 = 9 AND dst >> 59 = 9 AND made = 1 AND carries = 1 AND partition_step = 0
"""
_RENAMES = "SELECT old_dataset, new_dataset, old_column, new_column, first_at, last_at FROM former_names"
_COLUMNS = ("id", "source_key", "target_key", "owner_key", "kind", "source", "target", "pairs", "owner", "periods")

_Flow = tuple[str, str, str, bytes, str]  # its kind, source, target, pairs and owner
_Period = tuple[int, int]


def apply(tx: Transaction) -> None:
    flows: dict[_Flow, list[_Period]] = defaultdict(list)
    for flow, period in (*_of_edges(tx), *_of_renames(tx)):
        flows[flow].append(period)
    rows = [
        (
            ident(kind, source, target, pairs.decode(), owner),
            *(ident(source), ident(target), ident(owner) if owner else 0, kind, source, target, pairs, owner),
            pack([at for period in sorted(set(periods)) for at in period]),
        )
        for (kind, source, target, pairs, owner), periods in flows.items()
    ]
    tx.load("column_flows", _COLUMNS, rows)


def _of_edges(tx: Transaction) -> Iterator[tuple[_Flow, _Period]]:
    names, views = tx.mapping(_COLUMN_NAMES), set(tx.column(_VIEWS))
    for src, dst, tenant, since, past, last_run in tx.rows(_EDGES):
        if src not in names or dst not in names:
            continue
        (*source, read), (*target, written) = split_dotted(names[src]), split_dotted(names[dst])
        ends = dotted(*source), dotted(*target), encode([(read, written, ())])
        times = [int(past[start : start + _TIME_DIGITS]) for start in range(0, len(past), _TIME_DIGITS)]
        for period in zip(times[1::2], times[::2], strict=True):
            yield ("passing", *ends, ""), period
        if since < _NEVER and tenant == "":
            yield ("view" if ends[1] in views else "defined", *ends, ends[1]), (since, _FOR_EVER)
        elif since < _NEVER:
            yield ("copy", *ends, ""), (since, max(since + 1, int(last_run[:_TIME_DIGITS] or 0)))


def _of_renames(tx: Transaction) -> Iterator[tuple[_Flow, _Period]]:
    """The graph has a copy under its latest name alone, so until a rename the earlier name shows the same values."""
    for old, new, old_column, new_column, first, last in tx.rows(_RENAMES):
        forth, back = ([(old_column, new_column, ())], [(new_column, old_column, ())]) if old_column else ([], [])
        yield ("rename", old, new, encode(forth), ""), (first - 1, last)
        yield ("view", new, old, encode(back), ""), (0, last)
