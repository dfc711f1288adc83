"""Moves the graph's rows from one name to another.

A statement knows a table only by its name. After `ALTER TABLE log RENAME TO log_2025`, the lineage is under the new
name, but `SELECT level FROM log` will read whatever is called `log` next, however and whenever that comes about. So a
copy of each statement's edges stays under the old keys. Nothing shows those until a node has such a key again.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from lineage.database import Transaction, clean
from lineage.graph.rows import CATALOG, CREATES, NAME_REUSED, NEVER, EdgeRow, NodeRow, Run, fold
from lineage.graph.words import Field
from lineage.store.graph import gap_log, read_sets, word_index
from lineage.store.graph.keys import dataset_key, key_of, type_at
from lineage.store.graph.tables import put_edges, put_nodes
from lineage.store.graph.word_index import WordRow
from lineage_client.graph.ids import name_of

# A view is not among the readers: it follows its table through a rename, and its definition says where that is.
_TAKE_READERS = (
    "DELETE FROM graph_edges WHERE src IN ? AND dst NOT IN ? AND tenant NOT IN ? AND last_run < ? RETURNING *"
)


def move_dataset(tx: Transaction, old: str, new: str) -> None:
    strangers = strangers_to(tx, old)
    move_nodes(tx, {row.node: renamed(row, old, new) for row in rows_of(tx, old)}, new, strangers)
    move_questions(tx, old, new, strangers)
    index_names(tx, old)
    index_names(tx, new)


def move_nodes(tx: Transaction, ids: Mapping[int, str], dataset: str, strangers: list[str]) -> None:
    """Give nodes new ids, merging them with any that have those ids already."""
    keys = {old: key_of(new) for old, new in ids.items()}
    read_sets.dissolve(tx, ids)
    delete, where = "DELETE FROM graph_{} WHERE {} IN ? AND tenant NOT IN ? RETURNING *", (list(ids), strangers)
    nodes = [NodeRow(*row) for row in tx.rows(delete.format("nodes", "node"), *where)]
    put_nodes(tx, (_as(row, ids[row.node], dataset) for row in nodes))
    edges = [EdgeRow(*row) for end in ("src", "dst") for row in tx.rows(delete.format("edges", end), *where)]
    _put_moved(tx, edges, keys)
    put_edges(tx, (edge for edge in edges if _stays_with_the_name(edge)))
    gap_log.move(tx, keys, strangers)


def move_readers(
    tx: Transaction,
    ids: Mapping[int, str],
    dataset: str,
    *,
    until: int,
    apart_from: Collection[int],
    strangers: list[str],
) -> None:
    """Move only the edges to what last read these nodes no later than `until`. The nodes themselves stay."""
    read_sets.dissolve(tx, ids)
    taken = tx.rows(_TAKE_READERS, list(ids), list(apart_from), [*strangers, CATALOG], Run.lower_bound(until + 1))
    edges = [EdgeRow(*row) for row in taken]
    _put_moved(tx, edges, {old: key_of(new) for old, new in ids.items()})
    # A tenant sees an edge only with both of its ends.
    used = {(edge.src, edge.tenant) for edge in edges if edge.made}
    rows = map(NodeRow._make, tx.rows("SELECT * FROM graph_nodes WHERE node IN ?", list(ids)))
    readers = (row._replace(last_run="", reads=0, writes=0) for row in rows if (row.node, row.tenant) in used)
    put_nodes(tx, (_as(row, ids[row.node], dataset) for row in readers))


def move_questions(tx: Transaction, old: str, new: str, strangers: list[str]) -> None:
    delete = "DELETE FROM graph_words WHERE dataset = ? AND field = ? AND tenant NOT IN ? RETURNING *"
    rows = tx.rows(delete, dataset_key(old), int(Field.QUESTIONS), strangers)
    word_index.put_words(tx, (WordRow(*row)._replace(dataset=dataset_key(new)) for row in rows))


def index_names(tx: Transaction, dataset: str) -> None:
    word_index.remove_names(tx, [dataset_key(dataset)])
    rows = rows_of(tx, dataset)
    if not any(row.is_partition for row in rows):
        word_index.put_words(tx, word_index.of_nodes(rows))


def strangers_to(tx: Transaction, dataset: str) -> list[str]:
    """The tenants whose rows under this name are of an earlier table."""
    return tx.column(f"SELECT tenant FROM graph_nodes WHERE node = ? AND dropped = {NAME_REUSED}", dataset_key(dataset))


def rows_of(tx: Transaction, dataset: str) -> list[NodeRow]:
    return [NodeRow(*row) for row in tx.rows("SELECT * FROM graph_nodes WHERE dataset = ?", dataset_key(dataset))]


def renamed(row: NodeRow, old: str, new: str) -> str:
    return f"{type_at(row.node)}:{new}{row.name[len(old) :]}"


def _stays_with_the_name(edge: EdgeRow) -> bool:
    is_of_statement = "query" in (type_at(edge.src), type_at(edge.dst))
    return is_of_statement and edge.since < NEVER and edge.transformation != CREATES


def _put_moved(tx: Transaction, edges: Sequence[EdgeRow], keys: Mapping[int, int]) -> None:
    moved = (edge.moved(keys.get(edge.src, edge.src), keys.get(edge.dst, edge.dst)) for edge in edges)
    put_edges(tx, (edge for edge in moved if edge.src != edge.dst))
    # A query's edges are written once. If its text runs again, it reads whatever has the old name then.
    queries = {key for edge in edges for key in (edge.src, edge.dst) if type_at(key) == "query"}
    tx.run("UPDATE graph_nodes SET dropped = 1 WHERE node IN ?", queries)


def _as(row: NodeRow, node: str, dataset: str) -> NodeRow:
    name = clean(name_of(node))
    return row._replace(node=key_of(node), name=name, folded=fold(name, row.detail), dataset=dataset_key(dataset))
