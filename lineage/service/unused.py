"""`unused`: the columns and tables that no statement has read, and that no definition reads.

Wherever it is in doubt, a column counts as read. To miss one costs some disk, and to drop a used one costs far more.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from lineage.check.concern import word_for, words_of
from lineage.graph.ids import column_id
from lineage.model import dbt
from lineage.model.catalog import Relation
from lineage.model.check import BlindSpot, UnusedColumn, UnusedDataset, UnusedResult
from lineage.model.execution import Json, Viewer, timestamp
from lineage.model.lineage import Lineage
from lineage.model.names import dotted, split_dotted
from lineage.model.table_logic import TableLogic
from lineage.recording.resolution.saved import load_history
from lineage.service.unseen import capped, unseen_traffic
from lineage.store.former_names import Rename, all_renames
from lineage.store.graph.blind_spots import blind_spots
from lineage.store.graph.inventory import Listed, inventory
from lineage.store.graph.reader import Reader
from lineage.store.traffic import FIRST_SHAPE, Traffic, saved_catalogs
from lineage_client.graph.ids import name_of

_PAGE = 1000
_TRINO = BlindSpot("catalog_partial", "of Trino's catalog, only the tables that statements have led to are known")


@dataclass(slots=True)
class _Use:
    """What has been done with one relation."""

    is_read: bool = False
    is_written: bool = False
    named: set[str] = field(default_factory=set)
    starred: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)

    def add(self, other: _Use) -> None:
        self.is_read |= other.is_read
        self.is_written |= other.is_written
        for columns, more in ((self.named, other.named), (self.starred, other.starred), (self.written, other.written)):
            columns |= more

    def rename(self, column: str, to: str) -> None:
        for columns in (self.named, self.starred, self.written):
            columns.update([to] if column in columns else [])


def unused(
    reader: Reader, viewer: Viewer, *, since: int | None, limit: int, cursor: str | None, pending: int, has_trino: bool
) -> Json:
    traffic, listed = Traffic(viewer, since), inventory(reader)
    tables = _saved_tables(saved_catalogs(reader.tx), listed)
    uses = _Uses(listed)
    start: int | None = FIRST_SHAPE
    while start is not None:
        page, start = traffic.shapes(reader.tx, start, _PAGE)
        for each in page:
            uses.add_statement(each.shape.lineage)
    uses.follow_renames(all_renames(reader.tx))
    uses.add_definitions(tables)
    found = sorted(uses.unused(tables), key=lambda each: name_of(each.node))
    later = [each for each in found if cursor is None or name_of(each.node) > cursor]
    spots, is_cut = _blind_spots(reader, {name_of(each.node) for each in found})
    spots, is_capped = capped([*unseen_traffic(reader, viewer, traffic, pending), *[_TRINO] * has_trino, *spots])
    observed_since = traffic.observed_since(reader.tx)
    return UnusedResult(
        columns=[each for each in later[:limit] if isinstance(each, UnusedColumn)],
        datasets=[each for each in later[:limit] if isinstance(each, UnusedDataset)],
        next_cursor=name_of(later[limit - 1].node) if len(later) > limit else None,
        observed_since=None if observed_since is None else timestamp(observed_since),
        blind_spots=spots,
        blind_spots_truncated=is_cut or is_capped,
        pending=pending,
    ).to_dict()


def _saved_tables(state: Mapping[str, bytes], listed: Collection[str]) -> dict[str, Relation]:
    """Policies, keys, partitions and the like come from the catalog that the recorder has saved."""
    tables = {}
    for upstream in {split_dotted(name)[0] for name in listed}:
        history = load_history(state, upstream)
        for key in history.names():
            if (entry := history.versions(key)[-1].entry) and entry.relation and dotted(upstream, *key) in listed:
                tables[dotted(upstream, *key)] = entry.relation
    return tables


class _Uses:
    def __init__(self, listed: Mapping[str, Listed]) -> None:
        self._listed = listed
        self._uses: defaultdict[str, _Use] = defaultdict(_Use)

    def _of(self, dataset: str) -> _Use:
        return self._uses[dbt.model_name(dataset)]

    def add_statement(self, lineage: Lineage) -> None:
        if lineage.kind == "ddl":  # A view that it made counts for as long as that exists.
            return
        for source in (*lineage.sources, *lineage.view_sources):
            use, starred = self._of(source.dataset), set(lineage.star_columns.get(source.dataset, ()))
            use.is_read = True
            use.starred |= starred
            use.named |= set(source.columns_read) - starred
        for view in lineage.view_datasets:
            self._of(view).is_read = True
            if lineage.views_as_tables is None and view in self._listed:  # An older record does not say which it used.
                self._of(view).named.update(self._listed[view].columns)
        for write in lineage.writes:
            self._of(write.dataset).is_written = True
            self._of(write.dataset).written.update(column.output for column in write.column_lineage)

    def follow_renames(self, renames: list[Rename]) -> None:
        """What was read under a former name has been read. That name keeps it, for a table that is swapped in."""
        for rename in renames:
            if rename.new_column:
                self._of(rename.new_dataset).rename(rename.old_column, rename.new_column)
            else:
                self._of(rename.new_dataset).add(self._of(rename.old_dataset))

    def add_definitions(self, tables: Mapping[str, Relation]) -> None:
        by_word = defaultdict(list)
        for dataset, relation in self._listed.items():
            by_word[word_for(split_dotted(dataset)[-1])].append(dataset)
            self._uses[dataset].add(
                _Use(relation.is_read, named={name for name, read in relation.columns.items() if read})
            )
        for dataset, table in tables.items():
            self._add_keys(dataset, table)
            for words in map(words_of, _texts(table.logic)):
                others = [
                    other for word in words for other in by_word.get(word, ()) if _database(other) == _database(dataset)
                ]
                for each in {dataset, *others}:
                    columns = self._listed[each].columns
                    named = {name for name in columns if "*" in words or word_for(name) in words}
                    self._uses[each].add(_Use(is_read=each != dataset, named=named))
        self._share_within_families(tables)

    def _add_keys(self, dataset: str, table: Relation) -> None:
        logic, use = table.logic, self._uses[dataset]
        use.named.update(logic.partition_key or (), *(trigger.columns for trigger in logic.triggers))
        use.keys.update(*logic.unique_keys, *(key.referenced_columns for key in logic.referenced_by))
        for key in logic.referenced_by:
            self._uses[dotted(split_dotted(dataset)[0], *key.table)].keys.update(key.columns)

    def _share_within_families(self, tables: Mapping[str, Relation]) -> None:
        """A read of a parent reads its children, and a parent cannot lose a column that is read in a child."""
        children = defaultdict(list)
        for dataset, table in tables.items():
            for above in table.logic.parents:
                children[dotted(split_dotted(dataset)[0], *above)].append(dataset)
        for root in [name for name in children if name not in tables or not tables[name].logic.parents]:
            links = [(root, child) for child in children[root]]
            for _, child in links:
                links += [(child, below) for below in children.get(child, ())]
            for parent, child in reversed(links):
                self._uses[parent].add(self._uses[child])
            for parent, child in links:
                self._uses[child].add(self._uses[parent])

    def unused(self, tables: Mapping[str, Relation]) -> Iterator[UnusedColumn | UnusedDataset]:
        """A partition has its parent's columns, so only the parent's are listed."""
        for dataset, relation in self._listed.items():
            if dataset in tables and tables[dataset].logic.is_partition:
                continue
            use = self._uses[dataset]
            if not use.is_read:
                yield UnusedDataset(f"dataset:{dataset}", use.is_written)
            for name in relation.columns.keys() - use.named:
                yield UnusedColumn(column_id(dataset, name), name in use.starred, name in use.written, name in use.keys)


def _texts(logic: TableLogic) -> list[str]:
    """Their names are not resolved: a column counts as read if a text has both its name and its table's."""
    texts = [
        *(text for policy in logic.policies for text in (policy.using, policy.check)),
        *(text for rule in logic.rules for text in (rule.condition, *rule.actions)),
        *(trigger.when for trigger in logic.triggers),
        *logic.generated.values(),
    ]
    # PostgreSQL prints the columns of a star, except in `t.*`. So any other star here multiplies.
    return [text if ".*" in text else text.replace("*", " ") for text in texts if text]


def _database(dataset: str) -> list[str]:
    return split_dotted(dataset)[:2]


def _blind_spots(reader: Reader, unread: Collection[str]) -> tuple[list[BlindSpot], bool]:
    """The gaps of statements and definitions behind which one of the listed columns may be read."""
    concerned = {dotted(*split_dotted(name)[:4]) for name in unread}
    nodes = [{"id": f"dataset:{name}", "type": "dataset", "name": name} for name in sorted(concerned)]
    found = blind_spots(reader, nodes)
    spots = [each for each in msgspec.convert(found["blind_spots"], list[BlindSpot]) if each.code != "unrecorded"]
    return spots, found["blind_spots_truncated"]
