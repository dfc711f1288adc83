"""The catalog as it is, and as a migration leaves it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from lineage.catalog.constraints import NO_CONSTRAINTS, Constraints
from lineage.catalog.definitions import EntryDefinitions
from lineage.catalog.entries import CatalogKey, Entry, schema_name
from lineage.catalog.postgres_relations import UNLISTED_SCHEMAS
from lineage.check.values import Entries, StartingCatalog
from lineage.model.catalog import TEMP_SCHEMA, Relation
from lineage.model.names import Dialect, TableName
from lineage.model.routines import Routine


class Source:
    """The entries that both copies start from."""

    def __init__(self, start: StartingCatalog, ask: Callable[[TableName], Entries]) -> None:
        """`ask` reads a name from Trino, or all that is in a schema. It may give more."""
        self.start = start
        self.entries = dict(start.entries)
        self.readers: defaultdict[TableName, list[CatalogKey]] = defaultdict(list)
        self._ask = ask
        for key, entry in start.entries.items():
            for table in entry.reads if entry else ():
                self.readers[table].append(key)

    def entry(self, key: CatalogKey) -> Entry | None:
        if key not in self.entries and self.start.views is not None and isinstance(key, TableName):
            self.entries |= {key: None, **self._ask(key)}
        return self.entries.get(key)


class CatalogCopy(EntryDefinitions):
    def __init__(self, source: Source, dialect: Dialect) -> None:
        super().__init__(self.entry, dialect)
        self.dialect = dialect
        self.written: dict[CatalogKey, Entry | None] = {}
        self.constraints = dict(source.start.constraints)
        self.consulted: set[CatalogKey] = set()  # Whoever wants to know empties it first.
        self._source = source

    def entry(self, key: CatalogKey) -> Entry | None:
        self.consulted.add(key)
        return self.written[key] if key in self.written else self._source.entry(key)

    def was_view(self, name: TableName) -> bool:
        """Whether it was a view, or a materialized one, before the migration."""
        entry = self._source.entry(name)
        return entry is not None and entry.relation is not None and entry.relation.kind != "table"

    def constraints_of(self, table: TableName) -> Constraints:
        return self.constraints.get(table, NO_CONSTRAINTS)

    def readers(self, name: TableName) -> Iterable[CatalogKey]:
        return (
            *self._source.readers.get(name, ()),
            *(key for key, entry in self.written.items() if entry and entry.reads),
        )

    def members(self, database: str, schema: str) -> list[CatalogKey]:
        self._source.entry(schema_name(database, schema))
        return [key for key, _ in self._entries() if (key.database, key.schema) == (database, schema) and key.name]

    def relations(self) -> list[Relation]:
        """Those of users."""
        for view in self._source.start.views or ():
            self._source.entry(view)
        return [entry.relation for key, entry in self._entries() if entry.relation and _is_users(key)]

    def all_routines(self) -> list[Routine]:
        return [each for key, entry in self._entries() if _is_users(key) for each in entry.routines]

    def _entries(self) -> Iterator[tuple[CatalogKey, Entry]]:
        return ((key, entry) for key, entry in (self._source.entries | self.written).items() if entry)


def _is_users(key: CatalogKey) -> bool:
    return key.schema not in UNLISTED_SCHEMAS and key.schema != TEMP_SCHEMA
