"""Which tables are partitions or inheritance children of which, and when. Such tables share rows with their parents."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from lineage.database import Transaction, clean
from lineage.model.execution import Definition
from lineage.store.former_names import table_key

FOR_EVER = 2**63 - 1

Side = Literal["child", "parent"]


class Link(NamedTuple):
    child: str
    parent: str
    is_partition: int
    since: int = 0
    until: int = FOR_EVER
    bypassed: int = 0  # see `versions.relatives`

    def end(self, side: Side) -> str:
        return self.child if side == "child" else self.parent


def by_key(tx: Transaction, side: Side, keys: Collection[int]) -> list[Link]:
    """Every link, past or present, whose child or parent has one of these own names."""
    rows = tx.rows(f"SELECT {', '.join(Link._fields)} FROM inheritance WHERE {side}_key IN ?", set(keys))
    return [Link(*row) for row in rows]


class Inheritance:
    """The links as one store transaction sees them. Each table's are read once."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._loaded: dict[Side, dict[str, list[Link]]] = {"child": {}, "parent": {}}

    def load(self, side: Side, datasets: Iterable[str]) -> None:
        loaded = self._loaded[side]
        missing: dict[str, list[Link]] = {dataset: [] for dataset in datasets if dataset not in loaded}
        for link in by_key(self._tx, side, [*map(table_key, missing)]) if missing else ():
            missing.get(link.end(side), []).append(link)
        loaded.update(missing)

    def links(self, side: Side, dataset: str, at: int = FOR_EVER - 1) -> list[Link]:
        """Those in which the dataset is the child, or the parent. By default, those that hold now."""
        self.load(side, [dataset])
        return [link for link in self._loaded[side][dataset] if link.since <= at < link.until]

    def chain(self, side: Side, dataset: str, at: int = FOR_EVER - 1) -> list[Link]:
        """From a child, the links up to all of its ancestors. From a parent, those down to all of its descendants."""
        far: Side = "parent" if side == "child" else "child"
        found: list[Link] = []
        level, seen = {dataset}, {dataset}
        while level:
            self.load(side, level)
            links = [link for each in sorted(level) for link in self.links(side, each, at)]
            found += links
            level = {link.end(far) for link in links} - seen
            seen |= level
        return found

    def open(self, link: Link) -> None:
        self._tx.run(
            "INSERT INTO inheritance VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(table_key(link.child), table_key(link.parent), *link),
        )
        self._forget(link)

    def update(self, links: Sequence[Link], **values: int) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        self._tx.many(
            f"UPDATE inheritance SET {columns} WHERE child_key = ? AND child = ? AND parent = ? AND until = ?",
            [(*values.values(), table_key(link.child), link.child, link.parent, link.until) for link in links],
        )
        for link in links:
            self._forget(link)

    def define(self, definitions: Sequence[Definition], at: int) -> None:
        """Follow what the catalog says, for links that were made or ended without the gateway."""
        self.load("child", [clean(each.dataset) for each in definitions])
        for definition in definitions:
            child = clean(definition.dataset)
            parents = set() if definition.dropped else set(map(clean, definition.parents))
            present = self.links("child", child)
            ended = {link.parent: link.until for link in sorted(self._loaded["child"][child], key=lambda x: x.until)}
            self.update([link for link in present if link.parent not in parents], until=at)
            for parent in parents - {link.parent for link in present}:
                self.open(Link(child, parent, int(definition.is_partition), since=ended.get(parent, 0)))

    def _forget(self, link: Link) -> None:
        self._loaded["child"].pop(link.child, None)
        self._loaded["parent"].pop(link.parent, None)
