"""The names that tables and columns have had, so that a filter also finds the statements from before a rename."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from lineage.database import Transaction, ident
from lineage.model.execution import DatasetChange, Execution
from lineage.model.filters import Name
from lineage.model.names import split_dotted

_SAVE = """
INSERT INTO former_names VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
SET first_at = least(former_names.first_at, excluded.first_at),
    last_at = greatest(former_names.last_at, excluded.last_at)
"""


class Rename(NamedTuple):
    """Of a table if the columns are empty. A job may repeat a rename, so it has a first and a last time."""

    old_dataset: str
    new_dataset: str
    old_column: str
    new_column: str
    first_at: int
    last_at: int


def name_key(name: str) -> int:
    return ident(name.casefold())


def table_key(dataset: str) -> int:
    return name_key(split_dotted(dataset)[-1])


def is_named(dataset: str, table: Sequence[str]) -> bool:
    """Whether `table` is an ending of the dataset's name, in any letter case."""
    parts = split_dotted(dataset.casefold())
    return parts[max(len(parts) - len(table), 0) :] == [part.casefold() for part in table]


def save(tx: Transaction, executions: Iterable[Execution]) -> None:
    rows = [
        _row(change, each.settled)
        for each in executions
        if each.shape.changes and each.settled and each.status == "ok" and each.transaction == "committed"
        for change in each.shape.changes
        if change.action in ("rename", "rename_column")
    ]
    tx.many(_SAVE, rows)


def _row(change: DatasetChange, at: int) -> tuple[int | str, ...]:
    to = change.to or ""
    if change.column is None:
        names, keys = (change.dataset, to, "", ""), (table_key(change.dataset), table_key(to))
    else:
        names, keys = (change.dataset, change.dataset, change.column, to), (name_key(change.column), name_key(to))
    return ident(*names), *keys, *names, at, at


def renames(tx: Transaction, side: Literal["old", "new"], names: Iterable[Name]) -> list[Rename]:
    """Those that may be from, or to, one of these names: they have its column's name or its table's own."""
    keys = {name_key(part) for name in names for part in (*name.table[-1:], name.column) if part}
    sql = f"SELECT {', '.join(Rename._fields)} FROM former_names WHERE {side}_key IN ?"
    return [Rename(*row) for row in tx.rows(sql, keys)]


def before(rename: Rename, name: Name) -> Name | None:
    """What `name` was called before this rename, or None if the rename was of something else."""
    if not is_named(rename.new_dataset, name.table):
        return None
    if not rename.new_column:
        return Name(tuple(split_dotted(rename.old_dataset)), name.column) if name.table else None
    if rename.new_column.casefold() == (name.column or "").casefold():
        return Name(tuple(split_dotted(rename.old_dataset)), rename.old_column)
    return None


def _reversed(rename: Rename) -> Rename:
    old_dataset, new_dataset, old_column, new_column, first_at, last_at = rename
    return Rename(new_dataset, old_dataset, new_column, old_column, first_at, last_at)


def later_names(tx: Transaction, name: Name) -> list[Name]:
    """What this table or column has been renamed to, unless it has since been renamed back."""
    returns = {_reversed(rename)[:4]: rename.last_at for rename in renames(tx, "new", [name])}
    lasting = (rename for rename in renames(tx, "old", [name]) if rename.last_at >= returns.get(rename[:4], 0))
    backwards = map(_reversed, lasting)
    return [later for rename in backwards if (later := before(rename, name))]


def names_since(tx: Transaction, name: Name, since: int) -> set[Name]:
    """Every name that a table or a column has had from this time on, through any number of renames."""
    got_at, waiting = {name: since}, [name]
    for earlier in waiting:
        for rename in renames(tx, "old", [earlier]):
            later, at = before(_reversed(rename), earlier), max(got_at[earlier], rename.first_at)
            if later and rename.last_at >= at and (later not in got_at or at < got_at[later]):
                got_at[later] = at
                waiting.append(later)
    return set(got_at)


def all_renames(tx: Transaction) -> list[Rename]:
    """In the order in which they were last made."""
    return [Rename(*row) for row in tx.rows(f"SELECT {', '.join(Rename._fields)} FROM former_names ORDER BY last_at")]
