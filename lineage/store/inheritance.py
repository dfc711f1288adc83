"""Which tables are partitions or inheritance children of which, and when. Such tables share rows with their parents."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from lineage.database import Transaction, clean
from lineage.model.execution import Batch, Definition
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


def split_definitions(batch: Batch) -> tuple[list[Definition], list[Definition]]:
    """The definitions to apply before the batch's commits, and those to apply after them.

    A definition gives a table's latest state. If a statement of the batch attached or detached that table, the writes
    before it must still meet the earlier state.
    """
    if not batch.definitions:
        return [], []
    changes = [change for execution in (*batch.earlier_ddl, *batch.executions) for change in execution.shape.changes]
    relinked = {each.dataset for each in changes if each.column is None}
    renamed_to = {each.to for each in changes if each.action == "rename"}
    before: list[Definition] = []
    after: list[Definition] = []
    for definition in batch.definitions:
        waits = definition.dataset in relinked or renamed_to.intersection([definition.dataset, *definition.parents])
        (after if waits else before).append(definition)
    return before, after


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

    @property
    def has_no_links(self) -> bool:
        """Whether none of the tables loaded so far has ever had one."""
        return not any(links for loaded in self._loaded.values() for links in loaded.values())

    def links(self, side: Side, dataset: str, at: int = FOR_EVER - 1) -> list[Link]:
        """Those in which the dataset is the child, or the parent. By default, those that hold now."""
        return [link for link in self.all_links(side, dataset) if link.since <= at < link.until]

    def all_links(self, side: Side, dataset: str) -> list[Link]:
        """Past ones too."""
        self.load(side, [dataset])
        return self._loaded[side][dataset]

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
            ended = {
                link.parent: link.until for link in sorted(self.all_links("child", child), key=attrgetter("until"))
            }
            self.update([link for link in present if link.parent not in parents], until=at)
            for parent in parents - {link.parent for link in present}:
                self.open(Link(child, parent, int(definition.is_partition), since=ended.get(parent, 0)))

    def _forget(self, link: Link) -> None:
        self._loaded["child"].pop(link.child, None)
        self._loaded["parent"].pop(link.parent, None)


class Relative(NamedTuple):
    dataset: str
    since: int
    until: int


def relatives(tx: Transaction, dataset: str, at: int, *, only_inserted: bool) -> list[Relative]:
    """The tables that may hold rows which were written to this one at that time.

    These are its descendants of that time, which keep their rows when they are detached, and any of its ancestors for
    as long as they are such.
    """
    inheritance = Inheritance(tx)
    below = [link for link in inheritance.chain("parent", dataset, at) if link.is_partition or not only_inserted]
    found = [Relative(link.child, at, FOR_EVER) for link in below]
    level = [Relative(dataset, at, FOR_EVER)]
    while level:
        level = [
            Relative(link.parent, max(each.since, link.since), min(each.until, link.until))
            for each in level
            for link in inheritance.all_links("child", each.dataset)
        ]
        level = [each for each in level if each.since < each.until and each not in found]
        found += level
    return found
