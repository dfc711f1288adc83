"""Answers the analysis's questions from entries. Each question is one lookup, so a cache can ask it again."""

from __future__ import annotations

from collections.abc import Mapping

from lineage.catalog.entries import Lookup, schema_name
from lineage.model.catalog import Relation
from lineage.model.names import Dialect, TableName


class EntryDefinitions:
    """The `Definitions` protocol over any source of entries."""

    def __init__(self, lookup: Lookup, dialect: Dialect) -> None:
        self._lookup = lookup
        self._is_postgres = dialect == "postgres"

    def relation(self, name: TableName) -> Relation | None:
        entry = self._lookup(name)
        return entry.relation if entry else None

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        entry = self._lookup(name) if self._is_postgres else None
        if entry is None:
            return None
        return entry.relation.columns if entry.relation else entry.fields  # A table is also the type of its rows.

    def has_schema(self, database: str, schema: str) -> bool:
        return self._lookup(schema_name(database, schema)) is not None
