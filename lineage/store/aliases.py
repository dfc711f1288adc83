"""The other names under which a statement may have reached a table or column, and when each of them held.

    SELECT email FROM people_2025;              -- a partition of people
    ALTER TABLE people RENAME email TO mail;

That read was of what is now `people.mail`, so a filter by that name has the alias `people_2025.email` until the rename.
A partition is never an alias of its siblings: from a name we go only up, or only down.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lineage.database import Transaction
from lineage.model.filters import Name
from lineage.model.names import split_dotted
from lineage.store import former_names, inheritance
from lineage.store.former_names import is_named, name_key, table_key
from lineage.store.inheritance import FOR_EVER, Side


class Alias(NamedTuple):
    name: Name
    since: int = 0
    until: int = FOR_EVER
    sides: tuple[Side, ...] = ("child", "parent")  # as which end of a link it may be followed further


def aliases(tx: Transaction, names: Iterable[Name]) -> list[Alias]:
    """The names themselves, and all of their aliases."""
    found: dict[Name, list[Alias]] = defaultdict(list)
    level = [Alias(name) for name in names]
    while level:
        new = []
        for alias in level:
            if not any(_covers(known, alias) for known in found[alias.name]):
                found[alias.name].append(alias)
                new.append(alias)
        level = [*_former(tx, new), *_related(tx, new, "child"), *_related(tx, new, "parent")] if new else []
    return [alias for same_name in found.values() for alias in same_name]


def _covers(known: Alias, alias: Alias) -> bool:
    return known.since <= alias.since and alias.until <= known.until and set(alias.sides) <= set(known.sides)


def _former(tx: Transaction, level: Sequence[Alias]) -> Iterator[Alias]:
    by_table = defaultdict(list)
    for rename in former_names.renames(tx, "new", [alias.name for alias in level]):
        by_table[table_key(rename.new_dataset)].append(rename)
    for alias in level:
        table = alias.name.table
        for rename in by_table[name_key(table[-1])] if table else (one for some in by_table.values() for one in some):
            if alias.since <= rename.last_at and rename.first_at <= alias.until:
                name = former_names.before(rename, alias.name)
                yield from [alias._replace(name=name, until=min(alias.until, rename.last_at))] if name else ()


def _related(tx: Transaction, level: Sequence[Alias], side: Side) -> Iterator[Alias]:
    by_table = defaultdict(list)
    for alias in level:
        if alias.name.table and side in alias.sides:
            by_table[name_key(alias.name.table[-1])].append(alias)
    for link in inheritance.by_key(tx, side, by_table):
        near, far = (link.child, link.parent) if side == "child" else (link.parent, link.child)
        for alias in by_table[table_key(near)]:
            since, until = max(alias.since, link.since), min(alias.until, link.until)
            if since <= until and is_named(near, alias.name.table):
                yield Alias(Name(tuple(split_dotted(far)), alias.name.column), since, until, (side,))
