"""Applies DDL to the names in the graph, for every tenant: they all use the one table.

A rename moves a table's rows to its new name. That alone would spoil a swap (`final` to `backup`, `new` to `final`,
drop `backup`), whose readers know the table only as `final`. So a rename is remembered for a day. When another table
is renamed into the former name, the readers go back to it; when the table set aside is dropped, so does all the rest.

A name that one tenant drops and another takes is a new table. Those who used only the old one learn nothing of it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lineage.database import Transaction, clean
from lineage.graph.ids import column_id
from lineage.graph.rows import CATALOG, DAY, DROPPED_IT, NAME_REUSED, EdgeRow, NodeRow, Run, fold
from lineage.graph.words import Field
from lineage.model import dbt
from lineage.model.execution import DatasetChange
from lineage.store.graph import definitions, endings, gap_log, word_index
from lineage.store.graph.keys import dataset_key, key_of, type_at
from lineage.store.graph.tables import keys_in, put_edges, put_nodes
from lineage.store.graph.word_index import WordRow
from lineage_client.graph.ids import name_of

_RENAMED_TOGETHER = "SELECT name FROM graph_renames WHERE at = (SELECT at FROM graph_renames WHERE name = ?)"
_TAKE_READERS = """
DELETE FROM graph_edges WHERE src IN ? AND dst NOT IN ? AND tenant NOT IN ? AND partition_step = 0 RETURNING *
"""


def apply(tx: Transaction, change: DatasetChange, tenant: str, at: int) -> None:
    dataset = change.dataset
    if change.action == "rename" and change.to:
        _rename(tx, dataset, change.to, tenant, at)
    elif dbt.is_temporary_name(dataset):
        return
    elif change.action == "create":
        _revive(tx, dataset, tenant, at)
    elif change.action == "drop":
        _drop(tx, dataset, tenant, at)
    elif change.action == "drop_column" and change.column:
        tx.run("UPDATE graph_nodes SET dropped = 1 WHERE node = ?", column := key_of(column_id(dataset, change.column)))
        endings.drop_columns(tx, dataset_key(dataset), [column], at)
    elif change.action == "rename_column" and change.column and change.to:
        old, new = column_id(dataset, change.column), column_id(dataset, change.to)
        _move(tx, {key_of(old): new}, dataset, _strangers(tx, dataset))
        _index_names(tx, dataset)


def _rename(tx: Transaction, old: str, new: str, tenant: str, at: int) -> None:
    if dbt.is_swap_step(old, new):
        if dbt.swaps_in(old, new):
            _finish_dbt_model(tx, new, tenant)
        return
    old, new = dbt.model_name(old), dbt.model_name(new)
    tx.run("DELETE FROM graph_renames WHERE name IN ? OR at < ?", [old, new], at - DAY)
    aside = tx.value("SELECT name FROM graph_renames WHERE former = ? ORDER BY at DESC LIMIT 1", new)
    if aside is None:
        tx.run("INSERT INTO graph_renames VALUES (?, ?, ?)", new, old, at)
    else:
        _return_readers(tx, aside, new, old)
    endings.replace_contents(tx, dataset_key(new), at, built_from=[dataset_key(old)])
    if any(row.tenant == CATALOG for row in _rows(tx, old)):
        definitions.forget(tx, [dataset_key(new)], at)
    _move_dataset(tx, old, new)
    _revive(tx, new, tenant, 0)


def _finish_dbt_model(tx: Transaction, dataset: str, tenant: str) -> None:
    """Its rows are under the final name already, and its last write was the one that created it."""
    built = Run.unpack(tx.value("SELECT max(last_run) FROM graph_nodes WHERE node = ?", dataset_key(dataset)))
    _revive(tx, dataset, tenant, built.at if built else 0)
    if built:
        endings.keep_only_build(tx, dataset_key(dataset), built.at)


def _revive(tx: Transaction, dataset: str, tenant: str, created: int) -> None:
    key, makers = dataset_key(dataset), [tenant, CATALOG]
    others = "node = ? AND tenant NOT IN ? AND dropped"
    if tx.row(f"SELECT 1 FROM graph_nodes WHERE {others} = {DROPPED_IT}", key, makers):
        tx.run(f"UPDATE graph_nodes SET dropped = {NAME_REUSED} WHERE {others} > 0", key, makers)
    revived = f"node = ? AND (dropped < {NAME_REUSED} OR tenant = ?)"
    tx.run(f"UPDATE graph_nodes SET dropped = 0, created = greatest(created, ?) WHERE {revived}", created, key, tenant)


def _strangers(tx: Transaction, dataset: str) -> list[str]:
    """The tenants whose rows under this name are of an earlier table."""
    return tx.column(f"SELECT tenant FROM graph_nodes WHERE node = ? AND dropped = {NAME_REUSED}", dataset_key(dataset))


def _drop(tx: Transaction, dataset: str, tenant: str, at: int) -> None:
    tx.run("UPDATE graph_nodes SET dropped = 1 WHERE dataset = ? AND dropped = 0", dataset_key(dataset))
    tx.run(f"UPDATE graph_nodes SET dropped = {DROPPED_IT} WHERE node = ? AND tenant = ?", dataset_key(dataset), tenant)
    endings.drop_dataset(tx, dataset_key(dataset), at)
    former, since = tx.row("DELETE FROM graph_renames WHERE name = ? RETURNING former, at", dataset) or ("", 0)
    if at - since < DAY and tx.row("SELECT 1 FROM graph_nodes WHERE node = ? AND dropped = 0", dataset_key(former)):
        endings.replace_contents(tx, dataset_key(dataset), at, built_from=[dataset_key(former)])
        definitions.forget(tx, [dataset_key(dataset)], at)
        _move_dataset(tx, dataset, former)


def _move_dataset(tx: Transaction, old: str, new: str) -> None:
    strangers = _strangers(tx, old)
    _move(tx, {row.node: _renamed(row, old, new) for row in _rows(tx, old)}, new, strangers)
    _move_questions(tx, old, new, strangers)
    _index_names(tx, old)
    _index_names(tx, new)


def _return_readers(tx: Transaction, aside: str, name: str, successor: str) -> None:
    """Give what read the table that was set aside back to its former name, which `successor` now takes.

    The successor is no such reader, even if it was built from that table: the two may only be trading names. Nor are
    the tables that were set aside with it, when a whole schema is swapped.
    """
    rows, strangers = _rows(tx, aside), _strangers(tx, aside)
    together = tx.column(_RENAMED_TOGETHER, aside)
    own = keys_in(tx, [dataset_key(dataset) for dataset in (aside, successor, *together)])
    ids = {row.node: _renamed(row, aside, name) for row in rows if type_at(row.node) != "derivation"}
    edges = [EdgeRow(*row) for row in tx.rows(_TAKE_READERS, list(ids), own, strangers)]
    _put_moved(tx, edges, {old: key_of(new) for old, new in ids.items()})
    # A tenant sees an edge only with both of its ends.
    used = {(edge.src, edge.tenant) for edge in edges if edge.made and edge.tenant != CATALOG}
    readers = (row._replace(last_run="", reads=0, writes=0) for row in rows if (row.node, row.tenant) in used)
    put_nodes(tx, (_as(row, ids[row.node], name) for row in readers))
    _move_questions(tx, aside, name, strangers)


def _move(tx: Transaction, ids: Mapping[int, str], dataset: str, strangers: list[str]) -> None:
    """Give nodes new ids, merging them with any that have those ids already."""
    keys = {old: key_of(new) for old, new in ids.items()}
    delete, where = "DELETE FROM graph_{} WHERE {} IN ? AND tenant NOT IN ? RETURNING *", (list(ids), strangers)
    nodes = [NodeRow(*row) for row in tx.rows(delete.format("nodes", "node"), *where)]
    put_nodes(tx, (_as(row, ids[row.node], dataset) for row in nodes))
    edges = [EdgeRow(*row) for end in ("src", "dst") for row in tx.rows(delete.format("edges", end), *where)]
    _put_moved(tx, edges, keys)
    gap_log.move(tx, keys, strangers)


def _put_moved(tx: Transaction, edges: Sequence[EdgeRow], keys: Mapping[int, int]) -> None:
    moved = (edge.moved(keys.get(edge.src, edge.src), keys.get(edge.dst, edge.dst)) for edge in edges)
    put_edges(tx, (edge for edge in moved if edge.src != edge.dst))
    # A query's edges are written once. If its text runs again, it reads whatever has the old name then.
    queries = {key for edge in edges for key in (edge.src, edge.dst) if type_at(key) == "query"}
    tx.run("UPDATE graph_nodes SET dropped = 1 WHERE node IN ?", queries)


def _move_questions(tx: Transaction, old: str, new: str, strangers: list[str]) -> None:
    delete = "DELETE FROM graph_words WHERE dataset = ? AND field = ? AND tenant NOT IN ? RETURNING *"
    rows = tx.rows(delete, dataset_key(old), int(Field.QUESTIONS), strangers)
    word_index.put_words(tx, (WordRow(*row)._replace(dataset=dataset_key(new)) for row in rows))


def _index_names(tx: Transaction, dataset: str) -> None:
    word_index.remove_names(tx, [dataset_key(dataset)])
    rows = _rows(tx, dataset)
    if not any(row.is_partition for row in rows):
        word_index.put_words(tx, word_index.of_nodes(rows))


def _rows(tx: Transaction, dataset: str) -> list[NodeRow]:
    return [NodeRow(*row) for row in tx.rows("SELECT * FROM graph_nodes WHERE dataset = ?", dataset_key(dataset))]


def _renamed(row: NodeRow, old: str, new: str) -> str:
    return f"{type_at(row.node)}:{new}{row.name[len(old) :]}"


def _as(row: NodeRow, node: str, dataset: str) -> NodeRow:
    name = clean(name_of(node))
    return row._replace(node=key_of(node), name=name, folded=fold(name, row.detail), dataset=dataset_key(dataset))
