"""Applies DDL to the names in the graph, for every tenant: they all use the one table.

A rename moves a table's rows to its new name. That alone would spoil a swap (`final` to `backup`, `new` to `final`,
drop `backup`), whose readers know the table only as `final`. So a rename is remembered for a day. When another table
takes the former name, the readers go back to it; when the table set aside is dropped, so does all the rest. The readers
of a column go back likewise.

A name that one tenant drops and another takes is a new table. Those who used only the old one learn nothing of it.
"""

from __future__ import annotations

from typing import NamedTuple

from lineage.database import Transaction
from lineage.graph.ids import column_id
from lineage.graph.rows import CATALOG, DAY, DROPPED_IT, NAME_REUSED, Run
from lineage.model import dbt
from lineage.model.execution import DatasetChange
from lineage.store.graph import definitions, endings, moving, table_logic
from lineage.store.graph.keys import dataset_key, key_of, key_range, type_at
from lineage.store.graph.tables import HOLDS, keys_in

_STATEMENTS = f"SELECT dst FROM graph_edges WHERE src = ? AND dst BETWEEN ? AND ? AND last_run < ? AND {HOLDS}"
_TABLE_OF_COLUMN = """SELECT name FROM graph_nodes
WHERE node IN (SELECT dataset FROM graph_nodes WHERE node = ? AND dropped = 0) LIMIT 1"""
_IS_READ = f"""SELECT 1 FROM graph_edges CROSS JOIN graph_nodes reader
WHERE src = ? AND dst BETWEEN ? AND ? AND {HOLDS} AND reader.node = dst AND reader.kind <> 'write' LIMIT 1"""


class _Rename(NamedTuple):
    """A row of `graph_renames`. A table goes by its name there, and a column by its node's id."""

    name: str
    former: str
    at: int


def apply(tx: Transaction, change: DatasetChange, tenant: str, at: int) -> None:
    dataset = change.dataset
    if change.action == "rename" and change.to:
        _rename(tx, dataset, change.to, tenant, at)
    elif dbt.is_temporary_name(dataset):
        return
    elif change.action == "create":
        _create(tx, dataset, tenant, at)
    elif change.action == "drop":
        _drop(tx, dataset, tenant, at)
    elif change.action == "drop_column" and change.column:
        tx.run("UPDATE graph_nodes SET dropped = 1 WHERE node = ?", column := key_of(column_id(dataset, change.column)))
        endings.drop_columns(tx, dataset_key(dataset), [column], at)
    elif change.action == "rename_column" and change.column and change.to:
        _rename_column(tx, dataset, column_id(dataset, change.column), column_id(dataset, change.to), at)


def return_readers_of_columns(tx: Transaction, at: int) -> None:
    """Where a column was renamed and its table has one of the former name again, the readers go back to that.

    `ADD COLUMN` shows only in the table's next definition, so this looks at every rename that is remembered.
    """
    sql = "SELECT name, former, at FROM graph_renames WHERE name LIKE ? AND at >= ?"
    for rename in map(_Rename._make, tx.rows(sql, "column:%", at - DAY)):
        column, former = key_of(rename.name), key_of(rename.former)
        if not (dataset := tx.value(_TABLE_OF_COLUMN, former)):
            continue
        tx.run("DELETE FROM graph_renames WHERE name = ?", rename.name)
        if _was_read_only_as(tx, column, former, rename.at):
            own, strangers = keys_in(tx, [dataset_key(dataset)]), moving.strangers_to(tx, dataset)
            ids = {column: rename.former}
            moving.move_readers(tx, ids, dataset, until=rename.at, apart_from=own, strangers=strangers)


def _rename_column(tx: Transaction, dataset: str, old: str, new: str, at: int) -> None:
    is_passing = _forget_renames(tx, old, new, at) is not None
    if not (is_passing or _set_aside_from(tx, new, at)):
        tx.run("INSERT INTO graph_renames VALUES (?, ?, ?)", new, old, at)
    moving.move_nodes(tx, {key_of(old): new}, dataset, moving.strangers_to(tx, dataset))
    return_readers_of_columns(tx, at)
    moving.index_names(tx, dataset)


def _rename(tx: Transaction, old: str, new: str, tenant: str, at: int) -> None:
    if dbt.is_swap_step(old, new):
        if dbt.swaps_in(old, new):
            _finish_dbt_model(tx, new, tenant)
        return
    old, new = dbt.model_name(old), dbt.model_name(new)
    # In `a` to `spare`, `b` to `a`, `spare` to `b`, no reader knows the name `spare`, so none must go back to it.
    earlier = _forget_renames(tx, old, new, at)
    is_passing = earlier is not None and (earlier.former == new or not _statements_on(tx, dataset_key(old), at))
    if aside := _set_aside_from(tx, new, at):
        _return_readers(tx, aside, successor=old)
    elif not is_passing:
        tx.run("INSERT INTO graph_renames VALUES (?, ?, ?)", new, old, at)
    endings.replace_contents(tx, dataset_key(new), at, built_from=[dataset_key(old)])
    if any(row.tenant == CATALOG for row in moving.rows_of(tx, old)):
        definitions.forget(tx, [dataset_key(new)], at)
    moving.move_dataset(tx, old, new)
    _revive(tx, new, tenant, 0)


def _create(tx: Transaction, dataset: str, tenant: str, at: int) -> None:
    """When `log` has been renamed to `log_2025`, its readers go back to a new `log` that one of its users makes."""
    aside = _set_aside_from(tx, dataset, at)
    if (
        aside
        and _is_a_user(tx, aside.name, tenant)
        and (_was_read_only_as(tx, dataset_key(aside.name), dataset_key(dataset), aside.at))
    ):
        _return_readers(tx, aside, successor=dataset)
    _revive(tx, dataset, tenant, at)


def _drop(tx: Transaction, dataset: str, tenant: str, at: int) -> None:
    key = dataset_key(dataset)
    tx.run("UPDATE graph_nodes SET dropped = 1 WHERE dataset = ? AND dropped = 0", key)
    tx.run(f"UPDATE graph_nodes SET dropped = {DROPPED_IT} WHERE node = ? AND tenant = ?", key, tenant)
    endings.drop_dataset(tx, key, at)
    table_logic.drop(tx, dataset, at)
    rename = _forget_renames(tx, dataset, dataset, at)
    if rename is None or tx.row(_IS_READ, key, *key_range("query")):
        return  # A table that is read by this name was not merely set aside.
    if tx.row("SELECT 1 FROM graph_nodes WHERE node = ? AND dropped = 0", dataset_key(rename.former)):
        endings.replace_contents(tx, key, at, built_from=[dataset_key(rename.former)])
        definitions.forget(tx, [key], at)
        moving.move_dataset(tx, dataset, rename.former)


def _return_readers(tx: Transaction, aside: _Rename, successor: str) -> None:
    """Give what read the table that was set aside back to its former name, which `successor` now takes.

    The successor is no such reader, even if it was built from that table: the two may only be trading names. Nor are
    the tables that were set aside with it, when a whole schema is swapped.
    """
    rows, strangers = moving.rows_of(tx, aside.name), moving.strangers_to(tx, aside.name)
    together = tx.column("SELECT name FROM graph_renames WHERE at = ?", aside.at)
    own = keys_in(tx, [dataset_key(dataset) for dataset in (successor, *together)])
    read = (row for row in rows if type_at(row.node) in ("dataset", "column"))
    ids = {row.node: moving.renamed(row, aside.name, aside.former) for row in read}
    moving.move_readers(tx, ids, aside.former, until=aside.at, apart_from=own, strangers=strangers)
    moving.move_questions(tx, aside.name, aside.former, strangers)


def _forget_renames(tx: Transaction, old: str, new: str, at: int) -> _Rename | None:
    """Forget the renames that gave these names, and those that are too old. Gives the one that gave `old`."""
    tx.run("DELETE FROM graph_renames WHERE at <= ?", at - DAY)
    rows = tx.rows("DELETE FROM graph_renames WHERE name IN ? RETURNING name, former, at", [old, new])
    return next((rename for rename in map(_Rename._make, rows) if rename.name == old), None)


def _set_aside_from(tx: Transaction, name: str, at: int) -> _Rename | None:
    sql = "SELECT name, former, at FROM graph_renames WHERE former = ? AND at > ? ORDER BY at DESC LIMIT 1"
    row = tx.row(sql, name, at - DAY)
    return _Rename._make(row) if row else None


def _was_read_only_as(tx: Transaction, node: int, former: int, until: int) -> bool:
    """Not so after `DROP TABLE m` and `next` to `m`: the readers of `m` must stay when another `next` is made."""
    return _statements_on(tx, node, until) <= _statements_on(tx, former, until)


def _statements_on(tx: Transaction, node: int, until: int) -> set[int]:
    return set(tx.column(_STATEMENTS, node, *key_range("query"), Run.lower_bound(until + 1)))


def _is_a_user(tx: Transaction, dataset: str, tenant: str) -> bool:
    return bool(tx.row("SELECT 1 FROM graph_nodes WHERE node = ? AND tenant = ?", dataset_key(dataset), tenant))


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
