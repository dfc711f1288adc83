"""Writes rows to the graph's tables.

Writing a row that exists merges the two by sums and maxima. So neither the order of batches nor the gateway that wrote
them matters, and a rename can move rows by writing them again under their new keys.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable
from operator import itemgetter

from lineage.database import Row, Transaction, clean
from lineage.graph.footprint import Footprint
from lineage.graph.rows import CATALOG, EVIDENCE_DAYS, NEVER, EdgeRow, NodeRow, fold
from lineage.store.graph.keys import HASH_BITS, TYPE_NUMBERS, dataset_key, key_of, type_at
from lineage.store.texts import table as texts
from lineage_client.graph.ids import name_of

HOLDS = f"since < {NEVER}"
# A key or a policy alone does not make a column or a partition one that is in use.
NOT_OF_DEFINITION = " AND ".join(f"{end} >> {HASH_BITS} <> {TYPE_NUMBERS['definition']}" for end in ("src", "dst"))
# An edge's current counts, as an entry of `earlier`.
LAST_DAY = (
    "'[' || "
    + " || ',' || ".join(f"graph_edges.{name}" for name in ("day", "runs", "row_count", "failures"))
    + " || '],'"
)
JOIN_TEXTS = {"sqlite": "group_concat", "postgres": "string_agg"}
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
        "greatest({}, {})": "folded kind detail verdict seen last_run created position expression is_partition",
        "least({}, {})": "dropped",
        "{} + {}": "reads writes",
    },
)
_NEW_DAY = "excluded.day > graph_edges.day"
# A row that holds says what the edge does now. What the edge did before it last ended no longer counts.
_LIVE_ROW_WINS = f"""CASE WHEN (graph_edges.since < {NEVER}) = (excluded.since < {NEVER}) THEN greatest({{0}}, {{1}})
    WHEN excluded.since < {NEVER} THEN {{1}} ELSE {{0}} END"""
_MERGE_EDGE = _merging(
    "graph_edges",
    "dst, src, tenant",
    {
        "greatest({}, {})": "day made last_run partition_step",
        "least({}, {})": "since",
        "greatest({0}, {1}) || least({0}, {1})": "past",
        _LIVE_ROW_WINS: "carries shapes_rows transformation stated",
        f"CASE WHEN {_NEW_DAY} THEN 0 ELSE {{}} END + {{}}": "runs row_count failures",
        f"substr(CASE WHEN {_NEW_DAY} THEN {LAST_DAY} ELSE '' END || {{1}} || {{0}}, 1, {_EARLIER_LENGTH})": "earlier",
    },
)


def put_nodes(tx: Transaction, rows: Iterable[NodeRow], known: Container[tuple[int, str]] = ()) -> None:
    """`known` has keys and tenants of rows whose texts the store is known to have."""
    _load_nodes(tx, list(rows), _MERGE_NODE, known)


def put_missing_nodes(tx: Transaction, rows: Iterable[NodeRow]) -> None:
    """For nodes that something only names, which must not bring a dropped one back."""
    _load_nodes(tx, list(rows), "ON CONFLICT DO NOTHING", ())


def _load_nodes(tx: Transaction, rows: list[NodeRow], conflict: str, known: Container[tuple[int, str]]) -> None:
    stored = [(*row[:2], "", "", *row[4:]) if type_at(row.node) == "question" else row for row in rows]  # see `texts`
    tx.load("graph_nodes", NodeRow._fields, sorted(stored, key=itemgetter(0)), conflict)
    texts.add_nodes(tx, (row for row in rows if (row.node, row.tenant) not in known))


def put_edges(tx: Transaction, rows: Iterable[Row]) -> None:
    """Each row has the fields of an EdgeRow."""
    tx.load("graph_edges", EdgeRow._fields, sorted(rows), _MERGE_EDGE)  # by key, and then by day


def node_row(node: str, tenant: str, dataset: str | None, kind: str = "", detail: str = "") -> NodeRow:
    name, kind, detail = clean(name_of(node)), clean(kind), clean(detail)
    key = key_of(node)
    owner = key if type_at(key) == "routine" else None if dataset is None else dataset_key(dataset)
    return NodeRow(key, tenant, name, fold(name, "" if owner is None else detail), owner, kind, detail)


def defined_nodes(touched: Footprint) -> list[NodeRow]:
    return [node_row(node, CATALOG, *facts) for node, facts in touched.nodes.items()]


def defined_edges(touched: Footprint, at: int) -> list[EdgeRow]:
    return [
        EdgeRow(key_of(dst), key_of(src), CATALOG, since=at)._replace(**role._asdict())
        for (src, dst), role in touched.edges.items()
    ]


def keys_in(tx: Transaction, datasets: Collection[int], *node_types: str) -> list[int]:
    """The keys of these datasets and of their columns and derivations, or only those of some types."""
    keys = tx.column("SELECT DISTINCT node FROM graph_nodes WHERE dataset IN ?", list(datasets)) if datasets else []
    return [key for key in keys if not node_types or type_at(key) in node_types]
